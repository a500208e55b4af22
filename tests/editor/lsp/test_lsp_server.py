import subprocess
import sys
from types import SimpleNamespace

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.language_client import editing
from support.projects import URSID
from support.servers import eventually
from support.shop import FILES, REPORT, SECRET, sql, write_shop

pytestmark = pytest.mark.xdist_group("lsp")
IMPORTING = '"""@bruin\n@bruin"""\nimport ‸requests\n'


def says(words):
    return lambda found: any(words in each.message for each in found)


def is_clear(found):
    return not found


def span(found):
    return found.range.start.line, found.range.start.character, found.range.end.character


def test_problems_come_as_you_type_reach_other_files_and_are_cleared(editor):
    editor.type(REPORT, "\ufeff" + sql("select '😀\f\u2028', fullname from s.clean").replace("\n", "\r\n"))
    [found] = editor.diagnostics(REPORT)
    assert (span(found), found.severity, "full_name" in found.message) == (
        (5, 15, 23),
        types.DiagnosticSeverity.Warning,
        True,
    )
    editor.type(REPORT, FILES[REPORT])
    assert not editor.diagnostics(REPORT)

    editor.type("assets/s/clean.sql", FILES["assets/s/clean.sql"].replace("select *", "select id"))
    editor.diagnostics("assets/s/named.sql", says("full_name"))
    editor.close("assets/s/clean.sql")
    editor.diagnostics("assets/s/named.sql", is_clear)


def test_a_fix_keeps_the_files_line_ends(editor):
    text = sql("select 1 as n from s.clean, ‸s.orders", "depends:\n  - s.clean\n").replace("\n", "\r\n")
    [action] = editor.actions(REPORT, text)
    [edit] = action.edit.changes[editor.uri(REPORT)]
    assert edit.new_text in ("\r\n  - s.orders", "  - s.orders\r\n")


def test_the_fix_at_the_cursor_comes_before_the_others_of_its_line(editor):
    first, second = editor.actions(REPORT, sql("select fullname from s.clean, s.or‸ders"))
    assert ("depends" in first.title, "full_name" in second.title) == (True, True)


def test_a_change_may_be_of_parts_of_the_text(editor):
    editor.type(REPORT, sql("select '😀', full_name from s.clean").replace("\n", "\r\n"))
    editor.change(REPORT, (5, 17, 18, ""), (5, 12, 12, "\r\n"))
    assert span(*editor.diagnostics(REPORT)) == (6, 1, 9)


def test_the_client_may_tell_of_a_file_before_the_system_does(editor):
    (added := editor.root / "assets/s/added.sql").write_text(sql("select 1 as n"))
    try:
        event = types.FileEvent(added.as_uri(), types.FileChangeType.Created)
        editor.notify(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, types.DidChangeWatchedFilesParams([event]))
        assert "s.added" in editor.complete(REPORT, sql("select 1 from ‸"))
    finally:
        added.unlink()
    eventually(lambda: "s.added" not in editor.complete(REPORT, sql("select 1 from ‸")))


def test_a_fix_can_create_a_file(editor):
    [action] = editor.actions("assets/s/new.py", IMPORTING)
    made, written = action.edit.document_changes
    assert (made.kind, made.uri.rpartition("/")[2]) == ("create", "requirements.txt")
    assert (written.text_document.uri, written.edits[0].new_text.strip()) == (made.uri, "requests")


def test_the_config_file_gives_nothing_away(editor):
    text = FILES[".bruin.yml"].replace(SECRET, f"‸{SECRET}")
    assert not (editor.hover(".bruin.yml", text) or editor.complete(".bruin.yml", text))
    editor.type(".bruin.yml", text.replace(f"{SECRET}}}", f"{SECRET}: : ["))
    assert SECRET not in str(editor.diagnostics(".bruin.yml", bool))


