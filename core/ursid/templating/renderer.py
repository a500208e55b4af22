"""Rendering a user's texts. Most have no markup, and Jinja is imported only for one that has."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ursid.templating.source_map import SourceMap

if TYPE_CHECKING:
    from ursid.templating.engine import Engine

_MARKUP = re.compile(r"\{[{%#]")


class Renderer:
    def __init__(self, values: Mapping[str, Any], macros: Mapping[str, str] | None = None) -> None:
        """`macros` maps the name of each macro file to its text."""
        self._values, self._macros = values, macros or {}

    @property
    def _engine(self) -> "Engine":
        from ursid.templating.engine import Engine

        return Engine(self._values, self._macros)

    def render(self, text: str, file: str, line: int = 1) -> str:
        """`file` and `line` say where the text begins."""
        return self._engine.render(text, file, line) if _MARKUP.search(text) else text

    def source_map(self, text: str) -> SourceMap:
        """Where each part of the rendered text comes from. It renders the text again, which must not fail."""
        return self._engine.source_map(text) if _MARKUP.search(text) else SourceMap.verbatim(text)

    def render_all(self, value: Any, file: str, line: int) -> Any:
        """Renders every text within a YAML value."""
        if isinstance(value, dict):
            return {key: self.render_all(each, file, line) for key, each in value.items()}
        if isinstance(value, list):
            return [self.render_all(each, file, line) for each in value]
        return self.render(value, file, line) if isinstance(value, str) else value

    def names_used(self, text: str) -> set[str]:
        """Every name that the text mentions, itself or through the macro files."""
        return self._engine.names_used(text) if _MARKUP.search(text) else set()

    def alternatives(self, text: str) -> str:
        """If the text can branch, the words of all its branches."""
        return self._engine.alternatives(text) if _MARKUP.search(text) else ""
