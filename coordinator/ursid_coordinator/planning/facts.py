"""What one asset's code shows: whether it uses the window, and what it reads and changes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ursid.project.asset import Kind, Strategy
from ursid.project.sql_analysis import AssetFinder
from ursid.scope import Scope
from ursid.statements import statements_in
from ursid_coordinator.planning.bounds import SqlText, names_in, sql_texts
from ursid_coordinator.planning.templates import AssetTemplate

_WINDOW_NAME = re.compile(r"(start|end)_(date|date_nodash|datetime|timestamp)|run_id")
_WRITES = re.compile(r"(insert|update|delete|merge|truncate|drop|alter|create|copy)\b")


@dataclass(frozen=True)
class Facts:
    template: AssetTemplate
    finder: AssetFinder

    @property
    def scope(self) -> Scope:
        return self.template.scope

    def mentions_window(self, *values: object) -> bool:
        texts = (text for value in values for text in _texts_in(value) if "{" in text)
        return any(_WINDOW_NAME.fullmatch(name) for text in texts for name in self.scope.renderer.names_used(text))

    @cached_property
    def texts(self) -> list[SqlText]:
        return sql_texts(self.scope.asset)

    def _alternatives(self, text: SqlText) -> str:
        """What the text may come to in another window than the first."""
        return self.scope.renderer.alternatives(text.source) if self.mentions_window(text.source) else ""

    @cached_property
    def _names_by_text(self) -> dict[SqlText, set[str]]:
        scope = self.scope
        return {
            text: names_in(text.render(scope), scope, self.finder) | self.finder.mentioned_in(self._alternatives(text))
            for text in self.texts
        }

    @cached_property
    def varying_checks(self) -> list[str]:
        return [text.check for text in self.texts if text.check and self.mentions_window(text.source)]

    @cached_property
    def variation(self) -> str:
        """Why what it does depends on the window; empty if it does not."""
        asset = self.scope.asset
        if asset.kind in (Kind.PYTHON, Kind.INGESTR):
            return "it is Python" if asset.kind is Kind.PYTHON else "it is an ingestr asset"
        if asset.is_materialized and asset.materialization.strategy is Strategy.TIME_INTERVAL:
            return "its strategy is time_interval"
        if self.mentions_window([text.source for text in self.texts], asset.enabled, asset.parameters):
            return "it uses the window"
        return ""

    @cached_property
    def writing_statements(self) -> list[str]:
        """Those besides a materialized asset's own query that change something for good."""
        own, platform = [text for text in self.texts if not text.check], self.scope.platform
        found = (each for text in own for each in statements_in(text.render(self.scope), platform))
        possible = (each for text in own for each in statements_in(self._alternatives(text), platform))
        certain = [each.text for each in found if each.may_write]
        return certain + [each.text for each in possible if _WRITES.match(each.opening)]

    @property
    def has_unseen_effects(self) -> bool:
        asset = self.scope.asset
        has_hooks = self.writing_statements and asset.materialization.strategy is not Strategy.DDL
        return asset.kind in (Kind.SQL, Kind.PYTHON) and (not asset.is_materialized or bool(has_hooks))

    @cached_property
    def written_by_hand(self) -> set[str]:
        """The assets whose tables its own statements may change."""
        heads = (re.split(r"(?i)\b(?:select|using)\b", each)[0] for each in self.writing_statements)
        return {name for head in heads for name in self.finder.mentioned_in(head)}

    @cached_property
    def named(self) -> set[str]:
        """The assets whose names stand in its code."""
        asset = self.scope.asset
        found = {name for names in self._names_by_text.values() for name in names}
        if asset.kind is Kind.PYTHON:
            code = self.template.python
            words = [word for module in code.modules.values() for word in module.strings]
            found |= self._among(words) | (
                {asset.name} if code.imports_any("duckdb") or code.mentions("BRUIN_THIS") else set()
            )
        elif asset.kind is Kind.INGESTR:
            found |= self._among([str(self.scope.parameters.get("source_table"))]) - {asset.name}
        return found | self._among([column.foreign_key.table for column in asset.columns if column.foreign_key])

    @cached_property
    def reads_itself(self) -> bool:
        """Other than in its checks, which run after its commit in any case."""
        name = self.scope.asset.name
        if self.scope.asset.kind is Kind.PYTHON:
            return name in self.named
        return any(name in names for text, names in self._names_by_text.items() if not text.check)

    def _among(self, texts: Iterable[str]) -> set[str]:
        return {name for text in texts for name in self.finder.mentioned_in(text)}


def _texts_in(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts_in(each)]
    return [value] if isinstance(value, str) else []
