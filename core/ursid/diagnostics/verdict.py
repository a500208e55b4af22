"""What `ursid validate` finds at a path."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ursid.analysis.modified import Baseline
from ursid.diagnostics.pipeline_check import PipelineCheck, SeenColumns
from ursid.diagnostics.project_check import Flags, ProjectCheck
from ursid.errors import Problem, UrsidError, errors_in
from ursid.frozen import frozen
from ursid.project.documents import text_of
from ursid.project.graph import reach
from ursid.project.layout import find_pipelines, find_root, is_within

# A list of requirements can hold an index's password.
_QUOTABLE = (".sql", ".py", ".yml", ".yaml")


@frozen
class Scope:
    place: Path
    excluded_tags: Collection[str] = ()
    modified: bool = False
    since: str | None = None


@dataclass
class Verdict:
    pipelines: int
    assets: int = 0
    problems: list[Problem] = field(default_factory=list)
    # The line that a problem begins on, where that may be shown.
    source_lines: dict[Problem, str] = field(default_factory=dict)
    # What `modified` compared with.
    revisions: list[str] = field(default_factory=list)


def verdict_on(scope: Scope, flags: Flags, seen: SeenColumns) -> Verdict:
    files = find_pipelines(scope.place)
    verdict, roots = Verdict(len(files)), {file: find_root(file) for file in files}
    for root in dict.fromkeys(roots.values()):
        with ExitStack() as stack:
            baseline = stack.enter_context(Baseline.at(root, scope.since)) if scope.modified else None
            project = ProjectCheck(root, flags, seen)
            project.read(file for file in files if roots[file] == root)
            choice = _Choice(scope, baseline)
            problems = project.finished(choice.problems(project))
        verdict.assets += len(choice.checked)
        verdict.problems += problems
        verdict.source_lines |= _source_lines(project, problems)
        verdict.revisions += [str(baseline.revision)] if baseline else []
    verdict.problems = sorted(dict.fromkeys(verdict.problems), key=lambda each: each.severity == "error")
    return verdict


class _Choice:
    def __init__(self, scope: Scope, baseline: Baseline | None) -> None:
        self._scope, self._baseline = scope, baseline
        # The files of the assets that the path and the tags mean, and of those among them that were checked.
        self._asked_for, self.checked = set[str](), set[str]()

    def problems(self, project: ProjectCheck) -> Iterator[Problem]:
        yield from project.failures
        for check in project.checks:
            try:
                yield from self._problems_of(check)
            except UrsidError as error:
                yield from error.problems
        # A link can break by a change to another pipeline.
        yield from (each for each in project.link_problems() if each.file in self._asked_for)

    def _problems_of(self, check: PipelineCheck) -> list[Problem]:
        pipeline, paths = check.pipeline, check.workspace.selected_paths([self._scope.place])

        def is_asked_for(file: str) -> bool:
            return not paths or any(is_within(file, path) for path in (*paths, pipeline.file))

        meant = [
            asset
            for asset in pipeline.assets
            if (is_asked_for(asset.origin.file) or is_asked_for(asset.origin.code_file))
            and set(self._scope.excluded_tags).isdisjoint(asset.tags)
        ]
        names = self._baseline.edited(pipeline, check.run.request.overrides) if self._baseline else {*pipeline.by_name}
        assets = [asset for asset in meant if asset.name in names]
        self._asked_for |= {asset.origin.file for asset in meant}
        self.checked |= {asset.origin.file for asset in assets}
        left_out = {asset.origin.file for asset in pipeline.assets} - self._asked_for

        def is_wanted(problem: Problem) -> bool:
            """Or else `--strict` would fail on a warning about what was not to be checked."""
            if problem.severity == "warning" and problem.file not in self.checked:
                is_old = self._baseline and not self._baseline.revision.may_differ(problem.file)
                if is_old or problem.file in left_out:
                    return False
            return is_asked_for(problem.file)

        problems = list(check.problems(assets, is_wanted))
        # A column that an edit takes away is missed further down.
        below = reach(check.graph.downstream, names) - names
        problems += check.type_problems([asset for asset in meant if asset.name in below])
        if paths and not meant and not errors_in(problems):
            remedy = "An asset lies under assets/ and has a @bruin header."
            problems.append(Problem("There is no asset here.", remedy, paths[0]))
        return problems


def _source_lines(project: ProjectCheck, problems: list[Problem]) -> dict[Problem, str]:
    files = {each.file for each in problems if each.file.lower().endswith(_QUOTABLE)}
    lines = {file: text_of(project.root, file).split("\n") for file in files if not project.is_config(file)}
    placed = (each for each in problems if each.line and each.line <= len(lines.get(each.file, ())))
    shown = ((each, lines[each.file][(each.line or 1) - 1]) for each in placed)
    return {problem: line for problem, line in shown if _is_telling(problem, line)}


def _is_telling(problem: Problem, line: str) -> bool:
    """For a key that the file lacks, the range is all of its first line, which has nothing to do with it."""
    where = problem.range
    return problem.key is None or bool(where and where.end_column - where.column < len(line.strip()))
