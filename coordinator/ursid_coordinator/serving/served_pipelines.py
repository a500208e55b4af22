"""The project's pipelines as they are on disk now, broken or not."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from ursid.analysis.recipients import recipients_of
from ursid.backends.choosing import chosen_backend
from ursid.config import Config
from ursid.errors import Problem, TransientError, UrsidError, as_warnings, errors_in
from ursid.file_stamps import Stamp, stamp_of
from ursid.frozen import frozen
from ursid.project.deadlines import deadline_problems
from ursid.project.layout import find_config, find_pipelines, relative, source_files
from ursid.project.pipeline import Pipeline, PipelineFile
from ursid.project.schedule import Schedule
from ursid.requesting import new_request
from ursid.settings import Settings
from ursid.workspace import Workspace, absolute
from ursid_coordinator.planning.preflight import examine
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.releases import EnvFile, Releases
from ursid_coordinator.store.pauses import Scope
from ursid_coordinator.store.stored_runs import StoredRun

# What breaks a pipeline can lie outside the files that are watched, as a seed can.
# A secret may come to lead to another warehouse, which no file shows.
_BACKEND_SECONDS = 600
_RECHECK_SECONDS = 30
ELSEWHERE = "The run is meant for other warehouses than this server's connections lead to."


@frozen
class ServedPipeline:
    """One pipeline, in one variant. Each part is there only if it could be read."""

    file: str
    name: str
    variant: str = ""
    # Set where the pipeline's variants share a name.
    suffix: str = ""
    problems: list[Problem] = field(default_factory=list)
    workspace: Workspace | None = None
    settings: PipelineFile | None = None
    environment: str = ""
    schedule: Schedule | None = None
    pipeline: Pipeline | None = None

    @property
    def id(self) -> str:
        return self.name + self.suffix

    @property
    def scope(self) -> Scope:
        return Scope(self.name, self.variant, self.environment)

    @property
    def is_broken(self) -> bool:
        return bool(errors_in(self.problems))


class ServedPipelines:
    def __init__(
        self,
        path: Path | None,
        config_file: Path | None,
        environment: str,
        env_file: EnvFile | None = None,
        settings: Settings | None = None,
    ) -> None:
        # A mistake in the flags ends the server now. One that comes later only breaks pipelines.
        if chosen_backend() or config_file or environment:
            Config.read(config_file or find_config(absolute(path))).environment(environment)
        self.releases, self._environment = Releases(path, config_file, env_file, settings), environment
        self.config_file, self._release = self.releases.config_file, self.releases.present
        self._lock = threading.Lock()
        self._read: dict[Path, tuple[dict[Path, Stamp], float, list[ServedPipeline]]] = {}
        self.current: list[ServedPipeline] = []
        self.refresh()

    @property
    def environments(self) -> set[str]:
        """Those of scheduled runs, as far as they can be told."""
        return {each.environment for each in self.current if each.environment} or {self._environment} - {""}

    @property
    def root(self) -> Path:
        return self._release.root

    def workspace(self, served: ServedPipeline) -> Workspace:
        """Read afresh, so that a run never starts on what the last look found."""
        with self._lock:
            self.releases.follow()
            if self._release != self.releases.present:
                self._look()
            # A release may have the pipeline in another folder.
            file = next((each.file for each in self.current if each.id == served.id), served.file)
            return self._workspace_at(self.root / file)

    def _workspace_at(self, file: Path) -> Workspace:
        self.releases.settle((workspace := Workspace.around(file, self._release.config_file)).config)
        return workspace

    def refresh(self) -> None:
        with self._lock:
            if self.releases.follow() or not self.current:
                self._look()

    def _look(self) -> None:
        if self._release != self.releases.present:
            self._release, self._read = self.releases.present, {}
        files, read = list[Path](), {}
        with suppress(UrsidError):
            files = find_pipelines(self._release.path)
        for file in files:
            stamps, (known, at, variants) = self._stamps(file), self._read.get(file, (None, 0.0, []))
            if stamps != known or any(time.monotonic() - at > _good_for(each) for each in variants):
                at, variants = time.monotonic(), self._variants_in(file)
            read[file] = stamps, at, variants
        self._read = read
        self.current = list(self._without_namesakes([each for *_, variants in read.values() for each in variants]))

    def _stamps(self, file: Path) -> dict[Path, Stamp]:
        beside = (each for folder in (self.root, file.parent) for each in folder.glob("*.y*ml"))
        below = (each for folder in ("assets", "macros") for each in source_files(file.parent / folder))
        config_file = self._release.config_file or find_config(file) or file
        return {path: stamp_of(path) for path in (config_file, *beside, *below)}

    def _variants_in(self, file: Path) -> list[ServedPipeline]:
        served = ServedPipeline(name := relative(file, self.root), relative(file.parent, self.root.parent))
        try:
            workspace = self._workspace_at(file)
            if workspace.root != self.root:
                raise UrsidError(
                    f"It belongs to a project of its own, {workspace.root}.",
                    "Serve that folder, or make this one a git repository.",
                    name,
                )
            pipelines = [self._examined(replace(served, variant=each), workspace) for each in workspace.variants]
        except Exception as error:
            return [replace(served, problems=problems_in(error))]
        names = Counter(each.name for each in pipelines)
        return [replace(each, suffix=f"@{each.variant}") if names[each.name] > 1 else each for each in pipelines]

    def _examined(self, served: ServedPipeline, workspace: Workspace) -> ServedPipeline:
        problems = list[Problem]()
        try:
            (settings,) = workspace.settings(served.variant)
            environment = workspace.config.environment(self._environment)
            served = replace(
                served, name=settings.name, workspace=workspace, settings=settings, environment=environment.name
            )
            try:
                served = replace(served, schedule=Schedule.of(settings, workspace.document))
            except UrsidError as error:
                problems += error.problems
            loaded, run = workspace.load(new_request(environment=environment.name, variant=served.variant))
            # Met only later, a secret that cannot be read would stop the deadlines and the tables of all pipelines.
            with suppress(TransientError):
                environment.among(run.pipeline.connections)
            if forks := self.releases.problems(workspace.root, environment, run.pipeline.connections):
                # With no schedule, its ticks wait.
                return replace(served, schedule=None, problems=forks)
            served = replace(served, pipeline=run.pipeline)
            problems += as_warnings(deadline_problems(run.pipeline, workspace.document))
            with suppress(TransientError):
                problems += recipients_of(settings, workspace.document, environment, run.pipeline)[1]
            problems += examine(loaded, run)[1]
        except Exception as error:
            problems += problems_in(error)
        return replace(served, problems=sorted(problems, key=lambda each: each.severity))

    def _without_namesakes(self, pipelines: list[ServedPipeline]) -> Iterator[ServedPipeline]:
        """Runs and ticks go by a pipeline's name, so it stays with the pipeline that had it."""
        owners = {each.id: each.file for each in self.current if each.settings}
        present = {(each.id, each.file) for each in pipelines}
        owners = {id: file for id, file in owners.items() if (id, file) in present}
        for served in pipelines:
            if (owner := owners.setdefault(served.id, served.file)) == served.file:
                yield served
            else:
                problem = Problem(f"{owner} is called `{served.name}` too.", "Rename one of them.", served.file, 1)
                yield ServedPipeline(
                    served.file, served.name, served.variant, f"{served.suffix} ({served.file})", [problem]
                )


def _good_for(served: ServedPipeline) -> float:
    """The seconds after which it is read again, though its files are as they were."""
    if served.is_broken:
        return _RECHECK_SECONDS
    return _BACKEND_SECONDS if served.workspace and served.workspace.config.backend else float("inf")


def served_pipeline_of(run: StoredRun, pipelines: list[ServedPipeline]) -> ServedPipeline | None:
    """None for a run of another project, or of a pipeline that cannot be read."""
    named = (run.pipeline, run.request.variant)
    return next((each for each in pipelines if each.settings and (each.name, each.variant) == named), None)


def is_meant_for(run: StoredRun, served: ServedPipeline, runtime: Runtime) -> bool:
    assert served.workspace
    try:
        return not run.destination or run.destination.is_reached_by(
            runtime.destination(served.workspace.config, run.request.environment, run.destination.places)
        )
    except TransientError:
        raise
    except UrsidError:
        return False


def problems_in(error: Exception) -> list[Problem]:
    """One pipeline's trouble, whatever it is, must not end the server."""
    return error.problems if isinstance(error, UrsidError) else [Problem(f"{type(error).__name__}: {error}")]
