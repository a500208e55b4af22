"""Routes that read a file, keep its unsaved text, and save it."""

from fastapi import APIRouter
from pydantic import BaseModel

from ursid.ranges import Edit
from ursid_editor.web.buffers import Buffer
from ursid_editor.web.drafts import Draft
from ursid_editor.web.session import TheBuffers

router = APIRouter(prefix="/buffer")


class OfFile(BaseModel):
    file: str


class Typed(OfFile):
    text: str
    base: str | None
    revision: str
    writer: str


@router.get("")
def read_buffer(file: str, buffers: TheBuffers) -> Buffer:
    return buffers.read(file)


@router.post("")
def keep_draft(typed: Typed, buffers: TheBuffers) -> Buffer:
    return buffers.keep(Draft(typed.file, typed.text, typed.base, typed.writer), typed.revision)


@router.post("/save")
def save_buffer(asked: OfFile, buffers: TheBuffers) -> Buffer:
    return buffers.save(asked.file)


@router.post("/edits")
def apply_edits(edits: list[Edit], buffers: TheBuffers) -> None:
    buffers.apply(edits)
