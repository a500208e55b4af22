"""Tables after FROM and JOIN, and the columns in scope elsewhere."""

from collections.abc import Iterable, Iterator

from ursid.project.asset import SENSORS, Asset
from ursid.ranges import Range
from ursid.sqltext import Word
from ursid.typecheck.spelling import spelled
from ursid_editor.answers import Completion
from ursid_editor.language.columns import Column, QueryColumn, columns_of, levels, reach, source_called
from ursid_editor.language.completing.cursor import Cursor
from ursid_editor.language.describing import as_text, facts_of
from ursid_editor.language.documents import Document
from ursid_editor.language.reading.sql_outline import Select

_QUOTES = '"`['


def in_sql(cursor: Cursor) -> list[Completion] | None:
    """None where SQL has no table or column."""
    for select in (each for outline in cursor.document.parts.outlines for each in outline.selects):
        for word in (each.table for each in select.sources if each.table):
            if cursor.is_in(word.parts[0].start, word.parts[-1].end):
                return _tables(cursor, select, word)
        for word in select.uses:
            if cursor.is_in(word.parts[0].start, word.parts[-1].end):
                return _columns(cursor, select, word)
    return None


def asset_completions(assets: Iterable[Asset], typed: Range) -> list[Completion]:
    return [Completion(each.name, "asset", typed, each.type, as_text(each.description)) for each in assets]


def _tables(cursor: Cursor, select: Select, word: Word) -> list[Completion]:
    document, first = cursor.document, word.parts[0]
    typed = cursor.since(first.start + (first.text[0] in _QUOTES))
    upstreams = {each.asset for each in document.asset.depends} if document.asset else set()
    pipelines = dict.fromkeys([document.pipeline, *document.library.pipelines])
    assets = {asset.name: asset for each in reversed(pipelines) for asset in each.run.pipeline.assets}
    own = document.model.by_name
    tables = (each for each in assets.values() if each.kind not in SENSORS)
    ranked = sorted(tables, key=lambda each: (each.name not in upstreams, each is document.asset, each.name not in own))
    return [
        *(Completion(each.name, "asset", typed, "CTE") for each in select.ctes.values()),
        *asset_completions(ranked, typed),
    ]


def _columns(cursor: Cursor, select: Select, word: Word) -> list[Completion]:
    document = cursor.document
    size, token = next((index, each) for index, each in enumerate(word.parts) if cursor.offset < each.end)
    is_quoted = token.text[0] in _QUOTES or document.text[token.start - 1] in '"`'
    typed = cursor.since(min(token.start + (token.text[0] in _QUOTES), cursor.offset))
    found: dict[str, Completion] = {}
    for owner, column in _in_reach(document, select, word.key[:size]):
        # The name that is being typed is an output too.
        is_unknown = isinstance(column, QueryColumn) and (
            column.token == token or column.document.is_printed(column.token)
        )
        if column.key not in found and not is_unknown and column.name.strip("_"):
            facts, name = facts_of(column), column.name
            text = "" if is_quoted else _written(column, document)
            detail = " · ".join(filter(None, [facts.type, owner]))
            found[column.key] = Completion(name, "column", typed, detail, as_text(facts.description), text)
    names = () if size else {each.name for level in levels(select) for each in level.sources if each.name.strip("_")}
    return [*found.values(), *(Completion(name, "asset", typed) for name in sorted(names))]


def _written(column: Column, document: Document) -> str:
    """A name that the query itself gives is repeated as it stands there."""
    return column.token.text if isinstance(column, QueryColumn) else spelled(column.name, document.platform)


def _in_reach(document: Document, select: Select, qualifier: tuple[str, ...]) -> Iterator[tuple[str, Column]]:
    """Each with the name of what has it."""
    if qualifier:
        if source := source_called(select, qualifier) or select.ctes.get(qualifier[0]):
            yield from (("", each) for each in reach(document, source).columns)
        elif table := document.named(".".join(qualifier)):
            yield from (("", each) for each in columns_of(table))
        return
    sources = [each for level in levels(select) for each in level.sources]
    # Before FROM is typed, the upstreams are the best guess.
    for source in sources or [*select.ctes.values()][::-1]:
        yield from ((source.name.strip("_"), each) for each in reach(document, source).columns)
    for name in (each.asset for each in document.asset.depends) if document.asset and not sources else ():
        if table := document.named(name):
            yield from ((name, each) for each in columns_of(table))
    yield from (("", QueryColumn(document, each.name, select, each.of)) for each in select.outputs if each.name)
