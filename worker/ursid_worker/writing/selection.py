"""What an asset's SQL, and that of the upstreams which hold only their window, shows of the time that it selects."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

from sqlglot import exp

from ursid.analysis.sql_analysis import tables_in
from ursid.analysis.window_use import WindowUse
from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.names import TableName, match_column
from ursid.project.asset import Asset, Kind, Strategy
from ursid.statements import Statement
from ursid.time_limits import UpperLimit, coarsest_unit, edge_set_by, unit_of, upper_limits, with_constants
from ursid.windows import UNITS, Window, parse_time, period_of
from ursid_worker.changes import IncrementalKey
from ursid_worker.datatypes import MOMENTS, Family
from ursid_worker.user_sql.plain import UserSql


@frozen
class Selection:
    use: WindowUse
    sql: UserSql
    key: IncrementalKey

    @cached_property
    def feeders(self) -> list[WindowUse]:
        """The rebuilt tables and views that it takes its rows from, as far as they hold only their window."""
        found, waiting = dict[str, WindowUse](), [self.use]
        while waiting:
            for each in _rebuilt_sources(waiting.pop()):
                if each.asset_run.asset.name not in found:
                    found[each.asset_run.asset.name] = each
                    waiting.append(each)
        return [each for each in found.values() if each.uses_window]

    @cached_property
    def held(self) -> Window:
        """The part of its window that the feeders hold."""
        start, stop = self.use.asset_run.window.start, self.use.asset_run.window.stop
        for each in self.feeders:
            window, days = each.asset_run.window, each.asset_run.window.whole_days()
            start = max(start, (window if each.cuts_at("start") else days).start)
            stop = min(stop, (window if each.cuts_at("end") else days).stop)
        return Window(start, stop)

    @cached_property
    def unit(self) -> str:
        """The unit of time that the SQL cuts the key down to, if any."""
        trees = [tree for each in (self.use, *self.feeders) if (tree := each.tree)]
        values = [each.this for tree in trees for each in tree.find_all(exp.Alias) if self._is_key(each.alias)]
        if self.key.is_expression and (tree := Statement(f"SELECT {self.key.text}", self.use.asset_run.platform).tree):
            values = tree.expressions
        return max(map(coarsest_unit, values), key=["", *UNITS].index, default="")

    def cuts_at(self, edge: str, unit: str) -> bool:
        """Whether it may choose its rows by a finer time than that unit, at the `start` or the `end`."""
        return any(self._cuts_at(each, edge, unit) for each in (self.use, *self.feeders))

    def _cuts_at(self, use: WindowUse, edge: str, unit: str) -> bool:
        is_by_dates = list(UNITS).index(unit) > list(UNITS).index("day")
        if not (use.cuts_at(edge) or (is_by_dates and any(name.startswith(edge) for name in use.names))):
            return False
        if not use.tree or use.asset_run.body.before:
            return True
        window = use.asset_run.window
        own, other = (window.start, window.end) if edge == "start" else (window.end, window.start)
        for literal in (each for each in use.choosing_literals() if edge_set_by(each) in ("", edge)):
            with suppress(ValueError, OverflowError):
                moment = parse_time(literal.name).replace(tzinfo=own.tzinfo)
                is_own, is_other = (_stands_for(literal.name, each) for each in (own, other))
                is_round = moment == period_of(moment, unit).start
                is_fine = is_by_dates or ":" in literal.name
                if is_fine and (is_own or not (is_other or is_round)) and not self._is_rounded(literal, unit):
                    return True
        return False

    def _is_rounded(self, literal: exp.Expr, unit: str) -> bool:
        """By a function around it, or as a part of a subquery that picks whole keys."""
        coarse, node = list(UNITS)[list(UNITS).index(unit) :], literal
        while outer := node.parent:
            picked = outer.this if isinstance(outer, exp.In) and node is outer.args.get("query") else None
            if unit_of(outer) in coarse or (picked and (coarsest_unit(picked) in coarse or self._is_key(picked.name))):
                return True
            node = outer
        return False

    @cached_property
    def limits(self) -> list[tuple[UpperLimit, datetime]]:
        """Each comparison with a time, and the earliest that it keeps out, by the window's clock."""
        found = []
        for use in (self.use, *self.feeders):
            if use.uses_window and use.tree:
                for comparison in with_constants(use.tree).find_all(exp.Predicate):
                    for limit in upper_limits(comparison) if comparison.find_ancestor(exp.Where, exp.Join) else ():
                        with suppress(ValueError, OverflowError):
                            found.append((limit, limit.first_unseen(parse_time(limit.literal).replace(tzinfo=UTC))))
        return found

    def limits_the_key(self, limit: UpperLimit) -> bool:
        return self._is_key(limit.limited.name) or limit.limited.sql().lower() == self.key.text.lower()

    def leaves_out_rows(self, limit: UpperLimit, span: Window) -> bool | None:
        """Whether the table whose column it limits has rows in that span. None if that table cannot be found."""
        db, name, answers = self.sql.db, limit.limited.name, []
        for table in tables_in(self.use.tree) if self.use.tree and isinstance(limit.limited, exp.Column) else ():
            with suppress(UrsidError):
                source = db.describe(self.sql.readable(TableName.of(table)))
                column = source and match_column(name, source.columns)
                if source and column and (kind := source.columns[column]).family in MOMENTS:
                    later = db.dialect.spelling.within(IncrementalKey(column, kind), "source", span)
                    rows = f"{source.sql} AS source WHERE {later}"
                    answers.append(kind.family is Family.TIMESTAMP and db.has_any(rows))
        return any(answers) if answers else None

    def _is_key(self, name: str) -> bool:
        return name.lower() == self.key.text.lower()


def _stands_for(literal: str, moment: datetime) -> bool:
    return f"{moment:%FT%T}".startswith(literal[:19].replace(" ", "T")) or literal == f"{moment:%Y%m%d}"


def _rebuilt_sources(reader: WindowUse) -> Iterator[WindowUse]:
    asset_run = reader.asset_run
    for dependency in asset_run.asset.depends:
        if (asset := asset_run.run.pipeline.by_name.get(dependency.asset)) and _is_rebuilt(asset):
            source = AssetInRun(asset_run.run, asset, asset_run.run_window)
            if not source.rebuilds and _takes_rows_from(reader, asset):
                yield WindowUse(source, reader.root)


def _takes_rows_from(reader: WindowUse, source: Asset) -> bool:
    """A table that only a condition looks at gives none."""
    name = source.name.rpartition(".")[2].lower()
    return not reader.tree or any(
        table.name.lower() == name and not table.find_ancestor(exp.Predicate) for table in tables_in(reader.tree)
    )


def _is_rebuilt(asset: Asset) -> bool:
    replaces = asset.materialization.strategy in (Strategy.CREATE_REPLACE, Strategy.TRUNCATE_INSERT)
    return asset.is_materialized and replaces and asset.kind is not Kind.SEED
