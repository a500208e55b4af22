"""The problems' fixes, as code actions. The caller holds the project's lock."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from lsprotocol import types

from ursid.ranges import Fix
from ursid_editor.lsp.answers import capability, diagnostic
from ursid_editor.lsp.session import File, Session


def actions(
    session: Session, file: File, asked: types.CodeActionParams, client: types.ClientCapabilities
) -> list[types.CodeAction]:
    """Those of all problems on the lines, so that the cursor need not be on the very word. If it is, that is first."""
    if asked.context.only and not {"", types.CodeActionKind.QuickFix.value} & {*asked.context.only}:
        return []
    (start, end), found = (asked.range.start, asked.range.end), dict[str, types.CodeAction]()
    creates = "create" in (capability(client, "workspace.workspace_edit.resource_operations") or ())
    fixes = [
        (diagnostic(each, file.text), each.fix) for each in file.checker.project.problems_in(file.name) if each.fix
    ]
    for mended, fix in sorted(fixes, key=lambda each: end < each[0].range.start or each[0].range.end < start):
        if mended.range.start.line <= end.line and start.line <= mended.range.end.line:
            edit = _workspace_edit(session, file.checker.project.root, fix, creates=creates)
            found.setdefault(fix.title, types.CodeAction(fix.title, types.CodeActionKind.QuickFix, [mended], edit=edit))
    return list(found.values())


def _workspace_edit(session: Session, root: Path, fix: Fix, *, creates: bool) -> types.WorkspaceEdit:
    """A client that cannot be told to create a file just gets the edits, for the empty text that it opens there."""
    changes, text_of = defaultdict[str, list[types.TextEdit]](list), cache(session.text_of)
    paths = [root / each.file for each in fix.edits]
    for path, each in zip(paths, fix.edits, strict=True):
        text = text_of(path)
        changes[session.uri_of(path)].append(types.TextEdit(text.range(each.range), text.with_its_line_ends(each.text)))
    new = [each for each in dict.fromkeys(paths) if not (each.exists() or session.is_open(each))]
    if not (new and creates):
        return types.WorkspaceEdit(dict(changes))
    made = [
        types.CreateFile(session.uri_of(each), options=types.CreateFileOptions(ignore_if_exists=True)) for each in new
    ]
    named = [
        types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), own) for uri, own in changes.items()
    ]
    return types.WorkspaceEdit(document_changes=[*made, *named])
