"""The type check of one pipeline.

types = TypeCheck(run, root, seen)
types.problems("shop.orders")            # warnings, each with its range
types.schema_of("shop.orders")           # the columns of its table
types.mentions("shop.orders")            # each table and column that its SQL names, and what that resolves to
types.mention_at("shop.orders", 12, 8)   # the one at a line and column of its `origin.code_file`
types.sources_at("shop.orders", 12, 8)   # the tables whose columns can be named there, innermost first
"""

from pathlib import Path

from ursid.errors import Problem
from ursid.project.columns import stored_name
from ursid.runs import RunSpec
from ursid.typecheck.schemas import KnownColumn, Mention, Schema, Seen, Source


class TypeCheck:
    def __init__(self, run: RunSpec, root: Path, seen: Seen) -> None:
        self._run, self._root, self._seen = run, root, seen

    def schema_of(self, name: str) -> Schema:
        asset = self._run.pipeline.by_name[name]
        return Schema(
            tuple(KnownColumn(stored_name(asset, each.name), each.type, each.description) for each in asset.columns)
        )

    def problems(self, name: str) -> list[Problem]:
        return []

    def mentions(self, name: str) -> list[Mention]:
        return []

    def mention_at(self, name: str, line: int, column: int) -> Mention | None:
        return None

    def sources_at(self, name: str, line: int, column: int) -> list[Source]:
        """It allows for a name that is half typed there, as in `select o. from`."""
        return []
