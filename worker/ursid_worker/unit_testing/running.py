"""Runs tests, on one session for each connection."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ursid.errors import Problem, ProjectError, UrsidError, listing
from ursid.masking import Mask, known_secrets
from ursid.project.asset import Asset
from ursid.project.unit_tests import Assertion, UnitTest
from ursid.runs import RunSpec
from ursid.settings import Settings
from ursid.unit_testing.planning import Dates, Plan, placed_at, plan_test
from ursid.unit_testing.queries import QueryUnderTest
from ursid.workspace import Workspace
from ursid_worker.lease import Lease
from ursid_worker.unit_testing.clocks import stopped_clocks
from ursid_worker.unit_testing.comparing import Comparison
from ursid_worker.unit_testing.mocking import Guess, Mocker
from ursid_worker.unit_testing.outcomes import Difference, Outcome, Status
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.warehouses.warehouse import Warehouse

_ABOUT_A_COLUMN = re.compile(r"column|identifier|unrecognized name", re.IGNORECASE)


class Runner(ExitStack):
    """Its sessions end with its block."""

    def __init__(self, dates: Dates, lease: Lease, say: Callable[[str], None]) -> None:
        super().__init__()
        self._dates, self._lease, self._say = dates, lease, say
        # By config file, environment and name. A connection that fails is not tried again for each test.
        self._sessions: dict[tuple[Path | None, str, str], Warehouse | UrsidError] = {}

    def run(self, workspace: Workspace, run: RunSpec, asset: Asset, test: UnitTest) -> Outcome:
        self._lease.check()
        began, problems, differences = time.monotonic(), list[Problem](), list[Difference]()
        status: Status = "error"
        try:
            if test.errors:
                raise ProjectError(test.errors)
            with placed_at(test.place):
                db = self._session(workspace, run.request.environment, run.pipeline.connection_of(asset))
                plan = plan_test(test, asset, run, self._dates, db.default_schema)
                problems += plan.warnings
                compared = [_compared(db, plan, *each, problems) for each in plan.queries]
            differences = list(filter(None, (each.difference() for each in compared)))
            status = "failed" if differences else "passed"
        except UrsidError as error:
            mask = Mask(known_secrets(workspace.config, Settings.read(broker="")))
            problems += (replace(each, cause=mask(each.cause), remedy=mask(each.remedy)) for each in error.problems)
        where = (run.pipeline.name, run.pipeline.variant, asset.name, test.name, asset.origin.file, test.place.line)
        return Outcome(*where, status, round(time.monotonic() - began, 3), list(dict.fromkeys(problems)), differences)

    def _session(self, workspace: Workspace, environment: str, name: str) -> Warehouse:
        if (key := (workspace.config.file, environment, name)) not in self._sessions:
            access = Access(workspace.root, self._lease, self._say, uses_no_tables=True)
            try:
                connection = workspace.config.environment(environment).connection(name)
                self._sessions[key] = self.enter_context(open_warehouse(connection, access))
            except UrsidError as error:
                self._sessions[key] = error
        if isinstance(found := self._sessions[key], UrsidError):
            raise found
        return found


def _compared(
    db: Warehouse, plan: Plan, assertion: Assertion, query: QueryUnderTest, warnings: list[Problem]
) -> Comparison:
    """A column that looks like dates, and has no declared type, is whatever the query will take."""
    refusals: dict[str, tuple[Guess, str]] = {}
    for guess in Guess:
        mocker = Mocker(db.dialect, guess)
        keys = dict.fromkeys(each.key for each in query.reads)
        rows = {key: mocker.query(plan.tables[key], query.columns) for key in keys}
        clocks = stopped_clocks(query.words, plan.frozen_at, db.dialect, mocker.columns) if plan.frozen_at else {}
        warnings += mocker.warnings
        if (sql := query.mocked(rows, clocks)) in refusals:
            continue
        try:
            compared = Comparison(assertion, db.read(sql))
        except QueryError as error:
            refusals[sql] = guess, str(error)
            continue
        if query.own_functions:
            cause = f"The query calls {listing(query.own_functions)}, inside which no table is mocked."
            warnings.append(assertion.place.problem(cause, warning=True))
        return compared
    (_, first), *others = refusals.values()
    cause, remedy = f"The query failed: {first}", ""
    for guess, refusal in others:
        if refusal.partition("\n")[0] != first.partition("\n")[0]:
            cause += f"\nWith {guess.value}: {refusal}"
    if _ABOUT_A_COLUMN.search(cause):
        remedy = "A mock has only the columns that its rows set. `null` will do as a value."
    elif mocker.untyped:
        remedy = f"Nothing tells the type of {listing(mocker.untyped)}. Give a value in some row, or declare the type."
    raise UrsidError(cause, remedy)
