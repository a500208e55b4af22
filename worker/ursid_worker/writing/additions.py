"""What a pipeline's own scripts and hooks add to its tables. They expect to find it gone after each rebuild."""

import re
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.project.asset import Asset, Kind
from ursid.project.python_code import read_module
from ursid.sqltext import STANDARD, Syntax, Word, words_of

_MAY_ADD = re.compile(r"\b(alter\s+table|create\s+(unique\s+)?index|trigger|policy)\b", re.IGNORECASE)
_MACRO_NAME = re.compile(r"\bmacro\s+(\w+)")
_NOISE = {"if", "not", "exists", "only", "concurrently"}


class Addition(NamedTuple):
    # In lower case, with as many parts as were written.
    table: tuple[str, ...]
    # Of the index, constraint, trigger or policy. Empty if it cannot be told from the table's other keys and indexes.
    name: str = ""
    # Instead, the table that gets a foreign key to this one.
    referrer: str = ""
    # Empty for Python code, which can connect to anything.
    connection: str = ""


# For each run that this process knows, by the last part of the table's name.
_known: dict[int, dict[str, list[Addition]]] = {}


def added_to_table_of(asset_run: AssetInRun, root: Path) -> list[Addition]:
    run = asset_run.run
    if id(run) not in _known:
        _known[id(run)] = _in_pipeline(asset_run, root)
        weakref.finalize(run, _known.pop, id(run), None)
    found = _known[id(run)].get(asset_run.table.name.lower(), ())
    return [each for each in found if each.connection in ("", asset_run.connection) and _means(each, asset_run)]


def _means(addition: Addition, asset_run: AssetInRun) -> bool:
    own, default = TableName.parse(asset_run.asset.name.lower()), asset_run.platform.default_schema
    if len(addition.table) == 1:
        # The search path decides, which can lead to any schema unless an asset has just this name.
        namesakes = {own.name, f"{default}.{own.name}"} & asset_run.run.pipeline.by_name.keys()
        return own.schema in ("", default) or not namesakes
    schema = own.schema or asset_run.default_schema or default
    return addition.table[-2] in (schema, asset_run.run.schema_prefix.lower() + schema)


def _in_pipeline(at: AssetInRun, root: Path) -> dict[str, list[Addition]]:
    """Only an asset whose own text or macros hint at an addition is rendered."""
    pipeline, added = at.run.pipeline, list[Addition]()
    macros = [text for text in pipeline.macros.values() if _MAY_ADD.search(text)]
    macro_names = [name for text in macros for name in _MACRO_NAME.findall(text)]
    for asset in pipeline.assets:
        other = AssetInRun(at.run, asset, at.run_window)
        # An asset that cannot be read or rendered says so when it runs.
        with suppress(UrsidError, OSError):
            if asset.kind is Kind.PYTHON and other.enabled:
                added += _in_python(root / asset.origin.code_file)
            elif asset.kind is Kind.SQL and _hints_at_additions(asset, macro_names) and other.enabled:
                sql = "\n;".join([*other.hook_texts("pre"), other.sql, *other.hook_texts("post")])
                added += (each._replace(connection=other.connection) for each in _in_sql(sql, other.syntax))
    by_table = defaultdict(list)
    for each in added:
        by_table[each.table[-1]].append(each)
    return by_table


def _in_python(file: Path) -> Iterator[Addition]:
    """As far as its strings spell the statements out."""
    if _MAY_ADD.search(file.read_text(encoding="utf-8", errors="replace")):
        for text in filter(_MAY_ADD.search, read_module(file).strings):
            yield from _in_sql(text, STANDARD)


def _hints_at_additions(asset: Asset, macro_names: list[str]) -> bool:
    text = "\n".join([asset.origin.sql, *(hook.query for hook in (*asset.hooks.pre, *asset.hooks.post))])
    return bool(_MAY_ADD.search(text)) or any(name in text for name in macro_names)


def _in_sql(sql: str, syntax: Syntax) -> Iterator[Addition]:
    statements: list[list[Word]] = [[]]
    for word in words_of(list(syntax.tokens(sql))):
        if word.shape == ";":
            statements.append([])
        elif word.shape not in _NOISE:
            statements[-1].append(word)
    temporary = set()
    for words in statements:
        shapes = [word.shape for word in words]
        for at, shape in enumerate(shapes):
            if shape == "'" and {"do", "execute"} & {*shapes[:at]}:
                code = words[at].parts[0]
                yield from _in_sql(re.sub(r"^\$\w*\$|\$\w*\$$", "", code.unquoted), syntax)
            elif shape in ("temp", "temporary") and shapes[at + 1 : at + 2] == ["table"]:
                temporary |= {word.key for word in words[at + 2 : at + 3]}
            elif shape in ("create", "alter"):
                added = _created(words[at + 1 :]) if shape == "create" else _altered(words[at + 1 :])
                yield from (each for each in added if each.table not in temporary)


def _created(words: list[Word]) -> Iterator[Addition]:
    shapes = [word.shape for word in words]
    match shapes:
        case ["index" | "trigger" | "policy", *_] | ["unique", "index", *_] | ["constraint", "trigger", *_]:
            if "on" in shapes[:-1]:
                on, named = shapes.index("on"), 1 + (shapes[0] in ("unique", "constraint"))
                yield Addition(words[on + 1].key, words[named].key[-1] if named < on else "")


def _altered(words: list[Word]) -> Iterator[Addition]:
    shapes = [word.shape for word in words]
    for at in range(2, len(words)) if shapes[:1] == ["table"] else ():
        match shapes[at : at + 4]:
            case ["add", "constraint", _, "foreign" | "check" | "exclude"]:
                yield Addition(words[1].key, words[at + 2].key[-1])
            case ["add", "constraint" | "primary" | "unique" | "foreign" | "check" | "exclude" | "generated", *_]:
                yield Addition(words[1].key)
            # NOT is among the noise.
            case ["set", "null", *_] if "references" not in shapes:
                yield Addition(words[1].key)
            case ["references", _, *_]:
                yield Addition(words[at + 1].key, referrer=words[1].key[-1])
