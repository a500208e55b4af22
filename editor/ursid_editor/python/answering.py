"""The program that asks jedi: `python -m ursid_editor.python.answering DESCRIPTOR`. It ends when that is closed."""

import builtins
import gc
import keyword
import re
import sys
import time
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import jedi
from jedi.inference import references
from jedi.inference.value.instance import TreeInstance

from ursid.ranges import Range, offset_of
from ursid_editor.answers import Completion, CompletionKind, Hover, Location
from ursid_editor.python.describing import markdown_of, signatures_of
from ursid_editor.python.questions import Libraries, Question, WarmUp

_KINDS: dict[str, CompletionKind] = {
    "module": "module",
    "namespace": "module",
    "class": "class",
    "function": "function",
    "property": "property",
    "keyword": "keyword",
}
# A signature costs milliseconds, so only a short list gets them.
_MOST_DESCRIBED = 6
_IN_A_COMMENT = re.compile(r"""(?:[^#'"]|'[^']*'|"[^"]*")*#""")
_NAMING_A_MODULE = re.compile(r"\s*(from +|import +([^,]+, *)*)[\w.]*")
_KINDS_SECONDS = 1
_ONLY_IN_STUBS = {"AbstractSet", "ellipsis", "WindowsError"}
_RETURNED_BY = {"bruin": "pandas", "renart": "pyarrow"}
_USUAL_USES = {
    "pyarrow": ["Table."],
    "pandas": ["DataFrame().", "read_csv('')."],
    "polars": ["DataFrame()."],
    "requests": ["get('')."],
}


class Answers:
    def __init__(self, libraries: Libraries) -> None:
        self._environment = jedi.InterpreterEnvironment()
        self._libraries = [each for each in sys.path if "-packages" not in each and each.startswith(sys.base_prefix)]
        self._libraries += [libraries.folder] if libraries.folder else []
        if libraries.python:
            with suppress(jedi.InvalidPythonEnvironment):
                self._environment = jedi.create_environment(libraries.python, safe=False)
                self._libraries = list(filter(None, self._environment.get_sys_path()))
        self._overlaid: set[str] = set()
        # Bruin's SDK says that `query` gives a "pd.DataFrame", and never says what `pd` is.
        lacking = Path(libraries.folder).glob("bruin/_query.py") if libraries.folder else ()
        self._mended = {str(each): f"{each.read_text(errors='replace')}\nimport pandas as pd\n" for each in lacking}
        self._last_offer: tuple[Question, list[tuple[Completion, Any]]] | None = None

    def warm_up(self, wanted: WarmUp) -> None:
        project = jedi.Project("/", sys_path=self._libraries, smart_sys_path=False)
        for module in (*wanted.modules, *(_RETURNED_BY[each] for each in wanted.modules if each in _RETURNED_BY)):
            for use in ["", *_USUAL_USES.get(module, [])]:
                script = jedi.Script(f"import {module}\n{module}.{use}", project=project, environment=self._environment)
                with suppress(Exception):
                    [each.type for each in script.complete()]
        # The trees of a large library would make each later collection take longer than an answer.
        gc.collect()
        gc.freeze()

    def completions(self, question: Question) -> list[Completion]:
        """jedi is asked as if the word were not begun, so that its answer serves for each further letter."""
        before, after = _word_at(question)
        at, column = offset_of(question.text, question.line, question.column), question.column - len(before)
        bare = replace(
            question, text=question.text[: at - len(before)] + question.text[at + len(after) :], column=column
        )
        if before[:1].isdigit() or _IN_A_COMMENT.match(question.text, at - question.column + 1, at):
            return []
        if not (before and self._last_offer and self._last_offer[0] == bare):
            self._last_offer = bare, self._offer(bare)
        typed = Range(question.line, column, question.line, question.column)
        fitting = [each for each, _ in self._last_offer[1] if each.label.startswith(before)]
        described = {each.label for each in fitting} if len(fitting) <= _MOST_DESCRIBED else set()
        return [
            replace(_described(each, name) if each.label in described else each, range=typed)
            for each, name in self._last_offer[1]
        ]

    def _offer(self, question: Question) -> list[tuple[Completion, Any]]:
        names = self._script(question).complete(question.line, question.column - 1)
        place = Range(question.line, question.column, question.line, question.column)
        names = [
            each for each in names if each.name.removesuffix("=").isidentifier() and each.name not in _ONLY_IN_STUBS
        ]
        before = question.text.split("\n")[question.line - 1][: question.column - 1]
        common = () if before.endswith(".") else {*dir(builtins), *keyword.kwlist}
        names.sort(key=lambda each: (not each.name.endswith("="), each.name.startswith("_"), each.name in common))
        # To tell what a name is, jedi reads the module that it comes from.
        if _NAMING_A_MODULE.fullmatch(before):
            return [(Completion(each.name, "module", place), each) for each in names]
        deadline = time.monotonic() + _KINDS_SECONDS
        kinds = [each.type if time.monotonic() < deadline else "" for each in names]
        found = zip(names, kinds, strict=True)
        return [
            (Completion(each.name, _KINDS.get(kind, "variable"), place), each) for each, kind in found if kind != "path"
        ]

    def hover(self, question: Question) -> list[Hover]:
        before, after = _word_at(question)
        if not (before + after).isidentifier():
            return []
        line, column = question.line, question.column
        markdown = markdown_of(before + after, self._script(question), line, column - 1)
        return [Hover(markdown, Range(line, column - len(before), line, column + len(after)))] if markdown else []

    def definitions(self, question: Question) -> list[Location]:
        script, place = self._script(question), (question.line, question.column - 1)
        found = _locations(script.goto(*place, follow_imports=True), question)
        found = found or _locations(script.goto(*place, follow_imports=True, prefer_stubs=True), question)
        # A function's overloads come before its body.
        return list({each.file: each for each in sorted(found, key=lambda each: each.range.line)}.values())

    def references(self, question: Question) -> list[Location]:
        names = self._script(question).get_references(question.line, question.column - 1, include_builtins=False)
        own = [each for each in _locations(names, question) if not Path(each.file).is_absolute()]
        return list(dict.fromkeys([*self.definitions(question), *own]))

    def _script(self, question: Question) -> Any:
        folders = [*question.first_folders, *self._libraries, *question.last_folders]
        # Without a project of ours, jedi would take its settings from the folder that is being edited.
        project = jedi.Project(question.root, sys_path=folders, smart_sys_path=False, load_unsafe_extensions=False)
        # An import finds the text that jedi last parsed for the path, so what is no longer unsaved is read again.
        texts = self._mended | question.unsaved
        for path in {*self._overlaid, *texts} - {question.path}:
            with suppress(OSError):
                jedi.Script(texts.get(path), path=path, project=project, environment=self._environment)
        self._overlaid = {question.path, *question.unsaved}
        return jedi.Script(question.text, path=question.path, project=project, environment=self._environment)


