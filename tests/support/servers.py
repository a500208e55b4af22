"""Private servers on free loopback ports. Each is stopped by whoever started it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import psycopg2
import pytest
from filelock import FileLock

PASSWORD = "pg-canary-4Lw8"


def eventually(condition, seconds=60):
    """Waits until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"this never came true: {condition}"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


def _find(program):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
    return str(found[-1]) if found else shutil.which(program)


def require(program, package):
    """The program's path. Installs it where that is possible, and otherwise skips the test, which CI does not allow."""
    if os.geteuid() == 0 and shutil.which("apt-get"):
        # Also for a program that is there: another test may be half-way through installing what it needs.
        with FileLock(Path(tempfile.gettempdir(), "ursid-tests-apt.lock")):
            if not _find(program):
                quiet = {"env": {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, "stdout": subprocess.DEVNULL}
                subprocess.run(["apt-get", "update"], **quiet)
                subprocess.run(["apt-get", "install", "-y", "--no-install-recommends", package], **quiet)
    if not _find(program):
        pytest.skip(f"NOT TESTED: {program} is missing. Install the package `{package}`.")
    return _find(program)


@contextmanager
def process(*command, stop=signal.SIGKILL, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, **options}
    child = subprocess.Popen([str(word) for word in command], start_new_session=True, **options)
    try:
        yield child
    finally:
        if child.poll() is None:
            os.killpg(child.pid, stop)
        child.wait()


class Server:
    """A server that a test can stop and start again on the same port."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self._running = free_port(), None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _launch(self, *command, **options):
        self._running = process(*command, stop=self.stop_signal, **options)
        self.process = self._running.__enter__()
        eventually(lambda: listens(self.port))

    def stop(self):
        if self._running:
            self._running.__exit__(None, None, None)
            self._running = None


class Redis(Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self._launch(require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", "")


class S3(Server):
    bucket, key_id, secret = "staging", "storage-id", "storage-canary-Vb27"

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._launch(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", self.port)
        keys = {"aws_access_key_id": self.key_id, "aws_secret_access_key": self.secret, "region_name": "us-east-1"}
        self.client = boto3.client("s3", endpoint_url=self.endpoint, **keys)
        self.client.create_bucket(Bucket=self.bucket)

    def keys(self, prefix=""):
        return [
            each["Key"] for each in self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix).get("Contents", [])
        ]


class Postgres(Server):
    stop_signal = signal.SIGQUIT

    def __init__(self, settings=("fsync=off", "TimeZone=Asia/Tokyo")):
        super().__init__()
        self._settings = [f"--{each}" for each in settings]

    def __enter__(self):
        initdb = require("initdb", "postgresql")
        self._program = Path(initdb).with_name("postgres")
        self._data = Path(tempfile.mkdtemp(prefix="ursid-postgres-"))
        # Postgres refuses to run as root.
        self._as = {"user": "postgres", "cwd": self._data} if os.geteuid() == 0 else {}
        (self._data / "password").write_text(PASSWORD)
        if self._as:
            shutil.chown(self._data, "postgres")
        options = ["-U", "postgres", "-A", "password", "--pwfile", self._data / "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([initdb, "-D", self._data / "data", *options], check=True, capture_output=True, **self._as)
        return super().__enter__()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._data, ignore_errors=True)

    def start(self):
        where = ["-D", self._data / "data", "-k", self._data, "-h", "127.0.0.1", "-p", self.port]
        self._launch(self._program, *where, *self._settings, **self._as)
        eventually(self._answers)

    def _answers(self):
        with suppress(psycopg2.OperationalError):
            psycopg2.connect(self.url("postgres")).close()
            return True

    def url(self, database):
        return f"postgresql://postgres:{PASSWORD}@127.0.0.1:{self.port}/{database}"


def is_running(pid):
    """A zombie, which a container's first process may never collect, does not count."""
    state = subprocess.run([require("ps", "procps"), "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
