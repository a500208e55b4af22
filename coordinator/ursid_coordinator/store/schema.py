"""The run store's tables. A change here needs a migration, and `REVISION` must name it."""

from collections.abc import Iterable, Mapping, Sequence

REVISION = "5"
VERSION_TABLE = "ursid_version"


class Table:
    def __init__(
        self, name: str, columns: Mapping[str, str], key: Sequence[str] = (), indexes: Mapping[str, list[str]] = {}
    ) -> None:
        """A column's type may be `{counter}` or `{blob}`, which each database spells its own way."""
        self.name, self._columns, self._key, self._indexes = name, columns, key, indexes
        self._insertions: dict[tuple[tuple[str, ...], bool], str] = {}

    def creation(self) -> list[str]:
        parts = [f'"{name}" {kind}' for name, kind in self._columns.items()]
        parts += [f"PRIMARY KEY ({_listed(self._key)})"] if self._key else []
        indexes = (f"CREATE INDEX {name} ON {self.name} ({_listed(each)})" for name, each in self._indexes.items())
        return [f"CREATE TABLE {self.name} ({', '.join(parts)})", *indexes]

    def insertion(self, given: tuple[str, ...], *, replaces: bool = False) -> str:
        if (given, replaces) not in self._insertions:
            insert = f"INSERT INTO {self.name} ({_listed(given)}) VALUES ({', '.join(f':{each}' for each in given)})"
            others = ", ".join(f'"{name}" = excluded."{name}"' for name in self._columns if name not in self._key)
            conflict = f" ON CONFLICT ({_listed(self._key)}) DO UPDATE SET {others}" if replaces else ""
            self._insertions[given, replaces] = insert + conflict
        return self._insertions[given, replaces]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


runs = Table(
    "ursid_runs",
    {
        "id": "TEXT NOT NULL",
        "pipeline": "TEXT NOT NULL",
        "pipeline_file": "TEXT NOT NULL",
        "environment": "TEXT NOT NULL",
        "schema_prefix": "TEXT NOT NULL",
        "request": "JSON NOT NULL",
        "trigger": "TEXT NOT NULL",
        # Whether servers are to see it through.
        "is_served": "BOOLEAN NOT NULL",
        # Where its rows must land. NULL leaves that to the server.
        "destination": "JSON",
        # The digest of its pipeline, once that has been read.
        "definition": "TEXT",
        "assets": "JSON NOT NULL",
        "status": "TEXT NOT NULL",
        "epoch": "INTEGER NOT NULL",
        # The first epoch since somebody last started or continued it.
        "asked_epoch": "INTEGER NOT NULL",
        "is_backfill": "BOOLEAN NOT NULL",
        "cancel_requested": "BOOLEAN NOT NULL",
        # Times are seconds since 1970, by the store's clock.
        "created_at": "DOUBLE PRECISION NOT NULL",
        "begun_at": "DOUBLE PRECISION NOT NULL",
        "heartbeat_at": "DOUBLE PRECISION NOT NULL",
        "lease_seconds": "DOUBLE PRECISION NOT NULL",
        "ended_at": "DOUBLE PRECISION",
        # When a server should next try to send its notifications.
        "notify_at": "DOUBLE PRECISION",
        # Who started, continued, paused, resumed or cancelled it, oldest first.
        "actions": "JSON NOT NULL DEFAULT '[]'",
        "is_paused": "BOOLEAN NOT NULL DEFAULT false",
    },
    key=["id"],
    indexes={
        "ursid_runs_by_pipeline": ["pipeline", "begun_at"],
        "ursid_runs_by_status": ["status"],
        "ursid_runs_by_start": ["begun_at", "id"],
        "ursid_runs_by_heartbeat": ["heartbeat_at"],
        "ursid_runs_to_notify": ["notify_at"],
    },
)

epochs = Table(
    "ursid_epochs",
    {
        "run": "TEXT NOT NULL",
        "epoch": "INTEGER NOT NULL",
        # Empty outside a git repository.
        "commit_hash": "TEXT NOT NULL",
        # NULL until git has answered, or if it cannot.
        "is_dirty": "BOOLEAN",
        "variables": "JSON NOT NULL",
    },
    key=["run", "epoch"],
)

