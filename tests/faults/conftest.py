import pytest

from support.projects import table
from support.servers import eventually


class Gate:
    """Holds an asset's code at one place until the test opens it."""

    def __init__(self, folder):
        self._arrivals, self._opened = folder / "arrivals", folder / "opened"
        self.code = (
            f"import os, time; open('{self._arrivals}', 'a').write(f'{{os.getpid()}}\\n'); "
            f"[time.sleep(0.05) for _ in iter(lambda: os.path.exists('{self._opened}'), True)]"
        )

    @property
    def arrivals(self):
        """The id of each process that has reached it."""
        return [int(line) for line in self._arrivals.read_text().split()] if self._arrivals.exists() else []

    def await_arrival(self, count=1):
        eventually(lambda: len(self.arrivals) >= count)

    def open(self):
        self._opened.touch()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def appending(pg, gate):
    """Gives `pg` an asset that stops at the gate, then appends the numbers 0 to 2."""

    body = f"def materialize():\n    {gate.code}\n    return [{{'n': n}} for n in range(3)]\n"
    pg.python("s.numbers", body, table("append"))
