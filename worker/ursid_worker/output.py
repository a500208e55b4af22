"""What a step prints, on its way to the coordinator: masked, in lines, and bounded."""

import codecs
from collections import deque
from collections.abc import Callable

from ursid.masking import Mask

HEAD_CHARACTERS = 2_000_000
TAIL_LINES = 200
LONGEST_LINE = 16_000


class StepOutput:
    def __init__(self, mask: Mask, send: Callable[[list[str]], None]) -> None:
        self.mask, self._send = mask, send
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._room = HEAD_CHARACTERS
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._held_back = 0

    def say(self, text: str) -> None:
        self._add(text.splitlines())

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}")

    def write(self, data: bytes) -> None:
        """Takes a process's output. A line waits for its end, so a secret written in pieces is still masked."""
        *lines, rest = (self._unfinished + self._decoder.decode(data)).split("\n")
        self._unfinished = _last_drawn(rest)[: LONGEST_LINE + self.mask.longest]
        self._add(lines)

    def close(self) -> None:
        if self._unfinished:
            self.write(b"\n")
        if left_out := self._held_back - len(self._tail):
            self._send([f"… {left_out:,} lines left out …"])
        if self._tail:
            self._send([self._clean(line) for line in self._tail])

    def _add(self, lines: list[str]) -> None:
        head = []
        for line in lines:
            if self._room <= 0:
                break
            head.append(self._clean(line))
            self._room -= len(head[-1]) + 20
        if head:
            self._send(head)
        self._held_back += len(lines) - len(head)
        self._tail.extend(lines[len(head) :])

    def _clean(self, line: str) -> str:
        line = _last_drawn(line).rstrip("\r")
        if len(line) <= LONGEST_LINE:
            return self.mask(line)
        # The cut may have halved a secret, which would then not be recognised, so the last stretch goes too.
        masked = self.mask(line[: LONGEST_LINE + self.mask.longest])
        return f"{masked[: max(0, len(masked) - self.mask.longest)]} … rest of the line left out"


def _last_drawn(line: str) -> str:
    """A progress bar draws itself again after each carriage return."""
    return line[line.rstrip("\r").rfind("\r") + 1 :]
