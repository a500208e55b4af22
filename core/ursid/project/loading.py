"""From a pipeline's folder to a `Pipeline`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ursid.errors import Problem
from ursid.project.asset_files import AssetReader, Outcome, fill_templates
from ursid.project.documents import Document, read_text, read_yaml
from ursid.project.glossary import Glossary
from ursid.project.keeping import Kept
from ursid.project.key_checks import misspelt_keys
from ursid.project.keys import PIPELINE
from ursid.project.keys_in_use import default_problems
from ursid.project.layout import is_source, relative, source_files
from ursid.project.pipeline import Pipeline, PipelineFile
from ursid.project.unsaved import is_folder, never_saved
from ursid.project.variables import resolve_variables

_PIPELINE_TEMPLATES = ("name", "schedule", "timezone", "start_date", "default_connections")


@dataclass
class LoadedPipeline:
    root: Path
    pipeline: Pipeline
    problems: list[Problem]
    # What the files that could not be read seem to be called, so that their dependents are not blamed too.
    broken_names: set[str] = field(default_factory=set)
    # By file, the headers that have `unit_tests`. Those are read apart, and never travel with a run.
    tested_headers: dict[str, Document] = field(default_factory=dict)


def read_settings(
    document: Document, variant: str, overrides: Sequence[str] = ()
) -> tuple[PipelineFile, dict[str, Any], list[Problem]]:
    """pipeline.yml, the values of its variables, and what is wrong with them but leaves them readable."""
    variables, warnings = resolve_variables(document, variant, overrides)
    named = document.holding(document.data | {"name": document.data.get("name") or document.data.get("id")})
    settings = PipelineFile.read(fill_templates(named, _PIPELINE_TEMPLATES, {"var": variables, "variant": variant}))
    return settings, variables, [*warnings, *misspelt_keys(document, PIPELINE)]


def load_pipeline(
    file: Path, root: Path, variant: str = "", overrides: Sequence[str] = (), kept: Kept[Outcome] | None = None
) -> LoadedPipeline:
    """Raises if pipeline.yml itself is wrong. What is wrong with an asset's file is among the result's problems."""
    document = read_yaml(file, relative(file, root))
    settings, variables, problems = read_settings(document, variant, overrides)
    values = {"var": variables, "variant": variant}
    reader = AssetReader(root, file.parent / "assets", settings.default, values, Glossary.find(root, file.parent))
    if not is_folder(reader.folder):
        problems.append(document.problem((), "There is no assets/ folder beside this file.", "Create it."))
    paths, unlisted = listing = (kept and kept.listing) or _listing(reader.folder, root)
    if kept:
        kept.listing = listing
        # As text, since 1, 1.0 and true are equal.
        kept.rest_on(repr(reader))
    problems += unlisted
    outcomes = [kept.get(each, reader.outcome, Outcome.also_read) if kept else reader.outcome(each) for each in paths]
    assets = [each.asset for each in outcomes if each.asset]
    problems += (problem for each in outcomes for problem in each.problems)
    in_use = {asset.origin.code_file for asset in assets}
    problems += (each.passed_over for each in outcomes if each.passed_over and each.passed_over.file not in in_use)
    broken = {name for each in outcomes for name in each.likely_names}
    tested = {each.tested_header.file: each.tested_header for each in outcomes if each.tested_header}
    macro_files = (path for path in _files_in(file.parent / "macros") if path.suffix == ".sql")
    macros = {(name := relative(path, root)): read_text(path, name) for path in macro_files}
    pipeline = Pipeline(
        file=document.file, settings=settings, variant=variant, variables=variables, macros=macros, assets=assets
    )
    return LoadedPipeline(root, pipeline, [*problems, *default_problems(document, pipeline)], broken, tested)


def _listing(folder: Path, root: Path) -> tuple[list[Path], list[Problem]]:
    errors: list[OSError] = []
    paths = _files_in(folder, errors.append)
    return paths, [_closed_folder(Path(each.filename), root) for each in errors if isinstance(each, PermissionError)]


def _closed_folder(folder: Path, root: Path) -> Problem:
    """A warning only, since it may hold nothing but another user's data."""
    cause = "This folder cannot be read, so any assets in it are left out."
    return Problem(cause, "Check its permissions.", relative(folder, root), severity="warning")


def _files_in(folder: Path, on_error: Callable[[OSError], object] | None = None) -> list[Path]:
    saved = list(source_files(folder, on_error))
    if new := [path for path in never_saved(folder) if is_source(relative(path, folder))]:
        return sorted([*saved, *new], key=lambda path: (path.parent.parts, path.name))
    return saved
