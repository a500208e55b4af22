"""Routes that add, rename and delete assets. They go by the saved files, so they wait for unsaved text to be saved."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from ursid.errors import listing
from ursid.frozen import frozen
from ursid.ledger.spans import moment_of
from ursid_editor.files.assets import add_asset, delete_asset, rename_asset
from ursid_editor.files.changes import Change, ChangedLines
from ursid_editor.files.templates import NewKind
from ursid_editor.web.buffers import BothChanged
from ursid_editor.web.session import Session, TheFiles, TheSession, pipeline_at

router = APIRouter(prefix="/assets")

_MOST_DELETED = 20


class NewAsset(BaseModel):
    pipeline: str
    kind: NewKind
    name: str
    # A file.
    upstream: str = ""


class OfAsset(BaseModel):
    file: str


class Renaming(OfAsset):
    name: str
    # The digest of the preview that the user has seen. Without one, this gives a preview.
    seen: str = ""


class Undoing(BaseModel):
    id: str


@frozen
class ChangedFile:
    file: str
    moves_to: str
    lines: list[ChangedLines]


@frozen
class Outcome:
    # What undoes it. Empty unless it was made.
    id: str = ""
    # The file to open afterwards.
    file: str = ""
    files: tuple[ChangedFile, ...] = ()
    notes: tuple[str, ...] = ()
    digest: str = ""
    # The files that must be saved first.
    unsaved: tuple[str, ...] = ()


@frozen
class Deletion:
    id: str
    name: str
    time: datetime


@router.post("/add")
def add(asked: NewAsset, session: TheSession) -> Outcome:
    with session.project.lock:
        pipeline = pipeline_at(session.project, asked.pipeline)
        change = add_asset(session.files, pipeline, asked.kind, asked.name, asked.upstream)
        _refuse_unsaved(session, change.files)
        return _commit(session, change)


@router.post("/rename")
def rename(asked: Renaming, session: TheSession) -> Outcome:
    with session.project.lock:
        pipeline = pipeline_at(session.project, asked.file)
        planned = _planned(session, asked.file, lambda: rename_asset(session.files, pipeline, asked.file, asked.name))
        if not isinstance(planned, Change):
            return planned
        if asked.seen and asked.seen != _outcome(planned).digest:
            raise BothChanged("The files have changed since that preview.", "Look at the new one, and rename again.")
        return _commit(session, planned) if asked.seen else _outcome(planned)


@router.post("/delete")
def delete(asked: OfAsset, session: TheSession) -> Outcome:
    with session.project.lock:
        pipeline = pipeline_at(session.project, asked.file)
        planned = _planned(session, asked.file, lambda: delete_asset(session.files, pipeline, asked.file))
        return _commit(session, planned) if isinstance(planned, Change) else planned


@router.get("/deleted")
def list_deleted(files: TheFiles) -> list[Deletion]:
    found = ((each, each.title.removeprefix("Delete ")) for each in files.undoable())
    return [Deletion(each.id, name, moment_of(each.time)) for each, name in found if name != each.title][:_MOST_DELETED]


@router.post("/undo")
def undo(asked: Undoing, session: TheSession) -> None:
    with session.project.lock:
        touched = (file for each in session.files.undoable() if asked.id in ("", each.id) for file in each.files)
        _refuse_unsaved(session, touched)
        session.buffers.changed_on_disk(session.files.undo(asked.id).files)


def _planned(session: Session, file: str, plan: Callable[[], Change]) -> Change | Outcome:
    """Or the unsaved texts that are in its way: of the files that it changes, and any that mention the asset."""
    unsaved, asset = session.buffers.unsaved(), session.project.asset_in(file)
    change = None if file in unsaved else plan()

    def is_in_the_way(other: str) -> bool:
        is_changed = other in (change.files if change else [file])
        return is_changed or bool(asset and asset.name.lower() in session.project.text(other).lower())

    in_the_way = tuple(filter(is_in_the_way, unsaved))
    return change if change and not in_the_way else Outcome(unsaved=in_the_way)


def _refuse_unsaved(session: Session, files: Iterable[str]) -> None:
    if unsaved := sorted(set(files) & set(session.buffers.unsaved())):
        raise BothChanged(f"There is unsaved text in {listing(unsaved)}.", "Save it or discard it, and try again.")


def _commit(session: Session, change: Change) -> Outcome:
    made = session.files.commit(change)
    session.buffers.changed_on_disk(made.files)
    return _outcome(made)


def _outcome(change: Change) -> Outcome:
    files = tuple(ChangedFile(part.file, part.moves_to, part.lines) for part in change.parts)
    return Outcome(change.id, change.file, files, change.notes, hashlib.sha256(repr(files).encode()).hexdigest())
