"""DuckDB and Postgres judge made-up queries: what they accept raises no warning, and a planted mistake is found."""

import os
import random
import re
from contextlib import closing

import duckdb
import psycopg2
import pytest

from support.type_checks import marked, type_check
from ursid.typecheck.inference import contradict

TABLES = {
    "s.a": "select 1 as id, 2 as n, cast('x' as text) as label, cast('2024-01-01' as date) as born",
    "s.b": "select 1 as id, 3 as m, cast('y' as text) as label, true as \"Flag\"",
    "s.c": "select 1 as k, 2 as n, array[1, 2] as items",
}
COLUMNS = {"s.a": ["id", "n", "label", "born"], "s.b": ["id", "m", "label", '"Flag"'], "s.c": ["k", "n", "items"]}
ANY_NAME = ["id", "n", "m", "k", "label", "LABEL", "v", "w", "count", "id_1", "rowid", "ctid", "current_user", "t0"]
# With PLAIN's forms alone, everything about a query can be known.
PLAIN_VALUES = ["@", "@", "@", "coalesce(@, @)", "cast(@ as text)", "@ is null", "max(@) over (order by @)", "1", "'a'"]
VALUES = [
    *PLAIN_VALUES,
    *("count(*) over ()", "(@)", "@::text", "@ + 1", "case when @ is null then @ end", "'1'", "null", "@ || 'x'"),
    *("extract(year from @)", "(select max(@) from s.c)", "exists (select 1 from s.b where m = @)", "unnest(array[@])"),
    *('@ collate "C"', "row(@, @)", "(array[@])[1]", "sum(@) over ()", "lower(@)", "lag(@) over ()"),
]
DUCKDB_VALUES = [
    *("list_transform([1], v -> v + @)", "[w + @ for w in [1]]", "{'v': @}", "({'v': @}).v", "columns('^[nm]$')"),
    *("unnest({'v': @, 'w': 1})", "@.upper()", "struct_pack(w := @)", "#1", "list_apply([1], lambda v: v + @)"),
    *("max(columns(*)) over ()", "@ collate nocase", "(@).v", "@.v"),
]
JOINS = ["join # on @ = @", "left join # using (id)", "join # using (n)", "cross join #", ", #"]
ODD_JOINS = ["natural join #", "full join # using (label)", ", lateral #", "join (# join # on @ = @) on true"]
DUCKDB_JOINS = ["semi join # on @ = @", "anti join # using (id)", "positional join #", "asof join # on @ >= @"]
ODD_INPUTS = ["generate_series(1, 2) as {}(v)", "unnest(array[1]) as {}", "(values (1, 2)) as {}(v, w)", "s.a as {}(v)"]
DUCKDB_INPUTS = ["(pivot s.a on label using sum(n)) as {}", "s.a unpivot (v for w in (id, n)) as {}", "(from s.c) {}"]
DUCKDB_STARS = ["* exclude (id)", "* replace (1 as n)", "* rename (n as v)", "* like '%d'", "w: 1"]
ENDS = ["where @ is null", "order by @", "group by @", "where @ in (select k from s.c)"]


class Queries:
    def __init__(self, seed, dialect, is_plain):
        self.random, self.is_plain, self.is_duckdb = random.Random(seed), is_plain, dialect == "duckdb"
        self.count = 0

    def pick(self, plain, odd=(), duckdb_only=()):
        return self.random.choice(plain if self.is_plain else [*plain, *odd, *(duckdb_only if self.is_duckdb else ())])

    def query(self, depth, tables):
        """Its text, and the names that it probably gives."""
        roll = self.random.random()
        if depth and roll < 0.25:
            (inner, names), name = self.query(depth - 1, tables), self.pick(["c1", "c2"], ["a"])
            outer, names = self.select(depth - 1, {**tables, name: names})
            return f"with {self.pick([''], ['recursive'])} {name} as ({inner}) {outer}", names
        if depth and roll < 0.4 and not self.is_plain:
            (left, names), (right, _) = self.select(depth - 1, tables), self.select(depth - 1, tables)
            return f"({left}) {self.pick(['union all'], ['except'], ['union all by name'])} ({right})", names
        return self.select(depth, tables)

    def select(self, depth, tables):
        known, aliases = [], []

        def source(_=None):
            aliases.append(alias := f"t{self.count}")
            self.count += 1
            if not self.is_plain and self.random.random() < 0.15:
                return self.pick([], ODD_INPUTS, DUCKDB_INPUTS).format(alias)
            text, names = self.random.choice(list(tables.items()))
            if depth and self.random.random() < 0.4:
                inner, names = self.query(depth - 1, tables)
                text = f"({inner})"
            known.extend(spelling for name in names for spelling in (name, f"{alias}.{name}"))
            return f"{text} as {alias}"

        def filled(form):
            is_wild = not known or (not self.is_plain and self.random.random() < 0.15)
            choices = [*ANY_NAME, *aliases] if is_wild else known
            return re.sub("@", lambda _: self.random.choice(choices), form)

        inputs = source()
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            inputs += " " + filled(re.sub("#", source, self.pick(JOINS, ODD_JOINS, DUCKDB_JOINS)))
        items, names = [], []
        for name in self.random.sample(["v", "w", "id", "n", "label"], self.random.randint(1, 3)):
            if not self.is_plain and self.random.random() < 0.2:
                items.append(self.pick(["*", f"{aliases[-1]}.*"], [], DUCKDB_STARS))
                names += [each for each in known if "." not in each]
                continue
            value = filled(self.pick(PLAIN_VALUES, VALUES, DUCKDB_VALUES))
            items.append(f"{value} as {name}" if self.is_plain or self.random.random() < 0.7 else value)
            names.append(name)
        end = filled(self.pick(["", "", *ENDS[:2]], ENDS, ["qualify row_number() over (order by @) = 1"]))
        return f"select {', '.join(items)} from {inputs} {end}", names


