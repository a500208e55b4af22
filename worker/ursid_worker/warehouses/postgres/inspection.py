"""Postgres's catalog and locks, for a run under a `schema_prefix`."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from ursid.names import TableName
from ursid_worker.warehouses.inspection import TRESPASS, Inspector, StoredCode, Uses

_IS_USERS = "nspname !~ '^pg_' AND nspname <> 'information_schema'"
_HAS_OBJECT = """
SELECT 1 FROM pg_namespace AS home WHERE nspname = {schema} AND (
    EXISTS (SELECT FROM pg_class WHERE relnamespace = home.oid AND relname = {name})
    OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = home.oid AND proname = {name})
    OR EXISTS (SELECT FROM pg_type WHERE typnamespace = home.oid AND typname = {name}))
"""
_CODE = f"""
WITH used(use, schema, name) AS (VALUES {{uses}}),
relation AS (
    SELECT use, pg_class.oid, relkind FROM used JOIN pg_class ON relname = name::name
    JOIN pg_namespace AS home ON home.oid = relnamespace
    WHERE nspname = schema OR schema = '' AND {_IS_USERS} AND pg_table_is_visible(pg_class.oid)
),
routine AS (
    SELECT pg_proc.oid FROM used JOIN pg_proc ON proname = name::name AND use = 'called'
    JOIN pg_namespace AS home ON home.oid = pronamespace
    WHERE {_IS_USERS} AND (nspname = schema OR schema = '' AND pg_function_is_visible(pg_proc.oid))
    UNION SELECT tgfoid FROM relation JOIN pg_trigger ON tgrelid = relation.oid AND use = 'written' AND tgenabled <> 'D'
)
SELECT oid::regproc::text, coalesce(pg_get_function_sqlbody(oid), prosrc) FROM routine JOIN pg_proc USING (oid)
    WHERE prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('sql', 'plpgsql'))
UNION ALL SELECT oid::regclass::text, pg_get_viewdef(oid) FROM relation WHERE relkind = 'v' AND use = 'named'
UNION ALL SELECT adrelid::regclass::text, pg_get_expr(adbin, adrelid)
    FROM relation JOIN pg_attrdef ON adrelid = relation.oid AND use IN ('written', 'imitated')
UNION ALL SELECT ev_class::regclass::text, format('INSERT INTO %s VALUES', refobjid::regclass)
    FROM relation JOIN pg_rewrite AS rule ON ev_class = relation.oid AND use = 'written' AND relkind = 'v'
    JOIN pg_depend ON objid = rule.oid AND classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
    WHERE refobjid <> ev_class AND pg_relation_is_updatable(ev_class, false) > 0 AND rulename = '_RETURN'
"""
_CONTENTS = f"""
SELECT nspname, concat_ws(',', home.oid, string_agg(objid::text, ',')) FROM pg_namespace AS home
LEFT JOIN pg_depend ON refobjid = home.oid AND refclassid = 'pg_namespace'::regclass
WHERE {_IS_USERS} GROUP BY nspname, home.oid
"""
_HELD = """
SELECT coalesce(what.name, what.identity), CASE what.type WHEN 'partitioned table' THEN 'table' ELSE what.type END
FROM pg_namespace AS home JOIN pg_depend AS link ON refobjid = home.oid AND refclassid = 'pg_namespace'::regclass
LEFT JOIN pg_class AS own ON classid = 'pg_class'::regclass AND own.oid = objid,
LATERAL (SELECT type, own.relname::text AS name, identity FROM pg_identify_object(classid, objid, 0)) AS what
WHERE nspname = {schema} AND deptype = 'n' AND NOT (what.type = 'sequence' AND EXISTS (
    SELECT FROM pg_depend WHERE (classid, objid) = (link.classid, link.objid) AND deptype IN ('a', 'i')))
