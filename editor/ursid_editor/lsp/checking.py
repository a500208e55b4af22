"""Keeping one project up with the client's texts, and its problems up with both."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ursid.errors import Problem
from ursid_editor.lsp.faults import survive
from ursid_editor.lsp.texts import ClientText
from ursid_editor.project.open_project import OpenProject
from ursid_editor.project.watching import watch

# The other files are looked at once the typing has paused for this long.
_PAUSE_SECONDS = 0.3
# A client asks for completions just after a change, and they should not have to share the processor with its check.
_HEAD_START_SECONDS = 0.025

# A file, the client's text that it was checked with if it is open, and its problems.
Publish = Callable[[str, ClientText | None, list[Problem]], None]


class Checker:
    """Taking in a change never waits for the project, which other threads then check, between the requests."""

    def __init__(self, project: OpenProject, publish: Publish) -> None:
        self.project, self._publish = project, publish
        self._news = threading.Condition()
        self._untold_texts: dict[str, ClientText | None] = {}
        self._untold_files: set[str] = set()
        self._unchecked: dict[str, None] = {}
        self._has_news, self._is_over = True, False
        self._waiting_requests, self._is_read = 0, False
        # Under the project's lock: the client's texts as the project has them, and what was last said of each file.
        self._texts: dict[str, ClientText] = {}
        self._published: dict[str, list[Problem]] = {}
        for work in (self._follow_the_typing, self._follow_the_rest):
            threading.Thread(target=work, name="check", daemon=True).start()

    def set_text(self, file: str, text: ClientText | None) -> None:
        with self._news:
            self._untold_texts[file], self._unchecked[file], self._has_news = text, None, True
            self._news.notify_all()

    def saved(self, file: str) -> None:
        """Some clients only show the problems that come after a save."""
        with self._news:
            self._unchecked[file] = None
            self.changed_on_disk({file})

    def changed_on_disk(self, files: set[str]) -> None:
        with self._news:
            self._untold_files |= files
            self._has_news = True
            self._news.notify_all()

    def close(self) -> None:
        with self._news:
            self._is_over = self._has_news = True
            self._news.notify_all()

    @contextmanager
    def first_in_line(self) -> Iterator[None]:
        """Takes the project's lock ahead of the checks, for a request."""
        with self._news:
            self._waiting_requests += 1
        with self.project.lock:
            with self._news:
                self._waiting_requests -= 1
                self._news.notify_all()
            self._catch_up()
            yield

    @contextmanager
    def _last_in_line(self) -> Iterator[None]:
        """A lock is not fair: without this, the thread that has just let go of it would get it again."""
        self._await(lambda: not self._waiting_requests)
        with self.project.lock:
            self._catch_up()
            yield

    def _catch_up(self) -> None:
        """Tells the project all that has come in."""
        with self._news:
            texts, files, self._untold_texts, self._untold_files = self._untold_texts, self._untold_files, {}, set()
        if files:
            self.project.changed_on_disk(files)
        for file, text in texts.items():
            self._texts.pop(file, None)
            self._texts |= {file: text} if text else {}
            self.project.set_text(file, text.ours if text else None)

    def _follow_the_typing(self) -> None:
        while self._await(lambda: self._unchecked or self._is_over) and not self._is_over:
            with self._news:
                changed, self._unchecked = self._unchecked, {}
            due = time.monotonic() + _HEAD_START_SECONDS
            for file in reversed(changed):
                survive("check a file", self._check, file, due)

    def _follow_the_rest(self) -> None:
        """On a thread of its own, since it may have to wait for the run store."""
        with ExitStack() as stack:
            survive("watch the files", stack.enter_context, watch(self.project.root, self.changed_on_disk))
            while self._await(lambda: self._has_news) and not self._is_over:
                with self._news:
                    self._has_news = self._is_over
                if not self._await(lambda: self._has_news, _PAUSE_SECONDS):
                    survive("check the project", self._check_the_rest)
        with self.project.lock:
            for file in list(self._published):
                self._tell(file, [])

    def _await(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with self._news:
            return bool(self._news.wait_for(condition, seconds))

    def _check(self, file: str, due: float) -> None:
        # Completions need this part too.
        with self._last_in_line():
            self.project.pipeline_of(file)
        time.sleep(max(due - time.monotonic(), 0))
        with self._last_in_line():
            self._tell(file, self.project.problems_in(file))

    def _check_the_rest(self) -> None:
        """In steps, and it gives up as soon as there is news. What it has found out, the project remembers."""
        steps, is_done = self.project.steps_to_problems(), False
        while not is_done:
            with self._last_in_line():
                if self._has_news:
                    return
                is_done = next(steps, True) is True
        with self._last_in_line():
            found = self.project.problems()
            files = list({**found, **self._published})
        for file in files:
            with self._last_in_line():
                if self._has_news:
                    return
                if found.get(file, []) != self._published.get(file, []):
                    self._tell(file, found.get(file, []))
        if not self._is_read:
            # To look for garbage among the trees of a whole project would stop everything for 200 ms.
            gc.freeze()
            self._is_read = True

    def _tell(self, file: str, problems: list[Problem]) -> None:
        self._published.pop(file, None)
        self._published |= {file: problems} if problems else {}
        self._publish(file, self._texts.get(file), problems)