def _word_at(question: Question) -> tuple[str, str]:
    """Its parts before the cursor and after."""
    line, at = question.text.split("\n")[question.line - 1], question.column - 1
    return re.split(r"\W", line[:at])[-1], re.split(r"\W", line[at:])[0]


def _described(completion: Completion, name: Any) -> Completion:
    with suppress(Exception):
        summary = name.docstring(raw=True).strip().partition("\n\n")[0] if name.type != "keyword" else ""
        return replace(completion, detail=next(iter(signatures_of(name)), ""), documentation=summary)
    return completion


def _locations(names: list[Any], question: Question) -> list[Location]:
    found = []
    for name in (each for each in names if each.module_path and each.line):
        path, column = name.module_path, name.column + 1
        file = path.relative_to(question.root) if path.is_relative_to(question.root) else path
        is_whole_file = name.type == "module" and (name.line, column) == (1, 1)
        end = column if is_whole_file else column + len(name.name)
        found.append(Location(str(file), Range(name.line, column, name.line, end)))
    return list(dict.fromkeys(found))


def _tune_jedi() -> None:
    # By default it stops at 30 files, and one helper may well serve every asset.
    references._PARSED_FILE_LIMIT = references._OPENED_FILE_LIMIT
    # It looks for type variables in the constructor even of a class that has none: most of a data frame's time.
    with_types = TreeInstance.get_annotated_class_object
    TreeInstance.get_annotated_class_object = lambda instance: (
        with_types(instance) if _is_generic(instance.class_value) else instance.class_value
    )


def _is_generic(class_value: Any) -> bool:
    return not hasattr(class_value, "list_type_vars") or bool(class_value.list_type_vars())


def serve(connection: Connection) -> None:
    _tune_jedi()
    answers = Answers(connection.recv())
    while True:
        asked, answer = connection.recv(), []
        # jedi fails on some code, and the next keystroke may well mend that.
        with suppress(Exception):
            if isinstance(asked, WarmUp):
                answers.warm_up(asked)
            else:
                answer = getattr(answers, asked.topic)(asked)
        connection.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        serve(Connection(int(sys.argv[1])))
