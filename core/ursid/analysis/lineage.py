"""Which columns each column comes from: those that a header declares, and those that its SQL shows."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from sqlglot import MappingSchema, exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from ursid.analysis.sql_analysis import AssetFinder, dialect_of, parsed_body, tables_in
from ursid.asset_in_run import AssetInRun
from ursid.project.columns import stored_name
from ursid.project.graph import Graph
from ursid.runs import RunSpec


class ColumnId(NamedTuple):
    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"


class ColumnLineage:
    def __init__(self, run: RunSpec, names: set[str]) -> None:
        """Covers the named assets, which must include all of their upstream."""
        self.columns: dict[str, list[str]] = {}
        self.upstream: dict[ColumnId, list[ColumnId]] = defaultdict(list)
        self.downstream: dict[ColumnId, list[ColumnId]] = defaultdict(list)
        self._finder = AssetFinder(run.pipeline)
        for name in Graph(run.pipeline).order():
            if name in names:
                self._add(AssetInRun(run, run.pipeline.by_name[name], run.request.window))

    def _add(self, asset_run: AssetInRun) -> None:
        asset = asset_run.asset
        sources = self._inferred(asset_run)
        for column in asset.columns:
            declared = [ColumnId(each.table, each.column.lower()) for each in column.upstreams]
            sources.setdefault(stored_name(asset, column.name), []).extend(declared)
        self.columns[asset.name] = list(sources)
        for name, found in sources.items():
            for source in dict.fromkeys(found):
                self.upstream[ColumnId(asset.name, name)].append(source)
                self.downstream[source].append(ColumnId(asset.name, name))

    def _inferred(self, asset_run: AssetInRun) -> dict[str, list[ColumnId]]:
        bodies = [
            tree.expression if isinstance(tree, exp.Create | exp.Insert) else tree for tree in parsed_body(asset_run)
        ]
        if not (queries := [body for body in bodies if isinstance(body, exp.Query)]):
            return {}
        # sqlglot wants every table's name to have the same number of parts, so each gets a plain stand-in.
        query, tables, schema = queries[-1].copy(), dict[str, str](), MappingSchema()
        for table in list(tables_in(query)):
            name = self._finder.find(table) or ".".join(part.name for part in table.parts)
            tables[stand_in := f"_table{len(tables)}"] = name
            table.replace(exp.table_(stand_in, alias=table.alias_or_name))
            if self.columns.get(name):
                schema.add_table(stand_in, dict.fromkeys(self.columns[name], "unknown"))
        found: dict[str, list[ColumnId]] = {}
        # The known columns unfold `*` and tell whose a bare name is, but may be only some of a table's columns.
        for known in (schema, MappingSchema()):
            with suppress(SqlglotError, RecursionError):
                nodes = lineage(None, query, known, dialect=dialect_of(asset_run), allow_partial_qualification=True)
                for column, node in nodes.items():
                    sources = {
                        ColumnId(tables[leaf.source.name], exp.to_column(leaf.name).name.lower())
                        for leaf in node.walk()
                        if isinstance(leaf.source, exp.Table) and leaf.source.name in tables
                    }
                    if column != "*" and not found.get(column.lower()):
                        found[column.lower()] = sorted(sources)
        return found
