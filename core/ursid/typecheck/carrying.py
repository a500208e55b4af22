"""Carrying columns down a pipeline: each asset is resolved after those that it reads."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from ursid.analysis.sql_analysis import finder_of
from ursid.asset_in_run import AssetInRun
from ursid.project.asset import SENSORS, Kind
from ursid.runs import RunSpec
from ursid.typecheck.memory import Memo, memory_of
from ursid.typecheck.reading import Reading
from ursid.typecheck.relations import UNKNOWN, Relation
from ursid.typecheck.schemas import Seen
from ursid.typecheck.tables import Evidence, loaded_from


class Carried(NamedTuple):
    reading: Reading
    # What the query or the seed's file gives, and what the table has.
    output: Relation
    table: Relation


class Carrying:
    def __init__(self, run: RunSpec, root: Path, seen: Seen, rendered: Mapping[str, AssetInRun]) -> None:
        self._pipeline, self._seen, self._finder = run.pipeline, seen, finder_of(run.pipeline)
        self.memos = memory_of(root, run.pipeline.file, run.pipeline.variant).memos_for(run, rendered)
        self._done: dict[str, Carried] = {}
        self._needed: list[str] = []

    @cached_property
    def _altered(self) -> set[str]:
        return {name for memo in self.memos.values() for name in memo.alters}

    def is_altered(self, name: str) -> bool:
        return name.lower().rpartition(".")[2] in self._altered

    def of(self, name: str) -> Carried:
        """Without recursion, as a chain can be long. In a circle, the asset that closes it is not known."""
        pending, begun = [name], set[str]()
        while pending:
            if (current := pending[-1]) in self._done:
                pending.pop()
                continue
            asset = (memo := self.memos[current]).asset_run.asset
            # To start with those that it probably reads saves a second pass over its query.
            known = [each for each, _ in memo.reading.tables.values()] if memo.reading else []
            declared = [each.asset for each in asset.depends if asset.kind is Kind.SQL]
            self._needed = [each for each in known or declared if each in self.memos]
            begun.add(current)
            if not (waiting := self._waiting(begun)):
                carried = self._carry(memo)
                if not (waiting := self._waiting(begun)):
                    self._done[current] = carried
            pending += waiting
        return self._done[name]

    def _waiting(self, begun: set[str]) -> list[str]:
        return [each for each in self._needed if each not in self._done and each not in begun]

    def _carry(self, memo: Memo) -> Carried:
        asset, lookup, reading = memo.asset_run.asset, partial(self.table_named, memo), memo.reading
        if not reading or any(lookup(parts) != found for parts, found in reading.tables.items()):
            reading = memo.reading = memo.code.read(lookup)
        output = loaded_from(asset, memo.seed.columns()) if memo.seed and memo.code.is_enabled else reading.output
        follows_others = any(name not in ("", asset.name) for name, _ in reading.tables.values())
        follows_others |= asset.kind is Kind.SQL and not reading.notes
        evidence = Evidence(output, self._seen.get(asset.name), follows_others)
        return Carried(reading, output, memo.table(evidence))

    def table_named(self, reader: Memo, parts: tuple[str, ...]) -> tuple[str, Relation]:
        """The asset that the name most likely means, with its columns only if that is beyond doubt."""
        if not (name := self._finder.find_parts(lowered := [each.lower() for each in parts])):
            return "", UNKNOWN
        asset, own = self._pipeline.by_name[name], reader.asset_run.asset
        if self._pipeline.connection_of(asset) not in ("", self._pipeline.connection_of(own)):
            return "", UNKNOWN
        if name == own.name or asset.kind in SENSORS or self.is_altered(name) or not _is_surely(name, lowered, reader):
            return name, UNKNOWN
        if name not in self._done:
            self._needed.append(name)
            return name, UNKNOWN
        return name, self._done[name].table


def _is_surely(name: str, parts: list[str], reader: Memo) -> bool:
    """With a part more or less, it could be in another database or schema."""
    own, schema = name.lower().split("."), reader.asset_run.platform.default_schema
    if reader.code.moves_the_path and len(parts) < 3:
        return False
    return parts in (own, [schema, *own]) or own == [schema, *parts] if len(own) + len(parts) == 3 else parts == own
