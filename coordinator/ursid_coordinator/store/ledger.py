"""The run store's copy of the ledger, with what only it knows: failures, and what scripts have done."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from ursid.ledger.entries import WRITES, Entry, Mark
from ursid.ledger.folding import cleared_after, fold, last_write
from ursid.messages import Found
from ursid_coordinator.events import Described
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import ledger, table_columns
from ursid_coordinator.store.transactions import Transaction

# For each table's key, its entries by their rows' ids.
Rows = dict[str, dict[int, Entry]]


def add_entries(db: Transaction, entries: Iterable[tuple[str, Entry]]) -> None:
    """To add one twice changes nothing."""
    db.insert(ledger, *({"name": key, "entry": entry.to_json()} for key, entry in entries))


def note_columns(db: Transaction, found: Iterable[Described]) -> None:
    latest = {each.table: each for each in found}.values()
    rows = (
        {"name": each.table, "fingerprint": each.fingerprint, "columns": json.dumps(each.columns)} for each in latest
    )
    db.upsert(table_columns, *rows)


class LedgerCopy:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, tables: Collection[TrackedTable]) -> dict[str, list[Entry]]:
        """Folded, by the tables' keys."""
        return _folded(tables, self.rows(tables))

    def rows(self, tables: Collection[TrackedTable]) -> Rows:
        with self._database.transaction() as db:
            return _rows(db, _keys(tables))

    def columns(self, tables: Collection[TrackedTable]) -> dict[str, dict[str, str]]:
        """By asset. They are empty where its code has changed since."""
        with self._database.transaction() as db:
            query = 'SELECT name, fingerprint, "columns" FROM ursid_columns WHERE name IN :keys'
            noted = {row.name: row for row in db.rows(query, keys={each.key for each in tables})}
        found = ((each, noted[each.key]) for each in tables if each.key in noted)
        return {
            table.name: json.loads(row.columns) if row.fingerprint == table.fingerprint else {} for table, row in found
        }

    def version(self) -> tuple[int, int]:
        """As `versions`, for all keys together, and much quicker."""
        query = "SELECT (SELECT max(id) FROM ursid_ledger), (SELECT count(*) FROM ursid_ledger)"
        with self._database.transaction() as db:
            return tuple(db.rows(query)[0])

    def versions(self) -> dict[str, tuple[int, int]]:
        """For each key, a value that changes whenever one of its entries does."""
        query = "SELECT name, max(id), count(*) FROM ursid_ledger GROUP BY name"
        with self._database.transaction() as db:
            return {key: (last, count) for key, last, count in db.execute(query)}

    def confirm(
        self, tables: Collection[TrackedTable], found: Mapping[TrackedTable, Found], before: Rows
    ) -> dict[str, list[Entry]]:
        """Takes the warehouses' word for the entries that it had `before` they were asked, and reads the tables."""
        now = time.time()
        with self._database.transaction(exclusive=True) as db:
            rows, changed = _rows(db, _keys(tables), before), {}
            for table, theirs in found.items():
                mine, known = rows.get(table.key, {}), before.get(table.key, {})
                former = list(rows.get(table.former_key, {}).values())
                kept = chain(*(_beyond_doubt(each) if id in known else [each] for id, each in mine.items()))
                entries = fold([*theirs.entries, *kept], now)
                if not theirs.exists:
                    unconfirmed = [each for id, each in mine.items() if id in known]
                    entries = fold([*entries, *_dropping([*theirs.entries, *former, *unconfirmed])], now)
                changed[table.key] = entries
            changed |= {each.key: [] for each in _scripts_undone(tables, found, before)}
            _replace(db, rows, changed)
        return _folded(tables, rows | {key: dict(enumerate(entries)) for key, entries in changed.items()})

    def forget(self, tables: Collection[TrackedTable]) -> None:
        """For tables that were dropped together with their receipts."""
        with self._database.transaction(exclusive=True) as db:
            db.execute("DELETE FROM ursid_ledger WHERE name IN :keys", keys=_keys(tables))
            db.execute("DELETE FROM ursid_columns WHERE name IN :keys", keys=_keys(tables))

    def crowded(self) -> list[str]:
        """The keys that may be worth compacting."""
        with self._database.transaction() as db:
            return db.column("SELECT name FROM ursid_ledger GROUP BY name HAVING count(*) > 2")

    def compact(self, keys: Iterable[str]) -> None:
        """One at a time, so that memory does not grow with the ledger, and runs can begin in between."""
        for key in keys:
            with self._database.transaction() as db:
                rows = _rows(db, [key])
            if len(entries := fold(rows.get(key, {}).values(), time.time())) < len(rows.get(key, ())):
                with self._database.transaction(exclusive=True, may_be_lost=True) as db:
                    # If another has folded them meanwhile, its word stands.
                    if rows[key].keys() <= set(db.column("SELECT id FROM ursid_ledger WHERE name = :key", key=key)):
                        _replace(db, rows, {key: entries})


