"""A warm jedi for each environment in use. It is got ready in the background, and nobody waits for it."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ursid.errors import Problem
from ursid.project.layout import relative
from ursid_editor.python.downloads import Download
from ursid_editor.python.jedi_process import JediProcess
from ursid_editor.python.questions import Libraries, WarmUp
from ursid_editor.python.surroundings import Surroundings
from ursid_worker.cache import in_use
from ursid_worker.python.environments import PythonEnvironment

# One that has read pandas takes some 200 MB.
_MOST_KEPT = 4
_RETRY_SECONDS = 120
_USUAL_MODULES = ("os", "json", "datetime")


@dataclass
class _Environment:
    jedi: JediProcess | None = None
    is_preparing: bool = False
    failure: Problem | None = None
    tried_at: float = 0
    held: ExitStack = field(default_factory=ExitStack)


class Environments:
    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self.on_failure: Callable[[Problem], None] = lambda _: None
        self._lock = threading.Lock()
        self._standard = JediProcess(Libraries())
        # The one that was used last comes last.
        self._kept: dict[PythonEnvironment | Download, _Environment] = {}
        self._last_ready: dict[str, _Environment] = {}
        _in_the_background(lambda: self._standard.ask(WarmUp(_USUAL_MODULES)))

    def jedi_for(self, file: str, wanted: Surroundings) -> tuple[JediProcess, str]:
        """Until its own is ready: the one that the file had before, or the standard library's. With what it lacks."""
        if isinstance(wanted.packages, Download) and not wanted.packages.packages:
            return self._standard, ""
        with self._lock:
            own = self._kept[wanted.packages] = self._kept.pop(wanted.packages, _Environment())
            is_due = own.failure and time.monotonic() > own.tried_at + _RETRY_SECONDS
            if not own.is_preparing and (is_due or not (own.jedi or own.failure)):
                own.is_preparing = True
                _in_the_background(lambda: self._prepare(own, file, wanted))
            if own.jedi:
                self._last_ready[file] = own
            jedi = self._last_ready.get(file, own).jedi or self._standard
            return jedi, str(own.failure or ("" if own.jedi else "The asset's packages are being got ready."))

    def close(self) -> None:
        self.on_failure = lambda _: None
        self._standard.close()
        self._keep_only(0)

    def _prepare(self, own: _Environment, file: str, wanted: Surroundings) -> None:
        packages, jedi = wanted.packages, own.jedi
        place = packages.place(self.cache) if isinstance(packages, Download) else packages.folder
        try:
            own.held.enter_context(in_use(place))
            if isinstance(packages, Download):
                trouble, libraries = packages.fetch(place), Libraries(str(place))
            else:
                trouble, libraries = "", Libraries(str(packages.packages), str(packages.python))
            if not jedi:
                own.held.callback((jedi := JediProcess(libraries)).close)
                jedi.ask(WarmUp(tuple(dict.fromkeys((*_USUAL_MODULES, *wanted.imported)))))
        except OSError as error:
            trouble = f"The packages cannot be kept in {self.cache}: {error.strerror}."
        failure = _failure(trouble, file, wanted) if trouble else None
        with self._lock:
            is_news = not own.failure
            own.jedi, own.failure, own.tried_at, own.is_preparing = jedi, failure, time.monotonic(), False
        if failure and is_news:
            self.on_failure(failure)
        self._keep_only(_MOST_KEPT)

    def _keep_only(self, count: int) -> None:
        with self._lock:
            idle = [key for key, each in self._kept.items() if not each.is_preparing]
            dropped = [self._kept.pop(key) for key in idle[: max(0, len(idle) - count)]]
            for each in dropped:
                each.jedi = None
        for each in dropped:
            each.held.close()


def _failure(trouble: str, file: str, wanted: Surroundings) -> Problem:
    listed = wanted.requirements.file
    remedy = "The editor fetches only wheels, from your own index. After a run, it uses the asset's whole environment."
    place = relative(listed, wanted.requirements.root) if listed else file
    return Problem(f"Completion is incomplete: {trouble}", remedy, place, severity="warning")


def _in_the_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, name="python-environment", daemon=True).start()
