"""From a test as it is written to the queries that it runs and the rows that they get."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar

from ursid.asset_in_run import AssetInRun
from ursid.errors import Problem, ProjectError, UrsidError, UsageError, did_you_mean, listing
from ursid.frozen import frozen
from ursid.names import unquoted
from ursid.partitions import time_zone
from ursid.project.asset import Asset
from ursid.project.key_checks import near_miss
from ursid.project.unit_tests import Assertion, Mock, Place, UnitTest
from ursid.requesting import new_request
from ursid.runs import RunSpec
from ursid.unit_testing.queries import QueryUnderTest, TableKey, is_same_table, query_under_test
from ursid.windows import Window, parse_time

T = TypeVar("T")


@frozen
class Dates:
    """The ends of the window, as far as flags give them."""

    start: str = ""
    end: str = ""

    def __post_init__(self) -> None:
        self.window(datetime.now(UTC), "UTC")

    def window(self, now: datetime, zone_name: str) -> Window:
        """An end that is not given is today's, unless the other lies beyond it."""
        today = str(now.astimezone(time_zone(zone_name)).date())
        start = self.start or min(today, self.end[: len(today)] or today)
        end = self.end or f"{max(today, start[: len(today)])}T23:59:59.999999"
        try:
            return new_request(start, end, timezone=zone_name).window
        except UsageError as error:
            raise UsageError(error.problems[0].cause, "Check --start-date and --end-date.") from None


@frozen
class StandIn:
    """What takes a table's place. Without a mock it has no rows."""

    mock: Mock | None
    # The asset that makes the table, which may declare its columns.
    asset: Asset | None


@frozen
class Plan:
    queries: list[tuple[Assertion, QueryUnderTest]]
    tables: dict[TableKey, StandIn]
    frozen_at: datetime | None
    warnings: list[Problem]


def plan_test(test: UnitTest, asset: Asset, run: RunSpec, dates: Dates, default_schema: str | None) -> Plan:
    """Without a connection the default schema is unknown, and a bare name may then be in any."""
    if test.errors:
        raise ProjectError(test.errors)
    frozen_at = parse_time(test.execution_time).astimezone(UTC) if test.execution_time else None
    now = frozen_at or run.request.created_at
    request = run.request.model_copy(update={"created_at": now, "window": dates.window(now, run.request.timezone)})
    pipeline = run.pipeline.model_copy(update={"variables": run.pipeline.variables | dict(test.variables)})
    # No real table is read, so a test names the same tables in every environment.
    run = run.model_copy(update={"request": request, "pipeline": pipeline, "schema_prefix": ""})
    asset_run = AssetInRun(run, asset, request.window)
    sql = asset_run.sql
    with placed_at(test.place):
        whole = query_under_test(sql, asset_run.platform)
    queries = []
    for each in test.assertions:
        with placed_at(each.place):
            queries.append((each, whole.up_to(each.cte) if each.cte else whole))
    mocks, tables, errors = _mocks_by_table(test, asset_run), {}, []
    unread = {key: mock for key, mock in mocks.items() if not _reads(whole, key, default_schema)}
    warnings = [*test.warnings, *(_never_read(mock, whole) for mock in unread.values())]
    last_names = {read.key[-1] for read in whole.reads}
    assets = {key: each for each in pipeline.assets if (key := _key(each.name))[-1] in last_names}
    for key, read in {read.key: read for _, query in queries for read in query.reads}.items():
        tables[key] = found = StandIn(_meant(key, mocks, default_schema), _meant(key, assets, default_schema))
        if not ((found.mock and any(found.mock.rows)) or (found.asset and found.asset.columns)):
            errors.append(_without_columns(str(read), found, test))
        warnings += _misspelt_columns(found, whole, test)
    if errors:
        raise ProjectError([*warnings, *errors])
    return Plan(queries, tables, frozen_at, warnings)


