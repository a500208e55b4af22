"""The Jinja tags in a text, which may be half typed."""

import re
from typing import NamedTuple

STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
# A tag that is not closed before the next one opens is taken to end with its line.
_TAG = re.compile(
    rf"""\{{\#.*?(?:\#\}}|\Z)
    | (?P<raw>\{{%[-+]?\s*raw\s*[-+]?%\}}) .*? (?=\{{%[-+]?\s*endraw|\Z)
    | \{{\{{ (?>{STRING} | (?!\{{[{{%]).)*? \}}\}}
    | \{{%   (?>{STRING} | (?!\{{[{{%]).)*? %\}}
    | \{{[{{%] [^\n]*""",
    re.VERBOSE | re.DOTALL,
)


class Tag(NamedTuple):
    start: int
    end: int
    text: str


def tags_in(text: str, offset: int = 0) -> list[Tag]:
    """Comments are among them. The offset is where the text begins in its file."""
    found = ((offset + each.start(), each["raw"] or each[0]) for each in _TAG.finditer(text))
    return [Tag(start, start + len(tag), tag) for start, tag in found]


def without_tags(text: str) -> str:
    """Of the same length. What a tag would print looks like a name."""
    pieces, at = [], 0
    for tag in tags_in(text):
        prints = tag.text.startswith("{{") and tag.text.strip("{}- ") != "schema_prefix"
        pieces += [text[at : tag.start], ("_" if prints else " ") * len(tag.text)]
        at = tag.end
    return "".join(pieces) + text[at:]
