"""What each name in a document stands for."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ursid.frozen import frozen
from ursid.project.documents import KeyPath, key_of
from ursid.sqltext import Token
from ursid_editor.language.columns import Column, QueryColumn, column_of, resolved, source_called, table_of
from ursid_editor.language.documents import Document, Table
from ursid_editor.language.header_roles import ASSET_KEYS, COLUMN_KEYS, ROW_KEYS, table_meant
from ursid_editor.language.reading.python_queries import variables_in
from ursid_editor.language.reading.sql_outline import Select, Source
from ursid_editor.language.reading.templates import Binding, TemplateWord, words_in
from ursid_editor.language.reading.yaml_outline import Scalar


@frozen
class Variable:
    # The pipeline.yml that declares it.
    settings: Document
    name: str


@frozen
class Bound:
    """A macro, one of its parameters, or a name that `set` or `for` gives."""

    document: Document
    binding: Binding


@frozen
class Subquery:
    """A CTE, or a query in brackets with an alias."""

    document: Document
    source: Source


@frozen
class BuiltIn:
    kind: Literal["name", "bruin", "filter"]
    name: str


@frozen
class Setting:
    """A key of a header or of pipeline.yml, or the value that it has."""

    path: KeyPath
    value: str = ""


Symbol = Table | Column | Variable | Bound | Subquery | BuiltIn | Setting
Wanted = Callable[[int, int], bool]


class Mention(NamedTuple):
    start: int
    end: int
    symbol: Symbol


def mentions_in(document: Document, wanted: Wanted) -> Iterator[Mention]:
    """Only the names whose start and end are wanted are looked up. Of two at one place, the first is the nearer."""
    parts = document.parts
    for word in (each for tag in parts.tags for each in words_in(tag) if wanted(each.start, each.end)):
        if symbol := _in_template(document, word):
            yield Mention(word.start, word.end, symbol)
    for outline in parts.outlines:
        for cte in outline.ctes:
            yield from _defined(document, cte, wanted)
        for select in outline.selects:
            yield from _in_select(document, select, wanted)
    for each in parts.scalars:
        if wanted(each.start, each.end) and (symbol := _in_yaml(document, each)):
            yield Mention(each.start, each.end, symbol)
    for start, end in variables_in(document.text) if parts.is_python else ():
        if wanted(start, end) and (name := document.text[start:end]) in document.model.variables:
            yield Mention(start, end, Variable(document.settings, name))


def _in_template(document: Document, word: TemplateWord) -> Symbol | None:
    match word.role:
        case "var":
            return Variable(document.settings, word.text)
        case "bruin" | "filter":
            return BuiltIn(word.role, word.text)
        case "name":
            bound = document.bindings_at(word.start).get(word.text)
            return Bound(*bound) if bound else BuiltIn("name", word.text)
        case "string":
            return document.named(word.text)
    return None


def _in_yaml(document: Document, scalar: Scalar) -> Symbol | None:
    path, key = scalar.path, key_of(scalar.path).removeprefix("default.")
    if scalar.role == "key":
        if document.is_settings and (path[0], len(path)) in (("variables", 2), ("variants", 3)):
            return Variable(document, scalar.text)
        if key_of(path[:-1]) in ROW_KEYS:
            return (table := table_meant(document, path[:-1])) and column_of(table, scalar.text)
        return Setting(path)
    if key in ASSET_KEYS:
        return document.named(scalar.text)
    if key in COLUMN_KEYS:
        return (table := table_meant(document, path)) and column_of(table, scalar.text)
    if key == "depends.uri":
        return document.library.with_uri(scalar.text)
    return document.own_table if path in (("name",), ("uri",)) else Setting(path, scalar.text)


def _at(token: Token, symbol: Symbol) -> Mention:
    return Mention(token.start, token.end, symbol)


def _defined(document: Document, source: Source, wanted: Wanted) -> Iterator[Mention]:
    yield from _naming(document, source, (source.alias,) if source.alias else (), wanted)
    yield from (_at(each, QueryColumn(document, each)) for each in source.columns if wanted(each.start, each.end))


def _naming(document: Document, source: Source, name: tuple[Token, ...], wanted: Wanted) -> Iterator[Mention]:
    if name and wanted(name[0].start, name[-1].end):
        is_query = source.cte or source.query
        if symbol := Subquery(document, source.cte or source) if is_query else table_of(document, source):
            yield Mention(name[0].start, name[-1].end, symbol)


def _in_select(document: Document, select: Select, wanted: Wanted) -> Iterator[Mention]:
    for source in select.sources:
        yield from _naming(document, source, source.table.parts if source.table else (), wanted)
        yield from _defined(document, source, wanted)
    for word in select.uses:
        if any(wanted(each.start, each.end) for each in word.parts):
            qualifying, token, columns = resolved(document, select, word)
            yield from (
                _at(token, each)
                for each in columns
                if wanted(token.start, token.end) and not document.is_printed(token)
            )
            if qualifying:
                yield from _naming(document, qualifying, word.parts[: word.parts.index(token)], wanted)
    for output in select.outputs:
        if output.name and wanted(output.name.start, output.name.end) and not document.is_printed(output.name):
            yield _at(output.name, QueryColumn(document, output.name, select, output.of))
        elif not output.name and output.of and (starred := source_called(select, output.of.key)):
            yield from _naming(document, starred, output.of.parts, wanted)
