"""DuckDB changes the type of no column that a key, an index, a check or a generated column uses."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ursid.names import TableName
from ursid.sqltext import Token
from ursid_worker.relations import Layout, Widened
from ursid_worker.warehouses.duckdb.attachments import Attachments, home_of
from ursid_worker.warehouses.duckdb.dialect import DIALECT

if TYPE_CHECKING:
    from ursid_worker.warehouses.duckdb.warehouse import DuckDB

_AFTER_THE_TYPE = {"default", "not", "primary", "unique", "check", "collate", "generated", "references", "using"}
_IN_THE_WAY = {"primary", "unique", "check", "generated", "foreign"}


def widen_by_copying(db: "DuckDB", table: TableName, widened: Widened) -> bool:
    """Makes the table again from its own definition, with the new types. False if a plain ALTER will do."""
    name, attachments = DIALECT.table(table), Attachments.of(db, table)
    own = f"{home_of(db, table)} AND lower(table_name) = lower({DIALECT.text(table.name)})"
    ((definition, indexes),) = db.rows(f"SELECT sql, index_count FROM duckdb_tables() WHERE {own}")
    items, old = list(_items(definition)), db.describe(table)
    if not old or not (indexes or any(token.word in _IN_THE_WAY for item in items for token in item)):
        return False
    texts, values = [definition[item[0].start : item[-1].end] for item in items], []
    for at, (column, item) in enumerate(zip(old.columns, items, strict=False)):
        value, rest = DIALECT.name(column), _after_the_type(item)
        if column in widened:
            options = definition[rest[0].start : rest[-1].end] if rest else ""
            texts[at] = f"{value} {DIALECT.type(widened[column][1])} {options}"
            value = f"{DIALECT.cast(value, *widened[column])} AS {value}"
        if not any(token.word == "generated" for token in rest[:1]):
            values.append(value)
    rows = db.stage_query(f"SELECT {', '.join(values)} FROM {name}")
    db.execute(f"CREATE OR REPLACE TABLE {name} ({', '.join(texts)})")
    db.execute(f"INSERT INTO {name} BY NAME FROM {rows.sql}; DROP TABLE {rows.sql}")
    replace(attachments, found=[each for each in attachments.found if each.kind != "key"]).restore(Layout())
    return True


def _items(definition: str) -> Iterator[list[Token]]:
    """The columns of a CREATE TABLE, and then its constraints."""
    depth, item = 0, list[Token]()
    for token in DIALECT.syntax.tokens(definition):
        if depth == 1 and token.text in (",", ")"):
            yield item
            item = []
        elif depth:
            item.append(token)
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))


def _after_the_type(column: list[Token]) -> list[Token]:
    depth = 0
    for at, token in enumerate(column[1:], 1):
        if not depth and token.word in _AFTER_THE_TYPE:
            return column[at:]
        depth += (token.text == "(") - (token.text == ")")
    return []
