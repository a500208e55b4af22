"""The run store's tables. A change here needs a migration, and `REVISION` must name it."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "3"
VERSION_TABLE = "ursid_version"

metadata = MetaData()

runs = Table(
    "ursid_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pipeline", Text, nullable=False),
    Column("pipeline_file", Text, nullable=False),
    Column("environment", Text, nullable=False),
    Column("schema_prefix", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("trigger", Text, nullable=False),
    # Whether servers are to see it through.
    Column("is_served", Boolean, nullable=False),
    # Where its rows must land. NULL leaves that to the server.
    Column("destination", JSON(none_as_null=True)),
    # The digest of its pipeline, once that has been read.
    Column("definition", Text),
    Column("assets", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("epoch", Integer, nullable=False),
    # The first epoch since somebody last started or continued it.
    Column("asked_epoch", Integer, nullable=False),
    Column("is_backfill", Boolean, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    # Times are seconds since 1970, by the store's clock.
    Column("created_at", Double, nullable=False),
    Column("begun_at", Double, nullable=False),
    Column("heartbeat_at", Double, nullable=False),
    Column("lease_seconds", Double, nullable=False),
    Column("ended_at", Double),
    # When a server should next try to send its notifications.
    Column("notify_at", Double),
    Index("ursid_runs_by_pipeline", "pipeline", "begun_at"),
    Index("ursid_runs_by_status", "status"),
    Index("ursid_runs_by_heartbeat", "heartbeat_at"),
    Index("ursid_runs_to_notify", "notify_at"),
)

epochs = Table(
    "ursid_epochs",
    metadata,
    Column("run", Text, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    # Empty outside a git repository.
    Column("commit_hash", Text, nullable=False),
    # NULL until git has answered, or if it cannot.
    Column("is_dirty", Boolean),
    Column("variables", JSON, nullable=False),
)

definitions = Table(
    "ursid_definitions",
    metadata,
    Column("digest", Text, primary_key=True),
    # A run's spec less what the run's own row says, as JSON compressed with zlib.
    Column("spec", LargeBinary, nullable=False),
)

ticks = Table(
    "ursid_ticks",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("environment", Text, primary_key=True),
    # The end of its interval. The key is what keeps a tick from firing twice.
    Column("at", Double, primary_key=True),
    Column("run", Text, nullable=False),
)

servers = Table(
    "ursid_servers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("offers", JSON, nullable=False),
    Column("alive_until", Double, nullable=False),
)

steps = Table(
    "ursid_steps",
    metadata,
    Column("run", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("asset", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("rows", BigInteger),
    # The window's start in UTC, and the step's place among that window's.
    Column("window", Text, nullable=False),
    Column("place", Integer, nullable=False),
    # What an extract left for its load, and a digest of the code that made it.
    Column("staged", JSON(none_as_null=True)),
    Column("code", Text, nullable=False),
    # For a check that shared another's scan: the step, epoch and number of that attempt.
    Column("settled_by", JSON(none_as_null=True)),
    Index("ursid_steps_by_window", "run", "window", "place"),
)

logs = Table(
    "ursid_logs",
    metadata,
    Column("run", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    # These three are empty for what is said of the run as a whole.
    Column("asset", Text, nullable=False),
    Column("window", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("text", Text, nullable=False),
)

attempts = Table(
    "ursid_attempts",
    metadata,
    Column("run", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("queue", Text, nullable=False),
    Column("worker", Text),
    Column("outcome", Text),
    Column("error", Text),
    Column("queued_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    # The SQL that it sent, as its difference from one of the run's samples. It expires with the logs.
    Column("sql", LargeBinary),
    Index("ursid_attempts_by_end", "run", "ended_at"),
)

sql_samples = Table(
    "ursid_sql_samples",
    metadata,
    Column("run", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    # What one attempt sent, compressed with zlib. The same step sends nearly the same in other windows.
    Column("sql", LargeBinary, nullable=False),
)

ledger = Table(
    "ursid_ledger",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    # The table's key, and one entry as JSON.
    Column("name", Text, nullable=False),
    Column("entry", Text, nullable=False),
    Index("ursid_ledger_by_name", "name"),
    sqlite_autoincrement=True,
)

holds = Table(
    "ursid_holds",
    metadata,
    Column("run", Text, primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("tables", JSON, nullable=False),
)

pinned_resources = Table(
    "ursid_duckdb_files",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("environment", Text, primary_key=True),
    Column("connection", Text, primary_key=True),
    Column("file_id", Text, nullable=False),
    Column("location", Text, nullable=False),
)

table_turns = Table(
    "ursid_table_turns",
    metadata,
    Column("name", Text, primary_key=True),
    # The run whose turn it is, if any.
    Column("run", Text),
    # The commits whose jobs are not known to have ended.
    Column("fences", JSON, nullable=False),
)
