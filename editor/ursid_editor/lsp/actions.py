"""The problems' fixes, as code actions. The caller holds the project's lock."""

from collections import defaultdict
from pathlib import Path

from lsprotocol import types

from ursid.errors import Problem
from ursid.ranges import Edit, edited
from ursid_editor.lsp.answers import capability, diagnostic
from ursid_editor.lsp.session import File, Session

# For a client that cannot create a file. It takes the URI of the file with the problem, and the fix's title.
CREATE_FILES = "ursid.createFiles"
Action = types.CodeAction | types.Command


def _by_path(session: Session, file: File, problem: Problem) -> tuple[dict[Path, list[Edit]], list[Path]]:
    """The edits of its fix, and the files among them that are not there yet."""
    edits = defaultdict[Path, list[Edit]](list)
    for edit in problem.fix.edits if problem.fix else ():
        edits[file.checker.project.root / edit.file].append(edit)
    return edits, [path for path in edits if not (path.exists() or session.is_open(path))]


def actions(
    session: Session, file: File, asked: types.CodeActionParams, client: types.ClientCapabilities
) -> list[Action]:
    """Those of the problems on the lines that are asked about, so that the cursor need not be on the very word."""
    if asked.context.only and not {"", types.CodeActionKind.QuickFix.value} & {*asked.context.only}:
        return []
    first, last, found = asked.range.start.line + 1, asked.range.end.line + 1, dict[str, Action]()
    creates = "create" in (capability(client, "workspace.workspace_edit.resource_operations") or ())
    for problem in file.checker.project.problems_in(file.name):
        if problem.fix and problem.range and problem.range.line <= last and first <= problem.range.end_line:
            (edits, new), title = _by_path(session, file, problem), problem.fix.title
            if creates or not new:
                edit, mended = _workspace_edit(session, edits, new), [diagnostic(problem, file.text)]
                found.setdefault(title, types.CodeAction(title, types.CodeActionKind.QuickFix, mended, edit=edit))
            elif len(new) == len(edits):
                found.setdefault(title, types.Command(title, CREATE_FILES, arguments=[asked.text_document.uri, title]))
    return list(found.values())


def _workspace_edit(session: Session, edits: dict[Path, list[Edit]], new: list[Path]) -> types.WorkspaceEdit:
    changes = {}
    for path, own in edits.items():
        text = session.text_of(path)
        changes[session.uri_of(path)] = [
            types.TextEdit(text.range(each.range), text.with_its_line_ends(each.text)) for each in own
        ]
    if not new:
        return types.WorkspaceEdit(changes)
    made = [
        types.CreateFile(session.uri_of(each), options=types.CreateFileOptions(ignore_if_exists=True)) for each in new
    ]
    named = [
        types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), own) for uri, own in changes.items()
    ]
    return types.WorkspaceEdit(document_changes=[*made, *named])


def create_files(session: Session, file: File, title: str) -> None:
    """The fix is looked up again, so that nothing but a fix can be written."""
    for problem in (
        each for each in file.checker.project.problems_in(file.name) if each.fix and each.fix.title == title
    ):
        edits, new = _by_path(session, file, problem)
        for path in new:
            with path.open("x", encoding="utf-8") as made:
                made.write(edited("", edits[path]))
            file.checker.changed_on_disk({edits[path][0].file})
