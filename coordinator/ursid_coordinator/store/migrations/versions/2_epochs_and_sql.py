"""The commit and variables of each epoch, and the SQL that attempts sent."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "ursid_epochs",
        Column("run", Text, primary_key=True),
        Column("epoch", Integer, primary_key=True),
        Column("commit_hash", Text, nullable=False),
        Column("is_dirty", Boolean),
        Column("variables", JSON, nullable=False),
    )
    op.add_column("ursid_steps", Column("settled_by", JSON))
    op.add_column("ursid_attempts", Column("sql", LargeBinary))
    op.create_table(
        "ursid_sql_samples",
        *(Column(name, Text, primary_key=True) for name in ("run", "digest")),
        Column("sql", LargeBinary, nullable=False),
    )
