"""A uv environment for each distinct set of requirements, built once and then shared."""

import hashlib
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.asset import Asset
from ursid.project.layout import relative, source_files
from ursid.project.python_code import PythonCode
from ursid.project.requirements import Requirements
from ursid_worker.cache import in_use
from ursid_worker.context import StepContext
from ursid_worker.python.bruin_sdk import sdk_packages
from ursid_worker.python.processes import run_process
from ursid_worker.python.uv_settings import UvSettings
from ursid_worker.python.variables import inherited_variables

_OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_STAND_IN = "ursid-stand-in"
_BUILD_LITTER = re.compile(r"(^|/)(build|[^/]+\.egg-info)/")


@frozen
class PythonEnvironment:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.packages.parent.name)))

    @cached_property
    def packages(self) -> Path:
        return next((self.folder / "lib").glob("python3.*")) / "site-packages"


@contextmanager
def environment_for(context: StepContext, requirements: Requirements, extras: list[str]) -> Iterator[PythonEnvironment]:
    """`extras` are packages that Ursid adds to the asset's own."""
    settings = UvSettings.nearest(requirements.working_folder)
    build = _Build(context, requirements, extras, requirements.python_for(context.asset), settings)
    with in_use(link := place_of_environment(context.worker.cache, context.asset, requirements, extras)):
        # The link appears only when the environment is whole, so a build that was cut short is never used.
        if not PythonEnvironment(link).python.exists():
            with _locked(link.with_suffix(".lock"), context):
                if not PythonEnvironment(link).python.exists():
                    build.into(link)
        if (link / _STAND_IN).exists():
            context.output.warn(f"Python {build.python} is not to be had here, so this asset runs on {_OWN_VERSION}.")
        yield PythonEnvironment(link.resolve())


def added_packages(asset: Asset, code: PythonCode, injected: Iterable[Connection]) -> list[str]:
    added, listed = ["pyarrow"] if asset.is_staged else [], code.requirements.packages
    if code.imports_any("renart") and "renart" not in listed:
        added.append("renart")
    if code.imports_any("bruin") and "bruin_sdk" not in listed:
        added += sdk_packages(code, injected)
    return list(dict.fromkeys(added))


def place_of_environment(cache: Path, asset: Asset, requirements: Requirements, extras: list[str]) -> Path:
    """Where it is, once a run has built it."""
    python, settings = requirements.python_for(asset), UvSettings.nearest(requirements.working_folder)
    # With `image` the version is a demand, so such an asset must not share a stand-in's environment.
    is_demand = bool(asset.image) and python != _OWN_VERSION
    digest = hashlib.sha256(f"{python} {is_demand} {extras} {settings.applied}".encode())
    files = requirements.files
    for package in requirements.local_packages:
        below = source_files(package) if package.is_dir() else [package]
        files += [file for file in below if not _BUILD_LITTER.search(relative(file, package))]
    for file in filter(Path.is_file, files):
        with file.open("rb") as content:
            digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return cache / "environments" / digest.hexdigest()[:24]


@contextmanager
def _locked(file: Path, context: StepContext) -> Iterator[None]:
    lock = FileLock(file)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            context.lease.check()
    try:
        yield
    finally:
        lock.release()


@frozen
class _Build:
    context: StepContext
    requirements: Requirements
    extras: list[str]
    python: str
    settings: UvSettings

    def into(self, link: Path) -> None:
        for leftover in link.parent.glob(f"{link.name}-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        folder = link.with_name(f"{link.name}-{uuid.uuid4().hex[:8]}")
        file = self.requirements.file
        if file or self.extras:
            wanted = relative(file, self.context.root) if file else ", ".join(self.extras)
            self.context.output.say(f"Building an environment for {wanted} on Python {self.python}.")
        try:
            self._create(folder)
            self._install(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)

    def _create(self, folder: Path) -> None:
        create = ["venv", "--no-project", "--clear", str(folder), "--python"]
        try:
            self._uv(folder, *create, sys.executable if self.python == _OWN_VERSION else self.python)
        except UrsidError:
            if self.context.asset.image:
                raise
            self._uv(folder, *create, sys.executable)
            (folder / _STAND_IN).touch()

    def _install(self, folder: Path) -> None:
        requirements, python = self.requirements, str(PythonEnvironment(folder).python)
        # Nothing may point back into the project: a run's copy of it is soon gone.
        options = ["--no-editable", "--python", python]
        if requirements.lock_file and not (folder / _STAND_IN).exists():
            self._uv(folder, "sync", "--frozen", "--no-install-project", *options)
        listed = bool(requirements.file) and (not requirements.is_pyproject or "project" in requirements.pyproject)
        if wanted := [*(["-r", str(requirements.file)] if listed else []), *self.extras]:
            self._uv(folder, "pip", "install", *options, *wanted)

    def _uv(self, folder: Path, *arguments: str) -> None:
        from uv import find_uv_bin

        context, said = self.context, bytearray()
        variables = inherited_variables(context) | {"UV_PROJECT_ENVIRONMENT": str(folder), "NO_COLOR": "1"}
        variables.pop("VIRTUAL_ENV", None)
        with TemporaryDirectory(prefix="ursid-") as scratch:
            self.settings.write(config := Path(scratch, "uv.toml"))
            if arguments[0] != "sync":
                # uv then reads this uv.toml instead of the project's, and still merges it with the user's own.
                choice = ["--project", scratch]
            else:
                choice = [] if self.settings.all_apply else ["--config-file", str(config)]
            command = [find_uv_bin(), "--quiet", *choice, *arguments]
            status = run_process(command, self.requirements.working_folder, variables, context.lease, said.extend)
        if status:
            file = self.requirements.file if arguments[0] != "venv" else None
            cause = f"The environment cannot be built.\n{said.decode(errors='replace').strip()[-3000:]}"
            raise UrsidError(cause, file=relative(file, context.root) if file else context.asset.origin.file)
