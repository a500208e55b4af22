"""Reading the user's text and YAML, with line numbers and within the size limit."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

import yaml

from ursid.errors import Problem, UrsidError
from ursid.frozen import frozen
from ursid.project.unsaved import unsaved_bytes

MAX_BYTES = 5_000_000
MAX_DEPTH = 100
_TOO_LARGE = "is larger than the limit of 5 MB"
_TAG = "tag:yaml.org,2002:"
# By what shows on the line that does not parse, or on the one before it.
_REMEDIES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"(^ *|:)\xa0": "Replace the non-breaking space with a plain one.",
    r"^```": "Remove the lines of backticks around it.",
    r"": "Check the indentation, and quote values with : # or {.",
}

KeyPath = tuple[str | int, ...]


class WrittenNumber(float):
    """A number like `1.10`, which may have been meant as text."""

    written: str


class QuotedText(str):
    """A value in a unit test's rows that is text on purpose, though it may look like a date."""


def _number(text: str) -> float:
    if repr(float(text)) == text:
        return float(text)
    number = WrittenNumber(text)
    number.written = text
    return number


# Plain values are read as Bruin does: `no`, `007`, `12:30` and dates are all text.
_PLAIN = re.compile(
    r"(?P<null>~|null|Null|NULL|)|(?P<bool>true|True|TRUE|false|False|FALSE)|(?P<int>[-+]?(?:0|[1-9]\d{0,99}))"
    r"|(?P<float>[-+]?(?:(?:0|[1-9]\d*)\.\d*|\.\d+)(?:[eE][-+]?\d+)?)"
)
_SCALARS: dict[str | None, Callable[[str], Any]] = {
    "null": lambda _: None,
    "bool": lambda text: text.lower() == "true",
    "int": int,
    "float": _number,
}
_COLLECTION_TAGS = {None, "!", *(_TAG + kind for kind in ("map", "seq", "set", "omap", "pairs"))}


@frozen
class Document:
    file: str
    data: dict[str, Any]
    lines: dict[str, int] = field(default_factory=dict)

    def holding(self, data: dict[str, Any]) -> "Document":
        return Document(self.file, data, self.lines)

    def problem(self, path: KeyPath, cause: str, remedy: str = "", *, warning: bool = False) -> Problem:
        return Problem(cause, remedy, self.file, line_of(self.lines, path), "warning" if warning else "error", key=path)


def dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def key_of(path: KeyPath) -> str:
    """As the tables of keys spell it: without positions in lists."""
    return dotted(part for part in path if isinstance(part, str))


def line_of(lines: dict[str, int], path: KeyPath) -> int:
    """The line of a key, or of the nearest key around it that the file spells out."""
    for size in range(len(path), -1, -1):
        if line := lines.get(dotted(path[:size])):
            return line
    return 1


def read_text(path: Path, file: str) -> str:
    try:
        unsaved = unsaved_bytes(path)
        if (path.stat().st_size if unsaved is None else len(unsaved)) > MAX_BYTES:
            raise UrsidError(f"The file {_TOO_LARGE}.", "Move data into a seed file.", file)
        return path.read_text(encoding="utf-8-sig") if unsaved is None else unsaved.decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UrsidError("The file is not UTF-8 text.", "Save it with the UTF-8 encoding.", file, line) from None
    except OSError as error:
        raise unreadable(error, file) from None


def unreadable(error: OSError, file: str) -> UrsidError:
    return UrsidError(f"The file cannot be read: {error.strerror}.", file=file)


def text_of(root: Path, file: str) -> str:
    """Empty for a file that cannot be read."""
    with suppress(UrsidError):
        return read_text(root / file, file)
    return ""


def read_yaml(path: Path, file: str) -> Document:
    return parse_yaml(read_text(path, file), file)


def parse_yaml(text: str, file: str, first_line: int = 1) -> Document:
    try:
        reader = _Reader(text, file, first_line)
        documents = [each for each in reader.documents() if each is not None]
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        nearby = "\n".join(text.splitlines()[max(0, index - 1) : index + 1])
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, nearby, re.MULTILINE))
        cause = ", ".join(filter(None, (error.context, error.problem)))
        # The "tag" may well be a password that begins with an exclamation mark.
        if " the tag " in cause:
            cause, remedy = "a value begins with !", "Put it in quotes."
        raise UrsidError(f"This is not valid YAML: {cause}.", remedy, file, first_line + index) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode()[: error.position].count(b"\n")
        remedy = "Remove the character, and save the file with the UTF-8 encoding."
        raise UrsidError(f"This is not valid YAML: {error.reason}.", remedy, file, line) from None
    except ValueError as error:
        raise UrsidError(f"This is not valid YAML: {error}.", file=file, line=first_line) from None
    if len(documents) > 1 or not all(isinstance(each, dict) for each in documents):
        raise UrsidError("Expected one YAML document of `key: value` lines.", file=file, line=first_line)
    return Document(file, {str(key): value for each in documents for key, value in each.items()}, reader.lines)


