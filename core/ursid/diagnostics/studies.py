"""What can be told of one asset without the graph. It is most of the work, so an editor keeps it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ursid.analysis.python_problems import python_problems
from ursid.analysis.sql_analysis import AssetFinder, parse
from ursid.analysis.validation import own_problems, unsupported_type
from ursid.asset_in_run import AssetInRun
from ursid.diagnostics.passed_files import file_names, files_in_sql, files_named_in, writes_files
from ursid.diagnostics.sql_syntax import unbalanced
from ursid.errors import Problem, UrsidError
from ursid.project.asset import Asset, Kind, Strategy
from ursid.project.pipeline import PipelineFile
from ursid.project.python_code import PythonCode, SdkQuery
from ursid.runs import RunSpec
from ursid.statements import Statement


class Study:
    def __init__(self, asset_run: AssetInRun, root: Path) -> None:
        self.asset_run, self.asset = asset_run, asset_run.asset
        self.is_enabled = False
        # The names of the data files that it mentions, and whether it writes any.
        self.named_files, self.writes_files = set[str](), False
        # The Python files that were read for it, by absolute path.
        self.modules = set[str]()
        self._statements, self._queries = list[Statement](), list[SdkQuery]()
        self._last_reads: tuple[object, list[tuple[str, str]]] = None, []
        self._last_tests: tuple[object, list[Problem]] = None, []
        self.problems = list(own_problems(asset_run, root))
        try:
            self.is_enabled = asset_run.enabled
            for problem in self._advice(root) if self.is_enabled else ():
                self.problems.append(problem)
        except UrsidError as error:
            self.problems += error.problems

    def _advice(self, root: Path) -> Iterator[Problem]:
        asset, asset_run = self.asset, self.asset_run
        if asset.kind is Kind.UNSUPPORTED:
            yield unsupported_type(asset, warning=True)
        elif asset.kind is Kind.SQL:
            yield from _idle_merge(asset)
            self.named_files, self.writes_files = files_in_sql(asset_run.sql, asset_run.syntax)
            self._statements = asset_run.statements
        elif asset.kind is Kind.SEED:
            self.named_files = file_names([str(asset_run.parameters.get("path"))])
        elif asset.kind is Kind.PYTHON:
            code = PythonCode(asset, root)
            self.modules = set(map(str, code.modules))
            yield from python_problems(asset, code)
            self._queries = code.sdk_queries()
            self.named_files = set().union(*map(files_named_in, code.modules.values()))
            self.writes_files = any(map(writes_files, code.modules.values()))

    @cached_property
    def syntax_problems(self) -> list[Problem]:
        # The type check needs the tree of each query anyway, and what has one is balanced.
        is_parsed = all(each.gives_rows and each.tree for each in self._statements)
        return [] if is_parsed else list(unbalanced(self.asset_run))

    def undeclared_reads(self, finder: AssetFinder, declared: set[str]) -> list[tuple[str, str]]:
        """Each asset that its SQL reads besides those, and the connection on which it does."""
        if self._last_reads[0] != (finder, declared):
            asset_run = self.asset_run
            read = [(parse(each.sql, asset_run), each.connection) for each in self._queries]
            # Trees are slow to make and to search, and show nothing where no other asset's name is among the words.
            doubtful = [each for each in self._statements if finder.ending_in(each.text) - declared]
            read.append(((each.tree for each in doubtful if each.tree), ""))
            found = {(name, on or asset_run.connection) for trees, on in read for name in finder.read_by(trees)}
            self._last_reads = (finder, declared), sorted(each for each in found if each[0] not in declared)
        return self._last_reads[1]

    def test_problems(self, basis: object, find: Callable[[], Iterable[Problem]]) -> list[Problem]:
        """`basis` is what its unit tests depend on, besides the asset itself."""
        if self._last_tests[0] != basis:
            self._last_tests = basis, list(find())
        return self._last_tests[1]

    def holds_for(self, asset: Asset, run: RunSpec) -> bool:
        """Whether all that it went by is the same, the other files on the disk aside."""
        earlier = self.asset_run.run
        then, now = earlier.pipeline, run.pipeline
        return (
            asset is self.asset
            and earlier.schema_prefix == run.schema_prefix
            and earlier.full_refresh_restricted == run.full_refresh_restricted
            and (then.settings == now.settings or _for_templates(then.settings) == _for_templates(now.settings))
            and then.variables == now.variables
            and then.connection_of(asset) == now.connection_of(asset)
            and then.platform_of(asset) is now.platform_of(asset)
            and (not run.schema_prefix or then.tables == now.tables)
            and (then.macros == now.macros or not (self._may_call(then.macros) or self._may_call(now.macros)))
        )

    def _may_call(self, macros: dict[str, str]) -> bool:
        from ursid.templating.macro_files import macro_files

        names = macro_files(tuple(macros.items())).names
        # A macro's name can also be the remedy for a misspelt one.
        return names is None or bool(self.problems) or any(name in self._whole_text for name in names)

    @cached_property
    def _whole_text(self) -> str:
        return self.asset.model_dump_json(exclude={"origin": {"lines"}}, exclude_defaults=True, fallback=str)


def _for_templates(settings: PipelineFile) -> tuple[str | None, ...]:
    return settings.name, settings.start_date, settings.zone_name


def _idle_merge(asset: Asset) -> Iterator[Problem]:
    is_merge = asset.is_materialized and asset.materialization.strategy is Strategy.MERGE
    if asset.platform and asset.platform.merges_whole_rows:
        return
    if is_merge and asset.primary_key and not any(each.update_on_merge or each.merge_sql for each in asset.columns):
        cause = "This `merge` adds rows with new keys and updates none, since no column has `update_on_merge`."
        remedy = "Add `update_on_merge: true` to each column that may change."
        yield asset.problem(("materialization", "strategy"), cause, remedy, warning=True)
