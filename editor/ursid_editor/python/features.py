"""What can be asked about a place in Python code. Lines and columns count from 1, in characters.

The project's lock is let go while jedi works, even if the caller holds it.
"""

import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ursid.asset_in_run import AssetInRun
from ursid.errors import Problem
from ursid.project.asset import Kind
from ursid.project.unsaved import unsaved_texts
from ursid.ranges import Range
from ursid.settings import Settings
from ursid_editor.answers import Completion, Hover, Location
from ursid_editor.project.open_project import OpenProject
from ursid_editor.python.environments import Environments
from ursid_editor.python.jedi_process import JediProcess
from ursid_editor.python.questions import Question, Topic
from ursid_editor.python.surroundings import Surroundings, importer_of, surroundings_of
from ursid_editor.python.variables import variable_completions, variable_hover

# Finding a helper's asset may mean reading every asset, which is too much for each keystroke.
_IMPORTER_SECONDS = 30
# By helper module: the file of an asset that imports it, and until when to believe that.
_importers = WeakKeyDictionary[OpenProject, dict[str, tuple[str, float]]]()
_listeners = WeakKeyDictionary[OpenProject, Callable[[Problem], None]]()


def completions(project: OpenProject, file: str, line: int, column: int) -> list[Completion]:
    with project.lock:
        variables = variable_completions(_asset_run(project, file), _line_of(project, file, line), line, column)
        return _ask(project, "completions", file, line, column)[0] if variables is None else variables


def hover(project: OpenProject, file: str, line: int, column: int) -> Hover | None:
    with project.lock:
        text = _line_of(project, file, line)
        if variable := variable_hover(_asset_run(project, file), text, line, column):
            return variable
        found, lacking = _ask(project, "hover", file, line, column)
    if not found and lacking and text.lstrip().startswith(("import ", "from ")):
        return Hover(f"```text\n{lacking}\n```", Range(line, 1, line, len(text) + 1))
    return found[0] if found else None


def definitions(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    return _ask(project, "definitions", file, line, column)[0]


def references(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    return _ask(project, "references", file, line, column)[0]


def prepare(project: OpenProject, file: str, on_failure: Callable[[Problem], None] | None = None) -> None:
    """Begins to get a file's packages ready, as when it is opened. `on_failure` is called on another thread."""
    if file.endswith(".py"):
        with project.lock:
            if on_failure:
                _listeners[project] = on_failure
            _jedi_for(project, file)


@cache
def _environments(folder: Path) -> Environments:
    """They outlive a project that is opened anew."""
    return Environments(folder)


def _jedi_for(project: OpenProject, file: str) -> tuple[Surroundings, JediProcess, str]:
    folder = Settings.read(broker="").cache
    around = surroundings_of(project, file, _asset_run(project, file), folder)
    return around, *_environments(folder).jedi_for(file, around, _listeners.get(project))


def _asset_run(project: OpenProject, file: str) -> AssetInRun | None:
    """The asset in the file, or one that imports it."""
    if not project.asset_in(file):
        importers = _importers.setdefault(project, {})
        if file not in importers or importers[file][1] < time.monotonic():
            importers[file] = importer_of(project, file), time.monotonic() + _IMPORTER_SECONDS
        file = importers[file][0]
    asset, pipeline = project.asset_in(file), project.pipeline_of(file)
    if asset and pipeline and asset.kind is Kind.PYTHON:
        return AssetInRun(pipeline.run, asset, pipeline.run.request.window)
    return None


def _line_of(project: OpenProject, file: str, line: int) -> str:
    return "".join(project.text(file).split("\n")[line - 1 : line])


def _ask(project: OpenProject, topic: Topic, file: str, line: int, column: int) -> tuple[list[Any], str]:
    """With the reason, if the answer may lack something."""
    with project.lock:
        around, jedi, lacking = _jedi_for(project, file)
        path, column = str(project.root / file), min(column, len(_line_of(project, file, line)) + 1)
        with project.overlaid():
            unsaved = {
                other: text for other, text in unsaved_texts().items() if other.endswith(".py") and other != path
            }
        folders = around.first_folders, around.last_folders
        question = Question(topic, str(project.root), path, project.text(file), line, column, *folders, unsaved)
        return _without_the_lock(project, lambda: jedi.ask(question)), lacking


def _without_the_lock(project: OpenProject, work: Callable[[], list[Any]]) -> list[Any]:
    """Waiting on a condition lets go of its lock, however many times this thread has taken it."""
    ended, result = threading.Condition(project.lock), []

    def run() -> None:
        try:
            result.extend(work())
        finally:
            with ended:
                ended.notify()

    threading.Thread(target=run, name="jedi", daemon=True).start()
    ended.wait()
    return result
