"""What is certain to go wrong in a Python asset, or in a module of the project that it imports."""

import ast
import builtins
import re
import symtable
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from ursid.analysis.missing_packages import missing_packages
from ursid.analysis.python_places import conditional_nodes, range_of
from ursid.errors import Problem, did_you_mean
from ursid.project.asset import Asset
from ursid.project.documents import text_of
from ursid.project.layout import relative
from ursid.project.python_code import Module, PythonCode
from ursid.ranges import Edit, Fix, Range

# What Python has gained from 3.12 to 3.14: freer f-strings, t-strings, type parameters, and `except A, B`.
_NEWER_SYNTAX = re.compile(r"""(?i:\b(r?[ft]|[ft]r))['"]|'''|\"\"\"|\btype \w|\b(def|class) \w+ *\[|\bexcept\b.*,""")
_NEWEST_KNOWN = (3, 14)
_GIVEN = {*dir(builtins), "__annotations__", "__builtins__", "__cached__", "__file__", "__path__", "WindowsError"}
_ALIASES = {"np": "numpy", "pa": "pyarrow", "pd": "pandas", "pl": "polars"}


def python_problems(asset: Asset, code: PythonCode) -> Iterator[Problem]:
    root = code.requirements.root
    version = tuple(map(int, code.requirements.python_for(asset).split(".")))
    own = code.modules[root / asset.origin.code_file]
    for module in code.modules.values():
        text = text_of(root, file := relative(module.path, root))
        if problem := _syntax_problem(file, text, version):
            # The asset may never get to the line that imports another module.
            yield problem if module is own else replace(problem, severity="warning")
        elif module.is_readable:
            undefined = _undefined_names(module, file, text).items()
            yield from (problem for name, problem in undefined if not _may_be_set_from_outside(name, code))
    if asset.is_staged and own.is_readable:
        yield from _missing_entry(asset, own, root)
    yield from missing_packages(asset, code)


@lru_cache(maxsize=1024)
def _syntax_problem(file: str, text: str, version: tuple[int, ...]) -> Problem | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Under its own name, Python would look for the line in the file, which may hold other text by now.
            compile(text, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        lines = text.split("\n")
        first = min(error.lineno or 1, len(lines))
        last = min(max(error.end_lineno or first, first), len(lines))
        may_be_newer = "f-string" in error.msg or _NEWER_SYNTAX.search("\n".join(lines[first - 1 : last]))
        if version > sys.version_info[:2] and (may_be_newer or version > _NEWEST_KNOWN):
            return None
        column = max(1, min(error.offset or 1, len(lines[first - 1])))
        end = min(error.end_offset or 0, len(lines[last - 1]) + 1)
        place = Range(first, column, *max((last, max(end, 1)), (first, column + 1)))
        cause = f"This is not valid Python {version[0]}.{version[1]}: {error.msg.rstrip('.')}"
        return Problem(cause if cause.endswith("?") else f"{cause}.", "", file, first, "error", place)
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _binds_unseen(module: Module) -> bool:
    has_star = any(each.dotted.endswith("*") for each in module.imported)
    names = {node.id for node in module.nodes if isinstance(node, ast.Name)}
    return has_star or bool(names & {"exec", "globals", "locals", "vars"}) or _reaches_into_modules(module)


def _reaches_into_modules(module: Module) -> bool:
    return not {"__builtins__", "builtins", "f_globals", "modules", "setattr"}.isdisjoint(module.words)


def _may_be_set_from_outside(name: str, code: PythonCode) -> bool:
    modules = code.modules.values()
    attributes = (node for module in modules for node in module.nodes if isinstance(node, ast.Attribute))
    is_set = any(node.attr == name and isinstance(node.ctx, ast.Store) for node in attributes)
    return is_set or any(map(_reaches_into_modules, modules))


def _missing_entry(asset: Asset, module: Module, root: Path) -> Iterator[Problem]:
    if _may_define_entry(module) or _binds_unseen(module):
        return
    text = text_of(root, file := asset.origin.code_file)
    cause = "An asset with `materialization` needs a function materialize() that returns its rows."
    functions = {each.name: each for each in module.tree.body if isinstance(each, ast.FunctionDef)}
    for name in get_close_matches("materialize", functions.keys() - set(module.words), n=1, cutoff=0.8):
        line = functions[name].lineno
        if text and (column := text.split("\n")[line - 1].find(name) + 1):
            place = Range(line, column, line, column + len(name))
            fix = Fix(f"Rename {name} to materialize", (Edit(file, place, "materialize"),))
            yield Problem(cause, f"Rename `{name}`.", file, line, "error", place, fix)
            return
    yield asset.problem(("materialization",), cause, "Add it, or remove `materialization` to run the file as a script.")


@lru_cache(maxsize=1024)
def _may_define_entry(module: Module) -> bool:
    names = (getattr(node, key, None) for node in module.nodes for key in ("name", "asname", "id"))
    return not {"materialize", "__getattr__"}.isdisjoint(names)


@lru_cache(maxsize=1024)
def _undefined_names(module: Module, file: str, text: str) -> dict[str, Problem]:
    """pyflakes takes five times as long as Python's own table of names, so it is asked only to confirm and place."""
    if not (unbound := _unbound(text)) or _binds_unseen(module):
        return {}
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    conditional = conditional_nodes(module)
    names = [node for node in module.nodes if isinstance(node, ast.Name) and node not in conditional]
    known = {*_GIVEN, *(node.id for node in names), *(getattr(node, "name", None) or "" for node in module.nodes)}
    undefined = {(each.lineno, each.col) for each in Checker(module.tree).messages if isinstance(each, UndefinedName)}
    first: dict[str, ast.Name] = {}
    for node in sorted(names, key=lambda node: (node.lineno, node.col_offset)):
        if node.id in unbound and (node.lineno, node.col_offset) in undefined:
            first.setdefault(node.id, node)
    problems = {}
    for name, node in first.items():
        remedy, place = _how_to_define(name, known - unbound), range_of(text, node)
        problems[name] = Problem(f"`{name}` is not defined here.", remedy, file, node.lineno, "warning", place)
    return problems


def _how_to_define(name: str, known: set[str]) -> str:
    if name in _ALIASES:
        return f"Add `import {_ALIASES[name]} as {name}`."
    if name in sys.stdlib_module_names:
        return f"Add `import {name}`."
    return did_you_mean(name, get_close_matches(name, known, cutoff=0.75), "Define or import it.")


def _unbound(text: str) -> set[str]:
    """The names that are looked up in the module, and that nothing puts there."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [top := symtable.symtable(text, "", "exec")]
    except (SyntaxError, ValueError, RecursionError):
        return set()
    read, bound = set[str](), set(_GIVEN)
    for table in tables:
        tables += table.get_children()
        for symbol in map(table.lookup, table.get_identifiers() - bound):
            if table is top or symbol.is_global():
                (bound if symbol.is_assigned() or symbol.is_imported() else read).add(symbol.get_name())
    return read - bound
