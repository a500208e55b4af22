"""How long a large backfill's page takes to open in Chromium, until its grid is painted."""

import json
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from backfill_scale import SimulatedWorker, write_project
from playwright.sync_api import Browser, sync_playwright
from rig import TOKEN, Project, backfill_of, served, servers, warehouses

from ursid.windows import Window
from ursid_coordinator.store import summaries
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import DAY
from ursid_coordinator.store.transactions import Transaction

# As many as a coordinator with 256 slots has open at the most.
OPEN_WINDOWS = 514
WATCH = """window.painted = new Promise(function look(done) {
  const isPainted = () => document.querySelector(".grid canvas")?.width > 300;
  requestAnimationFrame(() => (isPainted() ? done(performance.now()) : look(done)));
})"""


def lengthen(store: RunStore, days: int) -> tuple[str, list[str]]:
    """Repeats the first window of the one real backfill. Returns its id and its windows."""
    (run,) = store.latest()
    start, day = run.request.window.start, run.request.windows()[0]
    request = run.request.model_copy(update={"window": Window(start, start + days * (day.stop - day.start))})
    windows = [each.key for each in request.windows()]
    with store.database.transaction() as db:
        db.execute("UPDATE ursid_runs SET request = :request", request=json.dumps(request.model_dump(mode="json")))
        for table, id in (("ursid_steps", "id"), ("ursid_attempts", "step")):
            names = [f'"{each[0]}"' for each in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
            changed = {'"window"': ":new", f'"{id}"': f"replace({id}, :old, :new)"}
            values = ", ".join(changed.get(name, name) for name in names)
            db.execute(f"CREATE TEMPORARY TABLE {id}s AS SELECT * FROM {table} WHERE {id} LIKE :old", old=f"{day.key}%")
            copies = [{"old": day.key, "new": each} for each in windows[len(run.request.windows()) :]]
            db.execute_for_each(f"INSERT INTO {table} SELECT {values} FROM {id}s", copies)
    return run.id, windows


def set_phase(db: Transaction, run: str, windows: list[str], *, is_live: bool) -> None:
    unended = windows[-OPEN_WINDOWS:]
    state, status = ("waiting", "running") if is_live else ("succeeded", "succeeded")
    db.execute('UPDATE ursid_steps SET state = :state WHERE "window" >= :first', state=state, first=unended[0])
    db.execute("UPDATE ursid_runs SET status = :status, lease_seconds = :lease", status=status, lease=DAY)
    summaries.sum_up(db, run, windows if is_live else unended)
    summaries.reopen(db, run, unended if is_live else [])


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def opening(browser: Browser, address: str, server: int) -> tuple[float, float, float]:
    """With nothing in the browser's cache. Also gives the processor time of the server and of the page."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, before = context.new_page(), processor_seconds(server)
        (tools := context.new_cdp_session(page)).send("Performance.enable")
        page.add_init_script(WATCH)
        page.goto(address, wait_until="commit")
        page.locator(".grid canvas").wait_for(timeout=300_000)
        seconds = page.evaluate("window.painted") / 1000
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return seconds, processor_seconds(server) - before, metrics["ProcessTime"]


def measure(browser: Browser, state: str, assets: int, days: int, repeats: int) -> Iterator[str]:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name, servers.Redis() as redis:
        project = Project(Path(name), warehouses.DuckDB(Path(name)), {"URSID_STATE": state})
        write_project(project.root, assets)
        (worker := SimulatedWorker(redis.url)).start()
        project.ursid(f"{backfill_of(2)} --broker {redis.url} --storage {name}/.ursid/storage")
        worker.is_done = True
        worker.join()
        with closing(Database(state, project.root)) as database, served(project, "--no-schedules") as server:
            run, windows = lengthen(RunStore(database), days)
            for is_live in (True, False):
                with database.transaction() as db:
                    set_phase(db, run, windows, is_live=is_live)
                assert sum(server.get(f"/runs/{run}")["counts"].values()) == assets * days
                address, pid = f"{server.url}/?token={TOKEN}#/runs/{run}", server.command.process.pid
                best = map(min, zip(*(opening(browser, address, pid) for _ in range(repeats)), strict=True))
                yield " | ".join(["live" if is_live else "ended", *(f"{each:.2f} s" for each in best)])


def main(assets: int = 100, days: int = 3650, repeats: int = 5) -> None:
    print("| run store | backfill | opens in | processor time: server | page |\n|---|---|---|---|---|")
    chromium = servers.require("chromium", "chromium")
    with (
        servers.Postgres() as postgres,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]) as browser,
    ):
        for store, state in (("SQLite", ""), ("Postgres", warehouses.Postgres(postgres).url)):
            for line in measure(browser, state, assets, days, repeats):
                print(f"| {store} | {line} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
