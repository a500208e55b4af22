"""Reads what a warehouse has recorded of some tables, and sees whether those are still there."""

import time
from collections import defaultdict
from contextlib import suppress

from ursid.errors import UrsidError
from ursid.ledger.entries import WRITES, Entry
from ursid.ledger.folding import cleared_after, fold, last_write
from ursid.messages import Found, Survey
from ursid.names import TableName
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.compaction import merge_entries
from ursid_worker.writing.receipt_table import ReceiptTable, table_in_its_schema

_TABLES_PER_QUERY = 100


def survey(db: Warehouse, asked: Survey) -> dict[str, Found]:
    by_schema = defaultdict[ReceiptTable, dict[str, TableName]](dict)
    for asset in asked.assets:
        # No table can have a name that the warehouse refuses, and the asset's own step says why.
        with suppress(ValueError, UrsidError):
            table = db.locate(TableName.parse(asset).built_under(db.access.schema_prefix, db.default_schema))
            db.dialect.table(table)
            by_schema[ReceiptTable.beside(table, db)][asset] = table
    return {
        asset: found
        for receipts, tables in by_schema.items()
        for asset, found in _of_a_schema(receipts, tables, asked).items()
    }


def _of_a_schema(receipts: ReceiptTable, tables: dict[str, TableName], asked: Survey) -> dict[str, Found]:
    _record(receipts, [(asset, each) for asset in tables for each in asked.verdicts.get(asset, ())])
    if asked.compacts and receipts.exists:
        names = set(map(table_in_its_schema, tables))
        with suppress(QueryError):
            merge_entries(receipts, lambda row: row.table in names)
    recorded, now = defaultdict[str, list[Entry]](list), time.time()
    for row in receipts.unmerged():
        recorded[row.table] += [row.entry] if row.entry else []
    # After the entries are read, so that a table which is made meanwhile is not taken for one that was dropped.
    found = {
        asset: Found(receipts.db.has(table), fold(recorded[table_in_its_schema(asset)], now))
        for asset, table in tables.items()
    }
    for asset in _emptied(receipts.db, {asset: table for asset, table in tables.items() if _has_rows(found[asset])}):
        latest = last_write(found[asset].entries)
        assert latest
        found[asset] = Found(True, [cleared_after(latest)])
        # Its next window must not bring the others back.
        _record(receipts, [(asset, cleared_after(latest))])
    return found


def _record(receipts: ReceiptTable, entries: list[tuple[str, Entry]]) -> None:
    """The run store has them too, and this role may only be one that reads."""
    with suppress(QueryError):
        if entries and receipts.exists:
            receipts.ensure()
            receipts.record(entries)


def _has_rows(found: Found) -> bool:
    return found.exists and any(each.rows and each.mark in WRITES for each in found.entries)


def _emptied(db: Warehouse, tables: dict[str, TableName]) -> list[str]:
    named, empty = list(tables.values()), set[TableName]()
    for at in range(0, len(named), _TABLES_PER_QUERY):
        # A role may write to a table that it may not read.
        with suppress(QueryError):
            empty.update(db.empty_among(named[at : at + _TABLES_PER_QUERY]))
    return [asset for asset, table in tables.items() if table in empty]
