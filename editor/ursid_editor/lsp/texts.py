"""A text as the client has it. Ours have no byte order mark, end lines with `\\n`, and count characters from 1."""

from functools import cached_property

from lsprotocol import types

from ursid.ranges import Range
from ursid_editor.files.encoding import LINE_END

_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
# Python's codec for each of the protocol's encodings, and the bytes of one unit.
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class ClientText:
    """pygls has its own, which also ends a line at a form feed or at U+2028, as no client does."""

    def __init__(self, raw: str, encoding: str, version: int | None = None) -> None:
        self.raw, self.version, self._encoding = raw, version, encoding
        self._codec, self._unit = _CODECS[encoding]

    @cached_property
    def _lines(self) -> list[str]:
        return LINE_END.split(self.raw)

    @property
    def ours(self) -> str:
        return "\n".join(self._lines).removeprefix(_MARK)

    def with_its_line_ends(self, text: str) -> str:
        return text.replace("\n", found[0]) if (found := LINE_END.search(self.raw)) else text

    def _hidden(self, index: int) -> int:
        return int(index == 0 and self.raw.startswith(_MARK))

    def _before(self, position: types.Position) -> tuple[int, str]:
        """The index of its line, and that line up to it. A position beyond the end means the end."""
        index = min(position.line, len(self._lines) - 1)
        before = self._lines[index]
        if index == position.line:
            units = before.encode(self._codec, "replace")[: position.character * self._unit]
            before = units.decode(self._codec, "ignore")
        return index, before

    def place(self, position: types.Position) -> tuple[int, int]:
        """Our line and column."""
        index, before = self._before(position)
        return index + 1, max(len(before) - self._hidden(index), 0) + 1

    def after(self, change: types.TextDocumentContentChangeEvent) -> "ClientText":
        if isinstance(change, types.TextDocumentContentChangeWholeDocument):
            return ClientText(change.text, self._encoding)
        start, end = self._offset(change.range.start), self._offset(change.range.end)
        return ClientText(self.raw[:start] + change.text + self.raw[end:], self._encoding)

    def _offset(self, position: types.Position) -> int:
        index, before = self._before(position)
        return [0, *(each.end() for each in LINE_END.finditer(self.raw))][index] + len(before)

    def _position(self, line: int, column: int) -> types.Position:
        index = min(max(line, 1), len(self._lines)) - 1
        before = self._lines[index][: column - 1 + self._hidden(index) if line <= len(self._lines) else None]
        return types.Position(index, len(before.encode(self._codec, "replace")) // self._unit)

    def range(self, ours: Range) -> types.Range:
        return types.Range(self._position(ours.line, ours.column), self._position(ours.end_line, ours.end_column))
