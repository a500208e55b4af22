"""The ledger as a test sees it: in a schema's receipts, and through `ursid assets`."""

import json
import shutil
from datetime import UTC, datetime


def days(first, last=None):
    return f"--start-date 2024-01-{first:02} --end-date 2024-01-{last or first:02}"


def midnight(day):
    return datetime(2024, 1, day, tzinfo=UTC).timestamp()


def entries(db, name="s.t"):
    """An asset's, oldest first, each with its receipt's number of rows."""
    receipts = f"{name.partition('.')[0]}._ursid_commits"
    found = db.sql(f"select entry, row_count from {receipts} where asset = '{name}' and entry <> ''")
    return sorted((json.loads(text) | {"rows": rows} for text, rows in found), key=lambda each: each["written"])


def calendars(project, last):
    """For each asset, a letter for each day from 2024-01-01: `#` fresh, `.` missing, `s` stale or `f` failed."""
    letters, found = {"fresh": "#", "missing": ".", "stale": "s", "failed": "f"}, {}
    for asset in json.loads(project.ursid(f"assets {days(1, last)} -o json")):
        assert asset["confirmed"]
        noons = [f"2024-01-{day:02}T12" for day in range(1, last + 1)]
        states = [each["state"] for noon in noons for each in asset["spans"] if each["start"] <= noon < each["end"]]
        found[asset["name"]] = "".join(letters[each] for each in states or [asset["state"]])
    return found


def lose_the_run_store(project):
    shutil.rmtree(project.root / ".ursid")
