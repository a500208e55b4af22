"""Keeping one project up with the client's texts, and its problems up with both."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from ursid.errors import Problem
from ursid_editor.lsp.faults import survive
from ursid_editor.lsp.texts import ClientText
from ursid_editor.project.open_project import OpenProject
from ursid_editor.project.watching import watch

# Lets the completion that a keystroke asks for go ahead of the diagnostics.
_HEAD_START_SECONDS = 0.004
# The other files are looked at once the typing has paused for this long, and a slice at a time.
_PAUSE_SECONDS = 0.15
_SLICE_SECONDS = 0.005

# A file, the client's text that it was checked with if it is open, and its problems.
Publish = Callable[[str, ClientText | None, list[Problem]], None]


class Checker:
    """Taking in a change never waits for the project, which a thread of its own then checks."""

    def __init__(self, project: OpenProject, publish: Publish) -> None:
        self.project, self._publish = project, publish
        self._news = threading.Condition()
        self._untold_texts: dict[str, ClientText | None] = {}
        self._untold_files: set[str] = set()
        self._unchecked: dict[str, None] = {}
        self._has_news, self._is_over = True, False
        # The client's texts as the project has them.
        self._texts: dict[str, ClientText] = {}
        self._published: dict[str, list[Problem]] = {}
        threading.Thread(target=self._run, name="check", daemon=True).start()

    def set_text(self, file: str, text: ClientText | None) -> None:
        with self._news:
            self._untold_texts[file], self._unchecked[file], self._has_news = text, None, True
            self._news.notify()

    def changed_on_disk(self, files: set[str]) -> None:
        with self._news:
            self._untold_files |= files
            self._has_news = True
            self._news.notify()

    def close(self) -> None:
        with self._news:
            self._is_over = self._has_news = True
            self._news.notify()

    def catch_up(self) -> None:
        """Tells the project all that has come in."""
        with self.project.lock:
            with self._news:
                texts, files, self._untold_texts, self._untold_files = self._untold_texts, self._untold_files, {}, set()
            if files:
                self.project.changed_on_disk(files)
            for file, text in texts.items():
                self._texts.pop(file, None)
                self._texts |= {file: text} if text else {}
                self.project.set_text(file, text.ours if text else None)

    def _run(self) -> None:
        with ExitStack() as stack:
            survive("watch the files", stack.enter_context, watch(self.project.root, self.changed_on_disk))
            while self._await_news(None) and not self._is_over:
                time.sleep(_HEAD_START_SECONDS)
                with self._news:
                    changed, self._unchecked, self._has_news = self._unchecked, {}, self._is_over
                for file in reversed(changed):
                    survive("check a file", self._check, file)
                if not self._await_news(_PAUSE_SECONDS):
                    survive("check the project", self._check_the_rest)
            for file in self._published:
                self._publish(file, None, [])

    def _await_news(self, seconds: float | None) -> bool:
        with self._news:
            return self._news.wait_for(lambda: self._has_news, seconds)

    def _check(self, file: str) -> None:
        with self.project.lock:
            self.catch_up()
            text, problems = self._texts.get(file), self.project.problems_in(file)
        self._tell(file, text, problems)

    def _check_the_rest(self) -> None:
        """Gives up as soon as there is news. What it has found out by then, the project remembers."""
        self.catch_up()
        files, slice_end = self._files(), time.monotonic() + _SLICE_SECONDS
        for file in files:
            with self.project.lock:
                text, problems = self._texts.get(file), self.project.problems_in(file)
            self._tell_if_new(file, text, problems)
            if time.monotonic() > slice_end:
                # A lock is not fair: whoever waits for it needs a moment to take it.
                if self._await_news(0.001):
                    return
                slice_end = time.monotonic() + _SLICE_SECONDS
        with self.project.lock:
            found, texts = self.project.problems(), self._texts.copy()
        for file in {**found, **self._published}:
            self._tell_if_new(file, texts.get(file), found.get(file, []))

    def _files(self) -> list[str]:
        """The open ones first."""
        with self.project.lock:
            assets = (asset for each in self.project.pipelines for asset in each.run.pipeline.assets)
            return list(dict.fromkeys([*self._texts, *(each.origin.file for each in assets)]))

    def _tell_if_new(self, file: str, text: ClientText | None, problems: list[Problem]) -> None:
        if problems != self._published.get(file, []):
            self._tell(file, text, problems)

    def _tell(self, file: str, text: ClientText | None, problems: list[Problem]) -> None:
        self._published.pop(file, None)
        self._published |= {file: problems} if problems else {}
        self._publish(file, text, problems)
