"""The columns that each table last had."""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_table(
        "ursid_columns",
        Column("name", Text, primary_key=True),
        Column("fingerprint", Text, nullable=False),
        Column("columns", JSON, nullable=False),
    )
