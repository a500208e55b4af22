"""From a command's path and flags to a pipeline that is ready to be used."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from ursid import git
from ursid.config import Config
from ursid.errors import ProjectError, UrsidError, UsageError, did_you_mean, errors_in, listing
from ursid.frozen import frozen
from ursid.project.asset import Asset
from ursid.project.documents import Document, read_yaml
from ursid.project.layout import find_config, find_pipeline, find_root, pipelines_meant, relative
from ursid.project.loading import LoadedPipeline, load_pipeline, read_settings
from ursid.project.pipeline import Pipeline, PipelineFile
from ursid.project.variables import declared_overrides, refuse_undeclared, variants_of
from ursid.requesting import new_request
from ursid.runs import RunRequest, RunSpec, new_run_id


def absolute(path: Path | None) -> Path:
    """Resolves links in the folders only, since an asset's file may itself be a link."""
    path = Path(os.path.abspath(path or "."))  # noqa: PTH100
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def variables_in(file: Path | None) -> dict[str, str]:
    if not file:
        return {}
    from dotenv import dotenv_values

    if not file.is_file():
        raise UsageError(f"There is no file {file}.", "Check --env-file.")
    values = dotenv_values(file, interpolate=False, encoding="utf-8-sig")
    return {name: value for name, value in values.items() if value is not None}


def load_env_file(file: Path | None) -> None:
    for name, value in variables_in(file).items():
        os.environ.setdefault(name, value)


@frozen
class Workspace:
    pipeline_file: Path
    root: Path
    config: Config

    @classmethod
    def around(cls, path: Path, config_file: Path | None) -> Self:
        file = find_pipeline(path)
        root = find_root(file)
        return cls(file, root, Config.read(config_file or find_config(file), root))

    @classmethod
    def all_at(cls, paths: Sequence[Path], config_file: Path | None) -> list[Self]:
        """One for each pipeline that the paths mean."""
        files = dict.fromkeys(file for path in paths for file in pipelines_meant(path))
        found = [cls.around(file, config_file) for file in files]
        if len(roots := dict.fromkeys(os.path.relpath(each.root) for each in found)) > 1:
            remedy = "Give one project at a time. A project is a git repository, or a folder with a .bruin.yml."
            raise UsageError(f"These pipelines are of different projects: {listing(roots)}.", remedy)
        return found

    @cached_property
    def document(self) -> Document:
        return read_yaml(self.pipeline_file, relative(self.pipeline_file, self.root))

    @property
    def variants(self) -> list[str]:
        return variants_of(self.document) or [""]

    def load(self, request: RunRequest) -> tuple[LoadedPipeline, RunSpec]:
        # A mistake in the environment is told of before the files are read.
        self.config.environment(request.environment)
        loaded = load_pipeline(self.pipeline_file, self.root, request.variant, request.overrides)
        return loaded, self.run_of(loaded.pipeline, request)

    def run_of(self, pipeline: Pipeline, request: RunRequest) -> RunSpec:
        environment = self.config.environment(request.environment)
        return RunSpec(
            id=new_run_id(request),
            request=request.model_copy(update={"environment": environment.name}),
            pipeline=pipeline,
            schema_prefix=environment.schema_prefix,
            full_refresh_restricted=environment.full_refresh_restricted,
            commit_hash=git.commit_hash(self.root),
        )

    def settings(self, variant: str = "") -> list[PipelineFile]:
        """What pipeline.yml says, in that variant or else in each."""
        return [read_settings(self.document, each)[0] for each in ([variant] if variant else self.variants)]

    def request(
        self, start_date: str, end_date: str, variant: str, overrides: list[str], **flags: object
    ) -> RunRequest:
        """For a run whose dates are in the pipeline's zone."""
        zone = read_settings(self.document, variant, declared_overrides(self.document, overrides))[0].zone_name
        return new_request(start_date, end_date, variant=variant, overrides=overrides, timezone=zone, **flags)

    def pipeline_names(self, variant: str = "") -> list[str]:
        return [each.name for each in self.settings(variant)]

    def selected_paths(self, paths: list[Path]) -> list[str]:
        """Those of the paths that narrow the pipeline down to some of its assets."""
        folder = self.pipeline_file.parent
        whole = (self.pipeline_file, folder / "assets", *self.pipeline_file.parents)
        if all(path in whole for path in paths):
            # The usual case, in which the project need not be searched again for each of its pipelines.
            return []
        paths = [path for path in paths if self.pipeline_file in pipelines_meant(path)]
        return [] if any(path in whole for path in paths) else [relative(path, self.root) for path in paths]


def readings(
    workspaces: Sequence[Workspace], variant: str, overrides: Sequence[str]
) -> Iterator[tuple[Workspace, str, list[str]]]:
    """Each pipeline with a variant and its `--var`. Among several, a flag is for those that it fits."""
    if len(workspaces) == 1:
        yield workspaces[0], variant, list(overrides)
        return
    refuse_undeclared([each.document for each in workspaces], overrides)
    if variant and not any(variants_of(each.document) for each in workspaces):
        raise UsageError("None of these pipelines has variants.", "Leave out --variant.")
    for workspace in workspaces:
        for each in [variant] if variant and variants_of(workspace.document) else workspace.variants:
            yield workspace, each, declared_overrides(workspace.document, overrides)


def find_asset(loaded: LoadedPipeline, given: str) -> Asset:
    """The asset with that path or name."""
    file = relative(absolute(Path(given)), loaded.root)
    for asset in loaded.pipeline.assets:
        if file in (asset.origin.file, asset.origin.code_file):
            return asset
    if given in loaded.pipeline.by_name:
        return loaded.pipeline.by_name[given]
    if own := errors_in(each for each in loaded.problems if each.file == file or given in loaded.broken_names):
        raise ProjectError(own)
    remedy = did_you_mean(given, loaded.pipeline.by_name, "Give an asset's name, or a file with a @bruin header.")
    raise UrsidError(f"`{given}` is not an asset of the pipeline `{loaded.pipeline.name}`.", remedy)


def place_of(given: str) -> Path:
    """Where to look for the pipeline of an asset that is given by path or by name."""
    is_path = Path(given).exists() or "/" in given
    return absolute(Path(given) if is_path else None)
