"""The editor's reads and writes: what they keep, what they refuse, and what can be taken back."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ursid.errors import UrsidError
from ursid.ranges import Edit, Range
from ursid_editor.files.changes import Change, FileChange
from ursid_editor.files.project_files import Conflict, Forbidden, Missing, ProjectFiles

CONFIG = """environments:
  default:
    connections:
      google_cloud_platform: [{name: g, project_id: p, service_account_file: conf/robot.txt}]
"""
START = Range(1, 1, 1, 1)


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    return root


def write(root, **contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def delete(files, file):
    return files.commit(Change(f"Delete {file}", (FileChange(file, files.version(file), is_deleted=True),)))


def contents(root):
    found = (path for path in root.rglob("*") if path.is_file() and ".ursid" not in path.parts)
    return {str(path.relative_to(root)): path.read_text() for path in found}


@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        (b"a\r\nb\r\nc\r\n", b"a\r\nB\r\nnew\r\nc\r\n"),
        (b"\xef\xbb\xbfa\nb\nc", b"\xef\xbb\xbfa\nB\nnew\nc"),
        (b"a\nb\r\nc\rd\r\n\ne", b"a\nB\r\nnew\r\nc\rd\r\n\ne"),
    ],
)
def test_a_save_keeps_line_ends_the_mark_the_mode_and_links(root, before, wanted):
    write(root, real=before)
    (root / "real").chmod(0o750)
    (root / "link").symlink_to("real")
    files = ProjectFiles(root)
    text, version = files.read("link")
    assert text.startswith("a\nb\nc")
    with (root / "real").open("rb") as reader:
        version = files.save("link", text.replace("b", "B\nnew"), version)
        assert reader.read() == before
    assert (root / "real").read_bytes() == wanted
    assert (root / "link").is_symlink()
    assert (root / "real").stat().st_mode & 0o777 == 0o750
    assert files.read("real")[1] == version


def test_a_conflict_writes_nothing_and_gives_the_disks_side(root):
    write(root, a="one\n")
    files = ProjectFiles(root)
    _, version = files.read("a")
    write(root, a="two\n")
    for base in (version, None):
        with pytest.raises(Conflict) as raised:
            files.save("a", "mine\n", base)
        assert (raised.value.text, (root / "a").read_text()) == ("two\n", "two\n")
    assert files.save("a", "two\n", version) == raised.value.version

    (root / "a").unlink()
    with pytest.raises(Missing):
        files.read("a")
    with pytest.raises(Conflict, match="deleted") as raised:
        files.save("a", "mine\n", version)
    files.save("a", "mine\n", raised.value.version)
    assert contents(root) == {"a": "mine\n"}


def test_what_would_be_damaged_is_not_saved(root):
    write(root, latin=b"caf\xe9", locked="x", Upper="x")
    (root / "locked").chmod(0o444)
    files = ProjectFiles(root)
    for file, text, reason in [
        ("latin", "y", "not UTF-8"),
        ("locked", "y", "read-only"),
        ("upper", "y", "letter case"),
    ]:
        with pytest.raises(UrsidError, match=reason):
            files.save(file, text, files.version(file))
    with pytest.raises(UrsidError, match="new:2: This line has a character"):
        files.save("new", "a\n\ud800", None)


def test_nothing_private_and_nothing_outside_is_touched(root, tmp_path):
    named = ["conf/mine.yml", "conf/robot.txt", ".bruin.yml", ".env", "a/.ENV.local", "id_rsa", ".git/config"]
    named += [".ursid/x", "a/.Git/HEAD", "w.duckdb", "w.duckdb.wal", "vars.txt", "behind_env"]
    write(root, **dict.fromkeys(named, "x"), **{"ok.sql": "x", "copy.txt": CONFIG})
    write(root, **{"conf/mine.yml": CONFIG.replace("conf/", "")})
    write(tmp_path, outside="x", twin="x")
    with closing(sqlite3.connect(root / "tables")) as database:
        database.execute("create table t (a)")
    links = {"out": "../outside", "up": "..", "to_env": ".env", "git": ".git", "loop": "loop", ".env.dev": "behind_env"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.link(tmp_path / "twin", root / "hard")
    os.mkfifo(root / "pipe")
    files = ProjectFiles(root, root / "conf/mine.yml", lambda: [root / "vars.txt"])
    assert files.list() == ["ok.sql"]
    others = ["out", "up/outside", "up/new", "to_env", "git/config", "git/hooks/new", "loop", "hard", "pipe", "tables"]
    others += ["../outside", str(tmp_path / "outside"), "a/../ok.sql", ".", "a\0", "copy.txt", "CONF/Mine.yml", "conf"]
    for file in (*named, *others):
        for attempt in (
            files.read,
            lambda file: delete(files, file),
            lambda file: files.save(file, "y", None),
            lambda file: files.apply([Edit(file, START, "y")]),
            lambda file: files.commit(Change("", (FileChange("ok.sql", files.version("ok.sql"), moves_to=file),))),
        ):
            with pytest.raises(Forbidden):
                attempt(file)


def test_an_edit_of_several_files_is_made_whole_or_not_at_all(root, monkeypatch):
    write(root, a="a", b="b")
    files, edits = ProjectFiles(root), [Edit(file, START, "+") for file in ("a", "deep/new", "b")]
    with pytest.raises(Conflict):
        files.commit(Change("Edit", (FileChange("a", files.version("a"), new="+"), FileChange("b", "older", new="+"))))
    replace = Path.replace

    def failing(self, target):
        if target == root / "b":
            raise OSError(28, "No space left on device")
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(UrsidError, match="No space left"):
            files.apply(edits)
    assert (contents(root), files.undoable()) == ({"a": "a", "b": "b"}, [])
    assert not (root / "deep").exists()
    files.apply(edits)
    assert contents(root) == {"a": "+a", "b": "+b", "deep/new": "+"}


def test_a_change_whose_process_died_is_taken_back_at_the_next_start(root):
    write(root, a="a", b="b")
    program = """
