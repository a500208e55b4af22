"""What one `ursid edit` holds, and the names by which routes ask for its parts."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel

from ursid.config import Config
from ursid.errors import Problem, TransientError, UrsidError
from ursid.masking import LiveMask, Mask, known_secrets
from ursid.private_files import files_named_in
from ursid.project.layout import find_config, pipelines_below, relative
from ursid.settings import Settings
from ursid_editor.files.project_files import ProjectFiles
from ursid_editor.project.open_project import OpenPipeline, OpenProject
from ursid_editor.web.buffers import Buffers
from ursid_editor.web.jobs import Jobs
from ursid_editor.web.signals import Signal


class NotFound(UrsidError):
    pass


class Choices(BaseModel, frozen=True, extra="forbid"):
    """As the flags of the same names."""

    environment: str = ""
    variant: str = ""
    variables: list[str] = []
    start_date: str = ""
    end_date: str = ""


class Session:
    def __init__(
        self, root: Path, place: Path, config_file: Path | None, env_file: Path | None, choices: Choices
    ) -> None:
        """`place` is the path that the command was given."""
        self.root, self.place, self.given_config_file, self.env_file = root, place, config_file, env_file
        self.changes, self._lock = Signal(), threading.RLock()
        self._secrets, self._mask = set[str](), Mask([])
        self._backends_mask = LiveMask(Config.read(None, root), Settings.read(broker=""))
        self._private = {env_file} if env_file else set()
        self.jobs = Jobs(root, self.mask)
        self.choose(choices)

    def choose(self, choices: Choices) -> None:
        """Opens the project anew."""
        with self._lock:
            project = OpenProject(
                self.root, self.given_config_file, choices.environment, choices.variant, choices.variables
            )
            # A request that still has the earlier project must exclude those that have this one.
            project.lock = self._lock
            self._learn_secrets()
            files = ProjectFiles(self.root, self.config_file, lambda: self._private)
            self.buffers = Buffers(project, files, self.changes.send)
            self.project, self.files, self.choices = project, files, choices
        self.changes.send()

    @property
    def config_file(self) -> Path | None:
        return self.given_config_file or find_config(self.place)

    def changed_on_disk(self, files: set[str]) -> None:
        self._learn_secrets()
        self.buffers.changed_on_disk(files)

    def mask(self, text: str) -> str:
        return self._backends_mask(self._mask(text))

    def fetch_secrets(self, names: Iterable[str]) -> None:
        """So that they are masked, since what a child reads stays unknown here. Raises while the backend is away."""
        if (secrets := Config.read(None, self.root).secrets) is None:
            return
        for name in names:
            try:
                secrets.fresh(name)
            except TransientError:
                raise
            except UrsidError:
                # The child cannot read it either.
                continue

    def masked(self, problem: Problem) -> Problem:
        return replace(problem, cause=self.mask(problem.cause), remedy=self.mask(problem.remedy))

    def _learn_secrets(self) -> None:
        """None is forgotten, since a config file that is half edited gives none."""
        with self._lock:
            # Within one repository, each pipeline may have a config file of its own.
            for file in {self.config_file, *map(find_config, pipelines_below(self.root))}:
                with suppress(UrsidError):
                    config = Config.read(file, self.root)
                    self._secrets |= set(known_secrets(config, Settings.read(broker="")))
                    # A new set, since other threads go through it.
                    self._private = self._private | set(files_named_in(config))
            self._mask = Mask(self._secrets)


class MaskedLog(logging.Formatter):
    """A traceback can quote any value."""

    def __init__(self, session: Session) -> None:
        super().__init__("%(asctime)s %(message)s", "%H:%M:%S")
        self._session = session

    def format(self, record: logging.LogRecord) -> str:
        return self._session.mask(super().format(record))


def id_of(pipeline: OpenPipeline) -> str:
    """The page knows a pipeline by its pipeline.yml, since a name can be edited."""
    return relative(pipeline.workspace.pipeline_file, pipeline.workspace.root)


def pipeline_at(project: OpenProject, file: str) -> OpenPipeline:
    """Of that id, or around that file. The caller holds the project's lock."""
    if found := project.pipeline_of(file):
        return found
    raise NotFound(f"{file} is in no pipeline that can be read.", "See the list of problems.")


async def _session(request: Request) -> Session:
    session: Session = request.app.state.session
    return session


TheSession = Annotated[Session, Depends(_session)]


async def _project(session: TheSession) -> OpenProject:
    return session.project


async def _files(session: TheSession) -> ProjectFiles:
    return session.files


async def _buffers(session: TheSession) -> Buffers:
    return session.buffers


# Routes run on threads, so each holds `project.lock` while it uses the project.
TheProject = Annotated[OpenProject, Depends(_project)]
TheFiles = Annotated[ProjectFiles, Depends(_files)]
TheBuffers = Annotated[Buffers, Depends(_buffers)]
