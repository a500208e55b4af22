"""The answers to an editor's questions."""

from typing import Literal

from ursid.frozen import frozen
from ursid.ranges import Range

CompletionKind = Literal[
    "key", "value", "asset", "column", "variable", "function", "keyword", "module", "class", "property", "file"
]


@frozen
class Completion:
    label: str
    kind: CompletionKind
    # What it replaces: the part of the word that is already typed. It lies on one line, and ends at the cursor.
    range: Range
    # Plain text beside the label, such as a type or a signature.
    detail: str = ""
    # Markdown.
    documentation: str = ""
    # What is put in, if that is not the label.
    text: str = ""


@frozen
class Hover:
    markdown: str
    range: Range


@frozen
class Location:
    """The file is relative to the project root. Outside it, as for a library's source, it is absolute."""

    file: str
    range: Range
