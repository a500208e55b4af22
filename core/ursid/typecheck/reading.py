"""An asset's SQL, parsed once, and resolved again whenever a table that it reads has changed."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp

from ursid.analysis.sql_analysis import query_in
from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.project.asset import Kind, Strategy
from ursid.statements import Statement
from ursid.typecheck.queries import Lookup, Queries
from ursid.typecheck.relations import UNKNOWN, Relation
from ursid.typecheck.scopes import Notes

_CHECKED = re.compile(r"(select|with|from|insert|\()|create (?!.*\b(function|macro|procedure)\b)")
_MOVES_THE_PATH = re.compile(r"use\b|set .*\b(search_path|schema|catalog)\b|alter session\b")


@dataclass
class Reading:
    # What each table's name stood for.
    tables: dict[tuple[str, ...], tuple[str, Relation]] = field(default_factory=dict)
    notes: list[tuple[Statement, Notes]] = field(default_factory=list)
    # The query that gives a materialized asset its rows.
    query: Statement | None = None
    output: Relation = UNKNOWN


class Code:
    """It is empty for an asset that has no SQL, or whose template fails. That is reported elsewhere."""

    def __init__(self, asset_run: AssetInRun, earlier: "Code | None" = None) -> None:
        asset, self._platform = asset_run.asset, asset_run.platform
        self._statements, self._hooks = list[Statement](), list[Statement]()
        self._query: Statement | None = None
        self.is_enabled = False
        with suppress(UrsidError):
            self.is_enabled = asset_run.enabled
            if asset.kind is Kind.SQL and self.is_enabled:
                self._statements, self._hooks = asset_run.statements, asset_run.hooks("pre")
                if asset.is_materialized and asset.materialization.strategy is not Strategy.DDL:
                    self._query = asset_run.body.query
        # An earlier statement has its tree already.
        known = {each: each for each in earlier._statements} if earlier else {}
        self._statements = [known.get(each, each) for each in self._statements]
        self._query = self._query and known.get(self._query, self._query)
        others = [each for each in (*self._hooks, *self._statements) if not _CHECKED.match(each.opening)]
        self._variables = {token.unquoted.lower() for each in others for token in each.tokens if token.kind == "name"}
        self.moves_the_path = any(_MOVES_THE_PATH.match(each.opening) for each in others)

    def read(self, lookup: Lookup) -> Reading:
        reading = Reading(query=self._query)

        def noting(parts: tuple[str, ...]) -> tuple[str, Relation]:
            return reading.tables.setdefault(parts, lookup(parts))

        for statement in self._statements:
            # sqlglot turns pipe syntax into CTEs, and loses some of its meaning.
            if not _CHECKED.match(statement.opening) or "|>" in statement.text:
                continue
            # Of half-typed SQL, sqlglot can make a tree with parts missing.
            with suppress(RecursionError, AttributeError, LookupError, TypeError):
                if (tree := statement.tree) and (query := query_in(tree)):
                    queries = Queries(self._platform, noting, self._variables_in(tree), notes := Notes())
                    output = queries.columns_of(query, None if query is tree else queries.with_ctes(tree, None))
                    reading.notes.append((statement, notes))
                    reading.output = output if statement is self._query else reading.output
        return reading

    def _variables_in(self, tree: exp.Expr) -> set[str]:
        if self._platform.dialect != "clickhouse":
            return self._variables
        # An alias can stand anywhere in an expression, and holds for the whole query.
        aliases = (each for each in tree.find_all(exp.Alias, exp.CTE) if not isinstance(each.parent, exp.Select))
        return self._variables | {each.alias.lower() for each in aliases}
