"""The BigQuery emulator `local-bigquery`, installed once into the user's cache folder."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from support.servers import Server, free_port
from support.strict_bigquery import StrictBigQuery

# The last number goes up when the patches change.
_HOME = user_cache_path("ursid-tests") / "local-bigquery-0.3.2-patches-2"
# Its DuckDB extensions come as packages, since it could not download them here.
_PACKAGES = ["local-bigquery==0.3.2", "duckdb==1.5.5"]
_PACKAGES += [f"duckdb-extension-{name}==1.5.5" for name in ("icu", "spatial", "ducklake")]
_IN_NO_TRANSACTION = 'len({cur.execute("SELECT current_transaction_id()").fetchone() for _ in "12"}) == 2'
_NO_RESULTS = "DROP SCHEMA emulator._results CASCADE; CREATE SCHEMA emulator._results"
_TAKING_TURNS = (r"(?m)^def create\(", '@database.writing("create")\ndef create(')
# Where the emulator fails and BigQuery does not: MERGE in a transaction, BYTES from Parquet, and creating one
# thing twice at once.
_PATCHES = [
    ("jobs/merge.py", r"(?m)^ +owned = True\n", ""),
    ("jobs/merge.py", r'cur\.execute\("BEGIN"\)', f'if owned := {_IN_NO_TRANSACTION}: cur.execute("BEGIN")'),
    ("jobs/load.py", r"from_base64\(\{expression\}\)", "CAST({expression} AS BLOB)"),
    ("catalog/datasets.py", *_TAKING_TURNS),
    ("catalog/tables.py", *_TAKING_TURNS),
    ("jobs/query.py", r"= _run\(", '= (database.writing("create")(_run) if tree.args.get("exists") else _run)('),
    # It keeps each query's result as a table, and every request slows down as they pile up. They go with a dataset.
    (
        "catalog/datasets.py",
        r"(?m)^    forget\(project_id, dataset_id\)$",
        rf"\g<0>; database.execute({_NO_RESULTS!r})",
    ),
]


def _install():
    pyenv = sorted(Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/3.13*/bin/python"))
    uv, venv = find_uv_bin(), _HOME / "venv"
    if subprocess.run(
        [uv, "venv", "-q", "--clear", "--no-project", "-p", pyenv[-1] if pyenv else "3.13", venv]
    ).returncode:
        pytest.skip("NOT TESTED: the BigQuery emulator needs Python 3.13. Get it with `uv python install 3.13`.")
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", venv, *_PACKAGES], check=True)
    packages = venv / "lib/python3.13/site-packages"
    for extension in packages.glob("duckdb_extension_*/extensions/*/*.duckdb_extension"):
        code = "import duckdb, sys; duckdb.connect().install_extension(sys.argv[1])"
        subprocess.run([venv / "bin/python", "-c", code, extension], env={"HOME": str(_HOME)}, check=True)
    for name, old, new in _PATCHES:
        text = (file := packages / "local_bigquery" / name).read_text()
        # uv links files from its cache, which must not change with them.
        file.unlink()
        file.write_text(re.sub(old, new, text))
    (_HOME / "ready").touch()


class BigQueryEmulator(Server):
    project = "test-project-1"

    @property
    def endpoint(self):
        return self.strict.endpoint

    def start(self):
        _HOME.mkdir(parents=True, exist_ok=True)
        with FileLock(_HOME / "lock"):
            if not (_HOME / "ready").exists():
                _install()
        self._data = tempfile.mkdtemp(prefix="ursid-bigquery-")
        where = ["--host", "127.0.0.1", "--port", self.port, "--grpc-port", free_port(), "--data-dir", self._data]
        self._launch(_HOME / "venv/bin/local-bigquery", *where, "--project", self.project, env={"HOME": str(_HOME)})
        self.strict = StrictBigQuery(f"http://127.0.0.1:{self.port}", self.project)

    def stop(self):
        self.strict.__exit__()
        super().stop()
        shutil.rmtree(self._data, ignore_errors=True)
