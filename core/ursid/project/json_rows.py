"""The rows in a text of JSON, with every digit of each number."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ursid.errors import UrsidError

_SPACE = " \t\r\n"


def json_rows(text: str, name: str, first_line: int) -> Iterator[dict[str, Any]]:
    """Objects one after another, or in an array."""
    at, text = 0, text.rstrip(_SPACE)
    while at < len(text):
        if text[at] in _SPACE:
            at += 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise UrsidError(f"This is not valid JSON: {error.msg}.", "Correct it.", name, line) from None
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise UrsidError(
                    "Each row must be a JSON object.", file=name, line=first_line + text.count("\n", 0, at)
                )
            yield row
        at = end


class _WrittenFloat(float):
    """A number like `1.10` or `1e3`, which keeps that spelling wherever it becomes text."""

    __slots__ = ("written",)
    written: str

    def __str__(self) -> str:
        return self.written


def _exact_number(text: str) -> float | Decimal:
    if (shortest := repr(number := float(text))) == text:
        return number
    if Decimal(shortest) != Decimal(text):
        return Decimal(text)
    spelled = _WrittenFloat(text)
    spelled.written = text
    return spelled


_DECODER = json.JSONDecoder(parse_float=_exact_number)
