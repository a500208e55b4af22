"""The code that a command meant when it left a run to the servers, and its asking them whether they have that."""

import json
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from pydantic import BaseModel

from ursid.errors import Problem
from ursid.runs import RunRequest
from ursid_coordinator.planning.code import Code
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import handovers, questions
from ursid_coordinator.store.transactions import Transaction

# After this, nobody waits for a question's answer.
PATIENCE_SECONDS = 30


class Handover(BaseModel, frozen=True, defer_build=True):
    code: Code
    # Whether the command has put its snapshot into a cluster's storage.
    is_uploaded: bool = False
    is_dirty: bool | None = None


class Question(BaseModel, frozen=True, defer_build=True):
    pipeline: str
    request: RunRequest
    code: Code


def keep_handover(db: Transaction, run: str, handover: Handover | None) -> None:
    """It holds until somebody asks for the run again."""
    if handover:
        db.upsert(handovers, {"run": run, "handover": handover.model_dump_json()})
    else:
        db.execute("DELETE FROM ursid_handovers WHERE run = :run", run=run)


def handover_of(database: Database, run: str) -> Handover | None:
    with database.transaction() as db:
        stored = db.value("SELECT handover FROM ursid_handovers WHERE run = :run", run=run)
    return Handover.model_validate_json(stored) if stored else None


@contextmanager
def asking(database: Database, question: Question) -> Iterator[Callable[[], list[Problem] | None]]:
    """Gives a way to look for the answer, which is what stands against the run."""
    id = secrets.token_hex(8)

    def look() -> list[Problem] | None:
        with database.transaction() as db:
            stored = db.value("SELECT answer FROM ursid_questions WHERE id = :id", id=id)
        return None if stored is None else [Problem(**each) for each in json.loads(stored)]

    with database.transaction(exclusive=True) as db:
        row = {"id": id, "pipeline": question.pipeline, "question": question.model_dump_json(), "at": db.now}
        db.insert(questions, row)
    try:
        yield look
    finally:
        with database.transaction(exclusive=True) as db:
            since = db.now - 2 * PATIENCE_SECONDS
            db.execute("DELETE FROM ursid_questions WHERE id = :id OR at < :since", id=id, since=since)


def open_questions(database: Database, pipelines: Collection[str]) -> dict[str, Question]:
    with database.transaction() as db:
        query = "SELECT id, pipeline, question FROM ursid_questions WHERE answer IS NULL AND at > :since"
        rows = db.rows(query, since=db.now - PATIENCE_SECONDS)
    return {row.id: Question.model_validate_json(row.question) for row in rows if row.pipeline in pipelines}


def answer(database: Database, id: str, problems: Sequence[Problem]) -> None:
    with database.transaction(exclusive=True) as db:
        text = json.dumps([each.as_json(is_brief=True) for each in problems])
        db.update(questions, {"answer": text}, "id = :id AND answer IS NULL", id=id)
