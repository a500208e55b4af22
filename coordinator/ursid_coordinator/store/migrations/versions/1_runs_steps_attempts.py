"""Runs, their steps, attempts and logs, and what they know of DuckDB files and of turns at tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ursid_runs",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("pipeline", "pipeline_file", "environment", "status")),
        *(Column(name, JSON, nullable=False) for name in ("request", "assets")),
        Column("epoch", Integer, nullable=False),
        *(Column(name, Boolean, nullable=False) for name in ("is_backfill", "cancel_requested")),
        *(Column(name, Double, nullable=False) for name in ("created_at", "begun_at", "heartbeat_at", "lease_seconds")),
        Column("ended_at", Double),
    )
    op.create_index("ursid_runs_by_pipeline", "ursid_runs", ["pipeline", "environment", "status"])
    op.create_table(
        "ursid_steps",
        *(Column(name, Text, primary_key=True) for name in ("run", "id")),
        *(Column(name, Text, nullable=False) for name in ("asset", "kind", "state", "detail", "window", "code")),
        Column("rows", BigInteger),
        Column("place", Integer, nullable=False),
        Column("staged", JSON),
    )
    op.create_index("ursid_steps_by_window", "ursid_steps", ["run", "window", "place"])
    op.create_table(
        "ursid_logs",
        Column("run", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("asset", "window", "text")),
    )
    op.create_table(
        "ursid_attempts",
        *(Column(name, Text, primary_key=True) for name in ("run", "step")),
        *(Column(name, Integer, primary_key=True) for name in ("epoch", "number")),
        *(Column(name, Text) for name in ("worker", "outcome", "error")),
        Column("queued_at", Double, nullable=False),
        *(Column(name, Double) for name in ("started_at", "ended_at")),
    )
    op.create_table(
        "ursid_duckdb_files",
        *(Column(name, Text, primary_key=True) for name in ("pipeline", "environment", "connection")),
        *(Column(name, Text, nullable=False) for name in ("file_id", "location")),
    )
    op.create_table(
        "ursid_table_turns",
        Column("name", Text, primary_key=True),
        Column("run", Text),
        Column("fences", JSON, nullable=False),
    )
