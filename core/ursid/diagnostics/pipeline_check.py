"""All that is wrong with one pipeline, in one variant, as it was loaded."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial

from ursid.analysis.recipients import notification_warnings
from ursid.analysis.sql_analysis import AssetFinder, finder_of
from ursid.analysis.suggestions import Suggestions
from ursid.analysis.validation import dependency_problems, graph_problems
from ursid.analysis.window_checks import modifier_problems
from ursid.asset_in_run import AssetInRun
from ursid.diagnostics.connections import ConnectionCheck
from ursid.diagnostics.passed_files import passed_files
from ursid.diagnostics.reads import undeclared_reads
from ursid.diagnostics.studies import Study
from ursid.errors import Problem
from ursid.project.asset import Asset, Kind
from ursid.project.deadlines import deadline_problems
from ursid.project.graph import Graph
from ursid.project.loading import LoadedPipeline
from ursid.project.schedule import schedule_warnings
from ursid.runs import RunSpec
from ursid.typecheck.checking import TypeCheck
from ursid.typecheck.schemas import Seen
from ursid.unit_testing.mistakes import unit_test_problems
from ursid.workspace import Workspace

SeenColumns = Callable[[Workspace, RunSpec], Seen]


class PipelineCheck:
    def __init__(
        self,
        workspace: Workspace,
        loaded: LoadedPipeline,
        run: RunSpec,
        seen: SeenColumns,
        studies: dict[str, Study],
        connections: ConnectionCheck,
    ) -> None:
        """`studies` are by file. Those that still hold are used, and the others replaced."""
        self.workspace, self.loaded, self.run, self.pipeline = workspace, loaded, run, loaded.pipeline
        self._seen, self._studies, self._holding = seen, studies, dict[str, Study]()
        self._connections, self._type_problems = connections, dict[str, list[Problem]]()

    @cached_property
    def types(self) -> TypeCheck:
        rendered = {file: study.asset_run for file, study in self._holding.items()}
        return TypeCheck(self.run, self.workspace.root, self._seen(self.workspace, self.run), rendered)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.pipeline, symbolic=True)

    @cached_property
    def _finder(self) -> AssetFinder:
        return finder_of(self.pipeline)

    def problems(
        self, assets: Sequence[Asset], is_wanted: Callable[[Problem], bool] = lambda _: True
    ) -> Iterator[Problem]:
        """Those of the assets, those that are wanted of any header or pipeline.yml, and those that stop any run."""
        yield from filter(is_wanted, (*self._of_the_headers(self.pipeline.assets), *self._of_the_schedule()))
        yield from self._of_the_graph
        yield from self._of_the_code(assets)
        yield from self._of_the_tests(assets)
        yield from self._of_the_syntax(assets)
        yield from self._of_the_reads(assets)
        yield from self._connections.missing(self.pipeline, assets)
        yield from self._of_the_connections(assets)
        yield from self._passed_files(assets)
        yield from self.type_problems(assets)

    def problems_in(self, file: str) -> list[Problem]:
        """The same, for all assets and one file. It looks only at the assets that can have a problem there."""
        return [each for each in self._near(file) if each.file == file]

    def look_ahead(self, asset: Asset) -> None:
        """Does the slow part of one asset's problems, which is kept."""
        list(undeclared_reads(self._study(asset), self.pipeline, self.graph, self._finder, self.loaded.root))
        list(self.type_problems([asset]))
        list(self._of_the_syntax([asset]))

    def _near(self, file: str) -> Iterator[Problem]:
        assets = self.pipeline.assets
        if file == self.pipeline.file:
            yield from self._of_the_headers(assets)
            yield from self._of_the_schedule()
            yield from self._of_the_tests(assets)
            return
        own = [each for each in assets if file in (each.origin.file, each.origin.code_file)]
        yield from self._of_the_headers(own)
        if own:
            yield from self._of_the_graph
            yield from self._of_the_syntax(own)
            yield from self._of_the_reads(own)
            yield from self._all_missing_connections
            yield from self._of_the_connections(own)
            yield from self._all_passed_files if any(self._study(each).named_files for each in own) else ()
            yield from self.type_problems(own)
        if file == str(self.workspace.config.file):
            yield from self._of_the_connections(assets)
        elif file in self.pipeline.macros:
            own = assets
        elif file.endswith((".py", ".toml")):
            own = [each for each in assets if each.kind is Kind.PYTHON or file == each.origin.code_file]
        yield from self._of_the_code(own)
        yield from self._of_the_tests(own)

    @cached_property
    def _of_the_graph(self) -> list[Problem]:
        return list(graph_problems(self.pipeline))

    @cached_property
    def _all_missing_connections(self) -> list[Problem]:
        return self._connections.missing(self.pipeline, self.pipeline.assets)

    @cached_property
    def _all_passed_files(self) -> list[Problem]:
        return list(self._passed_files(self.pipeline.assets))

    def _of_the_connections(self, assets: Collection[Asset]) -> list[Problem]:
        return self._connections.misused(self.pipeline, (each for each in assets if self._study(each).is_enabled))

    def _of_the_headers(self, assets: list[Asset]) -> Iterator[Problem]:
        narrowed, document = self.pipeline.model_copy(update={"assets": assets}), self.workspace.document
        yield from self.loaded.problems
        yield from deadline_problems(narrowed, document)
        yield from notification_warnings(document, narrowed)

    def _of_the_schedule(self) -> list[Problem]:
        return schedule_warnings(self.pipeline.settings, self.workspace.document)

    def _of_the_code(self, assets: Collection[Asset]) -> Iterator[Problem]:
        for asset in assets:
            yield from self._study(asset).problems
        yield from modifier_problems(self.run, self.workspace.document, {each.name for each in assets})

    def _of_the_syntax(self, assets: Collection[Asset]) -> Iterator[Problem]:
        return (problem for asset in assets for problem in self._study(asset).syntax_problems)

    def _of_the_tests(self, assets: Collection[Asset]) -> Iterator[Problem]:
        document = self.workspace.document
        find = partial(unit_test_problems, self.loaded, self.run, document)
        # Those of the fixtures.
        yield from find(())
        if tested := [each for each in assets if each.origin.file in self.loaded.tested_headers]:
            basis = document, [(each.name, each.type, each.columns) for each in self.pipeline.assets]
            for asset in tested:
                yield from self._study(asset).test_problems(basis, partial(find, {asset.name}))

    def _of_the_reads(self, assets: Collection[Asset]) -> Iterator[Problem]:
        suggestions = Suggestions(self.pipeline.by_name)
        for asset in assets:
            yield from dependency_problems(asset, self.loaded, suggestions)
            yield from undeclared_reads(self._study(asset), self.pipeline, self.graph, self._finder, self.loaded.root)

    def _passed_files(self, assets: Collection[Asset]) -> Iterator[Problem]:
        studies = [study for study in map(self._study, assets) if study.named_files]
        written = {file: each.asset for each in reversed(studies) if each.writes_files for file in each.named_files}
        named = {each.asset.name: each.named_files for each in studies}
        return passed_files(written, named, self.graph, self.pipeline.by_name)

    def type_problems(self, assets: Collection[Asset]) -> Iterator[Problem]:
        for asset in assets:
            if self.pipeline.by_name[asset.name] is asset and self._study(asset).is_enabled:
                if asset.name not in self._type_problems:
                    self._type_problems[asset.name] = list(self.types.problems(asset.name))
                yield from self._type_problems[asset.name]

    def _study(self, asset: Asset) -> Study:
        if not (study := self._holding.get(file := asset.origin.file)):
            if not ((study := self._studies.get(file)) and study.holds_for(asset, self.run)):
                study = Study(AssetInRun(self.run, asset, self.run.request.window), self.loaded.root)
            self._studies[file] = self._holding[file] = study
        return study
