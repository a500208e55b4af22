"""The keys whose values name an asset or a column."""

from ursid.project.documents import KeyPath, key_of
from ursid_editor.language.documents import Document, Table

ASSET_KEYS = {
    *("depends", "depends.asset", "columns.foreign_key.table", "columns.upstreams.table", "parameters.table"),
    *("unit_tests.inputs.asset", "fixtures.asset"),
}
# With the key beside it that says whose columns they are, unless they are the asset's own.
COLUMN_KEYS = {
    **dict.fromkeys(("columns", "columns.name", "parameters.incremental_key"), ""),
    **{f"materialization.{key}": "" for key in ("incremental_key", "partition_by", "cluster_by")},
    **dict.fromkeys(("columns.foreign_key.column", "columns.upstreams.column"), "table"),
    **dict.fromkeys(("depends.columns", "depends.columns.name"), "asset"),
}
# Likewise, for lists of rows, whose keys are columns.
ROW_KEYS = {"unit_tests.inputs.rows": "asset", "fixtures.rows": "asset", "unit_tests.expected.rows": ""}


def table_meant(document: Document, path: KeyPath) -> Table | None:
    """Whose column a name at that place would be."""
    if not (beside := (COLUMN_KEYS | ROW_KEYS)[key_of(path).removeprefix("default.")]):
        return document.own_table
    names = (document.parts.value_at(*path[:size], beside) for size in range(len(path), 0, -1))
    return document.named(next(filter(None, names), ""))
