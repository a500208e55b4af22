"""What a run was: its code, its variables, and the SQL that it sent."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

import typer

from ursid.sent_sql import as_script
from ursid_cli.terminal.transcript import plain
from ursid_coordinator.store.epochs import Epoch
from ursid_coordinator.store.sent_sql import SentSql, SqlReader
from ursid_coordinator.store.stored_runs import StoredStep

_HASH_LENGTH = 12


def provenance_lines(epochs: list[Epoch]) -> Iterator[str]:
    """What stays the same through a run is said once."""
    for title, describe in (("Commit", _commit), ("Variables", _variables)):
        spans = [(text, [each.epoch for each in same]) for text, same in groupby(epochs, describe)]
        for text, (first, *later) in spans:
            when = f" in epochs {first} to {later[-1]}" if later else f" in epoch {first}"
            if len(spans) > 1:
                yield f"{title}{when}: {text or 'none'}"
            elif text:
                yield f"{title}: {text}"


def _commit(epoch: Epoch) -> str:
    tree = {True: ", with uncommitted changes", False: ", clean", None: ""}[epoch.is_dirty]
    return epoch.commit_hash[:_HASH_LENGTH] + tree


def _variables(epoch: Epoch) -> str:
    return plain(", ".join(f"{name}={json.dumps(each, ensure_ascii=False)}" for name, each in epoch.variables.items()))


def sql_as_data(reader: SqlReader, step: StoredStep) -> dict[str, object]:
    return {
        "sql": asdict(sent) if (sent := reader.of_step(step)) else None,
        "earlier_sql": [asdict(each) for each in reader.of_attempts(step.id) if each != sent],
    }


def show_sql(reader: SqlReader, steps: list[StoredStep], *, every_attempt: bool) -> bool:
    """All else that it prints is a comment of SQL's. Says whether there was any."""
    is_any = False
    for step in steps:
        last = reader.of_step(step)
        earlier = [each for each in reader.of_attempts(step.id) if each != last] if every_attempt else []
        for sent in (*earlier, *([last] if last else [])):
            typer.secho(_heading(step, sent, is_last=sent is last), bold=True)
            print("\n".join(map(plain, as_script(sent.statements).split("\n"))), end="\n\n")
            is_any = True
    return is_any


def _heading(step: StoredStep, sent: SentSql, *, is_last: bool) -> str:
    attempt = f"attempt {sent.number}" + (f" of epoch {sent.epoch}" if sent.epoch > 1 else "")
    source = attempt if sent.step == step.id else f"sent by {sent.step}, {attempt}"
    return plain(" ".join(f"-- {step.id}: {f'{step.state}, ' if is_last else ''}{source}".split()))
