"""What a SQL asset reads, as far as sqlglot can tell."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sqlglot import exp

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.project.asset import Kind
from ursid.project.pipeline import Pipeline
from ursid.statements import statements_in

_WORD = re.compile(r"\w+")
_DEFAULT_SCHEMAS = ("main", "public", "dbo", "default")


def dialect_of(asset_run: AssetInRun) -> str:
    return asset_run.platform.dialect


def parse(sql: str, asset_run: AssetInRun) -> Iterator[exp.Expr]:
    """The statements that can be parsed."""
    return (each.tree for each in statements_in(sql, asset_run.platform) if each.tree)


def parsed_body(asset_run: AssetInRun) -> list[exp.Expr]:
    try:
        return list(parse(asset_run.sql, asset_run)) if asset_run.asset.kind is Kind.SQL else []
    except UrsidError:
        return []


def query_in(tree: exp.Expr) -> exp.Query | None:
    """The statement itself, or the query that it fills a table or defines a view with."""
    body = tree.expression if isinstance(tree, exp.Create | exp.Insert) else tree
    return body if isinstance(body, exp.Query) else None


def tables_in(tree: exp.Expr) -> Iterator[exp.Table]:
    """The tables that a statement names, less its own common table expressions, and T-SQL's #tables and @tables."""
    named = (table for table in tree.find_all(exp.Table) if table.name and not _is_marked_temporary(table))
    return (table for table in named if table.db or not _names_a_cte(table))


def _is_marked_temporary(table: exp.Table) -> bool:
    marks = table.this.args if isinstance(table.this, exp.Identifier) else {}
    return isinstance(table.this, exp.Parameter) or bool(marks.get("temporary") or marks.get("global_"))


def _names_a_cte(table: exp.Table) -> bool:
    """Within its own definition and those above it, the name of a common table expression still means a table."""
    node: exp.Expr = table
    while outer := node.parent:
        if isinstance(outer, exp.With):
            visible = outer.expressions if outer.recursive else outer.expressions[: node.index]
        else:
            visible = clause.expressions if (clause := outer.args.get("with_")) and clause is not node else []
        if any(each.alias.lower() == table.name.lower() for each in visible):
            return True
        node = outer
    return False


class AssetFinder:
    """Finds the asset behind a table's name, which may have more or fewer parts than the asset's."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = {name.lower(): name for name in names}
        for name in names:
            if name.count(".") == 2:
                self._names.setdefault(name.lower().partition(".")[2], name)
        self._by_table: dict[str, list[str]] = {}
        for name in names:
            self._by_table.setdefault(name.lower().rpartition(".")[2], []).append(name)
        self._by_last_word: dict[str, list[str]] = {}
        for name in names:
            self._by_last_word.setdefault(["", *_WORD.findall(name.lower())][-1], []).append(name)
        self.mentioned_in = lru_cache(maxsize=256)(self._mentioned_in)

    def candidates(self, table: exp.Table) -> list[str]:
        """The assets that it can stand for: a bare name can be in whichever schema the session looks in."""
        if table.name.lower().rpartition(".")[2] not in self._by_table:
            return []
        if not table.db:
            return self._by_table.get(table.name.lower(), [])
        return [name] if (name := self.find(table)) else []

    def ending_in(self, sql: str) -> set[str]:
        """The assets that the SQL may read, and more: those whose last name is among its words."""
        words = set(_WORD.findall(sql.lower()))
        return {name for word in words for name in self._by_last_word.get(word, ())} | {*self._by_last_word.get("", ())}

    def find(self, table: exp.Table) -> str | None:
        return self.find_parts([part.lower() for part in (table.catalog, table.db, table.name) if part])

    def find_parts(self, parts: list[str]) -> str | None:
        """They are in lower case."""
        spellings = [parts, parts[-2:]]
        if len(parts) == 1:
            spellings += [[schema, *parts] for schema in _DEFAULT_SCHEMAS]
        elif parts[-2] in _DEFAULT_SCHEMAS:
            spellings.append(parts[-1:])
        return next((self._names[name] for each in spellings if (name := ".".join(each)) in self._names), None)

    def _mentioned_in(self, text: str) -> frozenset[str]:
        """The assets whose names stand anywhere in the text."""
        words = set(re.findall(r"[\w-]+(?:\.[\w-]+)*", re.sub(r'["`]|]?(\.)\[|](\.)', r"\1\2", text.lower())))
        found = (self.find_parts(word.split(".")[-3:]) or self.find_parts(word.split(".")[:2]) for word in words)
        return frozenset(filter(None, found))

    def read_by(self, trees: Iterable[exp.Expr]) -> set[str]:
        return {name for tree in trees for table in tables_in(tree) if (name := self.find(table))}


_finder = lru_cache(maxsize=64)(AssetFinder)


def finder_of(pipeline: Pipeline) -> AssetFinder:
    """Steps ask for one each, and share it."""
    return _finder(tuple(pipeline.by_name))
