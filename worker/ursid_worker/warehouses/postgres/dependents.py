"""What hangs on a Postgres relation and must outlive a change to it: views and grants."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ursid.errors import UrsidError
from ursid.sqltext import STANDARD
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.warehouse import Warehouse

_GRANTS = """
SELECT attname, format('GRANT %s%s ON %s TO %s%s', privilege_type, ' (' || quote_ident(attname) || ')', {name},
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM (
    SELECT NULL::name AS attname, relacl AS acl FROM pg_class WHERE oid = {name}::regclass
    UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = {name}::regclass AND NOT attisdropped
) AS lists, aclexplode(acl)
WHERE attname IS NOT NULL OR {whole}
"""

# Each view that reads the relation, directly or not, after all the views that it reads.
_VIEWS = """
WITH RECURSIVE reader(oid, depth) AS (
    SELECT {name}::regclass::oid, 0
    UNION
    SELECT rule.ev_class, depth + 1 FROM reader
    JOIN pg_depend ON refobjid = reader.oid AND refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass
    JOIN pg_rewrite AS rule ON rule.oid = objid AND rule.ev_class <> reader.oid AND rule.rulename = '_RETURN'
)
SELECT name, kind,
    format('CREATE %s %s%s AS %s%s', kind, name, ' WITH (' || array_to_string(reloptions, ', ') || ')',
        rtrim(pg_get_viewdef(oid), ';'), CASE WHEN NOT relispopulated THEN ' WITH NO DATA' END),
    ARRAY[format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole)]
        || ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = view.oid)
        || ARRAY(SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = view.oid)
        || ARRAY(
            SELECT format('COMMENT ON %s IS %L', coalesce('COLUMN ' || name || '.' || quote_ident(attname),
                kind || ' ' || name), description)
            FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
            WHERE objoid = view.oid AND classoid = 'pg_class'::regclass)
FROM (SELECT oid, max(depth) AS depth FROM reader WHERE depth > 0 GROUP BY oid) AS found
JOIN pg_class AS view USING (oid),
    format('%s.%I', relnamespace::regnamespace, relname) AS name,
    LATERAL (SELECT CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END) AS kinds(kind)
ORDER BY depth
"""


@dataclass(frozen=True)
class Grants:
    database: Warehouse
    # Each with the column that it is about, if any.
    statements: list[tuple[str | None, str]]

    def restore(self, columns: Collection[str] | None = None) -> None:
        """Grants on a column that is not among `columns` end with that column."""
        for column, statement in self.statements:
            if column is None or columns is None or column in columns:
                self.database.execute(statement)


def grants_on(database: Warehouse, relation: str, *, columns_only: bool = False) -> Grants:
    rows = database.rows(_GRANTS.format(name=STANDARD.quote_text(relation), whole=not columns_only))
    return Grants(database, [(column, statement) for column, statement in rows])


@contextmanager
def views_set_aside(database: Warehouse, relation: str) -> Iterator[None]:
    """Drops the views over a relation for the length of the block, inside the caller's transaction."""
    views = database.rows(_VIEWS.format(name=STANDARD.quote_text(relation)))
    grants = {name: grants_on(database, name) for name, *_ in views}
    for name, kind, *_ in reversed(views):
        database.execute(f"DROP {kind} {name}")
    yield
    for name, kind, definition, trimmings in views:
        try:
            database.execute(definition)
        except QueryError as error:
            cause = f"The view {name} reads {relation}, and no longer fits it: {str(error).splitlines()[0]}."
            raise UrsidError(
                cause, f"Nothing was changed. Mend the view, or remove it with DROP {kind} {name}."
            ) from None
        grants[name].restore()
        for statement in trimmings:
            database.execute(statement)
