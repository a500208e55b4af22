"""Pieces of SQL from a header, such as a type or a default, which are written into a statement of ours."""

import re

from ursid.sqltext import Syntax

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def is_self_contained(text: str, syntax: Syntax) -> bool:
    """Whether it closes all that it opens, and so can end neither its place in a list nor the statement."""
    awaited: list[str] = []
    end = 0
    for token in syntax.tokens(text):
        # What the tokens pass over, if it is not white space, is a comment.
        if text[end : token.start].strip():
            return False
        before, end = text[: token.start], token.end
        if token.kind != "symbol":
            continue
        if token.text in _CLOSERS:
            awaited.append(_CLOSERS[token.text])
        elif token.text == "<" and re.search(r"\b(array|struct|list|map|range)\s*$", before, re.IGNORECASE):
            awaited.append(">")
        elif awaited and token.text == awaited[-1]:
            awaited.pop()
        elif token.text in ";)]}'\"`$\\" or (token.text == "," and not awaited):
            return False
    return bool(end) and not awaited and not text[end:].strip()
