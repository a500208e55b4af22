"""An asset's `unit_tests` and a pipeline's `fixtures`. They are read apart, so that a mistake in them stops no run."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, NonNegativeInt

from ursid.errors import Problem, ProjectError, did_you_mean, listing
from ursid.frozen import frozen
from ursid.key_roles import Keys
from ursid.project import keys
from ursid.project.asset import Asset, Kind
from ursid.project.definition import Definition, Lowered, OneOrMany, TimeText, as_list
from ursid.project.documents import Document, KeyPath, line_of
from ursid.project.key_checks import misspelt_keys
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
    match: Annotated[Literal["subset", "exact"] | None, Lowered] = None
    order: Annotated[Literal["any", "strict"], Lowered] = "any"

    @property
    def is_exact(self) -> bool:
        """By itself, `rows: []` can only mean that there are none."""
        if self.rows is None:
            return False
        return self.match == "exact" if self.match else not self.rows and self.count is None

    @property
    def asserts(self) -> bool:
        return bool(self.rows) or self.is_exact or self.count is not None


class _Expected(Expectation):
    ctes: dict[str, Expectation] = {}


class _Written(Definition):
    name: str
    inputs: Annotated[list[Input], OneOrMany] = []
    fixtures: Annotated[list[str], OneOrMany] = []
    variables: dict[str, Any] = {}
    execution_time: TimeText | None = None
    expected: _Expected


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
                fixture = _read(Fixture, data, place, [(keys.FIXTURE, place)])
                if name in self._fixtures:
                    raise ProjectError([place.at("name").problem(f"Two fixtures are called `{name}`.", "Rename one.")])
                self._fixtures[name] = Mock(fixture.asset, fixture.rows, place)
            except ProjectError as error:
                self._fixtures[name] = error.problems
                self.fixture_problems += error.problems

    def tests_of(self, asset: Asset, header: Document) -> list[UnitTest]:
        tests = []
        for number, (place, data) in enumerate(_entries(header, "unit_tests"), 1):
            try:
                if asset.kind is not Kind.SQL:
                    cause = f"An asset of type `{asset.type}` has no query that a unit test could run."
                    raise ProjectError([place.problem(cause, "Use `custom_checks`, or test a SQL asset.")])
                tests.append(self._test(_read(_Written, data, place, _sections(data, place)), place))
            except ProjectError as error:
                name = data.get("name") if isinstance(data, dict) else None
                tests.append(UnitTest(str(name or f"test {number}"), place, tuple(error.problems)))
        return tests

    def _test(self, written: _Written, place: Place) -> UnitTest:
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
        errors += (problem for each in assertions for problem in _empty_assertions(each))
        variables = tuple(written.variables.items())
        return UnitTest(
            written.name, place, tuple(errors), tuple(mocks), tuple(assertions), variables, written.execution_time
        )


def _entries(document: Document, key: str) -> Iterator[tuple[Place, Any]]:
    is_list = isinstance(given := document.data.get(key), list)
    for at, data in enumerate(given if isinstance(given, list) else as_list(given)):
        yield Place(document, (key, at) if is_list else (key,)), data


def _sections(test: Any, place: Place) -> Iterator[tuple[Keys, Place]]:
    yield keys.UNIT_TEST, place
    expected = test.get("expected") if isinstance(test, dict) else None
    if isinstance(expected, dict) and isinstance(ctes := expected.get("ctes"), dict):
        yield from ((keys.EXPECTED_ROWS, place.at("expected", "ctes", str(name))) for name in ctes)


def _read(model: type[D], data: Any, place: Place, sections: Iterable[tuple[Keys, Place]]) -> D:
    """Any unknown key is an error, since a test that passed over one would assert less than it seems to."""
    if not isinstance(data, dict):
        remedy = "Begin each entry with `- name: NAME`."
        raise ProjectError([place.problem(f"An entry of `{place.path[0]}` must be a map of keys.", remedy)])
    unknown = [each for table, at in sections for each in misspelt_keys(at.document, table, at.path, strict=True)]
    if unknown:
        raise ProjectError(unknown)
    return model.read(place.document.holding(data), place.path)


def _empty_assertions(assertion: Assertion) -> Iterator[Problem]:
    expected, place = assertion.expected, assertion.place
    if not expected.asserts:
        remedy = "Give it `rows` or `count`. For no rows, write `count: 0`."
        yield place.problem(f"`{place.path[-1]}` asserts nothing.", remedy)
    for at, row in enumerate(expected.rows or ()):
        if not row:
            yield place.at("rows", at).problem("This row asserts nothing.", "Give it a column, or use `count`.")
