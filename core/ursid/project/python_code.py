"""What can be told of a Python asset without running it."""

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ursid.frozen import frozen
from ursid.project.asset import Asset
from ursid.project.requirements import Requirements
from ursid.project.unsaved import is_file, is_folder, read_bytes

_parsing = threading.Lock()


@frozen
class Import:
    package: str
    file: Path
    line: int
    # Inside `try`, where code expects that it may be missing.
    optional: bool


@frozen
class SdkQuery:
    sql: str
    connection: str


class _ImportedName(NamedTuple):
    dotted: str
    # The number of dots before it.
    level: int
    line: int
    optional: bool


@frozen
class Module:
    """Many assets can share one, so what is found out about it is kept."""

    path: Path
    tree: ast.Module
    is_readable: bool = True

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def strings(self) -> list[str]:
        """Its string constants, less the docstring that holds the header."""
        header = {id(node.value) for node in self.tree.body if isinstance(node, ast.Expr)}
        constants = (node for node in self.nodes if isinstance(node, ast.Constant) and id(node) not in header)
        return [node.value for node in constants if isinstance(node.value, str)]

    @cached_property
    def words(self) -> list[str]:
        """Its strings and its names."""
        names = (getattr(node, "id", None) or getattr(node, "attr", None) for node in self.nodes)
        return [*self.strings, *filter(None, names)]

    @cached_property
    def all_strings(self) -> str:
        return "\n".join(self.strings)

    @cached_property
    def all_words(self) -> str:
        return "\n".join(dict.fromkeys(self.words))

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def imported(self) -> list[_ImportedName]:
        guarded = {inner for node in self.nodes if isinstance(node, ast.Try) for inner in node.body}
        return [
            _ImportedName(
                f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip("."),
                getattr(node, "level", 0),
                node.lineno,
                node in guarded,
            )
            for node in self.nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        ]


def read_module(path: Path) -> Module:
    """A file that this Python cannot parse may still suit the asset's own, so it reads as empty."""
    try:
        return _parsed(path, read_bytes(path))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return Module(path, ast.Module([], []), is_readable=False)


@lru_cache(maxsize=512)
def _parsed(path: Path, source: bytes) -> Module:
    # In Python 3.11.6, two threads that parse at once can get a SystemError. They would also mix up the filters.
    with _parsing, warnings.catch_warnings(action="ignore"):
        return Module(path, ast.parse(source))


class PythonCode:
    """An asset's file, together with every module of the project that it imports."""

    def __init__(self, asset: Asset, root: Path) -> None:
        self.requirements = Requirements.of(asset, root)
        self.modules: dict[Path, Module] = {}
        self.imports: list[Import] = []
        file, folder = root / asset.origin.code_file, self.requirements.working_folder
        # Besides the working folder, the places that scripts commonly add to `sys.path`.
        bases = [folder, folder / "src", *(root / parent for parent in Path(asset.origin.code_file).parents)]
        self._bases, self._look_up = list(map(str, bases)), cache(_look_up)
        pending = [file]
        while pending:
            if (path := pending.pop()) not in self.modules:
                self.modules[path] = read_module(path)
                pending += self._follow(self.modules[path])

    def _follow(self, module: Module) -> Iterator[Path]:
        own, usual = str(module.path), [*self._bases, str(module.path.parent)]
        for name in module.imported:
            bases = usual
            with suppress(IndexError):
                bases = [str(module.path.parents[name.level - 1])] if name.level else usual
            # A file cannot mean itself: `import duckdb` in assets/duckdb.py is the package.
            if files := [file for base in bases for file in self._on_the_way(base, name.dotted) if str(file) != own]:
                yield from files
            elif not name.level:
                self.imports.append(Import(name.dotted.partition(".")[0], module.path, name.line, name.optional))

    def _on_the_way(self, folder: str, dotted: str) -> Iterator[Path]:
        for part in dotted.split("."):
            files, folder = self._look_up(folder, part)
            yield from files
            if not folder:
                return

    def imports_any(self, *packages: str) -> bool:
        return any(each.package in packages for each in self.imports)

    def mentions(self, *fragments: str) -> bool:
        return any(part in module.all_words for module in self.modules.values() for part in fragments)

    def sdk_queries(self) -> list[SdkQuery]:
        """The calls of an SDK's `query`, as far as their arguments are spelled out."""
        calls = (call for module in self.modules.values() for call in module.calls)
        found = []
        for call in calls if self.imports_any("bruin", "renart") else ():
            if (getattr(call.func, "attr", None) or getattr(call.func, "id", None)) == "query":
                given = dict(zip(("sql", "connection"), call.args, strict=False))
                given |= {word.arg: word.value for word in call.keywords if word.arg}
                found.append(SdkQuery(_literal(given.get("sql")), _literal(given.get("connection"))))
        return found


def _literal(node: ast.AST | None) -> str:
    """An f-string counts, with a stand-in for each of its fields."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_literal(part) or "_" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _look_up(folder: str, name: str) -> tuple[list[Path], str]:
    """The files that importing the name runs, and its folder if it has one. Paths as text are several times quicker."""
    stem = f"{folder}/{name}"
    files = [Path(file) for file in (f"{stem}.py", f"{stem}/__init__.py") if is_file(file)]
    return files, stem if is_folder(stem) else ""
