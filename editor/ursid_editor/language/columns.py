"""Which column a name in SQL means, and where that column comes from."""

from collections.abc import Iterator
from dataclasses import field
from typing import cast

from ursid.frozen import frozen
from ursid.names import match_column
from ursid.sqltext import Token, Word
from ursid.typecheck.schemas import KnownColumn
from ursid_editor.language.documents import Document, Table
from ursid_editor.language.reading.sql_outline import Select, Source


@frozen
class TableColumn:
    table: Table
    # In lower case.
    key: str
    known: KnownColumn | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.known.name if self.known else self.key


@frozen
class QueryColumn:
    """An item of a SELECT, or a name in the list after an alias."""

    document: Document
    token: Token
    select: Select | None = field(default=None, compare=False)
    passes_on: Word | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.token.unquoted

    @property
    def key(self) -> str:
        return self.name.lower()


Column = TableColumn | QueryColumn


def column_of(table: Table, name: str) -> TableColumn:
    """It may be one that the table is not known to have."""
    known = {each.name: each for each in columns_of(table)}
    return known[found] if (found := match_column(name, known)) else TableColumn(table, name.lower())


def columns_of(table: Table) -> list[TableColumn]:
    """Where the type check cannot tell them all, as while the asset is half typed, its query's words may."""
    known = {each.name.lower(): each for each in table.schema.columns}
    if not table.schema.is_complete:
        known |= {each.key: KnownColumn(each.name) for each in result_of(table.code).columns if each.key not in known}
    return [TableColumn(table, key, each) for key, each in known.items()]


def table_of(document: Document, source: Source) -> Table | None:
    if not source.table or source.cte:
        return None
    written = document.text[source.table.parts[0].start : source.table.parts[-1].end]
    is_own = written.startswith("{{") and written.strip("{}- ") == "this"
    return document.own_table if is_own else document.named(".".join(source.table.key))


def levels(select: Select | None) -> Iterator[Select]:
    """It, and the queries around it."""
    while select:
        yield select
        select = select.outer


def source_called(select: Select, qualifier: tuple[str, ...]) -> Source | None:
    sources = (each for level in levels(select) for each in level.sources)
    return next((each for each in sources if _answers_to(each, qualifier)), None)


def _answers_to(source: Source, qualifier: tuple[str, ...]) -> bool:
    if source.alias or not source.table:
        return qualifier == (source.name.lower(),)
    return source.table.key[-len(qualifier) :] == qualifier


class Reach:
    """The columns that some sources are known to have, and the tables among them that may have others."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.open_tables: list[Table | None] = []
        self.by_key: dict[str, list[Column]] = {}

    def likely(self, key: str) -> list[Column]:
        """Failing a known one, a column of the only table that could have it."""
        only = self.open_tables[0] if len(self.open_tables) == 1 else None
        return self.by_key.get(key) or ([TableColumn(only, key)] if only else [])


def reach(document: Document, *sources: Source) -> Reach:
    if found := document.reaches.get(sources):
        return cast(Reach, found)
    # Kept before it is filled, since a query can read itself.
    document.reaches[sources] = found = Reach()
    for source in sources:
        columns, open_tables = _contents(document, source.cte or source)
        for names in ((source.cte or source).columns, source.columns):
            columns[: len(names)] = [QueryColumn(document, each) for each in names]
        found.columns += columns
        found.open_tables += [each for each in dict.fromkeys(open_tables) if each not in found.open_tables]
    for column in found.columns:
        found.by_key.setdefault(column.key, []).append(column)
    return found


def result_of(document: Document) -> Reach:
    """What its own query gives in the end."""
    return reach(document, result) if (result := document.parts.body.result) else Reach()


def _contents(document: Document, source: Source) -> tuple[list[Column], list[Table | None]]:
    if not (select := source.query):
        table = table_of(document, source)
        return [*columns_of(table)] if table else [], [] if table and table.schema.is_complete else [table]
    columns, open_tables = list[Column](), list[Table | None]()
    for output in select.outputs:
        if output.name and document.is_printed(output.name):
            open_tables.append(None)
        elif output.name:
            columns.append(QueryColumn(document, output.name, select, output.of))
        else:
            inner = reach(
                document, *(each for each in select.sources if not output.of or _answers_to(each, output.of.key))
            )
            columns += [alike[0] for key, alike in inner.by_key.items() if key not in output.left_out]
            open_tables += inner.open_tables
    return columns, open_tables


def resolved(document: Document, select: Select, word: Word) -> tuple[Source | None, Token, list[Column]]:
    """What qualifies the name, the part of it that is a column, and that column. After USING there are several."""
    for size in range(len(word.parts) - 1, 0, -1):
        if source := source_called(select, word.key[:size]):
            return source, word.parts[size], reach(document, source).likely(word.key[size])
    token, key = word.parts[0], word.key[0]
    reaches = [reach(document, *level.sources) for level in levels(select)]
    if found := next(filter(None, (each.by_key.get(key) for each in reaches)), None):
        return None, token, found
    for output in select.outputs:
        # In the list itself, only an earlier item can be meant.
        is_alias = output.name and not (output.of and output.name in output.of.parts)
        if is_alias and output.name and output.name.unquoted.lower() == key and output.name.start < token.start:
            return None, token, [QueryColumn(document, output.name, select, output.of)]
    return None, token, reaches[0].likely(key) if len(word.parts) == 1 else []


def ancestry(column: Column) -> list[Column]:
    """It, the column that it passes on, and so on upstream: through `*`, CTEs and new names."""
    line = [column]
    while (earlier := _passed_on(line[-1])) and earlier[0] not in line:
        line.append(earlier[0])
    return line


def _passed_on(column: Column) -> list[Column]:
    if isinstance(column, TableColumn):
        return result_of(column.table.code).likely(column.key)
    if not (column.select and column.passes_on):
        return []
    return resolved(column.document, column.select, column.passes_on)[2]
