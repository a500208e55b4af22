"""Every sample, with what it was taken on, as it is kept in JSON."""

import os
import platform
import re
import statistics
import subprocess
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel
from rig import servers

from comparison.targets import Figure


class Entry(BaseModel):
    """One contender in one case."""

    versions: str
    measured_at: datetime
    samples: dict[str, list[float]] = {}
    failure: str | None = None


class Machine(BaseModel):
    processor: str
    cores: int
    memory_gib: int
    system: str
    software: dict[str, str]


class Results(BaseModel):
    machine: Machine
    is_smoke: bool
    cases: dict[str, dict[str, Entry]] = {}

    def merge(self, case: str, entries: dict[str, Entry]) -> None:
        self.cases[case] = self.cases.get(case, {}) | entries

    def medians(self, case: str) -> dict[Figure, float]:
        return {
            Figure(contender, measure): statistics.median(samples)
            for contender, entry in self.cases[case].items()
            for measure, samples in entry.samples.items()
        }


def this_machine() -> Machine:
    def release(program: str, package: str) -> str:
        return re.findall(r"\d+\.[\d.]+", _output(servers.require(program, package), "--version"))[0]

    models = re.findall(r"Model name:\s*(.+)", _output("lscpu"))
    return Machine(
        processor=models[0] if models else platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gib=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        system=f"{platform.system()} {platform.machine()}",
        software={
            "Python": platform.python_version(),
            "Postgres": release("initdb", "postgresql"),
            "Redis": release("redis-server", "redis-server"),
            **{name: version(name) for name in ("DuckDB", "Celery", "pyarrow")},
        },
    )


def ursid_version() -> str:
    commit = _output("git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty")
    return f"ursid=={version('ursid')}" + f"+{commit}" * bool(commit)


def _output(*command: str) -> str:
    with suppress(FileNotFoundError):
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return ""
