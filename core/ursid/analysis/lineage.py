"""Which columns each column comes from: those that a header declares, and those that its SQL shows."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from sqlglot import MappingSchema, exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import Node, lineage

from ursid.analysis.sql_analysis import dialect_of, finder_of, parsed_body, query_in, tables_in
from ursid.asset_in_run import AssetInRun
from ursid.project.columns import stored_name
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, NamedGraph, ProjectGraph
from ursid.runs import RunSpec


class ColumnId(NamedTuple):
    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"


class ColumnLineage:
    def __init__(
        self, run: RunSpec, names: set[str], graph: NamedGraph | None = None, known: dict[str, list[str]] | None = None
    ) -> None:
        """Covers the named assets. Their upstream must be among them, or have its columns `known`.

        A `graph` adds other pipelines.
        """
        self.columns: dict[str, list[str]] = dict(known or {})
        self.upstream: dict[ColumnId, list[ColumnId]] = defaultdict(list)
        self.downstream: dict[ColumnId, list[ColumnId]] = defaultdict(list)
        self._graph = graph or NamedGraph(ProjectGraph([run.pipeline]), run.pipeline.name)
        pipelines = self._graph.project.pipelines
        self._finders = {id: finder_of(each) for id, each in pipelines.items()}
        runs = {id: run.model_copy(update={"pipeline": each}) for id, each in pipelines.items()}
        # Without the symbolic dependencies, which may run in a circle.
        for id in ProjectGraph(list(pipelines.values())).order():
            if self._graph.names[id] in names:
                self._add(id, AssetInRun(runs[id.pipeline], self._graph.project.asset(id), run.request.window))

    def _add(self, id: AssetId, asset_run: AssetInRun) -> None:
        asset, table = asset_run.asset, self._graph.names[id]
        sources = self._inferred(id, asset_run)
        for column in asset.columns:
            declared = [ColumnId(self._declared(each.table, id), each.column.lower()) for each in column.upstreams]
            sources.setdefault(stored_name(asset, column.name), []).extend(declared)
        self.columns[table] = list(sources)
        for name, found in sources.items():
            for source in dict.fromkeys(found):
                self.upstream[ColumnId(table, name)].append(source)
                self.downstream[source].append(ColumnId(table, name))

    def _declared(self, name: str, reader: AssetId) -> str:
        catalog, schema, table = ["", "", *name.split(".")][-3:]
        return self._name_of(exp.table_(table, schema, catalog), reader) or name

    def _name_of(self, table: exp.Table, reader: AssetId) -> str | None:
        """Pipelines can use one name for different tables, so another's asset counts only if it is upstream."""
        if name := self._finders[reader.pipeline].find(table):
            return self._graph.names[AssetId(reader.pipeline, name)]
        found = {AssetId(id, name) for id, finder in self._finders.items() if (name := finder.find(table))}
        upstream = found and found & reach(self._graph.project.upstream, [reader])
        return self._graph.names[min(upstream)] if upstream else None

    def _inferred(self, id: AssetId, asset_run: AssetInRun) -> dict[str, list[ColumnId]]:
        found: dict[str, list[ColumnId]] = {}
        # The known columns unfold `*` and tell whose a bare name is, but may be only some of a table's columns.
        for known in (self.columns, {}):
            if not (query := _last_query(asset_run)):
                break
            tables, schema = self._with_stand_ins(query, id), MappingSchema()
            for stand_in, name in tables.items():
                if known.get(name):
                    schema.add_table(exp.table_(stand_in), dict.fromkeys(known[name], "unknown"))
            with suppress(SqlglotError, RecursionError):
                nodes = _traced(query, schema, dialect_of(asset_run))
                for column, node in nodes.items():
                    if column != "*" and not found.get(column.lower()):
                        found[column.lower()] = _sources(node, tables)
                if all(found.get(column.lower()) or _is_constant(node) for column, node in nodes.items()):
                    break
            if schema.empty:
                break
        return found

    def _with_stand_ins(self, query: exp.Query, reader: AssetId) -> dict[str, str]:
        """sqlglot wants every table's name to have the same number of parts, so each gets a plain stand-in."""
        tables: dict[str, str] = {}
        for table in list(tables_in(query)):
            name = self._name_of(table, reader) or ".".join(part.name for part in table.parts)
            tables[stand_in := f"_table{len(tables)}"] = name
            table.replace(exp.table_(stand_in, alias=table.alias_or_name))
        return tables


def _last_query(asset_run: AssetInRun) -> exp.Query | None:
    """Parsed afresh, since tracing changes it."""
    queries = [query for tree in parsed_body(asset_run) if (query := query_in(tree))]
    return queries[-1].pop() if queries else None


def _traced(query: exp.Query, schema: MappingSchema, dialect: str) -> dict[str, Node]:
    # To trim, sqlglot would copy the whole query for each of its columns.
    options: dict[str, Any] = {"trim_selects": False, "copy": False, "allow_partial_qualification": True}
    # Columns are known in lower case, whatever the warehouse makes of a name's case.
    return lineage(None, query, schema, dialect=f"{dialect}, normalization_strategy=case_insensitive", **options)


def _sources(node: Node, tables: dict[str, str]) -> list[ColumnId]:
    leaves = (each for each in node.walk() if isinstance(each.source, exp.Table) and each.source.name in tables)
    return sorted({ColumnId(tables[leaf.source.name], _column_name(leaf.name)) for leaf in leaves})


def _is_constant(node: Node) -> bool:
    return not node.downstream and not node.expression.is_star


@lru_cache(maxsize=4096)
def _column_name(sql: str) -> str:
    return exp.to_column(sql).name.lower()
