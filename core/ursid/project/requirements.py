"""What a Python asset asks of its environment."""

import codecs
import json
import re
import tomllib
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.asset import Asset, Kind
from ursid.project.documents import read_text
from ursid.project.layout import relative
from ursid.project.unsaved import is_file

_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(\S.*)")
_LOCAL_PATH = re.compile(r"(?:(?:-e|--editable)[\s=]*|[\w.-]+\s*@\s*)?(?:file:(?://)?)?([./][^\[;]*).*")
_PACKAGE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
DEFAULT_PYTHON = "3.11"
_VERSIONS = [f"3.{minor}" for minor in (*range(11, 20), 10, 9)]


def package_name(requirement: str) -> str:
    """In lower case with underscores. Empty for a line that names none, such as an option."""
    found = _PACKAGE_NAME.match(requirement)
    return re.sub(r"[-.]", "_", found[0].lower()) if found else ""


def requirements_text(path: Path) -> str:
    try:
        return read_text(path, path.name)
    except UrsidError:
        # uv also reads the UTF-16 that PowerShell writes.
        data = path.read_bytes() if path.is_file() else b""
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
        return data.decode(encoding, "replace").replace("\r\n", "\n")


@frozen
class Requirements:
    root: Path
    # A requirements.txt, a pyproject.toml, or nothing.
    file: Path | None

    @classmethod
    def of(cls, asset: Asset, root: Path) -> Self:
        return cls.near(asset.origin.code_file, root)

    @classmethod
    def near(cls, code_file: str, root: Path) -> Self:
        folders = [root / folder for folder in Path(code_file).parents]
        found = (folder / name for name in ("requirements.txt", "pyproject.toml") for folder in folders)
        return cls(root, next((file for file in found if is_file(file)), None))

    @property
    def is_pyproject(self) -> bool:
        return self.file is not None and self.file.name == "pyproject.toml"

    @property
    def working_folder(self) -> Path:
        return self.file.parent if self.file and self.is_pyproject else self.root

    @property
    def lock_file(self) -> Path | None:
        lock = self.working_folder / "uv.lock"
        return lock if self.is_pyproject and lock.is_file() else None

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return self._toml(self.file) if self.file and self.is_pyproject else {}

    @property
    def requires_python(self) -> str:
        return str(self.pyproject.get("project", {}).get("requires-python", ""))

    def python_for(self, asset: Asset) -> str:
        """The version that it is to run on, such as `3.12`."""
        if (image := asset.image) and asset.kind is Kind.PYTHON:
            if not (found := re.fullmatch(r"python:(3\.\d+)(\.\d+)?(-[\w.-]+)?", image.strip())):
                cause = f"The image `{image}` names no version of Python."
                raise UrsidError(cause, "Write it like python:3.12.", asset.origin.file, asset.line("image"))
            return found[1]
        if not (self.file and self.requires_python):
            return DEFAULT_PYTHON
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        try:
            allowed = SpecifierSet(self.requires_python)
        except InvalidSpecifier:
            cause = f"`requires-python` cannot be `{self.requires_python}`."
            raise UrsidError(cause, 'Write it like ">=3.11".', relative(self.file, self.root)) from None
        fitting = (each for each in _VERSIONS if any(allowed.contains(f"{each}.{patch}") for patch in range(40)))
        return next(fitting, DEFAULT_PYTHON)

    @cached_property
    def _listed(self) -> dict[Path, list[str]]:
        """The lines of requirements.txt and of each file that it includes."""
        found: dict[Path, list[str]] = {}
        pending = [self.file] if self.file and not self.is_pyproject else []
        while pending:
            if (file := pending.pop().resolve()) not in found and is_file(file):
                text = requirements_text(file)
                found[file] = [re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()]
                pending += [file.parent / each[1] for each in map(_INCLUDE.match, found[file]) if each]
        return found

    @property
    def _lines(self) -> list[str]:
        return [line for lines in self._listed.values() for line in lines]

    @property
    def files(self) -> list[Path]:
        """Every file that says what to install."""
        return list(self._listed) or [file for file in (self.file, self.lock_file) if file]

    @property
    def wanted(self) -> list[str]:
        """All that decides what gets installed, without comments, layout or order."""
        project, uv = self.pyproject.get("project", {}), self.pyproject.get("tool", {}).get("uv", {})
        lines = [*self._lines, *project.get("dependencies", []), self.requires_python]
        lines += [json.dumps(each, sort_keys=True) for group in self._groups for each in group]
        lines += [json.dumps(each, sort_keys=True, default=str) for each in uv.items()]
        lines += re.findall(r'^name = ".+"\nversion = .+\nsource = .+', self._lock_text, re.MULTILINE)
        return sorted({"".join(line.split()) for line in lines if not _INCLUDE.match(line)} - {""})

    @property
    def _groups(self) -> list[list[Any]]:
        return list(self.pyproject.get("dependency-groups", {}).values())

    @property
    def sources(self) -> dict[str, Any]:
        """By package, where pyproject.toml says to get it."""
        return dict(self.pyproject.get("tool", {}).get("uv", {}).get("sources", {}))

    @property
    def local_packages(self) -> list[Path]:
        """Folders and archives of the project's own that get installed."""
        paths = [each["path"] for each in self.sources.values() if isinstance(each, dict) and "path" in each]
        paths += [found[1].strip() for found in map(_LOCAL_PATH.fullmatch, self._lines) if found]
        paths += re.findall(r'^source = \{ (?:editable|directory) = "([^"]{2,})"', self._lock_text, re.MULTILINE)
        return [self.working_folder / path for path in dict.fromkeys(paths)]

    @cached_property
    def _lock_text(self) -> str:
        return self.lock_file.read_text(encoding="utf-8") if self.lock_file else ""

    @cached_property
    def _locked(self) -> list[tuple[str, str]]:
        """The name and the version of each package in the lock file."""
        return re.findall(r'^name = "(.+)"(?:\nversion = "(.+)")?', self._lock_text, re.MULTILINE)

    @cached_property
    def _constraint_files(self) -> set[Path]:
        includes = ((file, _INCLUDE.match(line)) for file, lines in self._listed.items() for line in lines)
        return {(file.parent / each[1]).resolve() for file, each in includes if each and re.match("--?c", each[0])}

    @cached_property
    def entries(self) -> list[str]:
        """Each requirement or option as it is written, without constraints and dependency groups."""
        lines = [line for file, lines in self._listed.items() if file not in self._constraint_files for line in lines]
        lines += self.pyproject.get("project", {}).get("dependencies", [])
        return [line for line in lines if line and isinstance(line, str) and not _INCLUDE.match(line)]

    @property
    def constraints(self) -> list[str]:
        """What limits the versions of packages, without asking for them."""
        lines = [line for file in sorted(self._constraint_files) for line in self._listed.get(file, [])]
        # A lock file may have a version for each platform.
        times = Counter(name for name, _ in self._locked)
        return lines + [f"{name}=={version}" for name, version in self._locked if version and times[name] == 1]

    @cached_property
    def packages(self) -> set[str]:
        """The names of the packages that are asked for, in lower case with underscores."""
        lines = [*self.entries, *self._lines, *(each for group in self._groups for each in group)]
        lines += [name for name, _ in self._locked]
        return {package_name(line) for line in lines if isinstance(line, str)} - {""}

    def _toml(self, file: Path) -> dict[str, Any]:
        try:
            return tomllib.loads(read_text(file, name := relative(file, self.root)))
        except tomllib.TOMLDecodeError as error:
            raise UrsidError(f"This is not valid TOML: {error}.", file=name) from None
