"""An earlier release, taken from the repository's history and run on today's libraries."""

import shlex
import subprocess
import sys
from pathlib import Path

from support.projects import started

COMMITS = {"0.1.0": "5e7fac6"}
ROOTS = ("core", "coordinator", "worker", "cli")
# The process dies when that asset's write has committed, before its coordinator hears of it.
_DYING = """
import os
from ursid_cli.main import program
from ursid_worker.execution import Executor
execute = Executor.execute
def dying(self, attempt, *more):
    outcome = execute(self, attempt, *more)
    if attempt.step.asset == {asset!r} and attempt.step.kind != "extract":
        os._exit(9)
    return outcome
Executor.execute = dying
program()
"""


class Release:
    def __init__(self, version, folder):
        archive = subprocess.check_output(["git", "archive", COMMITS[version], *ROOTS], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        self._path = ":".join(str(folder / root) for root in ROOTS)

    def run(self, project, arguments, dies_after="", status=0):
        command = [sys.executable, "-c", _DYING.format(asset=dies_after), *shlex.split(arguments)]
        with started(command, project.root, {**project.variables, "PYTHONPATH": self._path}) as run:
            return run.ends(9 if dies_after else status)
