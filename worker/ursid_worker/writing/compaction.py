"""Keeps a schema's receipts few: their entries are merged, and receipts that no retry can need are removed."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from ursid.errors import UrsidError
from ursid.ledger.folding import fold
from ursid.names import TableName
from ursid.runs import RECEIPT_DAYS
from ursid_worker.context import StepContext
from ursid_worker.datatypes import INSTANT
from ursid_worker.writing.receipt_table import ReceiptRow, ReceiptTable

# A day's grace covers clocks that disagree.
_KEPT = timedelta(days=RECEIPT_DAYS + 1)
# So that it is done once a week, and not by every run.
_SLACK = timedelta(days=7)
_KEYS_PER_STATEMENT = 10_000
_looked_on: dict[tuple[str, str, TableName], date] = {}


def compact_daily(receipts: ReceiptTable, context: StepContext) -> bool:
    """Looks for old receipts, unless this process has done so today. Says whether it did."""
    place, now = (context.environment.name, context.asset_run.connection, receipts.name), datetime.now(UTC)
    if _looked_on.get(place) == now.date():
        return False
    _looked_on[place], db = now.date(), receipts.db

    def older_than(age: timedelta) -> str:
        return f"FROM {receipts.sql} WHERE committed_at < {db.dialect.moment(now - age, INSTANT)}"

    # The write has committed, whatever becomes of this.
    with suppress(UrsidError):
        if db.rows(f"SELECT 1 {older_than(_KEPT + _SLACK)} LIMIT 1"):
            limit = (now - _KEPT).timestamp()
            merge_entries(receipts, lambda row: not row.entry or row.entry.written < limit)
            db.housekeep(f"DELETE {older_than(_KEPT)} AND entry = ''")
    return True


def merge_entries(receipts: ReceiptTable, is_chosen: Callable[[ReceiptRow], bool]) -> None:
    """Whatever is chosen of a table must be older than the rest of it.

    No writer is kept out. It names each row that it has merged, and to merge one twice does no harm.
    """
    db, text = receipts.db, receipts.db.dialect.text
    with db.transaction(receipts.name):
        by_table = defaultdict(list)
        for row in filter(is_chosen, receipts.unmerged()):
            by_table[row.table].append(row)
        merged, keys = [], list[str]()
        for rows in by_table.values():
            merged += [(rows[0].asset, each) for each in fold((row.entry for row in rows if row.entry), time.time())]
            keys += [text(f"{row.run} {row.asset} {row.window}") for row in rows]
        receipts.record(merged)
        for at in range(0, len(keys), _KEYS_PER_STATEMENT):
            named = ", ".join(keys[at : at + _KEYS_PER_STATEMENT])
            db.housekeep(
                f"UPDATE {receipts.sql} SET entry = '' WHERE run_id || ' ' || asset || ' ' || run_window IN ({named})"
            )