@contextmanager
def placed_at(place: Place) -> Iterator[None]:
    """An error that names no file is put down to that place."""
    try:
        yield
    except UrsidError as error:
        placed = (each if each.file else place.problem(each.cause, each.remedy) for each in error.problems)
        raise ProjectError(placed) from None


@lru_cache(maxsize=8192)
def _key(name: str) -> TableKey:
    return tuple(unquoted(part.strip()).strip("`").lower() for part in name.split("."))


def _mocks_by_table(test: UnitTest, asset_run: AssetInRun) -> dict[TableKey, Mock]:
    """The test's own rows stand in place of a fixture's."""
    found: dict[TableKey, Mock] = {}
    for mock in test.mocks:
        name = asset_run.renderer.render_all(mock.table, mock.place.document.file, mock.place.at("asset").line)
        key, mock = _key(name), replace(mock, table=name)
        earlier = next((each for other, each in found.items() if _is_one(key, other, mock, each)), None)
        if not earlier:
            found[key] = mock
        elif bool(earlier.used_at) == bool(mock.used_at) and earlier.place != mock.place:
            cause = f"Two {'fixtures' if mock.used_at else 'inputs'} give rows for `{name}`."
            raise ProjectError([(mock.used_at or mock.place).problem(cause, "Put all its rows in one.")])
    return found


def _is_one(key: TableKey, other: TableKey, mock: Mock, earlier: Mock) -> bool:
    return key == other or (bool(mock.used_at) and not earlier.used_at and is_same_table(key, other))


def _matches(one: TableKey, other: TableKey, default_schema: str | None) -> bool:
    if default_schema is None and 1 in (len(one), len(other)):
        return one[-1] == other[-1]
    return is_same_table(one, other, default_schema or "")


def _reads(query: QueryUnderTest, key: TableKey, default_schema: str | None) -> bool:
    return any(_matches(read.key, key, default_schema) for read in query.reads)


def _meant(key: TableKey, known: Mapping[TableKey, T], default_schema: str | None) -> T | None:
    return known.get(key) or next((known[each] for each in known if _matches(key, each, default_schema)), None)


def _never_read(mock: Mock, query: QueryUnderTest) -> Problem:
    names = list(dict.fromkeys(map(str, query.reads)))
    remedy = did_you_mean(mock.table, names, f"It reads {listing(names) if names else 'no table'}.")
    place = mock.used_at or mock.place.at("asset")
    return place.problem(f"The query never reads `{mock.table}`, so these rows are not used.", remedy, warning=True)


def _misspelt_columns(table: StandIn, query: QueryUnderTest, test: UnitTest) -> Iterator[Problem]:
    """One that nothing uses, in a row that lacks one of nearly that name."""
    if not (mock := table.mock):
        return
    own = {name.lower() for row in mock.rows for name in row}
    declared = {column.name.lower() for column in table.asset.columns} if table.asset else set()
    asserted = {name.lower() for each in test.assertions for row in each.expected.rows or () for name in row}
    used = query.columns.keys() | asserted | declared
    for at, row in enumerate(mock.rows):
        lacking = tuple(sorted(((own | declared) & used) - set(map(str.lower, row))))
        for name in row:
            if name.lower() not in used and (meant := near_miss(name, lacking)):
                cause = f"Nothing uses the column `{name}`, and this row lacks `{meant}`."
                yield mock.place.at("rows", at, name).problem(cause, f"Did you mean `{meant}`?", warning=True)


def _without_columns(name: str, found: StandIn, test: UnitTest) -> Problem:
    declare = f", or declare its `columns` in {found.asset.origin.file}." if found.asset else "."
    if found.mock:
        cause = f"`{name}` has no rows here and no declared columns, so its columns are unknown."
        return found.mock.place.problem(cause, f"Give it a row{declare}")
    cause = f"The query reads `{name}`, which the test does not mock and which has no declared columns."
    return test.place.problem(cause, f"Add it to `inputs`{declare}")
