"""Environments and their connections, from .bruin.yml or a secrets backend."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, TypeAdapter, ValidationError

from ursid.backends.choosing import chosen_backend
from ursid.backends.recent import Recent
from ursid.errors import Problem, ProjectError, UrsidError, did_you_mean, errors_in, listing
from ursid.frozen import frozen
from ursid.options import option
from ursid.platforms import MAYBE_SECRETS
from ursid.project.definition import Definition, OneOrMany
from ursid.project.documents import Document, KeyPath, line_of, read_text, read_yaml
from ursid.project.key_checks import misspelt_keys, refused_keys
from ursid.project.keys import CONFIG_FILE, CONNECTIONS, ENVIRONMENT
from ursid.project.layout import CONFIG_NAME, find_root

if TYPE_CHECKING:
    from ursid.backends.backend import Backend, Secret

A_FILE = "a config file"
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_CONTENT_VARIABLE = "BRUIN_CONFIG_FILE_CONTENT"
_SWITCHES = ("read_only", "use_application_default_credentials")


@cache
def _switch() -> TypeAdapter[bool]:
    return TypeAdapter(bool)


def as_switch(value: object) -> bool:
    try:
        return _switch().validate_python(value.strip() if isinstance(value, str) else value)
    except ValidationError:
        raise ValueError(f"`{value}` is neither true nor false.") from None


def as_prefix(given: str) -> str:
    """As in Bruin, `dev` and `dev_` are the same prefix."""
    return given and given.removesuffix("_") + "_"


def source_of(backend: "Backend | None", file: Path | None) -> str:
    """Where connections come from, in the same words on every machine. Empty if there are none."""
    return str(backend or (A_FILE if file else ""))


@frozen
class Connection:
    name: str
    type: str
    # As the file has them, with `${VAR}` not yet expanded.
    written: dict[str, Any] = field(repr=False)
    config_file: Path
    line: int
    # Its keys that have no effect. An error among them stops any use of it.
    misspelt: tuple[Problem, ...] = ()
    # Its settings that Ursid cannot honour. Code that is handed its fields may, so they only stop Ursid opening it.
    refused: tuple[Problem, ...] = ()
    # Set where it comes from a secrets backend. Then `config_file` only says where relative paths begin.
    kept_in: "Recent[Connection] | None" = field(default=None, repr=False, compare=False)

    @property
    def variables(self) -> set[str]:
        return set() if self.kept_in is not None else set(_REFERENCE.findall(str(self.written)))

    @property
    def max_concurrent_assets(self) -> int | None:
        limit = str(expand(self.written.get("max_concurrent_assets")))
        return int(limit) or None if limit.isdigit() else None

    @property
    def has_ingestr_uri(self) -> bool:
        """Whether, though of a warehouse's type, it is left to the `ingestr` program as a source."""
        return self.type in MAYBE_SECRETS and bool(self.written.get("uri"))

    @cached_property
    def fields(self) -> dict[str, Any]:
        if errors := errors_in(self.misspelt):
            raise ProjectError(errors)
        if unset := sorted(self.variables - os.environ.keys()):
            raise self.error(f"needs the variable {listing(unset)}, which is not set", "Set it, or use --env-file.")
        fields: dict[str, Any] = expand(self.written)
        try:
            fields |= {key: as_switch(fields[key]) for key in _SWITCHES if key in fields}
        except ValueError as error:
            raise self.error(f"has a bad switch: {error}".rstrip(".")) from None
        if str(fields.get("port")).isdigit():
            fields["port"] = int(fields["port"])
        if self.type == "duckdb" and (path := str(fields.get("path", ""))) and not path.startswith(":memory:"):
            fields["path"] = str(self.file_at(path).resolve())
        return fields

    @property
    def service_account(self) -> str:
        """A Google key as JSON, from the file if one is named. Empty where default credentials take precedence."""
        fields = self.fields
        if fields.get("use_application_default_credentials"):
            return ""
        if not (file := fields.get("service_account_file")):
            given = fields.get("service_account_json") or ""
            return given if isinstance(given, str) else json.dumps(given)
        try:
            return self.file_at(file).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise self.error(f"has a `service_account_file` that cannot be read: {error}") from None

    def file_at(self, path: object) -> Path:
        """A path in one of its fields starts at the config file."""
        # Unlike Path's, this leaves the ~ of an unknown user as it is.
        return self.config_file.parent / os.path.expanduser(str(path))  # noqa: PTH111

    def require(self, key: str) -> Any:
        """A field that Ursid needs in order to open it."""
        if self.refused:
            raise ProjectError(self.refused)
        if self.fields.get(key) in (None, ""):
            raise self.error(f"has no `{key}`", "Add it.")
        return self.fields[key]

    def error(self, cause: str, remedy: str = "") -> UrsidError:
        where = self.config_file if self.kept_in is None else self.kept_in.backend
        return UrsidError(f"The connection `{self.name}` {cause}.", remedy, str(where), self.line or None)