"""
# Views, the other tables of foreign keys, and partitions, which DROP TABLE would take along without a word.
_DEPENDENTS = """
SELECT used.relname, used_home.nspname, other.relname, other_home.nspname FROM (
    SELECT refobjid, ev_class FROM pg_depend JOIN pg_rewrite AS rule ON rule.oid = objid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
    UNION SELECT confrelid, conrelid FROM pg_constraint WHERE contype = 'f'
    UNION SELECT inhparent, inhrelid FROM pg_inherits
) AS link (used_oid, other_oid)
JOIN pg_class AS used ON used.oid = used_oid JOIN pg_namespace AS used_home ON used_home.oid = used.relnamespace
JOIN pg_class AS other ON other.oid = other_oid JOIN pg_namespace AS other_home ON other_home.oid = other.relnamespace
WHERE used_oid <> other_oid AND used_home.nspname = ANY (ARRAY[{schemas}]::name[])
"""
# Locks show what was written or dropped, however it was reached. A catalog row's xmin shows what was defined.
_GUARD = f"""
DECLARE
    copies text[] := ARRAY[{{copies}}];
    mine xid := pg_current_xact_id_if_assigned()::xid;
    changed text;
BEGIN
    SET CONSTRAINTS ALL IMMEDIATE;
    WITH real AS (SELECT oid FROM pg_namespace WHERE {_IS_USERS} AND lower(nspname) <> ALL (copies)),
    held AS (
        SELECT coalesce(relation, objid) AS oid, coalesce(classid, 'pg_class'::regclass) AS class FROM pg_locks
        WHERE pid = pg_backend_pid() AND locktype IN ('relation', 'object')
            AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')
    )
    SELECT format('%s %s', what.type, coalesce(what.identity, 'that it drops')) INTO changed FROM (
        SELECT class, oid FROM held WHERE oid = ANY ('{{{{{{objects}}}}}}'::oid[])
        UNION ALL SELECT tableoid, oid FROM pg_class
            WHERE (xmin = mine OR oid IN (SELECT oid FROM held)) AND relnamespace IN (TABLE real)
        UNION ALL SELECT tableoid, oid FROM pg_proc WHERE xmin = mine AND pronamespace IN (TABLE real)
        UNION ALL SELECT tableoid, oid FROM pg_type WHERE xmin = mine AND typnamespace IN (TABLE real)
        UNION ALL SELECT tableoid, oid FROM pg_namespace WHERE xmin = mine AND oid IN (TABLE real)
        UNION ALL SELECT tableoid, oid FROM pg_extension WHERE xmin = mine
    ) AS found, pg_identify_object(class, oid, 0) AS what
    ORDER BY what.type = 'extension' DESC, what.type = 'table' DESC LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION '{TRESPASS}%', changed;
    END IF;
END
"""


class PostgresInspector(Inspector):
    def has_object(self, name: TableName) -> bool:
        text = self._db.dialect.text
        return bool(self._db.rows(_HAS_OBJECT.format(schema=text(name.schema), name=text(name.name))))

    def has_schema(self, schema: TableName) -> bool:
        return bool(self._db.rows(f"SELECT 1 FROM pg_namespace WHERE nspname = {self._db.dialect.text(schema.schema)}"))

    def schemas(self, catalog: str) -> list[TableName]:
        found = self._db.rows(f"SELECT nspname FROM pg_namespace WHERE {_IS_USERS}")
        return [TableName("", name) for (name,) in found]

    def contents(self, schema: TableName) -> list[tuple[str, str]]:
        return self._db.rows(_HELD.format(schema=self._db.dialect.text(schema.schema)))

    def dependents(self, tables: Collection[TableName]) -> set[tuple[TableName, TableName]]:
        rows = self._db.rows(_DEPENDENTS.format(schemas=self._texts({each.schema for each in tables})))
        return {(TableName(*row[:2]), TableName(*row[2:])) for row in rows if TableName(*row[:2]) in tables}

    def code_behind(self, uses: Uses) -> list[StoredCode]:
        rows = [
            f"({self._texts([use, each.schema, each.name])})" for use, names in vars(uses).items() for each in names
        ]
        return [StoredCode(*row) for row in self._db.rows(_CODE.format(uses=", ".join(rows)))] if rows else []

    def guard(self, is_copy: Callable[[str], bool], written_schemas: Collection[str]) -> str:
        copies = {*written_schemas, *(name.lower() for name in self._contents if is_copy(name))}
        objects = ",".join(oids for name, oids in self._contents.items() if name.lower() not in copies)
        return f"DO {self._db.dialect.text(_GUARD.format(copies=self._texts(copies), objects=objects))}"

    @cached_property
    def _contents(self) -> dict[str, str]:
        """The ids of each schema and its objects. Once one is dropped, nothing else says where it was."""
        return dict(self._db.rows(_CONTENTS))

    def _texts(self, texts: Iterable[str]) -> str:
        return ", ".join(map(self._db.dialect.text, texts))
