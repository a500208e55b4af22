"""What is said of a symbol, in Markdown. Users' own words stay text in it."""

import inspect
import json
import re
from collections.abc import Iterable

from ursid.project.documents import key_of
from ursid.templating.compiling import sandbox
from ursid.typecheck.schemas import KnownColumn
from ursid_editor.language import help_texts
from ursid_editor.language.columns import (
    Column,
    QueryColumn,
    TableColumn,
    ancestry,
    column_of,
    columns_of,
    reach,
    result_of,
)
from ursid_editor.language.documents import Document, Table
from ursid_editor.language.mentions import Bound, BuiltIn, Setting, Subquery, Symbol, Variable

_MOST_COLUMNS = 50
_LONGEST_VALUE = 400


def as_text(words: str) -> str:
    return re.sub(r"[\\`*\[\]<>|#&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words.strip())


def as_code(words: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    gap = " " if "`" in words else ""
    return f"{fence}{gap}{' '.join(words.split())}{gap}{fence}"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def described(symbol: Symbol, document: Document) -> str:
    """Empty if there is nothing to say."""
    match symbol:
        case Table():
            return _asset(symbol)
        case TableColumn() | QueryColumn():
            return _column(symbol)
        case Subquery(_, source):
            return _paragraphs(as_code(source.name), _listed(map(facts_of, reach(document, source).columns)))
        case Variable(_, name):
            return variable(document, name)
        case Bound(owner, binding):
            signature = binding.name + binding.parameters if binding.parameters else binding.source
            place = f"In {as_code(owner.file)}." if owner is not document else ""
            return _paragraphs(as_code(signature), as_text(binding.comment), place)
        case BuiltIn():
            signature, words = built_in(symbol, document)
            return _paragraphs(as_code(signature), words) if signature else ""
        case Setting(path, value):
            key = key_of(path)
            words = help_texts.of_value(key, value) if value else help_texts.of_key(key, document.is_settings)
            return _paragraphs(as_code(value or key), words) if words else ""
    return ""


def _asset(table: Table) -> str:
    asset, how = table.asset, table.asset.materialization
    made = "" if how.type == "none" else "view" if how.type == "view" else f"table, {how.strategy}"
    title = " · ".join(filter(None, [f"**{as_text(asset.name)}**", as_text(asset.type), made]))
    columns = [facts_of(each) for each in columns_of(table)]
    others = "It may have other columns too." if columns and not table.schema.is_complete else ""
    return _paragraphs(title, _state(table), as_text(asset.description), _listed(columns), others)


def _state(table: Table) -> str:
    """Others can use the project while this waits for the run store, so it is the last thing to be looked up."""
    if not ((overview := table.pipeline.states.get(table.asset.name)) and overview.state):
        return ""
    reason = f": {as_text(overview.reason.replace('`', ''))}" if overview.reason else ""
    return f"**{overview.state}**{reason}"


def _listed(columns: Iterable[KnownColumn]) -> str:
    lines = [
        f"- {_typed(each)}{each.description and ': '}{as_text(' '.join(each.description.split()))}" for each in columns
    ]
    more = [f"- and {len(lines) - _MOST_COLUMNS:,} more"] if len(lines) > _MOST_COLUMNS else []
    return "\n".join(lines[:_MOST_COLUMNS] + more)


def _typed(column: KnownColumn) -> str:
    return f"{as_code(column.name)} {as_text(column.type)}".rstrip()


def _in_tables(column: Column) -> list[TableColumn]:
    """The assets' columns that it is, nearest first. What a query gives in the end is its own asset's."""
    line = [each for each in ancestry(column) if isinstance(each, TableColumn)]
    own = column.document.own_table if isinstance(column, QueryColumn) else None
    if own and column in result_of(own.code).by_key.get(column.key, ()):
        return [column_of(own, column.name), *line]
    return line


def facts_of(column: Column) -> KnownColumn:
    """What it does not say of itself, it has from the column that it passes on."""
    return _inherited(column, _in_tables(column))


def _inherited(column: Column, line: list[TableColumn]) -> KnownColumn:
    known = [each.known for each in line if each.known]
    type_ = next((each.type for each in known if each.type), "")
    return KnownColumn(column.name, type_, next((each.description for each in known if each.description), ""))


def _column(column: Column) -> str:
    line = [each for each in _in_tables(column) if each.known]
    facts = _inherited(column, line)
    # A name that is only read, and that no table is known to have, may be a mistake.
    is_read = isinstance(column, TableColumn) or (column.passes_on and column.token in column.passes_on.parts)
    if is_read and not (facts.type or facts.description or (isinstance(column, TableColumn) and line)):
        return ""
    names = [as_code(f"{each.table.asset.name}.{each.name}") for each in dict.fromkeys([*line[:1], *line[-1:]])]
    return _paragraphs(_typed(facts), as_text(facts.description), ", from ".join(names))


def shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def variable(document: Document, name: str) -> str:
    model = document.model
    if name not in model.variables:
        return ""
    schema = model.settings.variables.get(name) or {}
    variants = {each: values[name] for each, values in model.settings.variants.items() if name in (values or {})}
    return _paragraphs(
        f"{as_code(f'var.{name} = {shown(model.variables[name])}')} {as_text(str(schema.get('type', '')))}".rstrip(),
        as_text(str(schema.get("description", ""))),
        f"One of {as_code(shown(schema['enum']))}." if "enum" in schema else "",
        "\n".join(f"- {as_text(each)}: {as_code(shown(value))}" for each, value in variants.items()),
    )


def built_in(symbol: BuiltIn, document: Document) -> tuple[str, str]:
    """Its signature or its value, and a line of help. Both are empty if there is no such thing."""
    name, values = symbol.name, document.template_values
    if symbol.kind == "filter":
        return help_texts.of_filter(name) if name in sandbox().filters else ("", "")
    if symbol.kind == "bruin":
        if name.startswith("_") or not (macro := getattr(values["bruin"], name, None)):
            return "", ""
        given = (each.replace(annotation=each.empty) for each in inspect.signature(macro).parameters.values())
        return f"bruin.{name}({', '.join(map(str, given))})", help_texts.of_macro(name)
    if name not in values:
        return "", ""
    has_value = name not in ("var", "bruin", "run_id") and (name != "this" or document.asset)
    return f"{name} = {shown(values[name])}" if has_value else name, help_texts.of_name(name)
