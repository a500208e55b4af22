"""`clean --prefix`: lists what was built under a prefix, asks, and drops it."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import typer

from ursid.config import Config, Connection, Environment, expand
from ursid.errors import Problem, UrsidError
from ursid.links import state_place
from ursid.masking import Mask, known_secrets
from ursid.names import TableName
from ursid.platforms import BY_CONNECTION_TYPE, MAYBE_SECRETS
from ursid.project.project_graph import with_the_others
from ursid.settings import Settings
from ursid_cli.terminal.json_output import print_json
from ursid_cli.terminal.problems import show_problems
from ursid_cli.terminal.transcript import Display, plain
from ursid_cli.terminal.wording import counted
from ursid_coordinator.store.copies import Copies
from ursid_coordinator.store.database import Database
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.clearing import Clearing, Item


@dataclass
class PrefixCleaner:
    prefix: str
    root: Path
    config: Config
    environment: Environment
    settings: Settings
    display: Display
    problems: list[Problem] = field(default_factory=list)

    def clean(self, connections: list[str], *, dry_run: bool, force: bool) -> int:
        """Returns the exit status. A connection that fails does not stop the others."""
        chosen = [self.environment.connection(name) for name in connections] or self._warehouses()
        if not (self.settings.state or state_place(self.root).is_dir()):
            return self._clean(chosen, None, dry_run, force)
        with closing(Database(self.settings.state, self.root)) as database:
            copies = Copies(database, self.prefix, self.root, self.config)
            for run in () if dry_run else copies.live_runs():
                cause = f"The run {run.id} is still building under `{self.prefix}`."
                raise UrsidError(cause, f"Wait for it, or `ursid cancel {run.id}`.")
            return self._clean(chosen, copies, dry_run, force)

    def _clean(self, connections: list[Connection], copies: Copies | None, dry_run: bool, force: bool) -> int:
        found = self._find(connections, copies)
        for name, clearing in found.items():
            self._list(name, clearing)
        going = [item for each in found.values() for item in (*each.relations, *each.schemas)]
        if not dry_run:
            if going and not force:
                self._ask(going)
            for name, clearing in found.items():
                with self._noting_errors(name), self._opened(connection := self.environment.connection(name)) as db:
                    clearing.carry_out(db)
                    if copies:
                        copies.forget(connection, {asset for asset, _ in clearing.assets})
            going = [item for each in found.values() for item in each.dropped]
        self._report(found, going, dry_run)
        return 1 if self.problems else 0

    def _warehouses(self) -> list[Connection]:
        used = {name for pipeline in with_the_others([], self.root) for name in pipeline.warehouses}
        found = [each for each in self.environment.among(used) if each.type in BY_CONNECTION_TYPE]
        if not found:
            cause = f"The environment `{self.environment.name}` has no connection to a warehouse."
            raise UrsidError(cause, "Go to the project's folder, or give --config-file or --environment.")
        return [each for each in found if each.name in used or each.type not in MAYBE_SECRETS] or found

    def _find(self, connections: list[Connection], copies: Copies | None) -> dict[str, Clearing]:
        found = {}
        # An asset without a schema, run without a prefix, leaves the same receipt in its connection's own schema.
        real = {str(expand(each.written["schema"])) for each in self.config.connections if "schema" in each.written}
        catalogs = self._catalogs()
        for connection in connections:
            with self._noting_errors(connection.name):
                is_missing = connection.type == "duckdb" and not Path(connection.require("path")).exists()
                if not (is_missing or connection.fields.get("read_only")):
                    vouched = copies.without_receipts(connection) if copies else ()
                    with self._opened(connection) as db:
                        named = catalogs.get(connection.name, ())
                        found[connection.name] = Clearing.find(db, self.prefix, named, real, vouched)
        return found

    def _catalogs(self) -> dict[str, set[str]]:
        """For each connection, the databases or projects that assets name."""
        found: dict[str, set[str]] = {}
        for pipeline in with_the_others([], self.root):
            for asset in (each for each in pipeline.assets if each.is_materialized):
                with suppress(ValueError):
                    found.setdefault(pipeline.connection_of(asset), set()).add(TableName.parse(asset.name).catalog)
        return found

    @contextmanager
    def _opened(self, connection: Connection) -> Iterator[Warehouse]:
        with open_warehouse(connection, Access(self.root, say=self.display.say)) as db:
            yield db

    @contextmanager
    def _noting_errors(self, connection: str) -> Iterator[None]:
        try:
            yield
        except UrsidError as error:
            cause = f"`{connection}` was not cleaned: {Mask(known_secrets(self.config, self.settings))(str(error))}"
            self.problems.append(Problem(cause, "With --connection, only those that you name are opened."))

    def _list(self, connection: str, clearing: Clearing) -> None:
        lines = [("drop", item, "") for item in (*sorted(clearing.relations, key=str), *clearing.schemas)]
        lines += [("keep", item, reason) for item, reason in clearing.refused.items()]
        lines += [("keep", item, "nothing shows that Ursid built it") for item in clearing.strangers]
        if lines:
            self.display.say(f"Under `{self.prefix}` on {connection}, in the environment {self.environment.name}:")
        for verb, item, reason in lines:
            self.display.say(plain(f"  {verb} {item.kind:<6} {item}{f': {reason}' if reason else ''}"))

    def _ask(self, going: list[Item]) -> None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise UrsidError("Nothing was dropped, since there is no terminal to ask on.", "Give --force.")
        try:
            typer.confirm(f"Drop {_in_numbers(going)}?", abort=True, err=True)
        except typer.Abort:
            raise UrsidError("Nothing was dropped.", "Answer y, or give --force.") from None

    def _report(self, found: dict[str, Clearing], going: list[Item], dry_run: bool) -> None:
        remedy = "Remove what is in the way, and clean again."
        for clearing in found.values():
            for item, reason in clearing.refused.items():
                self.problems.append(Problem(plain(f"The {item.kind} {item} cannot be dropped: {reason}."), remedy))
        if self.display.as_json:
            objects = [
                {"connection": name, "kind": item.kind, "name": str(item), "action": action}
                for name, each in found.items()
                for action, items in (
                    ("drop", (*each.relations, *each.schemas) if dry_run else each.dropped),
                    ("refuse", each.refused),
                    ("keep", each.strangers),
                )
                for item in items
            ]
            print_json({"prefix": self.prefix, "removed": not dry_run, "objects": objects})
        elif going:
            self.display.say(f"{'Would drop' if dry_run else 'Dropped'} {_in_numbers(going)}.")
        elif not self.problems:
            place = f"under `{self.prefix}` in the environment {self.environment.name}"
            self.display.say(f"There is nothing to drop {place}.")
        show_problems(self.problems, stderr=True)


def _in_numbers(items: list[Item]) -> str:
    kinds = [item.kind for item in items]
    return ", ".join(counted(kinds.count(kind), kind) for kind in ("table", "view", "schema") if kind in kinds)
