"""What can be told of a Python asset without running it."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ursid.project.asset import Asset
from ursid.project.requirements import Requirements


@dataclass(frozen=True)
class Import:
    package: str
    file: Path
    line: int
    # Inside `try`, where code expects that it may be missing.
    optional: bool


@dataclass(frozen=True)
class SdkQuery:
    sql: str
    connection: str


@dataclass(frozen=True)
class Module:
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


def read_module(path: Path) -> Module:
    """A file that this Python cannot parse may still suit the asset's own, so it reads as empty."""
    try:
        return _parsed(path, path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return Module(path, ast.Module([], []), is_readable=False)


@lru_cache(maxsize=512)
def _parsed(path: Path, source: bytes) -> Module:
    with warnings.catch_warnings(action="ignore"):
        return Module(path, ast.parse(source))


class PythonCode:
    """An asset's file, together with every module of the project that it imports."""

    def __init__(self, asset: Asset, root: Path) -> None:
        self.requirements = Requirements.of(asset, root)
        self.modules: dict[Path, Module] = {}
        self.imports: list[Import] = []
        file, folder = root / asset.origin.code_file, self.requirements.working_folder
        # Besides the working folder, the places that scripts commonly add to `sys.path`.
        self._bases = [folder, folder / "src", *(root / parent for parent in Path(asset.origin.code_file).parents)]
        pending = [file]
        while pending:
            if (path := pending.pop()) not in self.modules:
                self.modules[path] = read_module(path)
                pending += self._follow(self.modules[path])

    def _follow(self, module: Module) -> Iterator[Path]:
        guarded = {id(inner) for node in module.nodes if isinstance(node, ast.Try) for inner in node.body}
        for node in module.nodes:
            bases = [*self._bases, module.path.parent]
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
                with suppress(IndexError):
                    bases = [module.path.parents[node.level - 1]] if node.level else bases
            else:
                continue
            for name in names:
                files = [file for base in bases for file in _files_on_the_way(base, name)]
                # A file cannot mean itself: `import duckdb` in assets/duckdb.py is the package.
                if files := [file for file in files if file != module.path]:
                    yield from files
                elif not getattr(node, "level", 0):
                    self.imports.append(Import(name.partition(".")[0], module.path, node.lineno, id(node) in guarded))

    def imports_any(self, *packages: str) -> bool:
        return any(each.package in packages for each in self.imports)

    def mentions(self, *fragments: str) -> bool:
        return any(part in word for module in self.modules.values() for word in module.words for part in fragments)

    def sdk_queries(self) -> list[SdkQuery]:
        """The calls of an SDK's `query`, as far as their arguments are spelled out."""
        calls = (node for module in self.modules.values() for node in module.nodes if isinstance(node, ast.Call))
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


def _files_on_the_way(base: Path, dotted: str) -> Iterator[Path]:
    for part in dotted.split("."):
        base = base / part
        yield from (file for file in (base.with_name(f"{part}.py"), base / "__init__.py") if file.is_file())
        if not base.is_dir():
            return
