"""Where a symbol is defined, and where it is used."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from ursid_editor.answers import Location
from ursid_editor.language.columns import Column, QueryColumn, TableColumn, ancestry
from ursid_editor.language.documents import Document, Table
from ursid_editor.language.mentions import Bound, BuiltIn, Mention, Setting, Subquery, Symbol, Variable, mentions_in


def definitions_of(symbol: Symbol) -> list[Location]:
    match symbol:
        case Table(header=header):
            names = (each for each in header.parts.scalars if each.path == ("name",) and each.role == "value")
            return [next((header.location(each.start, each.end) for each in names), header.location(0, 0))]
        case TableColumn() | QueryColumn():
            return _where_named(symbol)
        case Variable(settings, name):
            keys = (each for each in settings.parts.scalars if each.path == ("variables", name) and each.role == "key")
            return [settings.location(each.start, each.end) for each in keys]
        case Bound(document, binding):
            return [document.location(binding.start, binding.start + len(binding.name))]
        case Subquery(document, source) if source.alias:
            return [document.location(source.alias.start, source.alias.end)]
    return []


def _where_named(column: Column) -> list[Location]:
    """The nearest place that spells it out, which `*` does not."""
    line = ancestry(column)
    for each in line:
        if isinstance(each, QueryColumn):
            return [each.document.location(each.token.start, each.token.end)]
    known = (each.known for each in reversed(line) if isinstance(each, TableColumn) and each.known)
    return [Location(each.file, each.range) for each in known if each.range][:1]


def references_to(symbol: Symbol, document: Document) -> list[Location]:
    library, found = document.library, set[Location]()
    others = () if isinstance(symbol, Subquery | Setting) else library.pipelines
    documents = dict.fromkeys([document, *(each for pipeline in others for each in library.documents(pipeline))])
    if isinstance(symbol, TableColumn | QueryColumn):
        # From where it got its present name.
        key = symbol.key
        *_, symbol = takewhile(lambda each: each.key == key, ancestry(symbol))
        found = set(_uses_of_column(symbol, documents))
    elif name := _name_of(symbol):
        found = {
            each.location(start, end) for each, (start, end, meant) in _mentions(name, documents) if meant == symbol
        }
    found.update(definitions_of(symbol))
    return sorted(found, key=lambda each: (each.file, each.range.line, each.range.column))


def _name_of(symbol: Symbol) -> str:
    match symbol:
        case Table(asset=asset):
            return asset.name.rpartition(".")[2]
        case Bound(binding=binding):
            return binding.name
        case Subquery(source=source):
            return source.name
        case Variable(name=name) | BuiltIn(name=name):
            return name
    return ""


def _uses_of_column(column: Column, documents: Iterable[Document]) -> Iterator[Location]:
    """All the way downstream, under whatever names it is given there."""
    names = [column.key]
    descends: dict[Column, bool] = {}
    for name in names:
        for document, (start, end, symbol) in _mentions(name, documents):
            if not isinstance(symbol, TableColumn | QueryColumn):
                continue
            if symbol not in descends:
                descends[symbol] = column in ancestry(symbol)
            if descends[symbol]:
                yield document.location(start, end)
                names += [each for each in _new_names(document, start) if each not in names]


def _new_names(document: Document, start: int) -> set[str]:
    outputs = (each for outline in document.parts.outlines for select in outline.selects for each in select.outputs)
    return {
        each.name.unquoted.lower() for each in outputs if each.name and each.of and each.of.parts[-1].start == start
    }


def _mentions(name: str, documents: Iterable[Document]) -> Iterator[tuple[Document, Mention]]:
    """Those whose text has the name as a word."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
    for document in documents:
        if name.lower() in document.text.lower():
            yield from ((document, each) for each in _with_word(document, word))


def _with_word(document: Document, word: re.Pattern[str]) -> Iterator[Mention]:
    return mentions_in(document, lambda start, end: bool(word.search(document.text, start, end)))
