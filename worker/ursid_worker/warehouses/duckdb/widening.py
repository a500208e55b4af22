"""DuckDB changes the type of no column that a key, an index, a check or a generated column uses."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ursid.names import TableName
from ursid.sqltext import Token, between_commas, outside_brackets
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
    items, old = _items(definition), db.describe(table)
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


def _items(definition: str) -> list[list[Token]]:
    """The columns of a CREATE TABLE, and then its constraints."""
    tokens = list(DIALECT.syntax.tokens(definition))
    opens, closes, *_ = (tokens.index(each) for each in outside_brackets(tokens) if each.text in ("(", ")"))
    return between_commas(tokens[opens + 1 : closes], "()[]{}")


def _after_the_type(column: list[Token]) -> list[Token]:
    first = next((each for each in outside_brackets(column[1:]) if each.word in _AFTER_THE_TYPE), None)
    return column[column.index(first) :] if first else []
