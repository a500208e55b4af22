"""What a value from a test's YAML means, and whether one from a warehouse is the same."""

import json
import re
import struct
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ursid_worker.datatypes import DOUBLE, MOMENTS, NUMBERS, TEXT, DataType, Family

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?")
_NOT_FINITE = re.compile(r"([-+]?)\.?(inf|nan)(?:inity)?", re.IGNORECASE)
_MOMENT = re.compile(
    r"(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)? ?(?:Z|([-+]\d\d(?::?\d\d)?))? ?(?:UTC)?)?"
)
# Arithmetic on floats blurs their last digits, but never as far as a cent.
_RELATIVE_BLUR, _MOST_BLUR = Decimal("1e-12"), Decimal("1e-4")
_NEVER_INDEXED = (Family.TIME, Family.JSON)
# No declared decimal that holds money has more places than that.
_FLOAT_DIGITS, _MONEY_SCALE = range(15, 18), 9
_REMEMBERED = 65_536


def text_of(value: Any) -> str:
    """A number keeps the digits that were written, and a list or a map is JSON."""
    return value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(text_of(key))}: {_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, float | Decimal):
        return f"{Decimal(getattr(value, 'written', str(value))):f}"
    return json.dumps(value, ensure_ascii=False, default=str)


@lru_cache(_REMEMBERED)
def number_in(text: str) -> Decimal | None:
    """Not for `007`, which is a code."""
    if found := _NOT_FINITE.fullmatch(text):
        return Decimal(found[1] + found[2])
    return Decimal(text) if _NUMBER.fullmatch(text) else None


@lru_cache(_REMEMBERED)
def moment_in(text: str) -> tuple[datetime, Decimal] | None:
    """Its whole seconds in UTC, and their fraction, which can be finer than a `datetime` is."""
    if found := _MOMENT.fullmatch(text):
        year, month, day, clock, fraction, offset = found.groups("")
        with suppress(ValueError, OverflowError):
            whole = datetime.fromisoformat(f"{year}-{month}-{day}T{clock or '00:00'}{offset or 'Z'}")
            return whole.astimezone(UTC), Decimal(f"0{fraction}")
    return None


def is_same(expected: Any, text: str | None, kind: DataType) -> bool:
    """`text` is how the warehouse's value of that type is spelled."""
    if expected is None or text is None:
        return expected is None and text is None
    if isinstance(expected, dict | list):
        return _is_same_json(expected, _parsed(text))
    if kind.members or kind.family is Family.JSON:
        return _is_same_document(expected, text)
    if isinstance(expected, bool):
        # Some warehouses have only numbers for truth.
        return text.lower() == text_of(expected) or (kind.family in NUMBERS and number_in(text) == int(expected))
    written = text_of(expected)
    if kind.family in NUMBERS or not isinstance(expected, str):
        return _is_same_number(number_in(written), number_in(text), kind)
    if kind.family in (Family.BOOLEAN, Family.UUID):
        return written.lower() == text.lower()
    if kind.family is Family.TIME:
        with suppress(ValueError):
            return time.fromisoformat(written) == time.fromisoformat(text) and _fraction(written) == _fraction(text)
    if kind.family in (*MOMENTS, Family.TEXT, Family.OTHER) and (moment := moment_in(written)):
        return moment == moment_in(text)
    return written == text


def readings(value: Any, kind: DataType) -> frozenset[object] | None:
    """Two values that are the same share one of these. None where there is no such short cut."""
    if isinstance(value, dict | list) or kind.members or kind.family in _NEVER_INDEXED:
        return None
    if value is None:
        return frozenset([None])
    text = text_of(value)
    number = Decimal(value) if isinstance(value, bool) else number_in(text)
    has_fractions = kind.family is Family.FLOAT or (kind.family is Family.DECIMAL and (kind.scale or not kind.size))
    if has_fractions and number is not None and number.is_finite():
        # Both ends of its blur, rounded so coarsely that those of two equal numbers meet.
        digits = 5 if kind.size == 32 else 10
        return frozenset(f"{float(number) * (1 + side * 0.1 ** (digits + 1)) + 0:.{digits - 1}e}" for side in (-1, 1))
    found: list[object] = [text.lower(), "nan" if number and number.is_nan() else number, moment_in(text)]
    return frozenset(each for each in found if each is not None)


def _fraction(clock: str) -> Decimal:
    return Decimal(found[0] if (found := re.search(r"\.\d+", clock)) else 0)


def _is_same_number(expected: Decimal | None, got: Decimal | None, kind: DataType) -> bool:
    if expected is None or got is None:
        return False
    if expected.is_nan() or got.is_nan():
        return expected.is_nan() and got.is_nan()
    if expected == got or not (expected.is_finite() and got.is_finite()):
        return expected == got
    if kind.family is not Family.FLOAT:
        return kind.family is Family.DECIMAL and _is_quotient(expected, got)
    if kind.size == 32 and expected != expected.to_integral_value():
        with suppress(OverflowError):
            return struct.pack("f", expected) == struct.pack("f", got)
    return abs(expected - got) <= min(abs(got) * _RELATIVE_BLUR, _MOST_BLUR)


def _is_quotient(expected: Decimal, got: Decimal) -> bool:
    """Whether it is a long fraction, such as an average, written with all the digits that a float has."""
    _, digits, exponent = expected.as_tuple()
    is_long = (
        len(digits) in _FLOAT_DIGITS and -int(exponent) > _MONEY_SCALE and len(got.as_tuple().digits) > len(digits)
    )
    return is_long and abs(expected - got) <= abs(got) * _RELATIVE_BLUR / 100


@lru_cache(_REMEMBERED)
def _parsed(text: str) -> Any:
    """What is not JSON stays a text."""
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=Decimal)
    except ValueError:
        return text


def _is_same_document(expected: Any, text: str) -> bool:
    """For an expected value that is no list or map, but can be the JSON text of one."""
    got = _parsed(text)
    if isinstance(expected, str) and isinstance(got, dict | list):
        return _is_same_json(_parsed(expected), got)
    return expected == text or _is_same_json(expected, got)


def _is_same_json(expected: Any, got: Any) -> bool:
    if isinstance(expected, dict) and isinstance(got, dict):
        fields = {text_of(key): each for key, each in expected.items()}
        return fields.keys() == got.keys() and all(_is_same_json(each, got[key]) for key, each in fields.items())
    if isinstance(expected, list) and isinstance(got, list):
        return len(expected) == len(got) and all(map(_is_same_json, expected, got))
    if isinstance(expected, dict | list) or isinstance(got, dict | list):
        return False
    if isinstance(expected, bool) or isinstance(got, bool) or got is None:
        return expected is got
    if isinstance(got, str):
        return is_same(expected, got, TEXT)
    return is_same(expected, str(got), DOUBLE if isinstance(got, Decimal) else DataType(Family.INTEGER))
