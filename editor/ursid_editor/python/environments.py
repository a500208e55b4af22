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
Listener = Callable[[Problem], None] | None


@dataclass
class _Environment:
    jedi: JediProcess | None = None
    is_preparing: bool = False
    failure: Problem | None = None
    tried_at: float = 0
    held: ExitStack = field(default_factory=ExitStack)


class Environments:
    def __init__(self, cache: Path) -> None:
        self._cache, self._lock = cache, threading.Lock()
        self._standard = JediProcess(Libraries())
        # The one that was used last comes last.
        self._kept: dict[PythonEnvironment | Download, _Environment] = {}
        self._last_ready: dict[Path, _Environment] = {}
        _in_the_background(lambda: self._standard.ask(WarmUp(_USUAL_MODULES)))

    def jedi_for(self, file: str, wanted: Surroundings, listener: Listener) -> tuple[JediProcess, str]:
        """Until its own is ready: the one that the file had before, or the standard library's. With what it lacks."""
        if isinstance(wanted.packages, Download) and not wanted.packages.packages:
            return self._standard, ""
        path = wanted.requirements.root / file
        with self._lock:
            own = self._kept[wanted.packages] = self._kept.pop(wanted.packages, _Environment())
            is_due = own.failure and time.monotonic() > own.tried_at + _RETRY_SECONDS
            if not own.is_preparing and (is_due or not (own.jedi or own.failure)):
                own.is_preparing = True
                _in_the_background(lambda: self._prepare(own, file, wanted, listener))
            if own.jedi:
                self._last_ready[path] = own
            jedi = self._last_ready.get(path, own).jedi or self._standard
            return jedi, str(own.failure or ("" if own.jedi else "The asset's packages are being got ready."))

    def _prepare(self, own: _Environment, file: str, wanted: Surroundings, listener: Listener) -> None:
        packages, jedi = wanted.packages, own.jedi
        place = packages.place(self._cache) if isinstance(packages, Download) else packages.folder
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
            trouble = f"The packages cannot be kept in {self._cache}: {error.strerror}."
        failure = _failure(trouble, file, wanted) if trouble else None
        with self._lock:
            is_news = not own.failure
            own.jedi, own.failure, own.tried_at, own.is_preparing = jedi, failure, time.monotonic(), False
        self._drop_the_oldest()
        if failure and is_news and listener:
            listener(failure)

    def _drop_the_oldest(self) -> None:
        with self._lock:
            idle = [key for key, each in self._kept.items() if not each.is_preparing]
            dropped = [self._kept.pop(key) for key in idle[:-_MOST_KEPT]]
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
