"""The blocking checks that a write must pass before it is published.

Bad rows from before never stop an incremental write, or two bad days could not be repaired one at a time. The checks
that run afterwards, on the whole table, find those.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property

from ursid.analysis.window_use import WINDOW_NAMES
from ursid.errors import TransientError, UrsidError
from ursid.names import match_column
from ursid.project.asset import HISTORY_COLUMNS, Asset, CustomCheck
from ursid.project.checks import PlacedCheck, checks_of
from ursid.runs import RunRequest
from ursid.statements import Effect, Statement
from ursid_worker.changes import Change, Declare, Increment, keeps_rows
from ursid_worker.checks.columns import ColumnScan, Subject
from ursid_worker.checks.custom import custom_fault, expects_nothing, redirected
from ursid_worker.checks.increments import kept_rows, new_rows, table_after, written_rows
from ursid_worker.checks.wording import ChecksFailed, cannot_run
from ursid_worker.relations import Relation
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.errors import QueryError


class Refused(ChecksFailed):
    def __init__(self, asset: Asset, faults: Mapping[str, str], *, may_be_old: bool = False) -> None:
        super().__init__(asset, faults, "Nothing was published, and the table is as it was.")
        # Whether the table may have failed these checks before the write, too.
        self.may_be_old = may_be_old
        # A query that finds a row for as long as the new rows break these checks, where there is one.
        self.query = ""


class _Undecided(Refused):
    """A check could not be tried on the new rows alone, which may have ended the transaction."""


class Gate:
    """True if there is anything to check."""

    def __init__(self, sql: UserSql, request: RunRequest, rows_may_change: Callable[[], bool]) -> None:
        """`rows_may_change` tells whether the asset's later statements can mend or spoil the rows."""
        self._sql, self._db, self._asset = sql, sql.db, sql.asset_run.asset
        self._is_backfill, self._rows_may_change = request.is_backfill, rows_may_change
        checks = checks_of(self._asset).items() if "checks" in request.parts else ()
        self._columns = {label: each for label, each in checks if each.check.blocking and each.column}
        self._every_custom = {label: each for label, each in checks if each.check.blocking and not each.column}
        # The checks that need not run again afterwards.
        self.passed: set[str] = set()
        self._left_for_later: set[str] = set()
        # For the column checks that only the table itself can settle: how many of the rows that stay break each.
        self._old_counts: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._columns or self._every_custom)

    @cached_property
    def _custom(self) -> list[str]:
        """Less those that would break the commit in two, which run afterwards."""

        def fits(statement: Statement) -> bool:
            return statement.effect is not Effect.TRANSACTION and not self._db.needs_autocommit(statement)

        return [label for label in self._every_custom if all(map(fits, self._rendered(label)))]

    def check_candidate(self, candidate: Relation) -> None:
        """For rows that are to be the whole table, before they are."""
        if not self or self._rows_may_change():
            return
        self._refuse(self._column_faults(self._columns, Subject(candidate)))
        self.passed |= self._columns.keys()
        queries = {label: found for label in self._custom if (found := self._query_on(label, candidate.sql))}
        self._refuse(self._custom_faults(queries))
        self.passed |= queries.keys()

    def check_increment(self, change: Change, table: Relation | None, reach: Relation | None = None) -> None:
        """Before the change is made. `reach` is the part of the table in which a merge can match."""
        if not (self and table and isinstance(change, Increment) and keeps_rows(change)):
            return
        spelling = self._db.dialect.spelling
        subject = written_rows(spelling, change, table, reach)
        unwritten = [name for name in HISTORY_COLUMNS if name not in subject.rows.columns and name in table.columns]
        checks = {label: each for label, each in self._columns.items() if not self._is_on(each, unwritten)}
        faults = self._column_faults(checks, subject)
        # A default or a hook can still mend a row, and a hook can spoil one.
        lacking = [name for name in table.columns if name not in new_rows(change).columns]
        if checks and (faults or not self._is_backfill) and self._rows_may_change():
            doubtful = checks
        else:
            doubtful = {label: checks[label] for label in faults if self._is_on(checks[label], lacking)}
        if broken := {label: fault for label, fault in faults.items() if label not in doubtful}:
            refusal = Refused(self._asset, broken)
            refusal.query = ColumnScan(self._sql, {label: checks[label] for label in broken}, subject).any_fault
            raise refusal
        if doubtful and self._db.reads_its_own_writes:
            kept = Relation(kept_rows(spelling, change, table) or table.sql, table.columns)
            self._old_counts = ColumnScan(self._sql, doubtful, Subject(kept)).counts()
        if self._is_backfill:
            self._leave_whole_table_checks_for_later(subject.rows)

    def check_outcome(self, change: Change, table: Relation | None) -> None:
        """The custom checks of an increment that cannot be rolled back, on a query for the table as it will be.

        Those that cannot be tried so are left for afterwards.
        """
        if not (self._custom and table and isinstance(change, Increment)) or self._rows_may_change():
            return
        outcome = table_after(self._db.dialect.spelling, change, table)
        for label in (each for each in self._custom if each not in self._left_for_later):
            if query := outcome and self._query_on(label, outcome):
                with suppress(QueryError):
                    if not (fault := custom_fault(self._check(label), query, self._db.query)):
                        self.passed.add(label)
                    elif not self._fails_now(label):
                        self._refuse({label: fault})

    def check_table(self, change: Change) -> None:
        """After the change and its hooks, in a transaction that can still be rolled back."""
        if not self or isinstance(change, Declare):
            return
        is_increment = keeps_rows(change)
        left = self._old_counts if is_increment else self._columns.keys() - self.passed
        if columns := {label: each for label, each in self._columns.items() if label in left}:
            table = self._db.describe(self._sql.target)
            assert table
            self._refuse(self._column_faults(columns, Subject(table), self._old_counts))
            self.passed |= set() if is_increment else columns.keys()
        queries = {
            label: self._query(label) for label in self._custom if label not in self.passed | self._left_for_later
        }
        self._refuse(self._custom_faults(queries), may_be_old=is_increment)
        self.passed |= queries.keys()

    def excuse(self, refusal: Refused) -> bool:
        """Once the write is rolled back: whether it can be made again without those checks, which it did not break."""
        if isinstance(refusal, _Undecided) or (refusal.may_be_old and all(map(self._fails_now, refusal.verdicts))):
            self._left_for_later |= refusal.verdicts.keys()
            self.passed.clear()
            return True
        return False

    def _fails_now(self, label: str) -> bool:
        with suppress(QueryError):
            return bool(custom_fault(self._check(label), self._rendered(label), self._sql.query))
        return False

    def _leave_whole_table_checks_for_later(self, new: Relation) -> None:
        """A window must not cost more as the table grows. So such a check runs now only if the new rows break it."""
        names_used = self._sql.asset_run.renderer.names_used
        for label in [each for each in self._custom if each not in self._left_for_later]:
            check = self._check(label)
            if names_used(check.query) & WINDOW_NAMES:
                continue
            query = self._query_on(label, new.sql) if expects_nothing(check) else None
            try:
                if not (query and custom_fault(check, query, self._db.query)):
                    self._left_for_later.add(label)
            except QueryError:
                raise _Undecided(self._asset, {label: ""}) from None

    def _refuse(self, faults: Mapping[str, str], *, may_be_old: bool = False) -> None:
        if faults:
            raise Refused(self._asset, faults, may_be_old=may_be_old)

    def _is_on(self, placed: PlacedCheck, columns: Collection[str]) -> bool:
        return bool(placed.column and match_column(placed.column.name, columns))

    def _column_faults(
        self, checks: Mapping[str, PlacedCheck], subject: Subject, allowed: Mapping[str, int] = {}
    ) -> dict[str, str]:
        scan = ColumnScan(self._sql, checks, subject)
        try:
            counts = scan.counts()
        except QueryError as error:
            cause = f"The checks on its columns could not be run: {error}"
            raise UrsidError(
                cause, "Nothing was published.", self._asset.origin.file, self._asset.line("columns")
            ) from None
        return scan.faults({label: max(0, count - allowed.get(label, 0)) for label, count in counts.items()})

    def _custom_faults(self, queries: Mapping[str, list[Statement]]) -> dict[str, str]:
        faults = {}
        for label, query in queries.items():
            try:
                faults[label] = custom_fault(self._check(label), query, self._db.query)
            except TransientError:
                raise
            except UrsidError as error:
                # An error can end the transaction, and so can the search for an earlier check's bad rows.
                faults[label] = "" if any(faults.values()) else cannot_run(error)
                break
        return {label: fault for label, fault in faults.items() if fault}

    def _check(self, label: str) -> CustomCheck:
        check = self._every_custom[label].check
        assert isinstance(check, CustomCheck)
        return check

    def _rendered(self, label: str) -> list[Statement]:
        text = self._sql.asset_run.render(self._check(label).query, *self._every_custom[label].path, "query")
        return self._db.dialect.statements(text)

    def _query(self, label: str) -> list[Statement]:
        return [Statement(self._sql.text(each.text), each.platform) for each in self._rendered(label)]

    def _query_on(self, label: str, stand_in: str) -> list[Statement] | None:
        query = self._query(label)
        moved = redirected(query[0], self._db, self._sql.target, stand_in) if len(query) == 1 else None
        return [moved] if moved else None
