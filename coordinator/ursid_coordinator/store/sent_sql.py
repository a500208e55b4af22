"""The SQL that attempts sent. A step sends nearly the same in every window, so most are kept as differences."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from ursid.frozen import frozen
from ursid.messages import AttemptId, Lost, Outcome, StepKind, Withdrawn
from ursid.sent_sql import SentStatement
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.deltas import delta_from, restored
from ursid_coordinator.store.stored_runs import StoredStep

_DIGEST_BYTES = 6


class _Sample(NamedTuple):
    digest: bytes
    text: bytes
    # A longer difference means that the step has taken to other statements.
    longest_delta: int


# Most steps are sent once, and a backfill's first window may make the table. So the second becomes the sample.
_NO_SAMPLE = _Sample(bytes(_DIGEST_BYTES), b"", 0)


class SqlPacker:
    def __init__(self, run: str) -> None:
        self._run = run
        self._samples: dict[str, _Sample] = {}

    def pack(self, outcomes: Iterable[Outcome]) -> tuple[dict[AttemptId, bytes], list[dict[str, Any]]]:
        """What to store with each attempt, and the rows of the new samples that those refer to."""
        packed, new = {}, {}
        for outcome in outcomes:
            if isinstance(outcome, Lost | Withdrawn) or not outcome.sql:
                continue
            if not self._samples:
                # Expiry finds the runs that have any SQL by their samples.
                new[_NO_SAMPLE.digest] = zlib.compress(_NO_SAMPLE.text)
            text = json.dumps([(each.text, each.checks) for each in outcome.sql]).encode()
            in_any_window = outcome.attempt.step.partition("/")[2]
            is_first = in_any_window not in self._samples
            sample = self._samples.setdefault(in_any_window, _NO_SAMPLE)
            delta = b"" if sample.text == text else delta_from(sample.text, text)
            if len(delta) > sample.longest_delta and not is_first:
                digest, delta = hashlib.sha256(text).digest()[:_DIGEST_BYTES], b""
                new[digest] = zlib.compress(text)
                sample = self._samples[in_any_window] = _Sample(digest, text, 64 + len(new[digest]) // 4)
            packed[outcome.attempt] = sample.digest + delta
        return packed, [{"run": self._run, "digest": digest.hex(), "sql": sql} for digest, sql in new.items()]


@frozen
class SentSql:
    """Statements, and the attempt that sent them."""

    step: str
    epoch: int
    number: int
    statements: list[SentStatement]


class SqlReader:
    def __init__(self, database: Database, run: str) -> None:
        self._database, self._run = database, run
        self._samples: dict[bytes, bytes | None] = {}

    def of_attempts(self, step: str) -> list[SentSql]:
        """Oldest first, without those that sent none."""
        return [self._unpacked(row) for row in self._attempts([step])]

    def of_step(self, step: StoredStep) -> SentSql | None:
        """That of its last attempt. A check may have been settled by the write, or by another check."""
        if step.kind != StepKind.CHECK:
            return next(map(self._unpacked, self._attempts([step.id])[::-1]), None)
        with self._database.transaction() as db:
            query = "SELECT settled_by FROM ursid_steps WHERE run = :run AND id = :id"
            other = json.loads(db.value(query, run=self._run, id=step.id) or "null")
        writes = [f"{step.window}/{step.asset}/{kind}" for kind in (StepKind.LOAD, StepKind.SQL)]
        for row in self._attempts([other[0]] if other else [step.id, *writes])[::-1]:
            if other and [row.step, row.epoch, row.number] != other:
                continue
            sent = self._unpacked(row).statements
            if own := [each for each in sent if row.step == step.id or step.check in each.checks]:
                return SentSql(row.step, row.epoch, row.number, own)
        return None

    def _attempts(self, step_ids: list[str]) -> list[Any]:
        query = """
            SELECT step, epoch, number, sql FROM ursid_attempts
            WHERE run = :run AND step IN :steps AND sql IS NOT NULL ORDER BY epoch, ended_at, number"""
        with self._database.transaction() as db:
            return db.rows(query, run=self._run, steps=step_ids)

    def _unpacked(self, row: Any) -> SentSql:
        sample, delta = self._sample(row.sql[:_DIGEST_BYTES]), row.sql[_DIGEST_BYTES:]
        sent = [] if sample is None else json.loads(restored(sample, delta) if delta else sample)
        return SentSql(row.step, row.epoch, row.number, [SentStatement(text, tuple(checks)) for text, checks in sent])

    def _sample(self, digest: bytes) -> bytes | None:
        """None if it has just expired."""
        if digest not in self._samples:
            query = "SELECT sql FROM ursid_sql_samples WHERE run = :run AND digest = :digest"
            with self._database.transaction() as db:
                stored = db.value(query, run=self._run, digest=digest.hex())
            self._samples[digest] = zlib.decompress(stored) if stored else None
        return self._samples[digest]
