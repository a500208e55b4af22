"""Runs with their steps, attempts and logs; ticks and servers; DuckDB files and turns at tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ursid_runs",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("pipeline", "pipeline_file", "environment", "status")),
        *(Column(name, JSON, nullable=False) for name in ("request", "assets")),
        *(Column(name, Text, nullable=False) for name in ("schema_prefix", "trigger")),
        Column("destination", JSON),
        Column("definition", Text),
        *(Column(name, Integer, nullable=False) for name in ("epoch", "asked_epoch")),
        *(Column(name, Boolean, nullable=False) for name in ("is_backfill", "is_served", "cancel_requested")),
        *(Column(name, Double, nullable=False) for name in ("created_at", "begun_at", "heartbeat_at", "lease_seconds")),
        *(Column(name, Double) for name in ("ended_at", "notify_at")),
    )
    op.create_index("ursid_runs_by_pipeline", "ursid_runs", ["pipeline", "begun_at"])
    op.create_index("ursid_runs_by_status", "ursid_runs", ["status"])
    op.create_index("ursid_runs_by_heartbeat", "ursid_runs", ["heartbeat_at"])
    op.create_index("ursid_runs_to_notify", "ursid_runs", ["notify_at"])
    op.create_table(
        "ursid_definitions", Column("digest", Text, primary_key=True), Column("spec", LargeBinary, nullable=False)
    )
    op.create_table(
        "ursid_ticks",
        *(Column(name, Text, primary_key=True) for name in ("pipeline", "variant", "environment")),
        Column("at", Double, primary_key=True),
        Column("run", Text, nullable=False),
    )
    op.create_table(
        "ursid_servers",
        Column("name", Text, primary_key=True),
        Column("offers", JSON, nullable=False),
        Column("alive_until", Double, nullable=False),
    )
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
        *(Column(name, Text, nullable=False) for name in ("asset", "window", "step", "text")),
    )
    op.create_table(
        "ursid_attempts",
        *(Column(name, Text, primary_key=True) for name in ("run", "step")),
        *(Column(name, Integer, primary_key=True) for name in ("epoch", "number")),
        *(Column(name, Text) for name in ("worker", "outcome", "error")),
        Column("queued_at", Double, nullable=False),
        Column("queue", Text, nullable=False),
        *(Column(name, Double) for name in ("started_at", "ended_at")),
    )
    op.create_index("ursid_attempts_by_end", "ursid_attempts", ["run", "ended_at"])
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
