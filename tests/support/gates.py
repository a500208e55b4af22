from support.servers import eventually


class Gate:
    """Holds an asset's code at one place until the test opens it."""

    def __init__(self, folder):
        self.file, self._opened = folder / "arrivals", folder / "opened"
        self.code = (
            f"import os, time; open('{self.file}', 'a').write(f'{{os.getpid()}}\\n'); "
            f"[time.sleep(0.05) for _ in iter(lambda: os.path.exists('{self._opened}'), True)]"
        )

    @property
    def arrivals(self):
        """The id of each process that has reached it."""
        return [int(line) for line in self.file.read_text().split()] if self.file.exists() else []

    def await_arrival(self, count=1):
        eventually(lambda: len(self.arrivals) >= count)

    def open(self):
        self._opened.touch()
