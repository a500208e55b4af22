"""Python code without its comments, docstrings and layout, in a form that does not depend on Python's version."""

import ast
import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ursid.errors import UrsidError
from ursid.project.documents import read_text
from ursid.project.headers import find_header
from ursid.project.python_code import Module

_IDLE_FIELDS = frozenset({"ctx", "kind", "type_comment", "type_ignores"})


def plain_python(module: Module) -> str:
    """A digest; empty for a file that is missing or holds no code."""
    if module.is_readable:
        return _digest_of_tree(module.tree)
    # It may be written for a newer Python than this one.
    with suppress(UrsidError):
        text = read_text(module.path, module.path.name)
        header = find_header(text, module.path.name, ".py")
        return hashlib.sha256((header.body if header else text).strip().encode()).hexdigest()
    return ""


@lru_cache(maxsize=512)
def _digest_of_tree(tree: ast.Module) -> str:
    if not _members(tree, tree.body):
        return ""
    words: list[Any] = []
    pending: list[Any] = [tree]
    # Breadth first, since a long chain of operators is deeper than Python's stack.
    for each in pending:
        if isinstance(each, ast.Constant):
            words.append([type(each.value).__name__, _spelled(each.value)])
        elif isinstance(each, ast.AST):
            values = ((name, getattr(each, name, None)) for name in sorted(each._fields) if name not in _IDLE_FIELDS)
            # A field that a newer Python adds is empty in code that an older one can read.
            fields = {name: kept for name, value in values if (kept := _members(each, value)) not in (None, [])}
            words.append({type(each).__name__: list(fields)})
            pending += fields.values()
        elif isinstance(each, list):
            words.append([len(each)])
            pending += each
        else:
            words.append(each)
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()


def _members(node: ast.AST, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if not isinstance(node, ast.JoinedStr):
        return [each for each in value if not _does_nothing(each)]
    # Versions differ in how they cut an f-string's text into pieces.
    pieces: list[Any] = []
    for each in value:
        if not isinstance(each, ast.Constant):
            pieces.append(each)
        elif pieces and isinstance(pieces[-1], str):
            pieces[-1] += str(each.value)
        elif each.value:
            pieces.append(each.value)
    return pieces


def _does_nothing(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _spelled(value: object) -> str:
    # `repr` depends on the version of Unicode for text, and refuses a very long number.
    return value if isinstance(value, str) else hex(value) if isinstance(value, int) else repr(value)
