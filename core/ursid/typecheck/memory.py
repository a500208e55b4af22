"""What was worked out about each asset, kept for as long as all that it came from stays the same."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.project.asset import Asset, Kind
from ursid.runs import RunSpec
from ursid.typecheck.alterations import altered_by, can_alter
from ursid.typecheck.reading import Code, Reading
from ursid.typecheck.relations import UNKNOWN, Relation
from ursid.typecheck.seeds import SeedFile
from ursid.typecheck.tables import Evidence, table_of


class Memo:
    def __init__(self, asset_run: AssetInRun, memory: "Memory", earlier: "Memo | None") -> None:
        self.asset_run, self.setting = asset_run, memory.setting
        self._root, self._macros_can_alter = memory.root, memory.macros_can_alter
        self._earlier: Code | None = vars(earlier).get("code") if earlier else None
        self.reading: Reading | None = None
        self._evidence: Evidence | None = None
        self._table = UNKNOWN

    @cached_property
    def code(self) -> Code:
        earlier, self._earlier = self._earlier, None
        return Code(self.asset_run, earlier)

    @cached_property
    def seed(self) -> SeedFile | None:
        return SeedFile.of(self.asset_run, self._root) if self.asset_run.asset.kind is Kind.SEED else None

    @property
    def alters(self) -> frozenset[str]:
        """Python's code is not part of its asset, so it can change while the memo stands."""
        return self._altered() if self.asset_run.asset.kind is Kind.PYTHON else self._altered_by_sql

    @cached_property
    def _altered_by_sql(self) -> frozenset[str]:
        return self._altered()

    def _altered(self) -> frozenset[str]:
        return altered_by(self.asset_run, self._root, self._macros_can_alter)

    def table(self, evidence: Evidence) -> Relation:
        if evidence != self._evidence:
            self._evidence, self._table = evidence, table_of(self.asset_run, evidence)
        return self._table


class Memory:
    """Of one pipeline. It holds one memo for each asset, so typing does not make it grow."""

    def __init__(self, root: Path) -> None:
        self.root, self.macros_can_alter = root, False
        self.setting: object = None
        self._memos: dict[str, Memo] = {}

    def memos_for(self, run: RunSpec, rendered: Mapping[str, AssetInRun]) -> dict[str, Memo]:
        pipeline, request = run.pipeline, run.request
        setting = (pipeline.settings, pipeline.variables, pipeline.macros, request.window, run.schema_prefix)
        if setting != self.setting:
            self.setting, self.macros_can_alter = setting, any(map(can_alter, pipeline.macros.values()))
        self._memos = {name: self._memo(run, asset, rendered) for name, asset in pipeline.by_name.items()}
        return self._memos

    def _memo(self, run: RunSpec, asset: Asset, rendered: Mapping[str, AssetInRun]) -> Memo:
        known = self._memos.get(asset.name)
        if (
            known
            and known.setting is self.setting
            and (known.asset_run.asset is asset or known.asset_run.asset == asset)
        ):
            return known
        return Memo(rendered.get(asset.origin.file) or AssetInRun(run, asset, run.request.window), self, known)


@lru_cache(maxsize=32)
def memory_of(root: Path, pipeline_file: str, variant: str) -> Memory:
    return Memory(root)
