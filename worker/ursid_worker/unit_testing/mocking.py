"""A test's rows for one table, as a query."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from ursid.errors import Problem, ProjectError, UrsidError
from ursid.names import match_column, unquoted
from ursid.project.asset import Asset, Column
from ursid.project.documents import QuotedText
from ursid.project.unit_tests import Place
from ursid.unit_testing.planning import StandIn
from ursid.unit_testing.queries import MockQuery
from ursid_worker.datatypes import (
    DOUBLE,
    INSTANT,
    MOMENTS,
    NUMBERS,
    TEXT,
    DataType,
    Family,
    base_name,
    parse_type,
    unspelled,
)
from ursid_worker.unit_testing.values import moment_in, number_in, text_of
from ursid_worker.warehouses.dialect import Dialect

_TIMESTAMP = DataType(Family.TIMESTAMP, 6)
_BOOLEAN, _DATE = DataType(Family.BOOLEAN), DataType(Family.DATE)
# Types whose values are built from JSON text.
_DOCUMENTS = ("variant", "super", "object", "array")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_FLOAT_DIGITS, _DECIMAL_DIGITS, _MICROSECONDS = 15, 38, 6


class Guess(Enum):
    """What is taken for a date, where no type is declared. They are tried in this order."""

    UNQUOTED = "the dates in quotes as text"
    ALL = "all dates as dates"
    NONE = "the dates as text"


class Mocker:
    def __init__(self, dialect: Dialect, dates: Guess) -> None:
        self._dialect, self._dates = dialect, dates
        self.warnings: list[Problem] = []
        # All columns so far, in lower case, and those that the query names and whose type nothing tells.
        self.columns: set[str] = set()
        self.untyped: list[str] = []

    def query(self, table: StandIn, in_query: Mapping[str, list[str]]) -> MockQuery:
        """`in_query` has, by its lower case, the ways in which the query under test writes each column."""
        given = table.mock.rows if table.mock else []
        rows = [{_key(name): value for name, value in row.items()} for row in given]
        written = {_key(name): name for row in given for name in row}
        declared = _declared_columns(table.asset, [*written, *in_query]) if table.asset else {}
        names = {key: column.name if key == _key(column.name) else key for key, column in declared.items()}
        # The declared columns give the order. As in Bruin, only a table without rows has those that no row sets.
        names = {key: name for key, name in names.items() if key in written or not written} | written
        self.columns |= names.keys()
        aliases, columns = [], []
        for key, name in names.items():
            values = [row.get(key) for row in rows] or [None]
            if table.asset and key in declared and declared[key].type:
                kind = self._declared(declared[key], table.asset, values)
                for at, value in enumerate(values):
                    if table.mock and value is not None:
                        self._check(value, kind, table.mock.place.at("rows", at, name))
                spelled = [self._typed(each, kind) for each in values]
            else:
                self.untyped += [name] if all(each is None for each in values) and key in in_query else []
                spelled = self._inferred(list(map(_with_exponent_read, values)))
            # Where case counts, the query says which it is.
            spelling = min(in_query.get(key, [name]), key=lambda each: unquoted(each) != name)
            aliases.append(self._dialect.name(self._dialect.fold(spelling)))
            columns.append(spelled)
        selects = self._dialect.rows(aliases, list(zip(*columns, strict=True)))
        return MockQuery(aliases, selects if rows else f"SELECT * FROM ({selects}) AS no_rows WHERE 1 = 0")

    def _declared(self, column: Column, asset: Asset, values: list[Any]) -> DataType:
        """A cast to it cuts no text, and rounds no number unless the header gives it a scale."""
        dialect, written = self._dialect, column.full_type
        try:
            dialect.declared_type(written)
        except UrsidError as error:
            raise ProjectError([asset.problem(("columns", asset.columns.index(column), "type"), str(error))]) from None
        kind = parse_type(written, staged=asset.is_staged)
        if kind.family is Family.TEXT:
            return TEXT
        if kind.family is Family.DECIMAL and not kind.size:
            return _decimal_for([number_in(text_of(each)) for each in values], least_scale=9)
        if kind.family is Family.OTHER and base_name(written) in _DOCUMENTS:
            return replace(kind, family=Family.JSON)
        is_respelled = kind.family in (Family.INTEGER, Family.BOOLEAN) or (asset.is_staged and kind.family in NUMBERS)
        return unspelled(kind) if is_respelled or dialect.is_foreign(written) else kind

    def _check(self, value: Any, kind: DataType, place: Place) -> None:
        """The warehouse's cast is the judge, but some make 0 or NULL of any text, and all round without a word."""
        text, name = text_of(value), place.path[-1]
        number = Decimal(value) if isinstance(value, bool) else number_in(re.sub(r"^0+(?=\d)", "", text))
        faults = {
            "a boolean": kind.family is Family.BOOLEAN and text.lower() not in _TRUTHS,
            "a number": kind.family in NUMBERS and number is None,
            "an ISO date or time": kind.family in MOMENTS
            and not (moment_in(text) or text.lower().endswith("infinity")),
        }
        if wanted := next(filter(faults.get, faults), None):
            cause = f"The declared type of `{name}` needs {wanted}, which `{text}` is not."
            self.warnings.append(place.problem(cause, "Change the value, or the column's `type`.", warning=True))
        elif kind.family in (Family.INTEGER, Family.DECIMAL) and number and _scale(number) > kind.scale:
            cause = f"`{text}` is rounded to fit the declared type of `{name}`."
            self.warnings.append(place.problem(cause, "Write what the table would hold.", warning=True))

    def _typed(self, value: Any, kind: DataType) -> str:
        dialect = self._dialect
        if value is None:
            return dialect.as_type("NULL", kind)
        text, is_nested = text_of(value), kind.members and parse_type(dialect.type(kind)).family is kind.family
        if is_nested and kind.family is Family.LIST and isinstance(value, list):
            return dialect.as_type(dialect.array([self._typed(each, kind.element) for each in value]), kind)
        if is_nested and kind.family is Family.STRUCT and isinstance(value, dict):
            given = {_key(str(name)): each for name, each in value.items()}
            fields = {name: self._typed(given.get(_key(name)), member) for name, member in kind.members}
            return dialect.struct_of("1", fields, kind)
        if kind.family is Family.BOOLEAN and text.lower() in _TRUTHS:
            return dialect.nullable(dialect.boolean(_TRUTHS[text.lower()]))
        if kind.family in NUMBERS and isinstance(value, bool):
            return self._typed(int(value), kind)
        if kind.family is Family.INTEGER and isinstance(value, int) and abs(value) < 2**63:
            return dialect.cast(text, DataType(Family.INTEGER, 128), kind)
        if kind.family is Family.TIMESTAMP and (moment := moment_in(text)) and _scale(moment[1]) <= _MICROSECONDS:
            instant = moment[0] + timedelta(microseconds=int(moment[1] * 10**6))
            return dialect.as_type(dialect.moment(instant, kind), kind)
        if kind.family is Family.FLOAT and (number := number_in(text)) is not None:
            text = str(number)
        if kind.family is Family.DATE and moment_in(text):
            text = text[: len("2000-01-01")].replace("/", "-")
        if kind.family is Family.OTHER and isinstance(value, dict):
            # A map has no spelling of ours, and can be made from JSON.
            between = dialect.stored(DataType(Family.JSON))
            return dialect.cast(self._typed(value, between), between, kind)
        if kind.family is Family.TEXT:
            return dialect.as_type(dialect.text(text), kind)
        return dialect.cast(dialect.text(text), TEXT, dialect.stored(kind) if kind.members else kind)

    def _inferred(self, values: list[Any]) -> list[str]:
        given = [each for each in values if each is not None]
        if not given:
            return ["NULL"] * len(values)
        kind = TEXT
        if all(isinstance(each, bool) for each in given):
            kind = _BOOLEAN
        elif all(isinstance(each, int | float) and not isinstance(each, bool) for each in given):
            numbers = [Decimal(text_of(each)) for each in given]
            if all(map(_is_kept_as_a_literal, given, numbers)):
                return self._literals(values, has_fractions=any(isinstance(each, float) for each in given))
            kind = _decimal_for(list(numbers), least_scale=0)
            kind = DOUBLE if max(0, *(each.adjusted() for each in numbers)) + kind.scale >= _DECIMAL_DIGITS else kind
        elif self._are_dates(given):
            is_zoned = any(set("Z+-U") & set(each[len("2000-01-01") :]) for each in given)
            kind = _DATE if all(":" not in each for each in given) else INSTANT if is_zoned else _TIMESTAMP
        return [self._typed(each, kind) for each in values]

    def _are_dates(self, given: list[Any]) -> bool:
        is_quoted = all(isinstance(each, QuotedText) for each in given)
        if self._dates is Guess.NONE or (self._dates is Guess.UNQUOTED and is_quoted):
            return False
        return all(isinstance(each, str) and "/" not in each and moment_in(each) for each in given)

    def _literals(self, values: list[Any], *, has_fractions: bool) -> list[str]:
        """Numbers get the type that the warehouse gives them in SQL, and so does a NULL among them."""
        texts = [None if each is None else text_of(each) for each in values]
        texts = [f"{each}.0" if each and has_fractions and "." not in each else each for each in texts]
        null = f"CASE WHEN 1 = 0 THEN {next(filter(None, texts))} END"
        return [self._dialect.nullable(each) if each else null for each in texts]


