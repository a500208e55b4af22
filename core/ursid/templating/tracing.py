"""Which part of a template writes each piece of its output.

An outline gives each text and each tag a line of its own, and the running code tells which line it has paused on.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ursid.templating.compiling import LEFT_OUT, OPENERS, Compiled, sandbox
from ursid.templating.source_map import Piece


@dataclass
class _Part:
    start: int
    stop: int
    is_text: bool


def traced(template: Compiled, source: str, namespace: dict[str, Any]) -> Iterator[Piece]:
    parts, lines = _parts_by_line(source), template.debug_info
    running: Any = template.root_render_func(template.new_context(namespace))
    for text in running:
        passed = bisect_right(lines, running.gi_frame.f_lineno, key=lambda pair: pair[1])
        part = parts[lines[passed - 1][0] if passed else 0]
        yield Piece(text, part.start, part.stop, part.is_text and text == source[part.start : part.stop])


def _parts_by_line(source: str) -> list[_Part]:
    parts, at = [_Part(0, 0, False)] * 2, 0
    for _, kind, text in sandbox().lex(source):
        # The lexer leaves out the white space that `{%-` strips.
        start = max(source.find(text, at), at)
        at = start + len(text)
        if kind in OPENERS:
            parts.append(_Part(start, at, kind == "data"))
        elif kind not in LEFT_OUT:
            parts[-1].stop = start + len(text.rstrip())
            parts += [parts[-1]] * text.count("\n")
    return parts
