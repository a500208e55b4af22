"""An asset's `unit_tests` and a pipeline's `fixtures`. They are read apart, so that a mistake in them stops no run."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeInt

from ursid.errors import Problem, ProjectError, as_warnings, did_you_mean, listing
from ursid.frozen import frozen
from ursid.key_roles import Keys
from ursid.project import keys
from ursid.project.asset import Asset, Kind
from ursid.project.definition import Definition, Lowered, OneOrMany, TimeText, as_list
from ursid.project.documents import Document, KeyPath, line_of
from ursid.project.key_checks import misspelt_keys, near_miss
from ursid.project.variables import fault_in

D = TypeVar("D", bound=Definition)


def _with_named_columns(row: Any) -> Any:
    return {str(name): value for name, value in row.items()} if isinstance(row, dict) else row


Row = dict[str, Any]
Rows = list[Annotated[Row, BeforeValidator(_with_named_columns)]]


class Input(Definition):
    asset: str
    rows: Rows = []


class Fixture(Input):
    name: str


class Expectation(Definition):
    rows: Rows | None = None
    count: NonNegativeInt | None = None
    match: Annotated[Literal["subset", "exact"], Lowered] = "subset"
    order: Annotated[Literal["any", "strict"], Lowered] = "any"

    @property
    def is_exact(self) -> bool:
        return self.rows is not None and self.match == "exact"

    @property
    def asserts(self) -> bool:
        return bool(self.rows) or self.is_exact or self.count is not None


class _Expected(Expectation):
    ctes: dict[str, Expectation] = {}


class _Written(Definition):
    inputs: Annotated[list[Input], OneOrMany] = []
    fixtures: Annotated[list[str], OneOrMany] = []
    variables: dict[str, Any] = {}
    execution_time: TimeText | None = None
    expected: _Expected = Field(default_factory=_Expected)


@frozen
class Place:
    """A key of one of the user's files."""

    document: Document
    path: KeyPath

    def at(self, *path: str | int) -> "Place":
        return Place(self.document, (*self.path, *path))

    @property
    def line(self) -> int:
        return line_of(self.document.lines, self.path)

    def problem(self, cause: str, remedy: str = "", *, warning: bool = False) -> Problem:
        return self.document.problem(self.path, cause, remedy, warning=warning)


@frozen
class Mock:
    """The rows that stand in for a table, whose name can be a template."""

    table: str
    rows: list[Row]
    place: Place
    # Where the test asks for it, if it is a fixture.
    used_at: Place | None = None


@frozen
class Assertion:
    # Empty for the query's own result.
    cte: str
    expected: Expectation
    place: Place