def _scripts_undone(
    tables: Collection[TrackedTable], found: Mapping[TrackedTable, Found], before: Rows
) -> list[TrackedTable]:
    """In a warehouse that has lost every table and receipt, what scripts made is gone too."""
    had = {table.connection for table in found if last_write(before.get(table.key, {}).values())}
    wiped = had - {table.connection for table, theirs in found.items() if theirs.exists or theirs.entries}
    return [each for each in tables if each.connection in wiped and each.is_script and not each.only_adds]


def _beyond_doubt(entry: Entry) -> list[Entry]:
    """What the warehouse cannot gainsay of it."""
    if entry.mark is Mark.CLEARED:
        return [entry] if entry.is_local else []
    if entry.is_local or entry.mark not in WRITES:
        return [entry]
    mark = Mark.CHECKS_PASSED if entry.mark is Mark.BUILT else Mark.CHECKS_FAILED
    return [entry._replace(mark=mark, written=entry.judged, replaces=False)] if entry.judged else []


def _dropping(entries: list[Entry]) -> list[Entry]:
    """For a table that is not there. An asset that has never had a row may rightly have none."""
    has_been = any(
        each.mark is Mark.CLEARED or each.replaces or (each.mark in WRITES and each.rows != 0) for each in entries
    )
    latest = last_write(entries)
    return [cleared_after(latest)] if has_been and latest else [each for each in entries if each.mark is Mark.CLEARED]


def _keys(tables: Iterable[TrackedTable]) -> set[str]:
    return {key for each in tables for key in (each.key, each.former_key)}


def _folded(tables: Iterable[TrackedTable], rows: Rows) -> dict[str, list[Entry]]:
    now = time.time()
    return {each.key: fold(_with_the_former(each, rows), now) for each in tables}


def _with_the_former(table: TrackedTable, rows: Rows) -> Iterable[Entry]:
    """Release 0.1.0 recorded no clearing, so any comes after all that it built, whatever the clocks said."""
    own, former = rows.get(table.key, {}).values(), rows.get(table.former_key)
    return [*former.values(), *own] if former and not any(each.mark is Mark.CLEARED for each in own) else own


def _rows(db: Transaction, keys: Collection[str], known: Rows | None = None) -> Rows:
    found: Rows = defaultdict(dict)
    for id, key, text in db.execute("SELECT * FROM ursid_ledger WHERE name IN :keys ORDER BY id", keys=keys):
        found[key][id] = (known and known.get(key, {}).get(id)) or Entry.from_json(text)
    return dict(found)


def _replace(db: Transaction, rows: Rows, entries: Mapping[str, list[Entry]]) -> None:
    """By their ids, since a running coordinator can add rows at any moment. Rows that still hold stay."""
    gone, new = list[int](), list[tuple[str, Entry]]()
    for key, wanted in entries.items():
        ids = {entry: id for id, entry in rows.get(key, {}).items()}
        # Entries of the same moment are folded in the order of their rows, so they are written together.
        moments = {each.written for each in wanted if each not in ids}
        gone += rows.get(key, {}).keys() - {ids[each] for each in wanted if each.written not in moments}
        new += [(key, each) for each in wanted if each.written in moments]
    if gone:
        db.execute("DELETE FROM ursid_ledger WHERE id IN :ids", ids=gone)
    add_entries(db, new)