definitions = Table(
    "ursid_definitions",
    {
        "digest": "TEXT NOT NULL",
        # A run's spec less what the run's own row says, as JSON compressed with zlib.
        "spec": "{blob} NOT NULL",
    },
    key=["digest"],
)

ticks = Table(
    "ursid_ticks",
    {
        "pipeline": "TEXT NOT NULL",
        "variant": "TEXT NOT NULL",
        "environment": "TEXT NOT NULL",
        # The end of its interval. The key is what keeps a tick from firing twice.
        "at": "DOUBLE PRECISION NOT NULL",
        "run": "TEXT NOT NULL",
    },
    key=["pipeline", "variant", "environment", "at"],
)

servers = Table(
    "ursid_servers",
    {
        "name": "TEXT NOT NULL",
        "offers": "JSON NOT NULL",
        "alive_until": "DOUBLE PRECISION NOT NULL",
    },
    key=["name"],
)

steps = Table(
    "ursid_steps",
    {
        "run": "TEXT NOT NULL",
        "id": "TEXT NOT NULL",
        "asset": "TEXT NOT NULL",
        "kind": "TEXT NOT NULL",
        "state": "TEXT NOT NULL",
        "detail": "TEXT NOT NULL",
        "rows": "BIGINT",
        # The window's start in UTC, and the step's place among that window's.
        "window": "TEXT NOT NULL",
        "place": "INTEGER NOT NULL",
        # What an extract left for its load, and a digest of the code that made it.
        "staged": "JSON",
        "code": "TEXT NOT NULL",
        # For a check that shared another's scan: the step, epoch and number of that attempt.
        "settled_by": "JSON",
    },
    key=["run", "id"],
    indexes={"ursid_steps_by_window": ["run", "window", "place"]},
)

summaries = Table(
    "ursid_summaries",
    {
        "run": "TEXT NOT NULL",
        "window": "TEXT NOT NULL",
        # As JSON: how many steps are in each state, and its column of the grid. NULL while its steps may change.
        "counts": "TEXT",
        "cells": "TEXT",
    },
    key=["run", "window"],
)

logs = Table(
    "ursid_logs",
    {
        "run": "TEXT NOT NULL",
        "number": "INTEGER NOT NULL",
        "at": "DOUBLE PRECISION NOT NULL",
        # These three are empty for what is said of the run as a whole.
        "asset": "TEXT NOT NULL",
        "window": "TEXT NOT NULL",
        "step": "TEXT NOT NULL",
        "text": "TEXT NOT NULL",
    },
    key=["run", "number"],
)

attempts = Table(
    "ursid_attempts",
    {
        "run": "TEXT NOT NULL",
        "step": "TEXT NOT NULL",
        "epoch": "INTEGER NOT NULL",
        "number": "INTEGER NOT NULL",
        "queue": "TEXT NOT NULL",
        "worker": "TEXT",
        "outcome": "TEXT",
        "error": "TEXT",
        "queued_at": "DOUBLE PRECISION NOT NULL",
        "started_at": "DOUBLE PRECISION",
        "ended_at": "DOUBLE PRECISION",
        # The SQL that it sent, as its difference from one of the run's samples. It expires with the logs.
        "sql": "{blob}",
    },
    key=["run", "step", "epoch", "number"],
    indexes={"ursid_attempts_by_end": ["run", "ended_at"]},
)

sql_samples = Table(
    "ursid_sql_samples",
    {
        "run": "TEXT NOT NULL",
        "digest": "TEXT NOT NULL",
        # What one attempt sent, compressed with zlib. The same step sends nearly the same in other windows.
        "sql": "{blob} NOT NULL",
    },
    key=["run", "digest"],
)

ledger = Table(
    "ursid_ledger",
    {
        "id": "{counter}",
        # The table's key, and one entry as JSON.
        "name": "TEXT NOT NULL",
        "entry": "TEXT NOT NULL",
    },
    indexes={"ursid_ledger_by_name": ["name"]},
)

table_columns = Table(
    "ursid_columns",
    # The table's key, the code that last wrote it, and its columns' types by their names.
    {"name": "TEXT NOT NULL", "fingerprint": "TEXT NOT NULL", "columns": "JSON NOT NULL"},
    key=["name"],
)

