"""Routes about the project as a whole: its pipelines and files, and the window, variables and environment."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from fastapi import APIRouter

from ursid.config import Config
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.production import looks_like_production
from ursid.project.layout import pipelines_below, relative
from ursid.project.variables import declared_overrides, resolve_variables
from ursid.requesting import new_request
from ursid_editor.project.open_project import OpenPipeline
from ursid_editor.web.session import Choices, Session, TheSession, id_of, pipeline_at

router = APIRouter()


@frozen
class Variable:
    name: str
    value: Any
    # Without `--var`.
    default: Any
    description: str


@frozen
class PipelineOutline:
    id: str
    name: str
    variant: str
    variants: list[str]
    variables: list[Variable]
    # The window's first moment, and the first after it.
    start: datetime
    end: datetime
    timezone: str


@frozen
class Outline:
    # Tells this project from another that had the same port.
    id: str
    name: str
    # The path that the command was given.
    place: str
    is_empty: bool
    pipelines: list[PipelineOutline]
    files: list[str]
    unsaved: list[str]
    environments: list[str]
    environment: str
    is_production: bool
    choices: Choices


@router.get("/changes")
async def await_change(session: TheSession, after: int = -1) -> int:
    """Answers when files, drafts, states or choices have changed."""
    return await session.changes.after(after)


@router.get("/project")
def read_outline(session: TheSession) -> Outline:
    config, choices = Config(), session.choices
    # What is wrong with it is among the problems.
    with suppress(UrsidError):
        config = Config.read(session.config_file, session.root)
    with session.project.lock:
        pipelines = [_outline(each, choices) for each in session.project.pipelines]
    return Outline(
        hashlib.sha256(bytes(session.root)).hexdigest()[:16],
        session.root.name,
        relative(session.place, session.root),
        not (pipelines or pipelines_below(session.root)),
        pipelines,
        session.files.list(),
        session.buffers.unsaved(),
        list(config.environments),
        environment := choices.environment or config.default_environment,
        looks_like_production(environment),
        choices,
    )


@router.post("/choices")
def choose(choices: Choices, session: TheSession, pipeline: str = "") -> None:
    refuse_if_wrong(choices, session, pipeline)
    session.choose(choices)


def refuse_if_wrong(choices: Choices, session: Session, pipeline: str = "") -> None:
    if re.search(r"[\0\ud800-\udfff]", "".join([choices.variant, *choices.variables])):
        raise UrsidError("A variable or the variant has a character that a command line cannot hold.", "Remove it.")
    new_request(choices.start_date, choices.end_date)
    if choices.environment:
        Config.read(session.config_file, session.root).environment(choices.environment)
    if pipeline:
        with session.project.lock:
            workspace = pipeline_at(session.project, pipeline).workspace
            variant = workspace.variants[0] and (choices.variant or workspace.variants[0])
            resolve_variables(workspace.document, variant, declared_overrides(workspace.document, choices.variables))


def _outline(opened: OpenPipeline, choices: Choices) -> PipelineOutline:
    pipeline, zone = opened.run.pipeline, opened.run.pipeline.settings.zone_name
    defaults = resolve_variables(opened.workspace.document, pipeline.variant, [])[0]
    variables = [
        Variable(name, value, defaults.get(name), str(pipeline.settings.variables.get(name, {}).get("description", "")))
        for name, value in pipeline.variables.items()
    ]
    window = new_request(choices.start_date, choices.end_date, timezone=zone).window
    variants = list(filter(None, opened.workspace.variants))
    return PipelineOutline(
        id_of(opened), pipeline.name, pipeline.variant, variants, variables, window.start, window.stop, zone
    )
