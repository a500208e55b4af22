"""From the places that Python's parser gives to ranges."""

import ast
from contextlib import suppress

from ursid.errors import UrsidError
from ursid.project.documents import read_text
from ursid.project.python_code import Module
from ursid.ranges import Range


def text_of(module: Module) -> str:
    """Empty for a file that is not UTF-8, which Python allows."""
    with suppress(UrsidError):
        return read_text(module.path, module.path.name)
    return ""


def range_of(text: str, node: ast.stmt | ast.expr | ast.alias) -> Range | None:
    lines, last = text.split("\n"), node.end_lineno or node.lineno
    if not text or last > len(lines):
        return None

    def column(line: int, in_bytes: int) -> int:
        return len(lines[line - 1].encode()[:in_bytes].decode(errors="ignore")) + 1

    return Range(node.lineno, column(node.lineno, node.col_offset), last, column(last, node.end_col_offset or 0))
