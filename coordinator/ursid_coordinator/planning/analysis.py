"""Working out, from the assets' code, which of a backfill's steps are independent. In doubt, they are not."""

from collections.abc import Collection, Mapping
from functools import cached_property
from graphlib import TopologicalSorter

from ursid.analysis.sql_analysis import finder_of
from ursid.asset_in_run import has_modifiers
from ursid.names import match_column
from ursid.project.asset import SENSORS, WITHOUT_ROWS, Kind, Strategy
from ursid.project.columns import stored_name
from ursid.project.graph import Graph, reach
from ursid_coordinator.planning.asset_steps import AssetSteps
from ursid_coordinator.planning.bounds import Bounds
from ursid_coordinator.planning.facts import Facts
from ursid_coordinator.planning.roles import Role, Timing


def roles_in_parallel(steps_of: Mapping[str, AssetSteps], graph: Graph, chosen: Collection[str]) -> dict[str, Role]:
    return _Analysis(steps_of, graph, chosen).roles()


class _Analysis:
    def __init__(self, steps_of: Mapping[str, AssetSteps], graph: Graph, chosen: Collection[str]) -> None:
        """`steps_of` is in the order of `depends`."""
        self._assets = {name: each.asset for name, each in steps_of.items()}
        run = next(iter(steps_of.values())).asset_run.run
        self._finder = finder = finder_of(run.pipeline)
        self._has_whole_days = all(each.is_whole_days for each in run.request.windows())
        self._facts = {name: Facts(each, finder) for name, each in steps_of.items()}
        self._running = [name for name in steps_of if name in chosen and self._assets[name].enabled is not False]
        self._is_running = set(self._running)
        self._with_rows = {name for name in self._running if self._assets[name].kind not in WITHOUT_ROWS}
        self._upstream = {name: list(others) for name, others in graph.upstream.items()}
        self._downstream = {name: list(others) for name, others in graph.downstream.items()}
        self._direct = {name: {*graph.upstream[name], *self._named(name)} - {name} for name in steps_of}
        self._reads = {name: self._through_views(name) for name in self._running}
        # For each asset, the tables that it may read though its code does not name them.
        self._unseen: dict[str, set[str]] = {}
        self._add_reads_of_side_effects(graph)
        self._looks_back = {name: self._place_reads(name) for name in self._running}
        for name in self._running:
            self._add_possible_reads(name)

    def _blind_spot(self, name: str) -> str:
        """Its own, or that of a view which it reads."""
        views = (each for each in sorted(self._reads[name]) if self._is_view(each) and not self._is_free(name))
        through = (f"it reads {each}, and {spot}" for each in views if (spot := self._facts[each].blind_spot))
        return self._facts[name].blind_spot or next(through, "")

    def _add_possible_reads(self, name: str) -> None:
        """These give no order within a window, as they give none in a plain run. They keep the windows apart."""
        possible = {each.asset for each in self._assets[name].depends if each.mode == "symbolic"}
        if self._blind_spot(name) and not self._is_view(name):
            possible = self._with_rows
        possible = possible & self._with_rows
        self._unseen[name] = possible
        self._reads[name] |= possible
        earlier = reach(self._upstream, self._upstream[name]) if possible else set()
        self._looks_back[name] += sorted(possible - earlier - set(self._looks_back[name]))

    def _is_free(self, name: str) -> bool:
        """The user's word holds only while the asset's windows do not overlap."""
        asset_run = self._facts[name].asset_run
        return asset_run.asset.parallel_windows and not self._reaches_beyond_its_window(name)

    def _reaches_beyond_its_window(self, name: str) -> bool:
        asset_run = self._facts[name].asset_run
        request = asset_run.run.request
        if request.apply_interval_modifiers and has_modifiers(asset_run.asset):
            return True
        return asset_run.replaces_whole_days and not self._has_whole_days

    def _add_reads_of_side_effects(self, graph: Graph) -> None:
        """All that follows a script may read what it wrote, and so does whatever reads a table that it changes."""
        for script in (name for name in self._running if self._facts[name].has_unseen_effects):
            below, changed = reach(graph.downstream, [script]), self._facts[script].written_by_hand - {script}
            behind_script = reach(self._view_edges, [script])
            for name in self._running:
                if name != script and (name in below or self._may_read_change(name, script, changed)):
                    self._reads[name] |= behind_script

    def _may_read_change(self, name: str, script: str, changed: set[str]) -> bool:
        if not changed.isdisjoint(self._reads[name]) or (name in changed and self._facts[name].reads_itself):
            return True
        return self._facts[script].changes_others and self._facts[script].may_change_any(self._others_read(name))

    def _others_read(self, name: str) -> set[str]:
        """The tables that are no assets, also through the pipeline's views."""
        views = (each for each in self._reads[name] if self._is_view(each))
        return {table for each in (name, *views) for table in self._facts[each].others_read}

    def _named(self, name: str) -> set[str]:
        return self._facts[name].named if name in self._is_running or self._is_see_through(name) else set()

    def _is_view(self, name: str) -> bool:
        return self._assets[name].kind is Kind.SQL and self._assets[name].materialization.type == "view"

    def _is_see_through(self, name: str) -> bool:
        asset = self._assets[name]
        return (
            self._is_view(name)
            or asset.kind is Kind.MARKER
            or (asset.kind is Kind.SQL and self._facts[name].makes_views)
        )

    def _through_views(self, name: str) -> set[str]:
        return reach(self._view_edges, self._direct[name])

    @cached_property
    def _view_edges(self) -> dict[str, list[str]]:
        return {each: list(self._direct[each]) if self._is_see_through(each) else [] for each in self._assets}

    def _place_reads(self, name: str) -> list[str]:
        """Puts each table that it reads before it, and returns those that cannot be: itself and its downstream."""
        behind = [name] if self._facts[name].reads_itself or name in self._reads[name] else []
        unplaced = sorted(self._reads[name] - {name, *self._upstream[name]})
        below = reach(self._downstream, [name]) if unplaced else set()
        for other in unplaced:
            if other in below:
                behind.append(other)
            else:
                self._upstream[name].append(other)
                self._downstream[other].append(name)
        return behind

    def _why_each_window(self, name: str) -> str:
        """Empty for a rebuild or a sensor that gives the same whenever its inputs are the same."""
        asset, facts = self._assets[name], self._facts[name]
        if facts.asset_run.run.request.max_parallel == 1:
            return "one window runs at a time"
        if facts.variation or asset.kind in WITHOUT_ROWS:
            return facts.variation
        if not asset.is_materialized:
            return "it is a script"
        if not self._is_view(name) and asset.materialization.strategy.is_incremental and not facts.asset_run.rebuilds:
            return f"its strategy is {asset.materialization.strategy}"
        if not self._is_view(name) and (spot := self._blind_spot(name)):
            return spot
        if self._looks_back[name]:
            return f"it reads what earlier windows wrote to {self._looks_back[name][0]}"
        if facts.has_unseen_effects:
            return "its hooks change other things"
        changers = [each for each in self._changers.get(name, ()) if each != name]
        return f"{changers[0]} changes it" if changers and asset.materialization.strategy is not Strategy.DDL else ""

    @cached_property
    def _changers(self) -> dict[str, list[str]]:
        """For a table, the assets whose own statements may change it."""
        found: dict[str, list[str]] = {}
        for name in self._running:
            for table in self._facts[name].written_by_hand:
                found.setdefault(table, []).append(name)
        return found

    def _timings(self) -> dict[str, tuple[Timing, str]]:
        order = [name for name in TopologicalSorter(self._upstream).static_order() if name in self._reads]
        reasons = {name: self._why_each_window(name) for name in order}
        timings: dict[str, tuple[Timing, str]] = {}
        for name in order:
            changing = [each for each in self._upstream[name] if self._changes(each, timings)]
            if not reasons[name] and not changing:
                timings[name] = Timing.FIRST, ""
            else:
                timings[name] = Timing.EACH, reasons[name] or f"it follows {changing[0]}"
        readers: dict[str, list[str]] = {name: [] for name in self._assets}
        for name in order:
            for other in reach(self._idle_edges, self._reads[name]) - {name}:
                readers[other].append(name)
        for name in reversed(order):
            if timings[name][0] is Timing.EACH and not reasons[name] and self._assets[name].kind not in SENSORS:
                needy = [each for each in readers[name] if timings[each][0] is not Timing.LAST]
                timings[name] = (Timing.EACH, f"{needy[0]} reads it in each") if needy else (Timing.LAST, "")
        return timings

    def _changes(self, name: str, timings: Mapping[str, tuple[Timing, str]]) -> bool:
        if name in timings:
            return timings[name][0] is not Timing.FIRST
        return any(timings[each][0] is not Timing.FIRST for each in reach(self._upstream, [name]) if each in timings)

    @cached_property
    def _idle_edges(self) -> dict[str, list[str]]:
        """Order passes through an asset that does not run."""
        return {name: [] if name in self._reads else others for name, others in self._upstream.items()}

    def roles(self) -> dict[str, Role]:
        timings = self._timings()
        changing = {name for name, (timing, _) in timings.items() if timing is Timing.EACH and self._writes_rows(name)}
        roles = {name: Role(Timing.NEVER, tuple(others)) for name, others in self._upstream.items()}
        for name, (timing, reason) in timings.items():
            upstream = tuple(self._upstream[name])
            roles[name] = self._role(name, changing, reason) if timing is Timing.EACH else Role(timing, upstream)
        return roles

    def _writes_rows(self, name: str) -> bool:
        """Whether its next window can change what a reader sees. A view that is always the same cannot."""
        is_fixed_view = self._is_view(name) and not self._facts[name].variation
        return self._assets[name].kind not in WITHOUT_ROWS and not is_fixed_view

    def _role(self, name: str, changing: set[str], reason: str) -> Role:
        asset, facts = self._assets[name], self._facts[name]
        how, is_free = asset.materialization, self._is_free(name)
        accumulates = asset.is_materialized and not self._is_view(name) and how.strategy.is_incremental
        accumulates &= not facts.asset_run.rebuilds
        # A table that each window replaces must be checked before the next does.
        labels = [each.label for each in facts.asset_steps.later if each.check]
        reading_checks = facts.varying_checks if accumulates or is_free else labels
        reads_rows = not self._is_view(name) or bool(reading_checks) or bool(facts.writing_statements)
        held = (self._reads[name] - {name} if reads_rows else set()) | ({name} if reading_checks else set())
        is_plain = accumulates and not facts.writing_statements
        return Role(
            Timing.EACH,
            tuple(self._upstream[name]),
            looks_back_at=tuple(each for each in self._looks_back[name] if not (is_free and each == name)),
            is_ordered=asset.kind not in WITHOUT_ROWS and not is_free,
            holds_back=() if is_free else tuple(sorted(held & changing)),
            reading_checks=tuple(reading_checks),
            window_key=self._window_key(name) if is_plain else "",
            only_adds=is_plain and how.strategy is Strategy.APPEND,
            bounds=self._bounds(name, reading_checks),
            reason=reason,
            blind_spot=self._blind_spot(name),
        )

    def _window_key(self, name: str) -> str:
        asset = self._assets[name]
        how = asset.materialization
        keeps_others = {
            Strategy.APPEND: True,
            Strategy.DELETE_INSERT: True,
            Strategy.TIME_INTERVAL: not self._reaches_beyond_its_window(name),
            # Otherwise a match could be a row of any window.
            Strategy.MERGE: bool(how.incremental_key and match_column(how.incremental_key, asset.primary_key)),
        }
        return stored_name(asset, how.incremental_key) if how.incremental_key and keeps_others.get(how.strategy) else ""

    def _bounds(self, name: str, reading_checks: list[str]) -> Bounds | None:
        facts = self._facts[name]
        texts = [text for text in facts.texts if not text.check or text.check in reading_checks]
        if self._assets[name].kind in (Kind.PYTHON, Kind.INGESTR):
            # Its code may read anything. Only what its checks read of its own table can be bounded.
            unseen = self._reads[name] | ({name} if facts.reads_itself else set())
        else:
            views = [each for each in self._direct[name] if self._is_see_through(each)]
            unseen = {table for view in views for table in self._through_views(view)}
        # A column check scans the whole table.
        if set(reading_checks) - {text.check for text in texts}:
            unseen = self._reads[name] | {name}
        return Bounds(facts.asset_run, texts, self._finder, frozenset(unseen | self._unseen[name])) if texts else None
