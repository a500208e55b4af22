"""An asset's packages, fetched only to be read, for as long as no run has built its environment.

A run's build executes what the project names: source packages, its own folders, and hooks that a package leaves for
Python's start. Opening a file must not. So this takes only wheels, by name, from the user's own index, and unpacks
them into a folder that no interpreter has on its path.
"""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from filelock import FileLock, Timeout
from packaging.requirements import InvalidRequirement, Requirement

from ursid.errors import UrsidError, first_few
from ursid.frozen import frozen
from ursid.project.requirements import Requirements, package_name
from ursid_worker.lease import Lease
from ursid_worker.python.processes import run_process

_SECONDS = 900
# It holds the packages that failed, and is absent while the folder is being written to.
_OUTCOME = "ursid-outcome"


@frozen
class Download:
    python: str
    packages: tuple[str, ...]
    constraints: tuple[str, ...]

    @classmethod
    def of(cls, requirements: Requirements, python: str, extras: list[str]) -> Self:
        # On the index, the name of a package that the project gets from elsewhere may be someone else's.
        elsewhere = set(map(package_name, requirements.sources))
        named = (each for each in _plain([*requirements.entries, *extras]) if package_name(each) not in elsewhere)
        return cls(python, tuple(sorted(set(named))), tuple(_plain(requirements.constraints)))

    def place(self, cache: Path) -> Path:
        return cache / "environments" / f"read{hashlib.sha256(repr(self).encode()).hexdigest()[:20]}"

    def fetch(self, folder: Path) -> str:
        """Returns what went wrong, if anything did. The other packages are there all the same."""
        outcome, lease = folder / _OUTCOME, Lease()
        try:
            with FileLock(folder.with_suffix(".lock"), timeout=_SECONDS), lease.time_limit(_SECONDS):
                if not outcome.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                elif not outcome.read_text():
                    return ""
                outcome.unlink(missing_ok=True)
                folder.mkdir(exist_ok=True)
                failed = self._install_what_can_be(folder, lease)
                if (folder / "pyarrow").is_dir():
                    # Its tables, which an SDK's `query` gives, are compiled. Failing this, they are just not known.
                    self._install(folder, ["--no-deps", "pyarrow-stubs"], lease)
                outcome.write_text("\n".join(failed))
        except (Timeout, UrsidError):
            return f"Fetching the packages took more than {_SECONDS // 60} minutes."
        return f"{first_few(list(failed))} cannot be fetched.\n{next(iter(failed.values()))}" if failed else ""

    def _install_what_can_be(self, folder: Path, lease: Lease) -> dict[str, str]:
        if not (together := self._install(folder, self.packages, lease)):
            return {}
        alone = {each: said for each in self.packages if (said := self._install(folder, [each], lease))}
        return alone or {"The packages together": together}

    def _install(self, folder: Path, packages: Iterable[str], lease: Lease) -> str:
        """Returns uv's complaint."""
        from uv import find_uv_bin

        said = bytearray()
        # In a folder of its own, uv finds the user's settings and none of the project's.
        with TemporaryDirectory(prefix="ursid-") as scratch:
            Path(scratch, "constraints.txt").write_text("\n".join(self.constraints))
            command = [find_uv_bin(), "pip", "install", "--quiet", "--color=never", "--no-build", f"--target={folder}"]
            command += [f"--python={sys.executable}", f"--python-version={self.python}", "-c", "constraints.txt"]
            status = run_process([*command, *packages], Path(scratch), os.environ, lease, said.extend)
        return (said.decode(errors="replace").strip()[-1000:] or f"uv exited with {status}.") if status else ""


def _plain(lines: Iterable[str]) -> Iterator[str]:
    """Those that are a name and versions: no options, paths or URLs."""
    for line in lines:
        with suppress(InvalidRequirement):
            if not (requirement := Requirement(re.sub(r"\s--.*|\\$", "", line).strip())).url:
                yield str(requirement)
