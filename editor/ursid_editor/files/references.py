"""The changes to a project's files that follow from an asset's new name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from ursid.analysis.sql_analysis import finder_of
from ursid.editing.header import get_key, set_keys
from ursid.editing.regions import suffix_of, without_header
from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.platforms import DUCKDB
from ursid.project.asset import Asset, Kind
from ursid.project.documents import KeyPath, key_of
from ursid.project.layout import relative
from ursid.project.pipeline import Pipeline
from ursid.project.project_graph import with_the_others
from ursid.project.python_code import PythonCode
from ursid.ranges import edited
from ursid.sqltext import edited as with_tokens
from ursid.templating.tags import without_tags
from ursid_editor.files.plans import Plan
from ursid_editor.files.sql_renaming import TableRenaming
from ursid_editor.language.header_roles import ASSET_KEYS
from ursid_editor.language.reading.parts import QUERY_KEYS
from ursid_editor.language.reading.python_queries import queries_in

_SQL_KEYS = {*QUERY_KEYS, "columns.merge_sql", "materialization.incremental_predicate"}
_THIS = re.compile(r"\{\{-?\s*this\b|BRUIN_THIS|context\.(asset_name|this)\b")
# The second argument of an SDK's `query`, after the quotes that close the first.
_CONNECTION = re.compile(r"""['"]+\s*,\s*(?:connection\s*=\s*)?['"]([^'"]+)""")


class References:
    def __init__(self, plan: Plan, asset: Asset, new_name: str) -> None:
        self._plan, self._saved, self._asset, self._new_name = plan, plan.saved, asset, new_name
        self._home = plan.saved.pipeline
        self._connection = self._home.connection_of(asset)
        self._databases = self._saved.databases_of(self._connection)
        self._table: TableRenaming | None = None
        with suppress(ValueError):
            old, platform = TableName.parse(asset.name).parts, self._home.platform_of(asset) or DUCKDB
            self._table = TableRenaming(tuple(old), tuple(new_name.split(".")), platform, self._is_meant)
        # The table of a source, or of a script that does not build it by its name, keeps the name that it has.
        if not (asset.is_materialized or self._builds_its_table()):
            self._table = None

    def _builds_its_table(self) -> bool:
        sql = self._asset.origin.sql
        uses_this = self._asset.kind in (Kind.SQL, Kind.PYTHON) and _THIS.search(
            self._plan.text_of(self._asset.origin.code_file)
        )
        return bool(uses_this or (self._table and self._table.in_template(sql) != sql))

    @property
    def renames_a_table(self) -> bool:
        return self._table is not None

    def follow(self) -> None:
        for pipeline in with_the_others([self._home], self._saved.files.root):
            is_home = pipeline.file == self._home.file
            # Another pipeline means the table too, unless it has an asset of that name.
            if pipeline is self._home or not (is_home or self._asset.name in pipeline.by_name):
                self._in_pipeline(pipeline)

    def _in_pipeline(self, pipeline: Pipeline) -> None:
        readers = {each.origin.file for each in pipeline.assets if self._shares_the_warehouse(each, pipeline)}
        for asset in pipeline.assets:
            is_reader = self._table is not None and asset.origin.file in readers
            self._in_keys(asset.origin.file, pipeline, asset, is_reader=is_reader)
            if asset.kind is Kind.PYTHON and self._table:
                self._in_python(asset, is_reader=is_reader)
            elif is_reader and suffix_of(asset.origin.code_file) == ".sql":
                self._in_sql(asset.origin.code_file)
        self._in_keys(pipeline.file, pipeline, None, is_reader=bool(readers))
        for file in pipeline.macros if readers else ():
            self._in_sql(file)

    def _shares_the_warehouse(self, asset: Asset, pipeline: Pipeline) -> bool:
        """Two connections can lead to one warehouse, as shows when an asset on one depends on an asset on the other."""
        depends = pipeline is self._home and any(each.asset == self._asset.name for each in asset.depends)
        is_alike = pipeline.platform_of(asset) is self._home.platform_of(self._asset)
        return pipeline.connection_of(asset) in ("", self._connection) or (depends and is_alike)

    def _is_meant(self, parts: tuple[str, ...]) -> bool:
        if len(parts) > 3 or not all(parts):
            return False
        own = self._asset.name.lower().split(".")
        if len(parts) == 3 and parts[0] not in (own[:1] if len(own) == 3 else self._databases):
            return False
        catalog, schema, name = ("", "", *parts)[-3:]
        return finder_of(self._home).find(exp.table_(name, schema or None, catalog or None)) == self._asset.name

    def _mentioning(self, file: str) -> str:
        """Its text, if the name can be in it."""
        text, word = self._plan.text_of(file), self._asset.name.rpartition(".")[2].strip('"`[]')
        return text if word.lower() in text.lower() else ""

    def _in_keys(self, file: str, pipeline: Pipeline, asset: Asset | None, *, is_reader: bool) -> None:
        if not (text := self._mentioning(file)):
            return
        values = []
        for path, value in _texts_in(get_key(file, text, ()), ()):
            key, new = key_of(path).removeprefix("default."), value
            if key in ("depends", "depends.asset"):
                new = self._new_name if value == self._asset.name and pipeline is self._home else value
            elif self._table and is_reader and (key in ASSET_KEYS or key == "parameters.destination_table"):
                new = self._table.in_name(value)
            elif self._table and is_reader and key in _SQL_KEYS:
                new = self._table.in_template(value)
            elif self._table and key == "parameters.source_table" and asset and self._loads_from_it(asset):
                new = self._table.in_template(value) if value.startswith("query:") else self._table.in_name(value)
            values += [(path, new)] if new != value else []
        self._plan.write(file, edited(text, set_keys(file, text, values)))

    def _loads_from_it(self, asset: Asset) -> bool:
        return asset.parameters.get("source_connection") == self._connection

    def _in_sql(self, file: str) -> None:
        if self._table and (text := self._mentioning(file)):
            sql = without_header(file, text)
            self._plan.write(file, with_tokens(text, self._table.edits(without_tags(sql), text)))

    def _in_python(self, asset: Asset, *, is_reader: bool) -> None:
        """In its own file, and in the project's modules that it imports."""
        root = self._saved.files.root
        with suppress(UrsidError):
            for path in PythonCode(asset, root).modules:
                if text := self._mentioning(file := relative(path, root)):
                    self._plan.write(file, self._with_queries_rekey_of(text, is_reader=is_reader))

    def _with_queries_rekey_of(self, text: str, *, is_reader: bool) -> str:
        assert self._table
        for start, sql in reversed(list(queries_in(text))):
            written, rest = text[start : start + len(sql)], text[start + len(sql) :]
            if through[1] == self._connection if (through := _CONNECTION.match(rest)) else is_reader:
                text = text[:start] + with_tokens(written, self._table.edits(sql, written)) + rest
        return text


def _texts_in(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(data, str):
        yield path, data
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield from _texts_in(value, (*path, key))