class _Verbatim(str):
    """A backend's text, in which `${VAR}` is no reference."""


def _verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _verbatim(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_verbatim(each) for each in value]
    return _Verbatim(value) if isinstance(value, str) else value


def expand(value: Any) -> Any:
    """Fills in each `${VAR}` that is set, and leaves the others as they are."""
    if isinstance(value, dict):
        return {key: expand(each) for key, each in value.items()}
    if isinstance(value, list):
        return [expand(each) for each in value]
    if isinstance(value, _Verbatim):
        return str(value)
    value = getattr(value, "written", value)
    return _REFERENCE.sub(lambda found: os.environ.get(found[1], found[0]), value) if isinstance(value, str) else value


@frozen
class Environment:
    name: str
    schema_prefix: str = ""
    full_refresh_restricted: bool = False
    connections: Mapping[str, Connection] = field(default_factory=dict)
    config_file: Path | None = None
    errors: tuple[Problem, ...] = ()
    backend: "Backend | None" = None

    def among(self, names: Iterable[str]) -> list[Connection]:
        """All connections of a file. Of a backend, which is never listed, those that have these names."""
        if not self.backend:
            return list(self.connections.values())
        return [found for name in sorted(set(names)) if (found := self.connections.get(name))]

    def connection(self, name: str) -> Connection:
        if isinstance(self.connections, Recent):
            self.connections.refresh(name)
        if found := self.connections.get(name):
            return found
        if backend := self.backend:
            raise UrsidError(f"There is no secret `{name}` in {backend}.", backend.remedy_for_missing(name))
        if not self.config_file:
            remedy = f"Create {CONFIG_NAME} in the project root, or give --config-file or --secrets-backend."
            raise UrsidError(f"The connection `{name}` is needed, and there is no {CONFIG_NAME}.", remedy)
        remedy = did_you_mean(name, self.connections, f"Add it, or use one of these: {listing(self.connections)}.")
        raise UrsidError(f"The environment `{self.name}` has no connection `{name}`.", remedy, str(self.config_file))


class _Restrictions(Definition):
    full_refresh_restricted: bool = False


class _EnvironmentEntry(Definition):
    connections: dict[str, Annotated[list[dict[str, Any]], OneOrMany]] = {}
    schema_prefix: str = ""
    config: _Restrictions = Field(default_factory=_Restrictions)


class _ConfigFile(Definition):
    default_environment: str = ""
    environments: dict[str, _EnvironmentEntry | None] = {}


