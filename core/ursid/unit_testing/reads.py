"""Where a query reads tables. It is refused if it names any other source of rows."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from sqlglot import Dialect, exp

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.sqltext import Token, Word
from ursid.statement_forms.tables import ctes_in, sources_in
from ursid.statements import Statement

# The table functions whose rows come from their arguments alone.
_GENERATORS = re.compile(
    r"unnest|range|sequence|repeat(_row)?|generate_?(series|subscripts)|generator|numbers(_mt)?|zeros|values|flatten"
    r"|(pos|variant_)?explode(_outer)?|inline(_outer)?|stack|open_?json|xml_?table|jsonb?_(?!execute)\w+|regexp_\w+"
    r"|string_split|(string|split|strtok_split)_to_table"
)
# Functions that read a file, or a table, a query or a sequence that is their argument.
_READS_MORE = re.compile(
    r"read_\w+|file|load_file|parquet_scan|glob|(global)?(not)?(null)?in|(query|table|schema|database)_to_xml\w*"
    r"|pg_read_\w+|dblink\w*|ts_stat|crosstab\d?|identifier|nextval|setval"
)
# What can stand where a table would, and is a keyword.
_NO_TABLES = {"lateral", "only", "table", "first", "last", "rows", "pivot", "unpivot", "describe", "summarize"}
_MOVE_IT = "Move that into an upstream asset, and mock that asset."


@frozen
class Read:
    """One mention of a table."""

    # Its parts, without quotes.
    name: tuple[str, ...]
    # Its name, and what may follow that for a real table only, such as an index hint.
    span: Token
    hint: Token | None
    # Its last part as written, by which columns know it. Empty if it has an alias, or can take none.
    known_as: str
    # Whether a table beside it goes by that name too.
    has_namesake: bool

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(part.lower() for part in self.name)

    def __str__(self) -> str:
        return ".".join(self.name)


def reads_of(query: Statement, words: Sequence[Word]) -> list[Read]:
    if not (tree := query.tree) or "/ * !" in " ".join(word.shape for word in words).replace(" m !", " !"):
        remedy = "Check its syntax. A query that may read a real table is never run."
        raise UrsidError("Ursid cannot parse this query, so it cannot tell which tables to mock.", remedy)
    finder = _Finder(query, tree, words)
    finder.refuse_functions()
    finder.refuse_unparsed_tables()
    return sorted(finder.reads(), key=lambda read: read.span.start)


class _Finder:
    """sqlglot says what each name is, and the words say where its text lies."""

    def __init__(self, query: Statement, tree: exp.Expr, words: Sequence[Word]) -> None:
        self._query, self._tree, self._words = query, tree, words
        self._starts = [word.parts[0].start for word in words]
        self._dialect = Dialect.get_or_raise(query.platform.dialect)
        self._recursive = {cte.name for cte in ctes_in(words, query.platform.dialect) if cte.is_recursive}
        sources = tree.find_all(exp.Table, exp.Subquery)
        self._names_in_use = Counter((id(each.parent_select), each.alias_or_name.lower()) for each in sources)

    def _place(self, node: exp.Expr) -> int | None:
        return bisect_right(self._starts, node.meta["start"]) - 1 if "start" in node.meta else None

    def _function_name(self, call: exp.Expr) -> str:
        if (at := self._place(call)) is not None:
            return ".".join(part.unquoted for part in self._words[at].parts).lower()
        return call.sql_name().lower() if isinstance(call, exp.Func) else call.sql().partition("(")[0].lower()

    def refuse_functions(self) -> None:
        for node in self._tree.find_all(exp.Table, exp.Lateral, exp.TableFromRows):
            if node.this and not isinstance(node.this, exp.Identifier | exp.Query | exp.Column | exp.Table | exp.UDTF):
                name = self._function_name(node.this)
                if not (_GENERATORS.fullmatch(name.removeprefix("pg_catalog.")) or self._works_on_a_row(node)):
                    raise UrsidError(f"The query takes rows from `{name}`, which a unit test cannot mock.", _MOVE_IT)
        platform = self._query.platform
        for name in (*self._query.unknown_functions, *map(self._function_name, self._tree.find_all(exp.Func))):
            own = name.rpartition(".")[2]
            if (
                _READS_MORE.fullmatch(own)
                or platform.reads_by_name(own)
                or re.fullmatch(platform.unconfined_functions, own)
            ):
                cause = f"The query calls `{name}`, which may read or change more than the test's rows."
                raise UrsidError(cause, _MOVE_IT)

    def _works_on_a_row(self, source: exp.Expr) -> bool:
        """As `tags_of(orders.note)` does, unlike a function that stands for a table."""
        is_lateral, select = isinstance(source, exp.Lateral), id(source.parent_select)
        columns = source.this.find_all(exp.Column)
        return any(self._names_in_use[select, each.table.lower()] if each.table else is_lateral for each in columns)

    def refuse_unparsed_tables(self) -> None:
        """A second opinion, since sqlglot passes over some clauses."""
        parsed = set(map(self._place, self._tree.find_all(exp.Identifier, exp.Var)))
        words, dialect = self._words, self._query.platform.dialect
        unclear = [
            each.name
            for each in sources_in(words, dialect)
            if not (each.is_cte or each.place in parsed or each.name.shape in _NO_TABLES)
        ]
        if dialect == "clickhouse":
            # In `x IN (name)`, the name can be a table's.
            alone = (each.expressions[0].unnest() for each in self._tree.find_all(exp.In) if len(each.expressions) == 1)
            unclear += (words[self._place(each.this) or 0] for each in alone if isinstance(each, exp.Column))
        if unclear:
            cause = f"Ursid cannot tell whether `{'.'.join(unclear[0].key)}` is a table, so it cannot mock it."
            raise UrsidError(cause, "Write it as a plain FROM or JOIN.")

    def reads(self) -> Iterator[Read]:
        for table in self._tree.find_all(exp.Table):
            if isinstance(table.this, exp.Identifier) and not self._is_no_table(table):
                yield self._read(table)

    def _read(self, table: exp.Table) -> Read:
        places = [at for at in map(self._place, table.parts) if at is not None]
        if not places or not all(self._words[at].is_name for at in places):
            raise UrsidError(f"The query takes rows from `{table.name}`, which a unit test cannot mock.", _MOVE_IT)
        first, last = min(places), max(places)
        final = self._words[last].parts[-1]
        # One pair of backticks can hold several parts.
        own = self._query.platform.syntax.quote_name(table.name) if "`" in final.text else final.text
        takes_alias = not table.alias and self._words[first - 1].shape not in ("in", "table", "describe", "summarize")
        has_namesake = self._names_in_use[id(table.parent_select), table.name.lower()] > 1
        name = tuple(part.name for part in table.parts)
        return Read(name, self._span(first, last), self._hint(table, last), own if takes_alias else "", has_namesake)

    def _span(self, first: int, last: int) -> Token:
        return Token("name", "", self._starts[first], self._words[last].parts[-1].end)

    def _hint(self, table: exp.Table, last: int) -> Token | None:
        shapes = [word.shape for word in self._words]
        at = last + 1 + (bool(table.alias) and 1 + (shapes[last + 1] == "as"))
        if isinstance(table.parent, exp.Final) and shapes[at : at + 1] == ["final"]:
            return self._span(at, at)
        end = at
        while shapes[end : end + 1] in (["use"], ["force"], ["ignore"]) and table.args.get("hints"):
            end = shapes.index(")", end) + 1
        return self._span(at, end - 1) if end > at else None

    def _is_no_table(self, table: exp.Table) -> bool:
        first, *rest = table.parts
        if not rest:
            is_dual = first.name.lower() == "dual" and self._query.platform.dialect in ("mysql", "snowflake")
            return is_dual or self._is_cte(table)
        # As in `FROM orders.items`, inside a query that has `orders`.
        if not self._dialect.parser_class.SUPPORTS_IMPLICIT_UNNEST:
            return False
        select = table.parent_select
        while select and (select := select.parent_select):
            sources = (each.this for each in select.find_all(exp.From, exp.Join) if each.parent is select)
            names = [each.alias_or_name.lower() for each in sources]
            if first.name.lower() in names and not _is_source_of(table, select):
                return True
        return False

    def _is_cte(self, table: exp.Table) -> bool:
        name = self._folded(table.this)
        node: exp.Expr = table
        while parent := node.parent:
            if isinstance(parent, exp.With):
                visible = parent.expressions[: node.index]
                visible += [node] if node.alias.lower() in self._recursive and _is_in_later_term(table, node) else []
            else:
                own = parent.args.get("with_")
                visible = own.expressions if own and own is not node else []
            if any(cte.alias and not cte.args.get("scalar") and self._cte_name(cte) == name for cte in visible):
                return True
            node = parent
        return False

    def _cte_name(self, cte: exp.Expr) -> str:
        return self._folded(cte.args["alias"].this)

    def _folded(self, name: exp.Expr) -> str:
        return str(self._dialect.normalize_identifier(name.copy()).name)


def _is_source_of(table: exp.Table, select: exp.Expr) -> bool:
    """Whether it lies in that query's WITH or FROM, from where the query's other tables cannot be seen."""
    node: exp.Expr = table
    while node.parent and node.parent is not select:
        if isinstance(node := node.parent, exp.Unnest):
            return False
    return isinstance(node, exp.With | exp.From | exp.Join)


def _is_in_later_term(table: exp.Table, cte: exp.Expr) -> bool:
    """In the first term of a recursive CTE, its own name can still mean a real table."""
    first = body = cte.this.unnest()
    while isinstance(first, exp.SetOperation):
        first = first.this
    return first is not body and all(each is not table for each in first.find_all(exp.Table))