def test_what_makes_no_sense_is_answered_and_the_server_goes_on(editor, tmp_path):
    for file in ("untitled:1", "git://x/assets/a.sql", str(tmp_path / "alone.sql"), "notes.md"):
        assert not editor.complete(file, "select * from ‸")
    named = types.TextDocumentIdentifier(editor.uri(REPORT))
    with pytest.raises(JsonRpcException):
        editor.request(
            types.TEXT_DOCUMENT_HOVER, types.HoverParams(named, SimpleNamespace(line="no", character="where"))
        )
    far = types.HoverParams(named, types.Position(900, 900))
    assert "s.clean" in editor.request(types.TEXT_DOCUMENT_HOVER, far).contents.value


def test_a_plain_client_that_comes_through_a_link_with_no_folder(tmp_path):
    root = write_shop(tmp_path / "real")
    (link := tmp_path / "my shöp #1 100%").symlink_to(root)
    plain = types.ClientCapabilities(general=types.GeneralClientCapabilities(position_encodings=["utf-8"]))
    with editing(link, plain, folders=[], variables={"URSID_CACHE": str(tmp_path / "cache")}) as editor:
        assert editor.offered.position_encoding == "utf-8"
        editor.type(REPORT, sql("select 'é😀', fullname from s.clean"))
        assert span(*editor.diagnostics(REPORT)) == (5, 17, 25)
        at = editor.type(REPORT, sql("select 1 from s.‸"))
        asked = types.CompletionParams(types.TextDocumentIdentifier(editor.uri(REPORT)), at)
        offered = editor.request(types.TEXT_DOCUMENT_COMPLETION, asked)
        assert (offered.item_defaults, span(offered.items[0].text_edit)) == (None, (5, 14, 16))
        on_people = sql("select 1 from s.pe‸ople")
        assert editor.definitions(REPORT, on_people)[0].uri == editor.uri("assets/s/people.asset.yml")
        assert "missing" in (said := editor.hover(REPORT, on_people))
        assert "\nEveryone <b>we</b> know." in said

        subprocess.run([*URSID, "run", "assets/s/people.asset.yml"], cwd=root, check=True, capture_output=True)
        eventually(lambda: "fresh" in editor.hover(REPORT, on_people))
        (root / "assets/s/people.csv").write_text("id,name\n1,Ada\n")
        editor.diagnostics("assets/s/named.sql", says("full_name"))
        assert "stale: " in editor.hover(REPORT, on_people)
        (root / "assets/s/named.sql").unlink()
        editor.diagnostics("assets/s/named.sql", is_clear)

        [action] = editor.actions("assets/s/new.py", IMPORTING)
        [edit] = action.edit.changes[editor.uri("assets/s/requirements.txt")]
        assert edit.new_text == "requests\n"

        editor.request(types.SHUTDOWN, None)
        editor.notify(types.EXIT, None)
        assert editor.ends() == 0


def test_several_folders_and_a_client_that_dies(tmp_path):
    one, two = (write_shop(tmp_path / name) for name in ("one", "two"))
    for root in (one, two):
        (root / REPORT).write_text(sql("select 1 as n", "depends: [s.nowhere]\n"))
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as client,
        editing(tmp_path, folders=[one, two], process_id=client.pid, initialization_options={"varient": "x"}) as editor,
    ):
        editor.diagnostics(f"one/{REPORT}", says("s.nowhere"))
        editor.diagnostics(f"two/{REPORT}", says("s.nowhere"))
        assert "`varient`" in editor.shown[0]
        (tmp_path / "new").mkdir()
        (tmp_path / "new/pipeline.yml").touch()
        assert "name" in editor.complete("new/pipeline.yml", "na‸")
        change = types.WorkspaceFoldersChangeEvent([], [types.WorkspaceFolder(two.as_uri(), "two")])
        editor.notify(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, types.DidChangeWorkspaceFoldersParams(change))
        editor.diagnostics(f"two/{REPORT}", is_clear)
        assert editor.diagnostics(f"one/{REPORT}")
        client.communicate()
        assert editor.ends() == 1


def test_a_missing_extra_gets_its_command():
    program = "import sys; sys.modules['pygls'] = None; from ursid_cli.main import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, "lsp"], capture_output=True, text=True, input="")
    assert (ended.returncode, ended.stdout, "ursid[editor]" in ended.stderr) == (1, "", True)