holds = Table(
    "ursid_holds",
    {
        "run": "TEXT NOT NULL",
        "epoch": "INTEGER NOT NULL",
        "tables": "JSON NOT NULL",
    },
    key=["run"],
)

pinned_resources = Table(
    "ursid_duckdb_files",
    {
        "pipeline": "TEXT NOT NULL",
        "environment": "TEXT NOT NULL",
        "connection": "TEXT NOT NULL",
        "file_id": "TEXT NOT NULL",
        "location": "TEXT NOT NULL",
    },
    key=["pipeline", "environment", "connection"],
)

table_turns = Table(
    "ursid_table_turns",
    {
        "name": "TEXT NOT NULL",
        # The run whose turn it is, if any.
        "run": "TEXT",
        # The commits whose jobs are not known to have ended.
        "fences": "JSON NOT NULL",
    },
    key=["name"],
)

pauses = Table(
    "ursid_pauses",
    {
        "pipeline": "TEXT NOT NULL",
        # Either is empty where all are meant.
        "variant": "TEXT NOT NULL",
        "environment": "TEXT NOT NULL",
        "who": "TEXT NOT NULL",
        "reason": "TEXT NOT NULL",
        "at": "DOUBLE PRECISION NOT NULL",
    },
    key=["pipeline", "variant", "environment"],
)

places = Table(
    "ursid_places",
    {
        "run": "TEXT NOT NULL",
        "epoch": "INTEGER NOT NULL",
        "environment": "TEXT NOT NULL",
        # How many places it has at each connection with a limit, and what its ready steps wait for.
        "stake": "JSON NOT NULL",
    },
    key=["run"],
)

requests = Table(
    "ursid_requests",
    {
        # Digests of its idempotency key, and of what it asked for.
        "key": "TEXT NOT NULL",
        "content": "TEXT NOT NULL",
        "runs": "JSON NOT NULL",
        "at": "DOUBLE PRECISION NOT NULL",
    },
    key=["key"],
    indexes={"ursid_requests_by_age": ["at"]},
)

tokens = Table(
    "ursid_tokens",
    {
        "name": "TEXT NOT NULL",
        "hash": "TEXT NOT NULL",
        "role": "TEXT NOT NULL",
        "created_by": "TEXT NOT NULL",
        "created_at": "DOUBLE PRECISION NOT NULL",
    },
    key=["name"],
)

sessions = Table(
    "ursid_sessions",
    {
        "hash": "TEXT NOT NULL",
        # The person, as the identity provider names them.
        "name": "TEXT NOT NULL",
        "role": "TEXT NOT NULL",
        "expires_at": "DOUBLE PRECISION NOT NULL",
    },
    key=["hash"],
)

alerts = Table(
    "ursid_alerts",
    {
        "pipeline": "TEXT NOT NULL",
        "variant": "TEXT NOT NULL",
        "environment": "TEXT NOT NULL",
        "state": "JSON NOT NULL",
        # Until then, a server is telling of it, or a recipient that was away is left alone.
        "notify_at": "DOUBLE PRECISION",
    },
    key=["pipeline", "variant", "environment"],
)

# For a run that a command has left to the servers, the code that it meant.
handovers = Table("ursid_handovers", {"run": "TEXT NOT NULL", "handover": "JSON NOT NULL"}, key=["run"])

# A command asks the servers here whether they have its code, and removes the row when it has the answer.
questions = Table(
    "ursid_questions",
    {
        "id": "TEXT NOT NULL",
        "pipeline": "TEXT NOT NULL",
        "question": "JSON NOT NULL",
        "at": "DOUBLE PRECISION NOT NULL",
        "answer": "JSON",
    },
    key=["id"],
)

TABLES = (
    runs,
    epochs,
    definitions,
    ticks,
    servers,
    steps,
    summaries,
    logs,
    attempts,
    sql_samples,
    ledger,
    table_columns,
    holds,
    pinned_resources,
    table_turns,
    pauses,
    places,
    requests,
    handovers,
    questions,
    tokens,
    sessions,
    alerts,
)
