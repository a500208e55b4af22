"""What a Python file can import when its asset runs."""

import ast
import os
import re
from contextlib import suppress
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.asset import Asset, Kind
from ursid.project.python_code import PythonCode, read_module
from ursid.project.requirements import DEFAULT_PYTHON, Requirements
from ursid.project.unsaved import overlaid, unsaved_texts
from ursid_editor.project.open_project import OpenProject
from ursid_editor.python.downloads import Download
from ursid_worker.python.environments import PythonEnvironment, added_packages, place_of_environment

_IMPORT = re.compile(r"^[ \t]*((?:from [\w.]+ )?import (?:\([^()]*\)|.*))", re.MULTILINE)


@frozen
class Surroundings:
    requirements: Requirements
    # The environment that a run has built, or else what to fetch in its place.
    packages: PythonEnvironment | Download
    imported: tuple[str, ...]
    first_folders: tuple[str, ...]
    last_folders: tuple[str, ...]


def importer_of(project: OpenProject, file: str) -> str:
    """The file of the nearest asset that imports the module. Empty if none does."""
    assets = [each for pipeline in project.pipelines for each in pipeline.run.pipeline.assets]
    assets.sort(key=lambda each: -len(os.path.commonpath([each.origin.code_file, file])))
    for asset in assets:
        if asset.kind is Kind.PYTHON and project.root / file in _code_of(project, asset).modules:
            return asset.origin.file
    return ""


def surroundings_of(project: OpenProject, file: str, asset_run: AssetInRun | None, cache: Path) -> Surroundings:
    """The requirements are read from the disk, since half a name is another package."""
    code = _code_of(project, asset_run.asset) if asset_run else None
    requirements = code.requirements if code else Requirements.near(file, project.root)
    folder, local = requirements.working_folder, []
    packages: PythonEnvironment | Download = Download(DEFAULT_PYTHON, (), ())
    # Requirements that cannot be read are among the file's problems.
    with suppress(UrsidError):
        local = [path for each in requirements.local_packages for path in (each / "src", each) if path.is_dir()]
        if asset_run and code:
            packages = _packages_of(project, asset_run, code, cache)
        else:
            packages = Download.of(requirements, DEFAULT_PYTHON, [])
    inherited = [folder / each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    last = [folder / "src"]
    if "sys.path" in project.text(file) + project.text(asset_run.asset.origin.code_file if asset_run else file):
        last += [project.root / parent for parent in Path(file).parents]
    imported = tuple(dict.fromkeys(each.package for each in code.imports)) if code else ()
    first = [folder, *inherited, *map(Path.resolve, local)]
    return Surroundings(requirements, packages, imported, tuple(map(str, first)), tuple(map(str, last)))


def _packages_of(
    project: OpenProject, asset_run: AssetInRun, code: PythonCode, cache: Path
) -> PythonEnvironment | Download:
    asset, connections = asset_run.asset, []
    if pipeline := project.pipeline_of(asset.origin.file):
        environment = pipeline.workspace.config.environment(asset_run.run.request.environment)
        # A keystroke does not call on a secrets backend.
        known = {} if environment.backend else environment.connections
        connections = [known[name] for name in asset_run.injected.values() if name in known]
    extras = added_packages(asset, code, connections)
    built = PythonEnvironment(place_of_environment(cache, asset, code.requirements, extras))
    return (
        built if built.python.exists() else Download.of(code.requirements, code.requirements.python_for(asset), extras)
    )


def _code_of(project: OpenProject, asset: Asset) -> PythonCode:
    """While a line is half typed, the file's imports stand in for it."""
    path = project.root / asset.origin.code_file
    with project.overlaid():
        mended = {} if read_module(path).is_readable else {str(path): _imports_in(project.text(asset.origin.code_file))}
        with overlaid({**unsaved_texts(), **mended}):
            return PythonCode(asset, project.root)


def _imports_in(text: str) -> str:
    whole = []
    for statement in _IMPORT.findall(text):
        with suppress(SyntaxError, ValueError):
            whole.append(ast.unparse(ast.parse(statement)))
    return "\n".join(whole)
