"""What a worker, which has no port, shows a container's probes."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from ursid.errors import UsageError


class HealthFile:
    """Its age says whether the worker lives, and its one word whether it takes steps."""

    def __init__(self, file: Path | None) -> None:
        # The worker leaves its working folder.
        self._file = file and file.absolute()
        # A device such as /dev/null must not be replaced.
        if file and file.exists() and not file.is_file():
            raise UsageError(f"{file} is not a plain file.", "Check --health-file.")
        try:
            self._write("starting")
        except OSError as error:
            raise UsageError(f"{file} cannot be written: {error.strerror}.", "Check --health-file.") from None

    def say(self, word: Literal["ready", "disconnected", "leaving"]) -> None:
        # A full disk must not stop the heartbeat, which holds the leases.
        with suppress(OSError):
            self._write(word)

    def remove(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.unlink()

    def _write(self, word: str) -> None:
        if self._file:
            # A probe must never find the file empty.
            (draft := self._file.with_name(f"{self._file.name}.new")).write_text(f"{word}\n")
            draft.replace(self._file)