def _key(name: str) -> str:
    return unquoted(name).lower()


def _declared_columns(asset: Asset, in_use: list[str]) -> dict[str, Column]:
    """A seed or a Python asset can declare `OrderID` for what its table calls `order_id`."""
    renamed = (asset.is_staged and match_column(each.name, in_use) for each in asset.columns)
    return {name or _key(each.name): each for name, each in zip(renamed, asset.columns, strict=True)}


def _with_exponent_read(value: Any) -> Any:
    """In a row, Bruin takes `1e6` for a number. In other keys it is text."""
    return float(value) if type(value) is str and re.fullmatch(r"-?[1-9]\d{0,14}[eE][-+]?\d\d?", value) else value


def _scale(number: Decimal) -> int:
    return len(f"{number:f}".partition(".")[2].rstrip("0"))


def _is_kept_as_a_literal(value: float, number: Decimal) -> bool:
    """Where a fraction is a float, it has only so many digits."""
    return abs(value) < 2**63 and (isinstance(value, int) or len(number.as_tuple().digits) <= _FLOAT_DIGITS)


def _decimal_for(numbers: list[Decimal | None], *, least_scale: int) -> DataType:
    return DataType(Family.DECIMAL, _DECIMAL_DIGITS, max([least_scale, *(_scale(each) for each in numbers if each)]))
