"""From a file under assets/ to an `Asset`."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ursid.errors import Problem, ProjectError, UrsidError
from ursid.frozen import frozen
from ursid.project.asset import Asset, Kind, Origin, kind_of
from ursid.project.defaults import with_default_hooks, with_defaults
from ursid.project.documents import MAX_BYTES, Document, line_of, read_text, read_yaml, unreadable
from ursid.project.glossary import Glossary
from ursid.project.headers import CODE_SUFFIXES, Header, find_header
from ursid.project.keys_in_use import asset_key_problems
from ursid.project.layout import relative
from ursid.project.unsaved import unsaved_bytes
from ursid.templating.renderer import Renderer

# Keys whose templates are filled in at once, from the variables alone. The others wait for a window.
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
_MARKER = re.compile(rb"(?<!\w)@bruin")
# A file that is neither SQL nor Python may be a large seed, and a header would be at its top.
_TOP_BYTES = 4096
_YAML_ASSET = re.compile(r"(^|\.)(asset|task)\.ya?ml$")
_TYPE_LINE = re.compile(rb"""(?:^|[{,])\W{0,3}type["']?[ \t]*:[ \t]*["']?([\w.]+)""", re.MULTILINE)
_NAME_LINE = re.compile(r"""^\W*(?:@bruin\.)?name:[ \t]*["']?([^\s"',]+)""", re.MULTILINE)


class Outcome(NamedTuple):
    asset: Asset | None = None
    problems: Sequence[Problem] = ()
    # What a file that cannot be read seems to be called.
    likely_names: Collection[str] = ()
    # For a file that makes no asset and seems to have been meant to, unless it is another's code.
    passed_over: Problem | None = None
    # What its `run` points to.
    code: Path | None = None
    tested_header: Document | None = None

    def also_read(self) -> list[Path]:
        return [self.code] if self.code else []


@frozen
class AssetReader:
    root: Path
    folder: Path
    defaults: dict[str, Any]
    values: dict[str, Any]
    glossary: Glossary

    def outcome(self, path: Path) -> Outcome:
        code = None
        try:
            if not (header := self._header_of(path)):
                return Outcome(passed_over=self._passed_over(path))
            if run := header.document.data.get("run"):
                code = Path(os.path.normpath(path.parent / str(run)))
            tested = header.document if "unit_tests" in header.document.data else None
            return Outcome(*self._read(path, header, code or path), code=code, tested_header=tested)
        except UrsidError as error:
            return Outcome(None, error.problems, self._likely_names(path), code=code)
        except OSError as error:
            # A data file is for its own asset to complain of.
            if path.suffix.lower() not in (*CODE_SUFFIXES, ".yml", ".yaml"):
                return Outcome()
            return Outcome(None, unreadable(error, relative(path, self.root)).problems, self._likely_names(path))

    def _passed_over(self, path: Path) -> Problem | None:
        text = _opening(path, MAX_BYTES if path.suffix.lower() in CODE_SUFFIXES else _TOP_BYTES)
        if not (marker := _MARKER.search(text)):
            return None
        cause, line = "This file mentions `@bruin`, but makes no asset.", text.count(b"\n", 0, marker.start()) + 1
        remedy = 'An asset is a .sql file that begins with `/* @bruin`, or a .py file that begins with `"""@bruin`.'
        return Problem(cause, remedy, relative(path, self.root), line, "warning")

    def _header_of(self, path: Path) -> Header | None:
        file, suffix = relative(path, self.root), path.suffix.lower()
        if suffix in CODE_SUFFIXES:
            return find_header(read_text(path, file), file, suffix) if b"@bruin" in _opening(path) else None
        if _YAML_ASSET.search(path.name):
            return Header(read_yaml(path, file), "")
        if suffix in (".yml", ".yaml") and any(map(_is_asset_type, _TYPE_LINE.findall(_opening(path)))):
            document = read_yaml(path, file)
            return Header(document, "") if _is_asset_type(str(document.data.get("type")).encode()) else None
        return None

    def _read(self, path: Path, header: Header, code: Path) -> tuple[Asset, list[Problem]]:
        document, body = header.document, header.body
        if code is not path:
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
        data = fill_templates(document.holding(data), _ASSET_TEMPLATES, self.values).data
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
        given = given | fill_templates(document.holding(given), _INGESTR_TEMPLATES, self.values).data
        strategy = given.get("incremental_strategy") or "replace"
        options = {key: given.get(key) for key in _INGESTR_OPTIONS}
        options |= {"type": "table", "strategy": _INGESTR_STRATEGIES.get(str(strategy), strategy)}
        return data | {"parameters": given, "materialization": with_defaults(how, options)}

    def _likely_names(self, path: Path) -> set[str]:
        names = {self._name_from(path)}
        with suppress(OSError):
            names.update(_NAME_LINE.findall(_opening(path).decode(errors="replace"))[:1])
        return names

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


def fill_templates(document: Document, keys: Sequence[str], values: dict[str, Any]) -> Document:
    renderer = Renderer(values)
    filled = {
        key: renderer.render_all(document.data[key], document.file, line_of(document.lines, (key,)))
        for key in keys
        if key in document.data
    }
    return document.holding(document.data | filled)
