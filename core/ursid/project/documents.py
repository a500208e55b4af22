"""Reading the user's text and YAML, with line numbers and within the size limit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from ursid.errors import Problem, UrsidError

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


class _Loader(yaml.CSafeLoader):
    """Reads plain values as Bruin does: `no`, `007`, `12:30` and dates are all text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _kind, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d{0,99})",
    "float": r"[-+]?((0|[1-9]\d*)\.\d*|\.\d+)([eE][-+]?\d+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)
for _kind in ("timestamp", "binary"):
    _Loader.add_constructor(_TAG + _kind, lambda _, node: node.value)


class WrittenNumber(float):
    """A number like `1.10`, which may have been meant as text."""

    written: str


def _number(_: _Loader, node: yaml.Node) -> float:
    if repr(float(node.value)) == node.value:
        return float(node.value)
    number = WrittenNumber(node.value)
    number.written = node.value
    return number


_Loader.add_constructor(_TAG + "float", _number)


@dataclass(frozen=True)
class Document:
    file: str
    data: dict[str, Any]
    lines: dict[str, int] = field(default_factory=dict)

    def problem(self, path: KeyPath, cause: str, remedy: str = "", *, warning: bool = False) -> Problem:
        return Problem(cause, remedy, self.file, line_of(self.lines, path), "warning" if warning else "error")


def dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def line_of(lines: dict[str, int], path: KeyPath) -> int:
    """The line of a key, or of the nearest key around it that the file spells out."""
    return next((lines[key] for size in range(len(path), -1, -1) if (key := dotted(path[:size])) in lines), 1)


def read_text(path: Path, file: str) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UrsidError(f"The file {_TOO_LARGE}.", "Move data into a seed file.", file)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UrsidError("The file is not UTF-8 text.", "Save it with the UTF-8 encoding.", file, line) from None
    except OSError as error:
        raise UrsidError(f"The file cannot be read: {error.strerror}.", file=file) from None


def read_yaml(path: Path, file: str) -> Document:
    return parse_yaml(read_text(path, file), file)


def parse_yaml(text: str, file: str, first_line: int = 1) -> Document:
    try:
        lines = _Outline(file, first_line).trace(yaml.parse(text, _Loader))
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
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
    return Document(file, {str(key): value for each in documents for key, value in each.items()}, lines)


@dataclass
class _Collection:
    path: KeyPath
    is_mapping: bool
    anchor: str | None
    size_before: int
    count: int = 0
    key: str = ""


class _Outline:
    """Notes each key's line, and refuses a document that repeats a key or that aliases or nesting make huge."""

    def __init__(self, file: str, first_line: int) -> None:
        self.file, self.first_line = file, first_line
        self.lines = {"": first_line}
        self.open: list[_Collection] = []
        self.anchored_sizes: dict[str | None, int] = {}
        self.size = 0

    def trace(self, events: Iterable[Any]) -> dict[str, int]:
        for event in events:
            if isinstance(event, yaml.CollectionEndEvent):
                ended = self.open.pop()
                self.anchored_sizes[ended.anchor] = self.size - ended.size_before
            elif isinstance(event, yaml.NodeEvent):
                self._node(event, self.first_line + event.start_mark.line)  # type: ignore[union-attr]
        return self.lines

    def _node(self, event: Any, line: int) -> None:
        path = self._path(event, line) if self.open else ()
        if isinstance(event, yaml.AliasEvent):
            if any(outer.anchor == event.anchor for outer in self.open):
                raise UrsidError(f"The alias `*{event.anchor}` contains itself.", file=self.file, line=line)
            self.size += self.anchored_sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            self.anchored_sizes[event.anchor] = len(event.value) + 1
            self.size += len(event.value) + 1
        else:
            self.open.append(_Collection(path, isinstance(event, yaml.MappingStartEvent), event.anchor, self.size))
            self.size += 1
        if self.size > MAX_BYTES:
            raise UrsidError(f"With its aliases expanded, the YAML {_TOO_LARGE}.", "Repeat less.", self.file, line)
        if len(self.open) > MAX_DEPTH:
            raise UrsidError(f"The YAML is nested deeper than the limit of {MAX_DEPTH} levels.", "", self.file, line)

    def _path(self, event: Any, line: int) -> KeyPath:
        outer = self.open[-1]
        outer.count += 1
        if not outer.is_mapping:
            self.lines[dotted(path := (*outer.path, outer.count - 1))] = line
            return path
        if outer.count % 2:
            if not isinstance(event, yaml.ScalarEvent):
                remedy = "Put quotes around a value that starts with {{."
                raise UrsidError("A key must be plain text.", remedy, self.file, line)
            outer.key = event.value.replace(".", "\\.")
            if (key := dotted((*outer.path, outer.key))) in self.lines and outer.key not in ("<<", ""):
                remedy = f"Remove it here or on line {self.lines[key]}."
                raise UrsidError(f"The key `{event.value}` is given twice.", remedy, self.file, line)
            self.lines[key] = line
        return (*outer.path, outer.key)
