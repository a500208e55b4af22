"""Routes that start an action on an asset, follow it and cancel it."""

from functools import partial
from itertools import count
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.layout import pipelines_below
from ursid_editor.project.watching import RUN_STORE
from ursid_editor.web.actions import Action, Runnable, command, require_runnable, runnable
from ursid_editor.web.jobs import Job
from ursid_editor.web.results import Result, Started
from ursid_editor.web.session import Choices, NotFound, TheSession, pipeline_at

router = APIRouter()

_RESULTS_KEPT = 60
_ids = count(1)


class NotReady(UrsidError):
    """The user must first save, look or agree."""


class Asked(BaseModel, extra="forbid"):
    action: Action
    file: str
    # As the page shows them. Another tab may have changed them since.
    choices: Choices | None = None
    with_upstreams: bool = False
    full_refresh: bool = False
    # The production environment to which the user has said yes.
    confirmed: str = ""


@frozen
class Results:
    count: int
    # The file's last for each action, and all that are not over.
    results: list[Result]


async def _history(request: Request) -> list[Started]:
    history: list[Started] = request.app.state.history
    return history


TheHistory = Annotated[list[Started], Depends(_history)]


@router.get("/runnable")
def read_runnable(file: str, session: TheSession) -> Runnable | None:
    with session.project.lock:
        return runnable(session.project, file)


@router.post("/jobs")
def start_job(asked: Asked, session: TheSession, history: TheHistory) -> int:
    action, file = asked.action, asked.file
    session.files.read(file)
    with session.project.lock:
        asset = require_runnable(session.project, file)
        if unsaved := sorted({*asset.files} & {*session.buffers.unsaved()}):
            raise NotReady(f"{unsaved[0]} has unsaved changes, which would not run.", "Save it first.")
        if asked.choices and asked.choices != session.choices:
            raise NotReady("The window, variables or environment have just changed.", "Look at them, and try again.")
        if action in asset.asks_before and asked.confirmed != asset.environment:
            raise NotReady(f"`{asset.environment}` looks like production, so nothing was run.", "Confirm it first.")
        earlier = [each for each in history if (each.file, each.action) == (file, action)]
        if action is Action.MATERIALIZE and not all(each.job.is_over for each in earlier):
            raise NotReady(f"`{asset.name}` is being materialized already.", "Wait for that, or cancel it.")
        arguments = command(
            session, action, asset, with_upstreams=asked.with_upstreams, full_refresh=asked.full_refresh
        )
        job = Job(arguments, gives_json=action is not Action.MATERIALIZE)
        for each in earlier:
            each.job.cancel()
        started = Started(next(_ids), action, file, asset.name, asset.environment, job, session.mask)
        old = [each for each in history[:-_RESULTS_KEPT] if each.job.is_over]
        history[:] = [*(each for each in history if each not in (*earlier, *old)), started]
        # A run reads all of these itself, and masks them.
        names = () if action is Action.MATERIALIZE else pipeline_at(session.project, file).run.pipeline.connections
        session.jobs.start(job, partial(session.fetch_secrets, names), partial(session.changed_on_disk, {RUN_STORE}))
    return started.id


@router.get("/jobs")
async def await_results(session: TheSession, history: TheHistory, file: str = "", after: int = -1) -> Results:
    """Answers when any job has moved on."""
    seen = await session.jobs.changes.after(after)
    shown = [each for each in history[:] if each.file == file or not each.job.is_over]
    return Results(seen, [each.result(in_full=each.file == file) for each in shown])


@router.post("/jobs/{id}/cancel")
def cancel_job(id: int, session: TheSession, history: TheHistory) -> None:
    if not (started := next((each for each in history[:] if each.id == id), None)):
        raise NotFound("There is no such job.")
    started.job.cancel()
    session.jobs.changes.send()


@router.post("/init")
def start_a_pipeline(session: TheSession) -> None:
    if pipelines_below(session.root):
        raise UrsidError("This project has a pipeline already.", "`ursid init FOLDER` adds another.")
    job = Job(["init", str(session.place if session.place.is_dir() else session.place.parent)])
    job.run(session.root, session.mask, tell=lambda: None)
    if job.state != "succeeded":
        raise UrsidError("\n".join(job.lines).removeprefix("error: "))
    # There is a config file now.
    session.choose(session.choices)