def judge(project):
    """A function that gives a query's names and types, or None if the database refuses it."""
    is_duckdb = project.warehouse.dialect == "duckdb"
    db = duckdb.connect(config={"threads": 1}) if is_duckdb else psycopg2.connect(project.warehouse.url)
    cursor = db if is_duckdb else db.cursor()
    cursor.execute("create schema s; " + "".join(f"create table {name} as {sql};" for name, sql in TABLES.items()))
    db.commit()
    type_names = {}
    if not is_duckdb:
        db.autocommit = True
        cursor.execute("select oid, typname from pg_type")
        type_names = dict(cursor.fetchall())

    def described(sql):
        try:
            cursor.execute(sql)
            cursor.fetchall()
        except (duckdb.Error, psycopg2.Error):
            return None
        return [(each[0], str(each[1]) if is_duckdb else type_names[each[1]]) for each in cursor.description]

    return closing(db), described


@pytest.mark.parametrize("fixture", ["duck", "pg"])
def test_the_database_agrees(request, fixture):
    project = request.getfixturevalue(fixture)
    dialect, (connection, described) = project.warehouse.dialect, judge(project)
    accepted, planted, seeds = {}, [], range(int(os.environ.get("TYPE_CHECK_QUERIES", "900")))
    with connection:
        for seed in seeds:
            sql, _ = Queries(seed, dialect, is_plain := seed % 6 == 0).query(seed % 5 // 2, COLUMNS)
            if not (columns := described(sql)):
                continue
            accepted[sql] = columns
            reads = list(re.finditer(r"(?<!as )\b(id|n|m|k|label|born|v|w)\b", sql))
            if is_plain and reads:
                spot = random.Random(seed).choice(reads)
                wrong = f"{sql[: spot.start()]}nope{sql[spot.end() :]}"
                # DuckDB does not look at a CTE that is never read.
                planted += [] if described(wrong) else [wrong]
    for name, sql in TABLES.items():
        project.sql(name, sql)
    header = f"/* @bruin\ntype: {project.warehouse.prefix}.sql\nmaterialization: view\n@bruin */\n"
    for number, sql in enumerate([*accepted, *planted]):
        project.write(f"assets/q/q{number}.sql", header + sql)
    types, faults = type_check(project), []
    for number, (sql, columns) in enumerate(accepted.items()):
        schema, real = types.schema_of(f"q.q{number}"), {name.lower(): kind for name, kind in reversed(columns)}
        faults += [(sql, each.cause) for each in types.problems(f"q.q{number}")]
        if schema.is_complete and {each.name.lower() for each in schema.columns} != real.keys():
            faults.append((sql, f"It has {list(real)}"))
        if len(real) == len(columns):
            faults += [
                (sql, each) for each in schema.columns if contradict(each.type, real.get(each.name, ""), dialect)
            ]
    for number, sql in enumerate(planted, len(accepted)):
        if "nope" not in (marked(project, each.file, each.range) for each in types.problems(f"q.q{number}")):
            faults.append((sql, "It is not found."))
    assert not faults, "\n".join(f"{sql}\n    {fault}" for sql, fault in sorted(faults, key=lambda x: len(x[0]))[:25])
    assert len(accepted) > len(seeds) / 5
    assert len(planted) > len(seeds) / 30
