"""The place where something is being typed."""

from ursid.ranges import Range
from ursid_editor.language.documents import Document

# Put in at the cursor, so that there is a word there even before one is typed, and it is no keyword.
_MARK = "_"


class Cursor:
    def __init__(self, document: Document, offset: int) -> None:
        self.offset = offset
        self.document = document.holding(document.text[:offset] + _MARK + document.text[offset:])

    def is_in(self, start: int, end: int) -> bool:
        return start <= self.offset < end

    def since(self, start: int) -> Range:
        """What is typed from there on, or from the start of the cursor's line."""
        text = self.document.text
        return Range.between(text, max(start, text.rfind("\n", 0, self.offset) + 1), self.offset)
