"""Places in Python code."""

import ast

from ursid.project.python_code import Module
from ursid.ranges import Range

_CONDITIONS = {"TYPE_CHECKING", "version_info", "platform", "ImportError", "ModuleNotFoundError", "NameError"}


def conditional_nodes(module: Module) -> set[ast.AST]:
    """Those that are meant for a type checker, another Python or another system, or whose failure is suppressed."""
    found: set[ast.AST] = set()
    for node in (each for each in module.nodes if isinstance(each, (ast.If, ast.With))):
        heads = [node.test] if isinstance(node, ast.If) else node.items
        names = (getattr(each, "id", "") or getattr(each, "attr", "") for head in heads for each in ast.walk(head))
        if not _CONDITIONS.isdisjoint(names):
            found.update(ast.walk(node))
    return found


def range_of(text: str, node: ast.stmt | ast.expr | ast.alias) -> Range | None:
    lines, last = text.split("\n"), node.end_lineno or node.lineno
    if not text or last > len(lines):
        return None

    def column(line: int, in_bytes: int) -> int:
        return len(lines[line - 1].encode()[:in_bytes].decode(errors="ignore")) + 1

    return Range(node.lineno, column(node.lineno, node.col_offset), last, column(last, node.end_col_offset or 0))
