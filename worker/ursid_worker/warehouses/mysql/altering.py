"""Each use of ALTER TABLE."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from ursid.errors import UrsidError, listing
from ursid.names import TableName
from ursid_worker.changes import SchemaChange
from ursid_worker.datatypes import Family
from ursid_worker.relations import Columns, Layout, Relation
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.mysql.definitions import Definition, wider_collation
from ursid_worker.warehouses.mysql.dialect import collation_of
from ursid_worker.warehouses.stepwise import StepwiseWarehouse


def take_over(db: StepwiseWarehouse, table: TableName, old: Relation, new: Relation, layout: Layout) -> None:
    """Gives the table's successor its indexes and comments."""
    text = db.dialect.text
    is_to_it = f"unique_constraint_schema = {text(table.schema)} AND referenced_table_name = {text(table.name)}"
    query = f"SELECT table_name, constraint_schema FROM information_schema.referential_constraints WHERE {is_to_it}"
    if others := {TableName(*each) for each in db.rows(query)} - {table}:
        cause = f"{table} cannot be replaced, since {listing(sorted(map(str, others)))} has a foreign key to it."
        raise UrsidError(cause, "The table is unchanged. Use `merge`, or drop the foreign key.")
    had = Definition(db, old)
    clauses = had.indexes_for(new.columns, layout) + ([f"COMMENT = {had.comment}"] if had.comment else [])
    if comments := {name: found for name in old.columns if name in new.columns and (found := had.comment_on(name))}:
        definition = Definition(db, new)
        clauses += [definition.commenting(*each) for each in comments.items()]
    _alter(db, new, clauses)


def index(db: StepwiseWarehouse, table: Relation, keys: Collection[str]) -> None:
    """Without an index, each row of one side is compared with all of the other."""
    if set(keys) <= table.columns.keys() and not (definition := Definition(db, table)).finds_rows_by(keys):
        with suppress(QueryError):
            _alter(db, table, definition.indexing(keys))


def match_collations(db: StepwiseWarehouse, staged: Relation, target: Relation, fitted: Columns) -> None:
    """Text for a column that is being widened has no cast to the table's collation, and could not be compared."""
    widened = {name.lower() for name, kind in fitted.items() if kind.family is Family.TEXT and not kind.written}
    olds = {name.lower(): kind for name, kind in target.columns.items() if name.lower() in widened}
    clauses = [
        f"MODIFY COLUMN {db.dialect.name(name)} LONGTEXT {wider_collation(old)}"
        for name, kind in staged.columns.items()
        if (old := olds.get(name.lower())) and collation_of(kind) not in ("", collation_of(old))
    ]
    _alter(db, staged, clauses)


def change_columns(db: StepwiseWarehouse, table: TableName, change: SchemaChange) -> None:
    definition = Definition(db, target := db.staged(table))
    widenings = [definition.widening(name, new) for name, (_, new) in change.widened.items()]
    # A key that becomes long text can be indexed only by its start.
    keys = definition.own_keys if change.widened.keys() & definition.own_keys else []
    # A server can take a bare TIMESTAMP for NOT NULL, and give the old rows the present time.
    additions = [f"{each} NULL" for each in db.spelling.alterations(SchemaChange(change.added))]
    _alter(db, target, [*(definition.unindexing() if keys else []), *widenings, *additions])
    if keys:
        index(db, db.staged(table), keys)


def comment(db: StepwiseWarehouse, table: Relation, description: str, columns: Mapping[str, str]) -> None:
    definition, text = Definition(db, table), db.dialect.text
    clauses = [definition.commenting(name, text(each)) for name, each in columns.items() if each]
    _alter(db, table, clauses + ([f"COMMENT = {text(description)}"] if description else []))


def _alter(db: StepwiseWarehouse, table: Relation, clauses: Sequence[str]) -> None:
    if clauses:
        db.execute(f"ALTER TABLE {table.sql} {', '.join(clauses)}")
