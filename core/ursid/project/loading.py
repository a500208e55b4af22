"""From a pipeline's folder to a `Pipeline`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ursid.errors import Problem, ProjectError, UrsidError
from ursid.frozen import frozen
from ursid.project.asset import Asset, Kind, Origin, kind_of
from ursid.project.defaults import with_default_hooks, with_defaults
from ursid.project.documents import MAX_BYTES, Document, line_of, read_text, read_yaml
from ursid.project.glossary import Glossary
from ursid.project.headers import Header, find_header
from ursid.project.key_checks import misspelt_keys
from ursid.project.keys import PIPELINE
from ursid.project.keys_in_use import asset_key_problems, default_problems
from ursid.project.layout import is_source, relative, source_files
from ursid.project.pipeline import Pipeline, PipelineFile
from ursid.project.unsaved import is_folder, never_saved, unsaved_bytes
from ursid.project.variables import resolve_variables
from ursid.templating.renderer import Renderer

# Keys whose templates are filled in at once, from the variables alone. The others wait for a window.
_PIPELINE_TEMPLATES = ("name", "schedule", "timezone", "start_date", "default_connections")
_ASSET_TEMPLATES = (
    *("name", "type", "uri", "connection", "depends", "tags"),
    *("secrets", "image", "instance", "start_date"),
)
_INGESTR_TEMPLATES = (
    *("source_connection", "destination", "destination_connection"),
    *("incremental_key", "incremental_strategy"),
)
_INGESTR_STRATEGIES = {"replace": "create+replace", "none": "create+replace", "scd2": "scd2_by_column"}
_INGESTR_OPTIONS = ("incremental_key", "partition_by", "cluster_by")
_CODE_SUFFIXES = (".sql", ".py")
_MARKER = re.compile(rb"(?<!\w)@bruin")
# A file that is neither SQL nor Python may be a large seed, and a header would be at its top.
_TOP_BYTES = 4096
_YAML_ASSET = re.compile(r"(^|\.)(asset|task)\.ya?ml$")
_TYPE_LINE = re.compile(rb"""(?:^|[{,])\W{0,3}type["']?[ \t]*:[ \t]*["']?([\w.]+)""", re.MULTILINE)
_NAME_LINE = re.compile(r"""^\W*(?:@bruin\.)?name:[ \t]*["']?([^\s"',]+)""", re.MULTILINE)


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
    settings = PipelineFile.read(_fill_templates(named, _PIPELINE_TEMPLATES, {"var": variables, "variant": variant}))
    return settings, variables, [*warnings, *misspelt_keys(document, PIPELINE)]


def load_pipeline(file: Path, root: Path, variant: str = "", overrides: Sequence[str] = ()) -> LoadedPipeline:
    """Raises if pipeline.yml itself is wrong. What is wrong with an asset's file is among the result's problems."""
    document = read_yaml(file, relative(file, root))
    settings, variables, problems = read_settings(document, variant, overrides)
    values = {"var": variables, "variant": variant}
    reader = _AssetReader(root, file.parent / "assets", settings.default, values, Glossary.find(root, file.parent))
    assets, broken, others, tested = [], set[str](), [], {}
    if not is_folder(reader.folder):
        problems.append(document.problem((), "There is no assets/ folder beside this file.", "Create it."))
    for path in _files_in(reader.folder):
        try:
            if header := reader.header_of(path):
                asset, found = reader.read(path, header)
                assets.append(asset)
                problems += found
                if "unit_tests" in header.document.data:
                    tested[asset.origin.file] = header.document
            else:
                others.append(path)
        except UrsidError as error:
            problems += error.problems
            broken |= reader.likely_names(path)
    problems += _passed_over(others, assets, root)
    macro_files = (path for path in _files_in(file.parent / "macros") if path.suffix == ".sql")
    macros = {(name := relative(path, root)): read_text(path, name) for path in macro_files}
    pipeline = Pipeline(
        file=document.file, settings=settings, variant=variant, variables=variables, macros=macros, assets=assets
    )
    return LoadedPipeline(root, pipeline, [*problems, *default_problems(document, pipeline)], broken, tested)


def _files_in(folder: Path) -> list[Path]:
    saved = list(source_files(folder))
    if new := [path for path in never_saved(folder) if is_source(relative(path, folder))]:
        return sorted([*saved, *new], key=lambda path: (path.parent.parts, path.name))
    return saved


def _passed_over(paths: list[Path], assets: list[Asset], root: Path) -> Iterator[Problem]:
    """A warning for each file that made no asset, and seems to have been meant to."""
    in_use = {asset.origin.code_file for asset in assets}
    for path in paths:
        text = _opening(path, MAX_BYTES if path.suffix.lower() in _CODE_SUFFIXES else _TOP_BYTES)
        if (marker := _MARKER.search(text)) and (file := relative(path, root)) not in in_use:
            remedy = 'An asset is a .sql file that begins with `/* @bruin`, or a .py file that begins with `"""@bruin`.'
            line = text.count(b"\n", 0, marker.start()) + 1
            yield Problem("This file mentions `@bruin`, but makes no asset.", remedy, file, line, "warning")


@frozen
class _AssetReader:
    root: Path
    folder: Path
    defaults: dict[str, Any]
    values: dict[str, Any]
    glossary: Glossary

    def header_of(self, path: Path) -> Header | None:
        file, suffix = relative(path, self.root), path.suffix.lower()
        if suffix in _CODE_SUFFIXES:
            return find_header(read_text(path, file), file, suffix) if b"@bruin" in _opening(path) else None
        if _YAML_ASSET.search(path.name):
            return Header(read_yaml(path, file), "")
        if suffix in (".yml", ".yaml") and any(map(_is_asset_type, _TYPE_LINE.findall(_opening(path)))):
            document = read_yaml(path, file)
            return Header(document, "") if _is_asset_type(str(document.data.get("type")).encode()) else None
        return None

    def read(self, path: Path, header: Header) -> tuple[Asset, list[Problem]]:
        document, code, body = header.document, path, header.body
        if run := document.data.get("run"):
            code = path.parent / str(run)
            body = read_text(code, relative(code, self.root))
        is_python = code.suffix.lower() == ".py"
        data = with_defaults(document.data, self.defaults)
        if "name" not in data:
            data["name"] = self._name_from(path)
        if is_python and not document.data.get("type"):
            data["type"] = "python"
        if is_python and header.has_sql_comments:
            is_python = False
            if kind_of(str(data["type"]).lower()) is Kind.PYTHON:
                remedy = 'Put it between `"""@bruin` and `@bruin"""`.'
                raise ProjectError([document.problem((), "Python cannot run a header in SQL's comments.", remedy)])
        data["origin"] = Origin(
            file=document.file,
            lines={key: line for key, line in document.lines.items() if not key.startswith("unit_tests.")},
            code_file=relative(code, self.root),
            sql="" if is_python else body,
        )
        data = _fill_templates(document.holding(data), _ASSET_TEMPLATES, self.values).data
        data = self._with_ingestr_options(with_default_hooks(data, self.defaults), document)
        asset = Asset.read(filled := self.glossary.extend(document.holding(data)))
        if is_python != (asset.kind is Kind.PYTHON) and asset.kind in (Kind.PYTHON, Kind.SQL):
            remedy = "Python assets are .py files, and SQL assets are .sql files."
            raise ProjectError([asset.problem(("type",), f"This file cannot be of type `{asset.type}`.", remedy)])
        return asset, list(asset_key_problems(asset, document, filled))

    def _with_ingestr_options(self, data: dict[str, Any], document: Document) -> dict[str, Any]:
        """What Bruin loads with ingestr can say in `parameters` what others say in `materialization`."""
        kind, given = kind_of(str(data.get("type")).strip().lower()), data.get("parameters")
        how = data.get("materialization") or {}
        how = {"type": how} if isinstance(how, str) else how
        if not (isinstance(given, dict) and isinstance(how, dict)):
            return data
        is_table = kind is Kind.SEED or (kind is Kind.PYTHON and how.get("type"))
        if kind is not Kind.INGESTR and not (is_table and given.keys() & {"incremental_strategy", *_INGESTR_OPTIONS}):
            return data
        given = given | _fill_templates(document.holding(given), _INGESTR_TEMPLATES, self.values).data
        strategy = given.get("incremental_strategy") or "replace"
        options = {key: given.get(key) for key in _INGESTR_OPTIONS}
        options |= {"type": "table", "strategy": _INGESTR_STRATEGIES.get(str(strategy), strategy)}
        return data | {"parameters": given, "materialization": with_defaults(how, options)}

    def likely_names(self, path: Path) -> set[str]:
        return {self._name_from(path), *_NAME_LINE.findall(_opening(path).decode(errors="replace"))[:1]}

    def _name_from(self, path: Path) -> str:
        return ".".join(path.relative_to(self.folder).with_suffix("").parts).removesuffix(".asset")


def _opening(path: Path, size: int = MAX_BYTES) -> bytes:
    """Enough of a file to tell an asset from a helper, whose size and encoding are its own business."""
    if (unsaved := unsaved_bytes(path)) is not None:
        return unsaved[:size]
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        # To ask for more than is there would set all of that memory aside first.
        size = min(size, os.fstat(file.fileno()).st_size)
        # Without its NULs, UTF-16 shows the marker too, and so gets an error instead of being passed over.
        return file.read(size).replace(b"\0", b"")


def _is_asset_type(text: bytes) -> bool:
    name = text.decode(errors="replace")
    return kind_of(name) is not Kind.UNSUPPORTED or bool(re.fullmatch(r"\w+\.(sql|seed|sensor\.\w+)", name))


def _fill_templates(document: Document, keys: Sequence[str], values: dict[str, Any]) -> Document:
    renderer = Renderer(values)
    filled = {
        key: renderer.render_all(document.data[key], document.file, line_of(document.lines, (key,)))
        for key in keys
        if key in document.data
    }
    return document.holding(document.data | filled)
