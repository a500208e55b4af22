"""A write, as the value that a protocol publishes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ursid.names import TableName
from ursid_worker.changes import Change, SchemaChange
from ursid_worker.checks.gate import Gate
from ursid_worker.context import StepContext
from ursid_worker.relations import Relation
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.hooks import Hooks
from ursid_worker.writing.receipts import Receipt


@dataclass(frozen=True)
class Prepared:
    """What staging and fitting the rows came to."""

    # None where there is nothing to write.
    change: Change | None
    # The table's rows from before. If they stay, they have the columns that the schema change gives them.
    old: Relation | None = None
    schema_change: SchemaChange = field(default_factory=SchemaChange)
    rows: int | None = None
    # A table that held the rows, and goes with the commit.
    spent: TableName | None = None


@dataclass(frozen=True)
class Write:
    context: StepContext
    sql: UserSql
    table: TableName
    # Stages the rows. It is called under the table's lock and after the `pre` hooks, whose work the rows may need.
    prepare: Callable[[], Prepared]
    hooks: Hooks
    checks: Gate
    receipt: Receipt

    @property
    def db(self) -> Warehouse:
        return self.sql.db
