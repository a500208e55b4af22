"""Widening an array or a struct. ALTER COLUMN cannot add or retype a member, so a copy takes the column's place."""

from collections.abc import Mapping
from typing import Any

from ursid.errors import UrsidError
from ursid_worker.datatypes import DataType
from ursid_worker.warehouses.bigquery.dialect import DIALECT


def copy_name(column: str) -> str:
    return f"_ursid_wide_{column}"


def copying(
    table: str, column: str, old: DataType, new: DataType, fields: Mapping[str, Any], every_row: str
) -> list[str]:
    """`fields` are the table's schema. The column is dropped only once its copy is whole."""
    if "policyTags" in str(fields[column].to_api_repr()):
        cause = f"BigQuery can widen the column `{column}` of {table} only by a copy, which has no policy tags."
        raise UrsidError(cause, "The table is unchanged. Cast the column in the asset, or change its type yourself.")
    name, copy, alter = DIALECT.name(column), DIALECT.name(copy_name(column)), f"ALTER TABLE {table}"
    value = DIALECT.cast(f"target.{name}", old, new)
    return [
        *([f"{alter} DROP COLUMN {copy}"] if copy_name(column) in fields else []),
        f"{alter} ADD COLUMN {copy} {DIALECT.type(new)}",
        f"UPDATE {table} AS target SET {copy} = IF(target.{name} IS NULL, NULL, {value}) WHERE {every_row}",
        f"{alter} DROP COLUMN {name}",
        renaming(table, column),
    ]


def renaming(table: str, column: str) -> str:
    return f"ALTER TABLE {table} RENAME COLUMN {DIALECT.name(copy_name(column))} TO {DIALECT.name(column)}"
