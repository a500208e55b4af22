"""How large a template's value is as text, and how large a call would make it, told without making it.

The figures are rough: they only have to keep what is made within a small multiple of the limit.
"""

import re
from collections.abc import Callable, Mapping, MappingView, Sequence
from typing import Any

from jinja2 import TemplateError
from jinja2.sandbox import SandboxedFormatter
from jinja2.utils import Namespace

MAX_OUTPUT = 50_000_000
# What an item costs its list, even if it is empty.
ITEM_SIZE = 8
_PERCENT = re.compile(r"%(?:\(([^)]*)\))?([-+ #\d.*]*)[hlL]?(.)", re.DOTALL)


def limit_size(size: int, limit: int = MAX_OUTPUT) -> None:
    if size > limit:
        raise TemplateError("it grows past the limit of 50 MB")


def size_of(value: Any, indent: int = 0) -> int:
    """With each item on a line of its own, if there is an indent."""
    return len(value) if isinstance(value, str) else _measure(value, indent, {})[0]


def _measure(value: Any, indent: int, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Its size and its lines. A list that is held many times over counts each time, and is measured once."""
    if isinstance(value, str | bytes):
        return len(value), 1
    if isinstance(value, int):
        return value.bit_length() // 3, 1
    if isinstance(value, Namespace):
        value = value._Namespace__attrs
    if not isinstance(value, list | tuple | dict | set | range | MappingView):
        return 0, 1
    if id(value) not in known:
        known[id(value)] = (0, 1)
        size, lines = ITEM_SIZE * len(value), 1
        for item in _members(value):
            limit_size(size)
            its_size, its_lines = _measure(item, indent, known)
            size, lines = size + its_size + indent * its_lines, lines + its_lines
        known[id(value)] = (size, lines)
    return known[id(value)]


def _members(value: Any) -> Any:
    # The pairs of `items()` are made on the way, so their ids say nothing.
    whole = getattr(value, "mapping", value)
    return (*whole, *whole.values()) if isinstance(whole, Mapping) else () if isinstance(value, range) else value


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _widths(specification: str) -> int:
    return sum(int(digits[:20]) for digits in re.findall(r"[1-9]\d*", specification))


def _indent_width(indent: Any) -> int:
    return len(indent) if isinstance(indent, str) else int(indent or 0)


def percent_size(pattern: Any, values: Any) -> int:
    given = values if isinstance(values, tuple) else (values,)
    size = len(pattern) + size_of(values)
    for field in _PERCENT.finditer(_text(pattern)):
        size += _widths(field[2]) + (size_of(values.get(field[1])) if field[1] and isinstance(values, dict) else 0)
        if "*" in field[2]:
            size += max((abs(each) for each in given if isinstance(each, int)), default=0)
        limit_size(size)
    return size


class SizingFormatter(SandboxedFormatter):
    """Goes through `str.format`, and stops before the field that would be too much."""

    def size(self, pattern: str, args: Sequence[Any], names: Mapping[str, Any]) -> int:
        self._size = 0
        self.vformat(pattern, args, names)
        return self._size

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        limit_size(size_of(value))
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        self._size += size_of(value) + _widths(format_spec)
        limit_size(self._size)
        return super().format_field(value, format_spec)


def _padded(_: Any, width: int = 80, fill: str = " ") -> int:
    return int(width)


def _replaced(text: Any, old: Any, new: Any, count: int | None = None) -> int:
    found = _text(text).count(_text(old))
    return size_of(text) + size_of(new) * (found if count is None or count < 0 else min(found, count))


def _joined(items: Any, d: Any = "", attribute: Any = None) -> int:
    return size_of(items) + len(items) * size_of(d)


def _indented(text: Any, width: Any = 4, first: bool = False, blank: bool = False) -> int:
    return len(text) + (len(re.findall(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]", text)) + 1) * _indent_width(width)


def _wrapped(
    text: str, width: int = 79, break_long_words: bool = True, wrapstring: Any = None, *_: Any, **__: Any
) -> int:
    # Breaking a word copies the rest of it each time. That is quick, so it counts for less.
    copied = sum(len(word) ** 2 for word in text.split()) // max(1, width) // 1000 if break_long_words else 0
    return len(text) + (2 * len(text) // max(1, width) + text.count("\n")) * size_of(wrapstring or "\n") + copied


def _batched(items: Any, linecount: int, fill_with: Any = None) -> int:
    return size_of(items) + (0 if fill_with is None else linecount * (ITEM_SIZE + size_of(fill_with)))


def _sliced(items: Any, slices: int, fill_with: Any = None) -> int:
    return size_of(items) + slices * (ITEM_SIZE * ITEM_SIZE + size_of(fill_with))


def _linked(text: Any, *args: Any, **kwargs: Any) -> int:
    return 2 * size_of(text) + sum(map(_text(text).count, ".:")) * size_of([*args, *kwargs.values()])


def _summed(items: Any, attribute: Any = None, start: Any = 0) -> int:
    # Adding lists copies the sum so far each time.
    return size_of(items) * len(items) // 1000 if isinstance(start, list | tuple) else 0


def _translated(text: Any, table: Any, *_: Any) -> int:
    pairs = table.items() if isinstance(table, dict) else enumerate(table)
    return len(text) + sum(text.count(chr(code)) * size_of(new) for code, new in pairs if size_of(new) > 1)


# Each takes the arguments of the filter or the method of its name.
FILTER_SIZES: dict[str, Callable[..., int]] = {
    "batch": _batched,
    "center": _padded,
    "date_format": lambda _, pattern: len(pattern) + sum(map(_widths, re.findall(r"%[-_^#+]*\d+", pattern))),
    "format": lambda pattern, /, *args, **kwargs: percent_size(_text(pattern), kwargs or args),
    "indent": _indented,
    "join": _joined,
    "list": lambda items: ITEM_SIZE * len(items),
    "pprint": lambda value: size_of(value, indent=1),
    "replace": _replaced,
    # It works out ten to that power.
    "round": lambda _, precision=0, method="common": abs(precision) // 1000 * 1_000_000,
    "slice": _sliced,
    "sum": _summed,
    "tojson": lambda value, indent=None: max(size_of(value, _indent_width(indent)), _indent_width(indent)),
    "urlize": _linked,
    "wordwrap": _wrapped,
}
METHOD_SIZES: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    "expandtabs": lambda text, tabsize=8: len(text) + _text(text).count("\t") * tabsize,
    "join": lambda separator, items: _joined(items, separator),
    "replace": _replaced,
    "to_bytes": lambda _, length=1, *args, **kwargs: length,
    "translate": _translated,
}
