"""The place where something is being typed."""

import re

from ursid.ranges import Range
from ursid_editor.language.documents import Document

# Put in at the cursor, so that there is a word there even before one is typed, and it is no keyword.
_MARK = "_"
# As in `select o.from`, where the mark must not become part of the keyword.
_FROM = re.compile(r"\bfrom\s", re.IGNORECASE)


class Cursor:
    def __init__(self, document: Document, offset: int) -> None:
        self.offset = offset
        mark = f"{_MARK} " if _FROM.match(document.text, offset) else _MARK
        self.document = document.holding(document.text[:offset] + mark + document.text[offset:])

    def is_in(self, start: int, end: int) -> bool:
        return start <= self.offset < end

    def since(self, start: int) -> Range:
        """What is typed from there on, or from the start of the cursor's line."""
        text = self.document.text
        return Range.between(text, max(start, text.rfind("\n", 0, self.offset) + 1), self.offset)
