import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from ursid.errors import UrsidError

_STARTER = Path(__file__).parent.parent / "starter"
_CONFIG = """\
default_environment: default
environments:
  default:
    connections:
      duckdb:
        - name: duckdb-default
          path: warehouse.duckdb
"""


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where the new pipeline goes.")] = Path("pipeline"),
) -> None:
    """Create a small pipeline to start from."""
    from ursid.config import Config
    from ursid.project.layout import CONFIG_NAME, find_config
    from ursid.workspace import absolute

    place = absolute(folder)
    if taken := [name for name in ("pipeline.yml", "pipeline.yaml", "assets") if (place / name).exists()]:
        raise UrsidError(f"{folder / taken[0]} exists already.", "Choose another folder.")
    shutil.copytree(_STARTER, place / "assets", ignore=shutil.ignore_patterns("__pycache__"))
    settings = f"name: {json.dumps(place.name)}\nschedule: daily\n\ndefault_connections:\n  duckdb: duckdb-default\n"
    (place / "pipeline.yml").write_text(settings, encoding="utf-8")
    print(f"Created a pipeline in {folder}.")
    if not (config := find_config(place)):
        (place / CONFIG_NAME).write_text(_CONFIG, encoding="utf-8")
        with (place / ".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write(f"\n{CONFIG_NAME}\n*.duckdb\n*.duckdb.wal\n__pycache__/\n")
    elif "duckdb-default" not in Config.read(config).environment().connections:
        print(f"It needs a DuckDB connection called duckdb-default. Add one to {os.path.relpath(config)}.")
    print(f"\nRun it:  ursid run {shlex.quote(str(folder))}")
