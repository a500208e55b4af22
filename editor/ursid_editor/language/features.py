"""What can be asked about a place in a file. Lines and columns count from 1, in characters.

Each function takes the project's lock, which is let go while jedi or the run store works.
"""

from ursid.editing.regions import region_in, suffix_of
from ursid.project.layout import is_source
from ursid.ranges import Range, offset_of
from ursid_editor.answers import Completion, Hover, Location
from ursid_editor.language.completing.cursor import Cursor
from ursid_editor.language.completing.sql import in_sql
from ursid_editor.language.completing.templates import in_python_variable, in_template
from ursid_editor.language.completing.yaml import in_yaml
from ursid_editor.language.describing import described
from ursid_editor.language.documents import Document, Library
from ursid_editor.language.mentions import Mention, mentions_in
from ursid_editor.language.navigating import definitions_of, references_to
from ursid_editor.project.open_project import OpenProject
from ursid_editor.python import features as python


def completions(project: OpenProject, file: str, line: int, column: int) -> list[Completion]:
    """The best come first. The caller narrows them down to those that match what is typed."""
    with project.lock:
        if document := Library(project).asked_about(file) or _first_draft(project, file):
            cursor = Cursor(document, _offset(document.text, line, column))
            for ask in (in_template, in_sql, in_yaml, in_python_variable):
                if (found := ask(cursor)) is not None:
                    return found
    return python.completions(project, file, line, column) if _is_python(project, file, line, column) else []


def hover(project: OpenProject, file: str, line: int, column: int) -> Hover | None:
    with project.lock:
        for document, (start, end, symbol) in _at(project, file, line, column):
            if markdown := described(symbol, document):
                return Hover(markdown, Range.between(document.text, start, end))
    return python.hover(project, file, line, column) if _is_python(project, file, line, column) else None


def definitions(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    with project.lock:
        for _, each in _at(project, file, line, column):
            if found := definitions_of(each.symbol):
                return found
    return python.definitions(project, file, line, column) if _is_python(project, file, line, column) else []


def references(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    """The definitions are among them."""
    with project.lock:
        for document, each in _at(project, file, line, column):
            return references_to(each.symbol, document)
    return python.references(project, file, line, column) if _is_python(project, file, line, column) else []


def _first_draft(project: OpenProject, file: str) -> Document | None:
    """A pipeline.yml that has never been readable has no pipeline yet, so the least that is one stands in."""
    if file.rpartition("/")[2] not in ("pipeline.yml", "pipeline.yaml"):
        return None
    stand_in = OpenProject(project.root, project.config_file)
    stand_in.set_text(file, "name: draft")
    document = Library(stand_in).asked_about(file)
    return document.holding(project.text(file)) if document else None


def _at(project: OpenProject, file: str, line: int, column: int) -> list[tuple[Document, Mention]]:
    """A cursor just after a name counts as on it."""
    if not (document := Library(project).asked_about(file)):
        return []
    offset = _offset(document.text, line, column)
    found = mentions_in(document, lambda start, end: start <= offset <= end)
    return [(document, each) for each in sorted(found, key=lambda each: each.end == offset)]


def _offset(text: str, line: int, column: int) -> int:
    """A column beyond the end of its line means the end."""
    start = offset_of(text, line, 1)
    return min(start + column - 1, f"{text}\n".index("\n", start))


def _is_python(project: OpenProject, file: str, line: int, column: int) -> bool:
    if suffix_of(file) != ".py" or not is_source(file):
        return False
    with project.lock:
        header = region_in(file, text := project.text(file))
    return not (header and header.opener and header.start <= _offset(text, line, column) <= header.stop)
