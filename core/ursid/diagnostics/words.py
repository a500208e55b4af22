"""Finding words in a user's text, which may be a template."""

import re

from ursid.ranges import Span, offset_of
from ursid.templating.tags import tags_in


def line_span(text: str, line: int) -> Span:
    """What is written on the line, or else on the nearest one above that is not blank."""
    end = text.find("\n", offset_of(text, line, 1))
    if not (above := (text if end < 0 else text[:end]).rstrip()):
        return 0, 0
    return len(above) - len(above.rpartition("\n")[2].lstrip()), len(above)


def word_in(text: str, word: str, within: Span) -> Span | None:
    found = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)").search(text, *within)
    return found and found.span()


def name_in_tags(text: str, name: str, start: int, *, is_member: bool) -> Span | None:
    """The first use from that offset on. A member follows a dot, or stands in quotes within square brackets."""
    before = r"""(?:\.\s*|\[\s*['"])""" if is_member else r"""(?<![\w.'"])"""
    use = re.compile(rf"{before}({re.escape(name)})(?!\w|\s*=[^=])")
    for tag in tags_in(text):
        if not tag.text.startswith("{#") and (found := use.search(text, max(start, tag.start), tag.end)):
            return found.span(1)
    return None
