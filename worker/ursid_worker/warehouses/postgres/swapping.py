"""Rebuilding a large table as a new one, which then takes the old one's name and all that hung on it.

A reader whose snapshot is older than a table's rows finds that table empty. Rows that COPY has frozen are in every
snapshot. A query's rows cannot be frozen, so they are committed first, under the candidate's name, and the swap waits
for the snapshots from before that. Whatever stops a swap, the candidate's rows are written in place instead.
"""

import hashlib
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ursid.names import TableName
from ursid_worker.changes import Load, Replace
from ursid_worker.relations import Layout, Relation
from ursid_worker.warehouses.postgres.attachments import Attachment, attachments_of, revoke_default_grants, run_together
from ursid_worker.warehouses.postgres.dialect import DIALECT
from ursid_worker.warehouses.postgres.errors import PostgresError
from ursid_worker.warehouses.postgres.readers import GivenUp, between_readers, outwait_snapshots, stop_autovacuum
from ursid_worker.warehouses.postgres.replacing import replace_table
from ursid_worker.warehouses.postgres.staging import create_from, has_written_besides
from ursid_worker.warehouses.postgres.swappable import is_swappable, storage_options
from ursid_worker.warehouses.postgres.views import lock_with_views, views_set_aside
from ursid_worker.warehouses.warehouse import Candidate

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres

LEAST_PATIENCE_SECONDS = 3.0
# A table of a temporary type is dropped with it when the session ends, however that ends.
_TETHER = "pg_temp._ursid_candidate"
_COLUMNS = """
SELECT format('%I %s%s', attname, format_type(atttypid, atttypmod),
    ' COLLATE ' || nullif(attcollation, 0)::regcollation)
FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 ORDER BY attnum
"""


def build_candidate(db: "Postgres", table: TableName, change: Replace | Load, stands_alone: bool) -> Candidate:
    began, options = time.monotonic(), storage_options(db, table)
    may_swap = stands_alone or isinstance(change, Load)
    name = DIALECT.table(_beside(table, "new")) if may_swap else db.next_stage()
    # Only a server that crashed can have left one.
    db.housekeep(f"DROP TABLE IF EXISTS {name}")
    if isinstance(change, Load):
        from ursid_worker.warehouses.postgres.loading import load_new

        rows, built = load_new(db, name, change.file, frozen=True, options=options), db.describe_sql(name)
    else:
        built, rows = create_from(db, name, DIALECT.spelling.query_of(change), options=options)
    assert built
    # Writing in place would cost about this much more.
    patience = max(LEAST_PATIENCE_SECONDS, 2 * (time.monotonic() - began))
    swap = _Swap(db, table, built, change.layout, patience, is_frozen=isinstance(change, Load))

    def swap_in(has_checks_left: bool) -> None:
        # Readers would wait for those checks. Where keys or indexes are dropped, they wait in either case.
        if not may_swap or (has_checks_left and not change.layout.expects_less) or not swap.succeeds():
            replace_table(db, table, Replace(built, change.layout))
            db.execute(f"DROP TABLE {name}; DROP TYPE IF EXISTS {_TETHER}")

    return Candidate(built, rows, swap_in)


def _beside(table: TableName, role: str) -> TableName:
    return replace(table, name=f"_ursid_{role}_{hashlib.sha256(table.name.encode()).hexdigest()[:16]}")


class _Swap:
    def __init__(
        self, db: "Postgres", table: TableName, candidate: Relation, layout: Layout, patience: float, *, is_frozen: bool
    ) -> None:
        self._db, self._table, self._name, self._candidate = db, table, DIALECT.table(table), candidate
        self._layout, self._patience, self._is_frozen = layout, patience, is_frozen

    def succeeds(self) -> bool:
        try:
            attachments = self._attachments()
            self._build_indexes_and_constraints(attachments)
            if not self._is_frozen:
                self._get_into_every_snapshot()
            stop_autovacuum(self._db, self._name, self._candidate.sql)
            try:
                between_readers(self._db, lambda: self._exchange(attachments), self._patience)
            except PostgresError as error:
                raise GivenUp(error.summary) from None
        except GivenUp as reason:
            self._db.access.say(f"The rows of {self._table} are replaced in place, which is slower: {reason}.")
            return False
        return True

    def _attachments(self) -> list[Attachment]:
        if not is_swappable(self._db, self._table):
            raise GivenUp("the table has changed meanwhile")
        found = attachments_of(self._db, self._name, candidate=self._candidate.sql)
        return [each for each in found if each.fits(self._candidate.columns) and not each.is_added_later(self._layout)]

    def _build_indexes_and_constraints(self, attachments: list[Attachment]) -> None:
        statements = [each.on_candidate for each in attachments if each.on_candidate and each.kind == "index"]
        if clauses := [each.on_candidate for each in attachments if each.on_candidate and each.kind != "index"]:
            statements.append(f"ALTER TABLE {self._candidate.sql} {', '.join(clauses)}")
        # If the rows break one, writing them in place fails with its real name.
        if statements and not self._db.attempt_change(";\n".join(statements), ("22", "23", "42", "0A")):
            raise GivenUp("its indexes and constraints do not suit the new table")
        revoke_default_grants(self._db, self._candidate.sql)

    def _get_into_every_snapshot(self) -> None:
        db, name = self._db, self._candidate.sql
        if has_written_besides(db, name):
            raise GivenUp("its query changes other tables")
        columns = ", ".join(each for (each,) in db.rows(_COLUMNS.format(oid=db.oid_of(name))))
        db.housekeep(f"CREATE TYPE {_TETHER} AS ({columns}); ALTER TABLE {name} OF {_TETHER}")
        db.current_transaction.commit_so_far(undo=f"DROP TYPE IF EXISTS {_TETHER} CASCADE")
        if not outwait_snapshots(db, self._patience):
            raise GivenUp("another session's transaction is older than the new rows")

    def _exchange(self, attachments: list[Attachment]) -> None:
        db, name, new = self._db, self._name, self._candidate
        views = lock_with_views(db, name, nested=False)
        if self._attachments() != attachments or not (old := db.describe(self._table)):
            raise GivenUp("the table has changed meanwhile")
        untying = [] if self._is_frozen else [f"ALTER TABLE {new.sql} NOT OF", f"DROP TYPE {_TETHER}"]
        renaming = [*untying, f"ALTER TABLE {new.sql} RENAME TO {DIALECT.name(self._table.name)}"]
        dressing = [
            statement
            for each in attachments
            for statement in (each.adopting if each.on_candidate else each.making, *each.finishing)
        ]
        if _types(old).items() <= _types(new).items():
            # A view that is replaced keeps all that hangs on it, and the views above it notice nothing.
            aside = _beside(self._table, "old")
            moving = f"ALTER TABLE {name} RENAME TO {DIALECT.name(aside.name)}"
            repointing = [f"CREATE OR REPLACE VIEW {view.sql}{view.definition}" for view in views]
            run_together(db, [moving, *renaming, *repointing, f"DROP TABLE {DIALECT.table(aside)}", *dressing])
        else:
            with views_set_aside(db, name) as cascade:
                run_together(db, [f"DROP TABLE {name}{cascade}", *renaming, *dressing])


def _types(relation: Relation) -> dict[str, str]:
    return {name: kind.written for name, kind in relation.columns.items()}