@frozen
class Config:
    file: Path | None = None
    default_environment: str = "default"
    environments: dict[str, Environment] = field(default_factory=dict)
    errors: tuple[Problem, ...] = ()
    # A backend's connections, which take the place of the file's in every environment.
    secrets: Recent[Connection] | None = None
    # A worker without environments of its own goes by its runs'.
    has_any_environment: bool = False

    @classmethod
    def read(cls, file: Path | None, root: Path | None = None) -> Self:
        """A project need not have a config file."""
        _refuse_other_content(file)
        config = cls._from(file) if file else cls()
        if not (backend := chosen_backend()):
            return config
        return replace(
            config, secrets=_secrets_of(backend, config.file or (root or find_root(Path.cwd())) / CONFIG_NAME)
        )

    @classmethod
    def _from(cls, file: Path) -> Self:
        document = read_yaml(file := file.absolute(), str(file))
        read = _ConfigFile.read(document)
        errors = errors_in(misspelt_keys(document, CONFIG_FILE))
        environments = {
            name: _environment(name, entry or _EnvironmentEntry(), document)
            for name, entry in read.environments.items()
        }
        only = next(iter(environments)) if len(environments) == 1 else "default"
        return cls(file, expand(read.default_environment) or only, environments, tuple(errors))

    @property
    def backend(self) -> "Backend | None":
        return None if self.secrets is None else self.secrets.backend

    @property
    def source(self) -> str:
        return source_of(self.backend, self.file)

    def for_a_workers_run(self) -> Self:
        """No run begins with a secret that was read before it."""
        return replace(self, has_any_environment=True, secrets=None if self.secrets is None else self.secrets.emptied())

    def environment(self, name: str = "") -> Environment:
        found = self._in_the_file(name)
        if self.secrets is None:
            return found
        # Whoever asks for `dev` expects other tables, and would get the backend's with no prefix.
        if not (self.environments or self.has_any_environment or found.name == self.default_environment):
            remedy = f"A backend has no environments. Leave out --environment, or define it in {CONFIG_NAME}."
            raise UrsidError(f"There is no environment `{found.name}`.", remedy)
        return replace(found, connections=self.secrets, backend=self.backend)

    def _in_the_file(self, name: str) -> Environment:
        if self.errors:
            raise ProjectError(self.errors)
        name = name or self.default_environment
        if found := self.environments.get(name):
            if found.errors:
                raise ProjectError(found.errors)
            if unset := _REFERENCE.findall(found.schema_prefix):
                cause = f"The `schema_prefix` of `{name}` needs the variable {listing(unset)}, which is not set."
                raise UrsidError(cause, "Set it, or use --env-file.", str(self.file))
            return found
        if not self.environments:
            return Environment(name, config_file=self.file)
        remedy = f"Choose one with {option('environment')}: {listing(self.environments)}."
        raise UrsidError(f"There is no environment `{name}`.", remedy, str(self.file))

    @property
    def connections(self) -> list[Connection]:
        """The file's, and each that this process has ever read from its backend."""
        written = [each for environment in self.environments.values() for each in environment.connections.values()]
        return written if self.secrets is None else [*written, *self.secrets.history()]


def _secrets_of(backend: "Backend", config_file: Path) -> Recent[Connection]:
    def as_connection(secret: "Secret", kept_in: Recent[Connection]) -> Connection:
        written = _verbatim(secret.details)
        problems = _key_problems(secret.type, Document(f"{backend}, secret `{secret.name}`", written))
        return Connection(secret.name, secret.type, written, config_file, 0, *problems, kept_in)

    return Recent(backend, as_connection)


def _refuse_other_content(file: Path | None) -> None:
    """Bruin takes its connections from that variable, whatever the file says."""
    content = os.environ.get(_CONTENT_VARIABLE, "").strip()
    if content and not (file and read_text(file, str(file)).strip() == content):
        remedy = f"Write its value to {file or CONFIG_NAME}, or unset it."
        raise UrsidError(f"{_CONTENT_VARIABLE} is set, and Ursid reads connections from a file only.", remedy)


def _environment(name: str, entry: _EnvironmentEntry, document: Document) -> Environment:
    connections = dict[str, Connection]()
    for kind, each in entry.connections.items():
        for index, written in enumerate(each):
            found = _connection(kind, written, document, ("environments", name, "connections", kind, index))
            if (first := connections.setdefault(found.name, found)) is not found:
                remedy = f"Rename this one or the one on line {first.line}."
                raise UrsidError(f"Two connections are called `{found.name}`.", remedy, document.file, found.line)
    prefix = as_prefix(expand(entry.schema_prefix))
    errors = tuple(misspelt_keys(document, ENVIRONMENT, ("environments", name), strict=True))
    return Environment(name, prefix, entry.config.full_refresh_restricted, connections, Path(document.file), errors)


def _connection(kind: str, written: dict[str, Any], document: Document, path: KeyPath) -> Connection:
    line = line_of(document.lines, path)
    if not (name := str(written.get("name") or "")):
        raise UrsidError("This connection has no `name`.", "Add one.", document.file, line)
    lines = {key: line_of(document.lines, (*path, key)) for key in written}
    problems = _key_problems(kind, Document(document.file, written, lines | {"": line}))
    return Connection(name, kind, written, Path(document.file), line, *problems)


def _key_problems(kind: str, own: Document) -> tuple[tuple[Problem, ...], tuple[Problem, ...]]:
    keys = CONNECTIONS.get(kind)
    misspelt, refused = (tuple(check(own, keys)) if keys else () for check in (misspelt_keys, refused_keys))
    if kind in MAYBE_SECRETS:
        errors = errors_in(misspelt)
        misspelt, refused = tuple(each for each in misspelt if each not in errors), (*errors, *refused)
    return misspelt, refused
