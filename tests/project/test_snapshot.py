import io
import subprocess
import tarfile
from hashlib import sha256

import duckdb
import pytest

from ursid.errors import UrsidError
from ursid.requesting import new_request
from ursid.runs import snapshot_key
from ursid.snapshot import unpack_snapshot, upload_snapshot
from ursid.storage import FolderStorage
from ursid.workspace import Workspace

KEY = "-----BEGIN " + "PRIVATE KEY-----\\nMIIEvQIBADANBg"


def upload(project, storage):
    workspace = Workspace.around(project.root, None)
    return upload_snapshot(workspace.load(new_request())[1], workspace.root, workspace.config, storage, [])


@pytest.fixture
def storage(tmp_path):
    return FolderStorage(tmp_path / "storage")


@pytest.mark.parametrize("with_git", [True, False])
def test_a_snapshot_holds_the_code_and_the_seeds_and_nothing_private(duck, storage, tmp_path, with_git):
    if with_git:
        subprocess.run(["git", "init", "-q"], cwd=duck.root, check=True)
    (tmp_path / "outside.csv").write_text("n\n1\n")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/secret.txt").write_text("secret")
    duck.yaml("s.far", "seed", parameters={"path": "../../outside.csv"})
    duck.seed("s.near", "n\n1\n")
    files = {".gitignore": "*.csv\nbuild/", ".ursidignore": "notes/", "account.json": f'{{"private_key": "{KEY}"}}'}
    for name in ("lib/code.py", "other.csv", "build/x", "notes/x", ".env", "lib/.env.prod", "a.key", "lib/.bruin.yml"):
        duck.write(name, "text")
    for name, content in files.items():
        duck.write(name, content)
    duckdb.connect(duck.root / "data.db").close()
    for link, target in {
        "in.py": "lib/code.py",
        "out.txt": "../elsewhere/secret.txt",
        "dir": "../elsewhere",
        "env": ".env",
    }.items():
        (duck.root / link).symlink_to(target)

    run = upload(duck, storage)
    unpack_snapshot(run.snapshot, storage, copy := tmp_path / "copy")
    assert {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()} == {
        *(".gitignore", ".ursidignore", "pipeline.yml", "lib/code.py", "in.py", run.moved_seeds["s.far"]),
        *("assets/s.far.asset.yml", "assets/s.near.asset.yml", "assets/s.near.csv"),
    }


def test_a_snapshot_is_named_by_its_content(duck, storage):
    duck.write("lib.py", "one")
    first = upload(duck, storage).snapshot
    duck.write("lib.py", "two")
    assert upload(duck, storage).snapshot != first
    duck.write("lib.py", "one")
    assert upload(duck, storage).snapshot == first


def test_a_project_past_the_limit_is_refused_with_its_largest_files(duck, storage):
    with (duck.root / "dump.bin").open("wb") as file:
        file.truncate(201_000_000)
    with pytest.raises(UrsidError, match=r"(?s)201.0 MB  dump.bin.*\.ursidignore"):
        upload(duck, storage)


def test_a_snapshot_cannot_unpack_outside_its_folder(storage, tmp_path):
    with tarfile.open(archive := tmp_path / "bad.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    digest = sha256(archive.read_bytes()).hexdigest()
    storage.put(snapshot_key(digest), archive)
    with pytest.raises(UrsidError, match="no file of a project"):
        unpack_snapshot(digest, storage, tmp_path / "copy")
    assert not (tmp_path / "escaped").exists()
