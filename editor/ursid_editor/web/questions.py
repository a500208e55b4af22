"""Routes for what the language server answers too: problems and their fixes, completions, hovers and places."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeVar

from fastapi import APIRouter
from pydantic import BaseModel, PositiveInt

from ursid.errors import Problem
from ursid.frozen import frozen
from ursid.ranges import Range
from ursid_editor.answers import Completion, Hover, Location
from ursid_editor.language import features
from ursid_editor.project.open_project import OpenProject
from ursid_editor.web.session import NotFound, Session, TheSession

T = TypeVar("T")

router = APIRouter()

_LONGEST_EXCERPT = 200


class Position(BaseModel):
    file: str
    line: PositiveInt
    column: PositiveInt


class ChosenFix(BaseModel):
    file: str
    line: int
    title: str


@frozen
class Place:
    file: str
    range: Range
    # Its line. None for a file that the editor does not open, such as a library's or the config file.
    excerpt: str | None


@router.get("/problems")
def read_problems(session: TheSession, file: str = "") -> dict[str, list[Problem]]:
    """By file: all, or one file's."""
    with session.project.lock:
        found = {file: session.project.problems_in(file)} if file else session.project.problems()
    return {name: list(map(session.masked, problems)) for name, problems in found.items() if problems}


@router.post("/fix")
def apply_fix(chosen: ChosenFix, session: TheSession) -> None:
    """It is worked out again, since edits to a text that has changed meanwhile would land in the wrong place."""
    session.files.check_name(chosen.file)
    with session.project.lock:
        # The watcher may not have told of an outside change yet.
        session.buffers.changed_on_disk([chosen.file])
        problems = session.project.problems_in(chosen.file)
        nearest = sorted(problems, key=lambda each: abs((each.line or 1) - chosen.line))
        if not (fix := next((each.fix for each in nearest if each.fix and each.fix.title == chosen.title), None)):
            raise NotFound("That problem is gone, so nothing was changed.")
        session.buffers.apply(fix.edits)


@router.post("/completions")
def complete(at: Position, session: TheSession) -> list[Completion]:
    return [
        replace(each, detail=session.mask(each.detail), documentation=session.mask(each.documentation))
        for each in _ask(features.completions, at, session)
    ]


@router.post("/hover")
def hover(at: Position, session: TheSession) -> Hover | None:
    found = _ask(features.hover, at, session)
    return found and replace(found, markdown=session.mask(found.markdown))


@router.post("/places/{kind}")
def find_places(kind: Literal["definitions", "references"], at: Position, session: TheSession) -> list[Place]:
    found = _ask(features.definitions if kind == "definitions" else features.references, at, session)
    with session.project.lock:
        allowed = filter(session.files.allows, {each.file for each in found})
        lines = {file: session.project.text(file).split("\n") for file in allowed}

    def excerpt(place: Location) -> str | None:
        if place.file not in lines:
            return None
        return session.mask("".join(lines[place.file][place.range.line - 1 :][:1])).strip()[:_LONGEST_EXCERPT]

    return [Place(each.file, each.range, excerpt(each)) for each in found]


def _ask(question: Callable[[OpenProject, str, int, int], T], at: Position, session: Session) -> T:
    # This refuses a file that is not the editor's to read.
    session.files.exists(at.file)
    with session.project.lock:
        return question(session.project, at.file, at.line, at.column)