class _Reader:
    """Builds the values and notes each key's line, in one pass over libyaml's events.

    It refuses a document that repeats a key, or that aliases or nesting make huge.
    """

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self.lines = {"": first_line}
        self._file, self._first_line = file, first_line
        self._loader = yaml.CSafeLoader(text)
        self._next: Callable[[], Any] = self._loader.get_event
        # Each anchor's value and size, or None while it is being read.
        self._anchored: dict[str, tuple[Any, int] | None] = {}
        self._size = 0

    def documents(self) -> Iterator[Any]:
        while event := self._next():
            if isinstance(event, yaml.NodeEvent):
                self._anchored.clear()
                yield self._value(event, "", 1)

    def _value(self, event: Any, prefix: str, depth: int) -> Any:
        """`prefix` is what the dotted paths of its members begin with."""
        kind, anchor, size_before = type(event), event.anchor, self._size
        if kind is yaml.AliasEvent:
            value, anchor = self._aliased(event), None
        else:
            if anchor:
                if anchor in self._anchored:
                    raise _invalid(event, "an anchor is given twice")
                self._anchored[anchor] = None
            value = self._scalar(event) if kind is yaml.ScalarEvent else self._collection(event, prefix, depth)
            if ".rows." in prefix and isinstance(value, str) and event.style:
                value = QuotedText(value)
        if self._size > MAX_BYTES:
            raise self._refusal(event, f"With its aliases expanded, the YAML {_TOO_LARGE}.", "Repeat less.")
        if anchor:
            self._anchored[anchor] = value, self._size - size_before
        return value

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            raise _invalid(event, "found undefined alias")
        if not (found := self._anchored[event.anchor]):
            raise self._refusal(event, f"The alias `*{event.anchor}` contains itself.")
        self._size += found[1]
        return found[0]

    def _scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        self._size += len(text) + 1
        if event.implicit[0]:
            return _SCALARS[plain.lastgroup](text) if (plain := _PLAIN.fullmatch(text)) else text
        if tag is None or tag in (_TAG + "timestamp", _TAG + "binary"):
            return text
        if tag == _TAG + "float":
            return _number(text)
        return self._loader.construct_document(yaml.ScalarNode(tag, text, event.start_mark, event.end_mark))

    def _collection(self, start: Any, prefix: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._refusal(start, f"The YAML is nested deeper than the limit of {MAX_DEPTH} levels.")
        if start.tag not in _COLLECTION_TAGS:
            raise _invalid(start, "it has the tag of no list or map")
        self._size += 1
        if type(start) is yaml.MappingStartEvent:
            return self._mapping(prefix, depth + 1)
        items: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            self.lines[path := f"{prefix}{len(items)}"] = self._first_line + event.start_mark.line
            items.append(self._value(event, path + ".", depth + 1))
        return items

    def _mapping(self, prefix: str, depth: int) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise self._refusal(
                    event, "A key must be plain text.", "Put quotes around a value that starts with {{."
                )
            text = event.value
            if (path := prefix + text.replace(".", "\\.")) in self.lines and text not in ("<<", ""):
                remedy = f"Remove it here or on line {self.lines[path]}."
                raise self._refusal(event, f"The key `{text}` is given twice.", remedy)
            self.lines[path] = self._first_line + event.start_mark.line  # type: ignore[union-attr]
            key, value = self._value(event, "", depth), self._value(self._next(), path + ".", depth)
            if text == "<<" and event.implicit[0]:
                for other in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _invalid(event, "`<<` takes a map, or a list of maps")
                    merged |= other
            else:
                own[key] = value
        return merged | own if merged else own

    def _refusal(self, event: Any, cause: str, remedy: str = "") -> UrsidError:
        return UrsidError(cause, remedy, self._file, self._first_line + event.start_mark.line)


def _invalid(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