@frozen
class UnitTest:
    name: str
    place: Place
    # If it has any, it cannot run, and may lack what follows.
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    mocks: tuple[Mock, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    variables: tuple[tuple[str, Any], ...] = ()
    execution_time: str | None = None


class UnitTestReader:
    """For one pipeline, whose pipeline.yml it is given."""

    def __init__(self, document: Document) -> None:
        self._variables = {str(name): schema for name, schema in (document.data.get("variables") or {}).items()}
        # For one that is written wrongly, what is wrong with it.
        self._fixtures: dict[str, Mock | list[Problem]] = {}
        self.fixture_problems: list[Problem] = []
        for place, data in _entries(document, "fixtures"):
            name = str(data.get("name")) if isinstance(data, dict) else ""
            try:
                fixture, warnings = _read(Fixture, data, place, keys.FIXTURE)
                self.fixture_problems += warnings
                if name in self._fixtures:
                    raise ProjectError([place.at("name").problem(f"Two fixtures are called `{name}`.", "Rename one.")])
                self._fixtures[name] = Mock(fixture.asset, fixture.rows, place)
            except ProjectError as error:
                self._fixtures[name] = error.problems
                self.fixture_problems += error.problems

    def tests_of(self, asset: Asset, header: Document) -> list[UnitTest]:
        tests = []
        for number, (place, data) in enumerate(_entries(header, "unit_tests"), 1):
            name = str((isinstance(data, dict) and data.get("name")) or f"test {number}")
            try:
                if asset.kind is not Kind.SQL:
                    cause = f"An asset of type `{asset.type}` has no query that a unit test could run."
                    raise ProjectError([place.problem(cause, "Use `custom_checks`, or test a SQL asset.")])
                tests.append(self._test(name, place, *_read(_Written, data, place, keys.UNIT_TEST)))
            except ProjectError as error:
                tests.append(UnitTest(name, place, tuple(error.problems)))
        return tests

    def _test(self, title: str, place: Place, written: _Written, warnings: list[Problem]) -> UnitTest:
        mocks = [Mock(each.asset, each.rows, place.at("inputs", at)) for at, each in enumerate(written.inputs)]
        errors: list[Problem] = []
        for at, name in enumerate(written.fixtures):
            if isinstance(found := self._fixtures.get(name), Mock):
                mocks.append(Mock(found.table, found.rows, found.place, place.at("fixtures", at)))
            else:
                known = f"It has {listing(self._fixtures)}." if self._fixtures else "Add it there, under `fixtures`."
                cause = f"pipeline.yml has no fixture `{name}`."
                errors += found or [place.at("fixtures", at).problem(cause, did_you_mean(name, self._fixtures, known))]
        for name, value in written.variables.items():
            if fault := fault_in(name, value, self._variables):
                errors.append(place.at("variables", name).problem(*fault))
        expected, at_expected = written.expected, place.at("expected")
        assertions = [Assertion(name, each, at_expected.at("ctes", name)) for name, each in expected.ctes.items()]
        if not assertions or expected.model_fields_set != {"ctes"}:
            assertions.append(Assertion("", expected, at_expected))
        warnings += (problem for each in assertions for problem in _empty_assertions(each))
        variables, time = tuple(written.variables.items()), written.execution_time
        return UnitTest(title, place, tuple(errors), tuple(warnings), tuple(mocks), tuple(assertions), variables, time)


def _entries(document: Document, key: str) -> Iterator[tuple[Place, Any]]:
    is_list = isinstance(given := document.data.get(key), list)
    for at, data in enumerate(given if isinstance(given, list) else as_list(given)):
        yield Place(document, (key, at) if is_list else (key,)), data


def _read(model: type[D], data: Any, place: Place, known: Keys) -> tuple[D, list[Problem]]:
    """With the warnings. A test that passed over a misspelt key would assert less than it seems to."""
    if not isinstance(data, dict):
        remedy = "Begin each entry with `- name: NAME`."
        raise ProjectError([place.problem(f"An entry of `{place.path[0]}` must be a map of keys.", remedy)])
    unknown = [*misspelt_keys(place.document, known, place.path, strict=True), *_unknown_keys_of_ctes(data, place)]
    names = tuple(name.rpartition(".")[2] for name in known)
    paths = ((each, each.key) for each in unknown if each.key)
    if grave := [each for each, path in paths if "expected" in path[:-1] or near_miss(str(path[-1]), names)]:
        raise ProjectError(grave)
    return model.read(place.document.holding(data), place.path), list(as_warnings(unknown))


def _unknown_keys_of_ctes(test: dict[str, Any], place: Place) -> Iterator[Problem]:
    if isinstance(expected := test.get("expected"), dict) and isinstance(ctes := expected.get("ctes"), dict):
        for name in map(str, ctes):
            path = place.at("expected", "ctes", name).path
            yield from misspelt_keys(place.document, keys.EXPECTED_ROWS, path, strict=True)


def _empty_assertions(assertion: Assertion) -> Iterator[Problem]:
    expected, place = assertion.expected, assertion.place
    if not expected.asserts:
        remedy = "Give it some `rows`, or a `count`. For no rows, write `count: 0`."
        cause = f"`{assertion.cte or 'expected'}` asserts nothing, so any result passes."
        yield place.problem(cause, remedy, warning=True)
    for at, row in enumerate(expected.rows or ()):
        if not row:
            remedy = "Give it a column, or use `count`."
            yield place.at("rows", at).problem("Any row fits this one.", remedy, warning=True)