import os, pathlib
from ursid.ranges import Edit, Range
from ursid_editor.files.project_files import ProjectFiles
replace, root = pathlib.Path.replace, pathlib.Path.cwd()
pathlib.Path.replace = lambda self, target: os._exit(7) if target == root / "b" else replace(self, target)
ProjectFiles(root).apply([Edit(file, Range(1, 1, 1, 1), "+") for file in "ab"])
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=root).returncode == 7
    assert (root / "a").read_text() == "+a"
    ProjectFiles(root)
    assert contents(root) == {"a": "a", "b": "b"}


def test_deleting_is_undone_after_a_restart_and_never_over_a_newer_file(root):
    write(root, **{"deep/a": b"\xff\r\n", "real": "x"})
    (root / "deep/a").chmod(0o700)
    (root / "link").symlink_to("real")
    first = delete(ProjectFiles(root), "deep/a")
    delete(ProjectFiles(root), "link")
    assert contents(root) == {"real": "x"}

    files = ProjectFiles(root)
    assert [each.title for each in files.undoable()] == ["Delete link", "Delete deep/a"]
    write(root, **{"deep/a": "newer"})
    with pytest.raises(UrsidError, match=r"deep/a: .* this file is newer"):
        files.undo(first.id)
    assert (root / "deep/a").read_text() == "newer"
    (root / "deep/a").unlink()
    files.undo(first.id)
    assert ((root / "deep/a").read_bytes(), (root / "deep/a").stat().st_mode & 0o777) == (b"\xff\r\n", 0o700)
    files.undo()
    assert (root / "link").readlink() == Path("real")
    with pytest.raises(Missing, match="nothing to undo"):
        files.undo(first.id)


def test_undoing_keeps_what_was_written_since_on_other_lines(root):
    write(root, a="1\r\n2\r\n3\r\n")
    files = ProjectFiles(root)
    files.apply([Edit("a", Range(2, 1, 2, 2), "two")])
    write(root, a="1\r\nTWO\r\n3\r\n")
    with pytest.raises(UrsidError, match="newer"):
        files.undo()
    write(root, a="0\r\n1\r\ntwo\r\n3\r\n4\r\n")
    files.undo()
    assert (root / "a").read_bytes() == b"0\r\n1\r\n2\r\n3\r\n4\r\n"
