"""The `ddl` strategy: a table made from the declared columns."""

import re

from ursid.scope import Scope
from ursid_worker.datatypes import parse_type
from ursid_worker.warehouses import Dialect
from ursid_worker.writing.tables import layout_of

# A default that is SQL already: a quoted text, a call, or a word like CURRENT_DATE. Any other is text.
_SQL_DEFAULT = re.compile(r"'([^']|'')*'|\w+\((\w*|'[\w.]*')\)|(?i:null|true|false|current_\w+|local(time|timestamp))")


def create_table(scope: Scope, target: str, dialect: Dialect) -> str:
    asset = scope.asset

    def name(declared: str) -> str:
        return dialect.name(dialect.fold(declared))

    lines = []
    for column in asset.columns:
        line = f"{name(column.name)} {dialect.declared_type(column.full_type)}"
        if column.default is not None:
            line += f" DEFAULT {_default(column.default, dialect)}"
        lines.append(line if column.nullable else f"{line} NOT NULL")
    if asset.primary_key:
        lines.append(f"PRIMARY KEY ({', '.join(map(name, asset.primary_key))}){dialect.key_options}")
    layout = dialect.layout(layout_of(scope), {column.name: parse_type(column.type) for column in asset.columns})
    return f"CREATE TABLE IF NOT EXISTS {target} (\n  " + ",\n  ".join(lines) + f"\n){layout}"


def _default(value: object, dialect: Dialect) -> str:
    return (
        str(value) if isinstance(value, int | float) or _SQL_DEFAULT.fullmatch(str(value)) else dialect.text(str(value))
    )
