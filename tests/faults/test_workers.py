"""Workers that die, freeze, leave or do not match."""

import signal
import sys
import time
from contextlib import contextmanager

import pytest

from support.projects import started, table
from support.servers import eventually, is_running

ONCE = [0, 1, 2]


def numbers(pg):
    return pg.warehouse.column("select n from s.numbers order by n")


@contextmanager
def holding_the_lock(pg):
    """Yields a function that waits until a step is stuck on the lock."""
    with pg.warehouse.connect() as db:
        db.cursor().execute("select pg_advisory_lock(7)")
        waiting = "select 1 from pg_locks where locktype = 'advisory' and objid = 7 and not granted"
        yield lambda: eventually(lambda: pg.warehouse.sql(waiting))


@pytest.fixture
def load_needs_the_lock(pg):
    pg.warehouse.sql("""
        create schema s; create table s.numbers (n bigint);
        create function s.hold() returns trigger language plpgsql
            as 'begin perform pg_advisory_xact_lock(7); return null; end';
        create trigger hold after insert on s.numbers execute function s.hold()
    """)


def test_killed_in_an_extract_it_takes_the_assets_children_along(pg, cluster, gate, tmp_path):
    child = f"import subprocess; open('{tmp_path}/child', 'w').write(str(subprocess.Popen(['sleep', '600']).pid))"
    pg.python(
        "s.numbers", f"def materialize():\n    {child}\n    {gate.code}\n    return [{{'n': 0}}]", table("append")
    )
    (first,) = cluster.start_workers()
    with pg.started("run") as run:
        gate.await_arrival()
        processes = [*gate.arrivals, int((tmp_path / "child").read_text())]
        cluster.start_workers()
        first.process.kill()
        eventually(lambda: not any(map(is_running, processes)))
        gate.open()
        assert "its worker was lost" in run.ends()
    assert numbers(pg) == [0]


def test_killed_in_a_load(pg, cluster, gate, appending, load_needs_the_lock):
    (first,) = cluster.start_workers()
    with pg.started("run") as run:
        with holding_the_lock(pg) as arrival:
            gate.open()
            arrival()
            first.process.kill()
        cluster.start_workers()
        assert "its worker was lost" in run.ends()
    assert (numbers(pg), len(gate.arrivals)) == (ONCE, 1)


def test_killed_between_discarding_its_rows_and_its_report(pg, cluster, gate, appending, load_needs_the_lock):
    (first,) = cluster.start_workers()
    with pg.started("run") as run:
        with holding_the_lock(pg) as arrival:
            gate.open()
            arrival()
            (staged,) = (cluster.folder / "storage").rglob("*.arrow")
            staged.unlink()
            first.process.kill()
        cluster.start_workers()
        assert "so they are extracted again" in run.ends()
    assert (numbers(pg), len(gate.arrivals)) == (ONCE, 2)


def test_killed_between_its_commit_and_its_report(pg, cluster):
    # VACUUM cannot run in a transaction, so it and the hook after it follow the commit.
    hooks = {"post": [{"query": "vacuum s.numbers"}, {"query": "select pg_advisory_xact_lock(7)"}]}
    pg.sql("s.numbers", "select generate_series(0, 2) as n", table("append"), hooks=hooks)
    with pg.started("run") as run:
        with holding_the_lock(pg) as arrival:
            (first,) = cluster.start_workers()
            arrival()
            assert numbers(pg) == ONCE
            first.process.kill()
        cluster.start_workers()
        assert "committed this already" in run.ends()
    assert numbers(pg) == ONCE


@pytest.mark.parametrize("step", ["extract", "load"])
def test_frozen_and_woken_later(pg, cluster, gate, appending, load_needs_the_lock, step):
    (frozen,) = cluster.start_workers()
    with pg.started("run") as run:
        with holding_the_lock(pg) as arrival:
            gate.await_arrival()
            if step == "load":
                gate.open()
                arrival()
            frozen.process.send_signal(signal.SIGSTOP)
        gate.open()
        cluster.start_workers()
        run.ends()
    frozen.process.send_signal(signal.SIGCONT)
    frozen.await_text(f"s.numbers {step}:")
    assert numbers(pg) == ONCE


def test_an_asset_that_kills_each_worker_fails_after_five_without_spending_retries(pg, cluster, tmp_path):
    victims = f"map(int, open('{tmp_path}/workers').read().split())"
    ancestors = "subprocess.check_output(['ps', '-o', 'ppid=', '-p', str(os.getppid())])"
    kill = f"[os.kill(each, 9) for each in {victims} if each in (os.getppid(), int({ancestors}))]"
    pg.python("s.bomb", f"import os, subprocess, time\ndef materialize():\n    {kill}\n    time.sleep(600)", retries=1)
    workers = cluster.start_workers(5, ["--concurrency", "1"])
    (tmp_path / "workers").write_text(" ".join(str(each.process.pid) for each in workers))
    output = pg.fails()
    assert "lost in 5 attempts" in output
    assert "retry 1" not in output
    assert [each.process.poll() for each in workers] == [-9] * 5


@pytest.mark.parametrize("retries", [0, 1])
def test_a_lost_script_is_repeated_only_with_retries(pg, cluster, gate, retries):
    pg.script("mailer", gate.code, retries=retries)
    (first,) = cluster.start_workers()
    with pg.started("run") as run:
        gate.await_arrival()
        first.process.kill()
        eventually(lambda: not is_running(gate.arrivals[0]))
        gate.open()
        cluster.start_workers()
        assert "outcome unknown" in run.ends(0 if retries else 1)
    assert len(gate.arrivals) == 1 + retries


def test_a_step_far_longer_than_the_lease_runs_once(pg, cluster, gate, appending):
    cluster.start_workers(2)
    with pg.started("run") as run:
        gate.await_arrival()
        time.sleep(10)
        gate.open()
        run.ends()
    assert (numbers(pg), len(gate.arrivals)) == (ONCE, 1)


def test_sigterm_lets_it_finish_what_it_has_and_take_nothing_new(pg, cluster, gate, appending):
    (leaving,) = cluster.start_workers()
    with pg.started("run") as run:
        gate.await_arrival()
        leaving.process.terminate()
        time.sleep(5)
        gate.open()
        assert "s.numbers load" not in leaving.ends()
        cluster.start_workers()
        assert "lost" not in run.ends()
    assert (numbers(pg), len(gate.arrivals)) == (ONCE, 1)


def test_a_worker_of_another_protocol_says_so_and_does_nothing(pg, cluster):
    pg.sql("s.numbers", "select 0 as n", table("append"))
    newer = "import ursid.messages; ursid.messages.PROTOCOL += 1; from ursid_cli.main import main; main()"
    with started([sys.executable, "-c", newer, "worker"], pg.root, cluster.variables) as stranger:
        stranger.await_text("is ready")
        with pg.started("run") as run:
            run.await_text("Run the same version of Ursid everywhere")
            stranger.await_text("speaks protocol")
            assert not pg.warehouse.has("s.numbers")
            stranger.process.terminate()
            cluster.start_workers()
            run.ends()
    assert numbers(pg) == [0]
