"""A cluster on this machine: a private Redis, workers and Flower, all on loopback and all gone at the end."""

import logging
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ursid.cluster import broker
from ursid.cluster.roster import Roster
from ursid.errors import UrsidError
from ursid.settings import Settings, state_folder
from ursid_cli.serving import LOOPBACK, listen
from ursid_worker.python.processes import process_group

FLOWER_USER = "ursid"
_FLOWER_COLUMNS = "--tasks-columns=name,args,kwargs,state,received,runtime,worker,uuid"
_START_SECONDS, _STOP_SECONDS, _RESTART_SECONDS = 120, 10, 2

log = logging.getLogger("ursid.up")


class _Service:
    """A process that is started again if it ends."""

    def __init__(self, name: str, command: list[str], folder: Path, variables: Mapping[str, str], logs: Path) -> None:
        self.name, self.log_file = name, logs / f"{name}.log"
        self._start = partial(process_group, command, folder, {**os.environ, **variables})
        self._stopping, self.has_ended = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_running, name=name, daemon=True)
        self._thread.start()

    def _keep_running(self) -> None:
        with self.log_file.open("wb") as output:
            while not self._stopping.is_set():
                with self._start(output) as child:
                    while child.poll() is None and not self._stopping.wait(0.2):
                        pass
                    if self._stopping.is_set():
                        child.terminate()
                        with suppress(subprocess.TimeoutExpired):
                            child.wait(_STOP_SECONDS)
                        return
                self.has_ended = True
                if not self._stopping.wait(_RESTART_SECONDS):
                    log.warning(
                        "%s ended with status %d, and starts again. See %s.", self.name, child.returncode, self.log_file
                    )

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()


@contextmanager
def _running(services: list[_Service], is_ready: Callable[[], object]) -> Iterator[None]:
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if (failed := next((each for each in services if each.has_ended), None)) or time.monotonic() > deadline:
                failed = failed or services[0]
                said = failed.log_file.read_text(errors="replace").splitlines()[-10:]
                raise UrsidError("\n".join([f"{failed.name} did not start:", *said]))
            time.sleep(0.05)
        yield
    finally:
        for service in services:
            service.stop()
        for service in services:
            service.join()


@dataclass(frozen=True)
class LocalCluster:
    settings: Settings
    flower_url: str
    flower_password: str
    logs: Path

    @property
    def variables(self) -> dict[str, str]:
        return {"URSID_BROKER": self.settings.broker, "URSID_STORAGE": self.settings.storage}


@contextmanager
def local_cluster(
    root: Path, settings: Settings, config_file: Path | None, workers: int, worker_flags: list[str], flower_port: int
) -> Iterator[LocalCluster]:
    if not (redis_server := shutil.which("redis-server")):
        remedy = "Install it, as with `apt install redis-server` or `brew install redis`. `ursid serve` needs none."
        raise UrsidError("`ursid up` needs `redis-server`, which is not on PATH.", remedy)
    with listen(LOOPBACK, flower_port, "--flower-port") as for_flower, listen(LOOPBACK, 0, "") as for_redis:
        flower_port, redis_port = for_flower.getsockname()[1], for_redis.getsockname()[1]
    (logs := state_folder(root) / "logs").mkdir(exist_ok=True)
    # Other users of this machine can reach loopback and read command lines, so passwords travel in neither.
    password, storage = secrets.token_hex(16), settings.storage or str(state_folder(root) / "storage")
    settings = replace(settings, broker=f"redis://:{password}@{LOOPBACK}:{redis_port}/0", storage=storage)
    cluster = LocalCluster(settings, f"http://{LOOPBACK}:{flower_port}", secrets.token_urlsafe(12), logs)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ursid-up-")))
        (folder / "redis.conf").write_text(f'bind {LOOPBACK}\nport {redis_port}\nrequirepass {password}\nsave ""\n')
        redis = _Service("redis", [redis_server, str(folder / "redis.conf")], folder, {}, logs)
        stack.enter_context(_running([redis], lambda: _listens(redis_port)))
        roster = Roster(broker.connect(settings.broker))

        (no_connections := folder / "config.yml").write_text("environments: {}")
        command = [
            sys.executable,
            "-P",
            "-m",
            "ursid_cli",
            "worker",
            "--config-file",
            str(config_file or no_connections),
            *worker_flags,
        ]
        crew = [
            _Service(f"worker-{number + 1}", command, Path.cwd(), cluster.variables, logs) for number in range(workers)
        ]
        stack.enter_context(_running(crew, lambda: len(roster.members()) >= workers))

        # Flower asks the workers about their queues as it starts, so it goes last.
        command = [
            sys.executable,
            "-m",
            "celery",
            "flower",
            f"--address={LOOPBACK}",
            f"--port={flower_port}",
            _FLOWER_COLUMNS,
        ]
        access = {"CELERY_BROKER_URL": settings.broker, "FLOWER_BASIC_AUTH": f"{FLOWER_USER}:{cluster.flower_password}"}
        stack.enter_context(
            _running([_Service("flower", command, folder, access, logs)], lambda: _listens(flower_port))
        )
        yield cluster


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
