"""One write as one job. A job before that stages its rows only where they cannot be selected in the same script."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid.platforms import BIGQUERY
from ursid.statements import Effect, Statement
from ursid_worker.changes import Change, Declare, Merge, Replace, ReplaceView, SchemaChange
from ursid_worker.relations import Layout, Relation
from ursid_worker.warehouses.access import Fence
from ursid_worker.warehouses.bigquery.dialect import DIALECT, columns_in
from ursid_worker.warehouses.bigquery.history import EVERY_HOOK, History
from ursid_worker.warehouses.bigquery.jobs import Jobs
from ursid_worker.warehouses.bigquery.partitions import Partitioning
from ursid_worker.warehouses.bigquery.progress import (
    PUBLISHED,
    RECORDED,
    UNASSUMABLE,
    Plan,
    entry_in,
    joining,
    script_of,
    told_in,
)
from ursid_worker.warehouses.bigquery.replacing import EXPIRY, Replacing
from ursid_worker.warehouses.bigquery.scripts import script
from ursid_worker.warehouses.bigquery.sessions import Session, fits_a_transaction
from ursid_worker.warehouses.bigquery.spelling import GoogleSpelling
from ursid_worker.warehouses.bigquery.tables import NO_ROWS_YET
from ursid_worker.warehouses.errors import NoRowWrites, QueryError
from ursid_worker.warehouses.publisher import (
    Hook,
    HookFailed,
    OutcomeUnknown,
    Publication,
    Publisher,
    Recording,
    Unassumable,
)
from ursid_worker.warehouses.spelling import Staging

if TYPE_CHECKING:
    from ursid_worker.warehouses.bigquery.warehouse import BigQuery


class JobPublisher(Publisher):
    def __init__(self, db: "BigQuery", jobs: Jobs, table: TableName, fence: Fence, layout: Layout) -> None:
        self._db, self._jobs, self._table, self._fence, self._layout = db, jobs, table, fence, layout
        self._history = History(jobs, fence.own)
        # The tables that hold its rows, which go when the write ends.
        self.staged: list[TableName] = []
        # The rows of each file, by its columns, and their number. A fresh start need not load them again.
        self.loaded: dict[str, tuple[Relation, int | None]] = {}
        # The same for each query, with the hooks that are yet to run.
        self._selected: dict[str, tuple[Relation, int, list[Hook]]] = {}
        self._has_run_pre_hooks = False
        self.begin((), may_assume=False)

    def earlier(self, *, may_repeat: bool) -> Publication | None:
        for other in self._fence.earlier:
            # Another account's jobs cannot be waited for.
            with suppress(OutcomeUnknown):
                History(self._jobs, other).close()
        history = self._history
        history.catch_up()
        if PUBLISHED in history.done:
            return Publication(history.rows(), entry_in(history.publishing_job.query))
        if history.doubtful and not may_repeat:
            raise _unknown(history.doubtful[-1])
        return self._left_by_the_first_release() if self._fence.is_retry else None

    def _left_by_the_first_release(self) -> Publication | None:
        """0.1.0 ran some `pre` hooks under ids of their own, and could make a table in a job that then failed."""
        (pre := History(self._jobs, f"{self._fence.own}_pre")).catch_up()
        self._has_run_pre_hooks = EVERY_HOOK in pre.done
        making = f"CREATE OR REPLACE TABLE {DIALECT.table(self._table)}"
        failed = [job for job in self._history.ended if not self._jobs.is_labelled(job) and making in job.query]
        if failed and (table := self._db.tables.get(self._table)):
            return next((Publication(None) for job in failed if job.created <= table.created <= job.ended), None)
        return None

    def begin(self, before: Sequence[Hook], *, may_assume: bool) -> None:
        self._session, self._may_assume = Session(before), may_assume
        self._before, self._waiting = before, [each for each in before if self._is_due(each)]
        self._unstaged: Staging | None = None
        self._assumed: list[str] = []
        self.size: int | None = None

    def _is_due(self, hook: Hook) -> bool:
        """What a hook has written stays, so another attempt runs it again only for what it leaves in the session."""
        has_run = self._has_run_pre_hooks or hook.name in self._history.done
        return not (has_run and self._session.lasts(hook.statement)) or bool(self._session.changed_by(hook.statement))

    @property
    def _lasting(self) -> list[Hook]:
        return [each for each in self._waiting if self._session.lasts(each.statement)]

    @property
    def hooks_wait(self) -> bool:
        return bool(self._lasting)

    def run_hooks(self) -> None:
        if self._lasting:
            self._run(Plan(self._waiting))
            self._waiting = []

    def stage(self, query: str) -> Relation:
        if query not in self._selected:
            if self._may_assume and not self.staged and (relation := self._stage_with_the_change(query)):
                return relation
            self._selected[query] = self._stage_now(query)
        relation, self.size, self._waiting = self._selected[query]
        return relation

    def _stage_now(self, query: str) -> tuple[Relation, int, list[Hook]]:
        name, later = self.new_table(), self._able_to_wait(query)
        staging = f"CREATE TABLE {DIALECT.table(name)}{EXPIRY} AS\n{query}"
        early = [each for each in self._waiting if each not in later]
        if lasting := [each for each in early if each in self._lasting]:
            if any(each.statement.mentions(self._table.name) for each in lasting):
                self._db.access.say("The pre hooks run ahead of the write, so what they change stays if it fails.")
            self._run(Plan(early, [staging]))
        else:
            self._db.execute(script([*_texts(early), staging]))
        if not (table := self._db.tables.get(name)):
            raise UrsidError("The script ended before the asset's query, so nothing was written.", "Remove the RETURN.")
        return Relation(DIALECT.table(name), columns_in(table.schema)), int(table.num_rows or 0), later

    def _stage_with_the_change(self, query: str) -> Relation | None:
        """A dry run tells the columns, unless a hook can change them or the query needs the session."""
        if not all(fits_a_transaction(each.statement) for each in self._waiting):
            return None
        if any("@@" in each.statement.text for each in self._waiting):
            return None
        with suppress(QueryError):
            if schema := self._jobs.dry_run(query).schema:
                self._unstaged = Staging(DIALECT.spelling.staging_name(0), query)
                return Relation(self._unstaged.name, columns_in(schema))
        return None

    def _able_to_wait(self, query: str) -> list[Hook]:
        """The hooks that change the table, if nothing before the write depends on that. They commit with the rows."""
        name, lasting = self._table.name, self._lasting
        own = [each for each in lasting if each.statement.effect is Effect.DML and _targets(each) == [name]]
        following = [each for each in self._waiting[self._waiting.index(own[0]) :] if each not in own] if own else []
        written = [_targets(each) for each in following if each in lasting]
        is_read = any(Statement(text, BIGQUERY).mentions(name) for text in (*_texts(following), query))
        is_overtaken = not all(written) or any(
            each.statement.mentions(other) for each in own for other in chain(*written)
        )
        if not own or is_read or is_overtaken:
            return []
        # The query can read the table through a view.
        with suppress(QueryError):
            if any(each.table_id == name for each in self._jobs.dry_run(query).referenced_tables):
                return []
        return own

    def new_table(self) -> TableName:
        self.staged.append(table := replace(self._table, name=f"_ursid_stage_{uuid.uuid4().hex}"))
        return table

    def assume_empty(self, queries: Sequence[str]) -> bool:
        self._assumed += queries if self._may_assume else ()
        return self._may_assume

    def require_empty(self, query: str) -> bool:
        self._assumed += [query] if self.hooks_wait else ()
        return self.hooks_wait

    def within_reach(self, change: Change, table: Relation) -> Relation:
        if not isinstance(change, Merge):
            return table
        spelling = self._spelling_for(self._db.tables.get(self._table))
        condition = spelling.reach_of(change, lambda query: self._db.rows(query)[0])
        return replace(table, sql=f"(SELECT * FROM {table.sql} AS target WHERE {condition})") if condition else table

    def _spelling_for(self, table: Any) -> GoogleSpelling:
        partitioning = Partitioning.of_table(table) if table else None
        return GoogleSpelling(DIALECT, partitioning, is_fixed=self._layout.keys_keep_their_partition)

    def admit(self, query: str) -> None:
        """Raises if it would read rows that are not staged yet."""
        if self._unstaged and self._unstaged.name in query:
            raise Unassumable

    def inlined(self, query: str) -> str:
        """For a dry run."""
        return query.replace(self._unstaged.name, f"(\n{self._unstaged.query}\n)") if self._unstaged else query

    def publish(
        self, change: Change, schema_change: SchemaChange, after: Sequence[Hook], rows: int | None, recording: Recording
    ) -> Publication:
        if schema_change and self._may_assume and (self._unstaged or self._assumed):
            raise Unassumable
        old, name = self._db.tables.get(self._table), DIALECT.table(self._table)
        replacing = Replacing(self._db.tables, self._table, old, self.new_table)
        if isinstance(change, Replace):
            statements = replacing.with_table(change)
        elif isinstance(change, ReplaceView):
            statements = replacing.with_view(change)
        else:
            statements = self._spelling_for(old).statements(name, change)
        before = self._with_their_session(self._waiting, self._before, [*statements, *_texts(after)])
        plan = replace(DIALECT.spelling.plan(statements, self._unstaged, before, after), assumed=self._assumed)
        rows = None if isinstance(change, Declare) else self.size if rows is None else rows
        plan = replace(plan, recording=recording.insertion(self._counting(change, rows)), entry=recording.entry)
        if schema_change:
            self._db.alter_table(self._table, schema_change)
        replacing.make_way()
        try:
            is_recorded = self._run_as_far_as_allowed(plan, rows)
        except BaseException:
            # The job may have dropped the table, or may yet. Its copy is left to expire.
            if replacing.only_copy:
                self.staged.remove(replacing.only_copy)
            raise
        replacing.settle()
        self._note_emptiness(old, change, size := self._history.rows())
        return Publication(size, is_recorded=is_recorded)

    def _counting(self, change: Change, rows: int | None) -> str:
        """A count of all of a table's rows reads none of them."""
        if rows is not None:
            return str(rows)
        if self._unstaged:
            return f"(SELECT count(*) FROM {self._unstaged.name})"
        can_count = isinstance(change, Replace) and not change.layout.requires_partition_filter
        return f"(SELECT count(*) FROM {DIALECT.table(self._table)})" if can_count else "NULL"

    def _run_as_far_as_allowed(self, plan: Plan, rows: int | None) -> bool:
        """Says whether the entry is recorded. The sandbox takes the DDL of a write, and refuses that."""
        try:
            self._run(plan, rows)
        except NoRowWrites:
            if plan.is_dml:
                raise
            if PUBLISHED in self._history.done:
                self.finish(self._before, plan.after)
            else:
                self._run(replace(plan, before=list(filter(self._is_due, plan.before)), recording=""), rows)
            return False
        return True

    def _note_emptiness(self, old: Any, change: Change, size: int | None) -> None:
        """Columns that were made from no rows have their types only for the time being."""
        was_empty = bool(old) and NO_ROWS_YET in old.labels
        is_empty = size == 0 and (was_empty or isinstance(change, Replace))
        if is_empty or was_empty:
            with suppress(QueryError):
                self._db.tables.label(self._table, NO_ROWS_YET, "true" if is_empty else None)

    def _with_their_session(self, due: Sequence[Hook], hooks: Sequence[Hook], later: Sequence[str]) -> list[Hook]:
        """Those that are due, and those of the others that leave them something which has ended with its job."""
        again = Session(hooks).again_for([each for each in hooks if each not in due], [*_texts(due), *later])
        return [each for each in hooks if each in due or each in again]

    def finish(self, before: Sequence[Hook], after: Sequence[Hook]) -> None:
        done = self._history.done
        if PUBLISHED not in done and any("\nCOMMIT TRANSACTION\n" in job.query for job in self._history.ended):
            # Release 0.1.0 committed these with its receipt.
            done = done | {each.name for each in after[: joining(after)]}
        if due := [] if EVERY_HOOK in done else [each for each in after if each.name not in done]:
            self._run(Plan(after=self._with_their_session(due, [*before, *after], [])), is_published=True)

    def _run(self, plan: Plan, rows: int | None = None, *, is_published: bool = False) -> None:
        history = self._history
        text = script_of(plan)
        self._db.record(script_of(replace(plan, recording="")))
        job, is_own = history.run(text, rows)
        if not is_own:
            raise TransientError(f"Another attempt at this write has sent the job {job.job_id}.")
        if not (failure := job.error_result):
            return
        if job in history.doubtful:
            raise _unknown(job)
        if UNASSUMABLE in (message := failure.get("message", "")):
            raise Unassumable
        _, step, message = told_in(message) or (set(), "", message)
        error = self._jobs.error_of(failure | {"message": message}, text)
        if isinstance(error, QueryError) and step not in ("", PUBLISHED, RECORDED):
            raise HookFailed(step, error, is_published=is_published or PUBLISHED in history.done)
        if step == RECORDED and PUBLISHED in history.done and not isinstance(error, NoRowWrites):
            self._db.access.say("The table is written, and its entry in the ledger is not. Another try adds only that.")
        raise error


def _targets(hook: Hook) -> list[str]:
    return [each.name for each in hook.statement.targets or ()]


def _texts(hooks: Sequence[Hook]) -> list[str]:
    return [each.statement.text for each in hooks]


def _unknown(job: Any) -> OutcomeUnknown:
    cause = f"The job {job.job_id} was cut short, and its outcome is unknown: {job.error_result.get('message', '')}"
    return OutcomeUnknown(cause, "See whether the table has its rows. If not, start a new run for this window.")
