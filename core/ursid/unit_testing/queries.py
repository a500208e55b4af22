"""A query under test, and its text with other rows in the place of its tables. All else stays as the user wrote it."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import dropwhile
from typing import NamedTuple

from sqlglot import exp

from ursid.errors import UrsidError, did_you_mean, listing
from ursid.platforms import Platform
from ursid.sqltext import Token, edited, words_of
from ursid.statement_forms.tables import ctes_in
from ursid.unit_testing.reads import Read, reads_of
from ursid.unit_testing.unwrapping import query_in

TableKey = tuple[str, ...]


class MockQuery(NamedTuple):
    # In the warehouse's quotes.
    columns: list[str]
    text: str


class QueryUnderTest:
    """It raises unless the SQL is one query, all of whose tables can be mocked."""

    def __init__(self, sql: str, platform: Platform) -> None:
        self._statement = query_in(sql, platform)
        self.text, self.words = self._statement.text, words_of(self._statement.tokens)
        self.reads = reads_of(self._statement, self.words)
        self.own_functions = self._statement.unknown_functions

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """By its lower case, each way in which it writes a column's name, with any quotes."""
        tree, quote, found = self._statement.tree, self._statement.platform.syntax.quote_name, dict[str, list[str]]()
        names = [each.this for each in tree.find_all(exp.Column)] if tree else []
        for name in sorted(names, key=lambda name: name.meta.get("start", 0)):
            found.setdefault(name.name.lower(), []).append(quote(name.name) if name.args.get("quoted") else name.name)
        return found

    def up_to(self, cte: str) -> "QueryUnderTest":
        """The query for the rows of one of its CTEs, which needs none of those that follow."""
        platform, words = self._statement.platform, self.words
        own = [each for each in ctes_in(words, platform.dialect) if each.lasts_until == len(words)]
        if not (found := next((each for each in own if each.name == cte.lower()), None)):
            names = [each.name for each in own]
            known = f"Its WITH has {listing(names)}." if names else "It does not begin with WITH."
            raise UrsidError(f"The query has no CTE `{cte}`.", did_you_mean(cte.lower(), names, known))
        begins = max((each.closes for each in own if each.closes < found.opens), default=0)
        name = next(word for word in words[begins:] if word.key == (found.name,))
        head = self.text[: words[found.closes].parts[0].end]
        return query_under_test(f"{head}\nSELECT * FROM {name.parts[0].text}", platform)

    def mocked(self, rows: Mapping[TableKey, MockQuery], more: Mapping[Token, str]) -> str:
        """`rows` has a query for each table that it reads, and `more` any other edits."""
        prefix = "mock"
        while prefix in self.text.lower():
            prefix += "x"
        names = {key: f"{prefix}_{at}" for at, key in enumerate(rows, 1)}
        edits = dict(more)
        for read in self.reads:
            alias = names[read.key] if read.has_namesake else read.known_as
            edits[read.span] = f"{names[read.key]} AS {alias}" if read.known_as else names[read.key]
            edits |= {read.hint: ""} if read.hint else {}
            edits |= dict.fromkeys(self._qualifiers(read), alias)
        if not rows:
            return edited(self.text, edits)
        # Under RECURSIVE, some warehouses want each CTE's columns listed, and others take no such list at all.
        words = self.words
        if isinstance(self._statement.tree, exp.Subquery):
            # In `(WITH … SELECT …) ORDER BY …` there is one query, which can have only one WITH.
            words = list(dropwhile(lambda word: word.shape == "(", words))
        shapes = [word.shape for word in words[:4]]
        are_listed = shapes[:2] == ["with", "recursive"] and shapes[3:] == ["("]
        heads = {
            key: names[key] + (f" ({', '.join(each.columns)})" if are_listed else "") for key, each in rows.items()
        }
        ctes = ",\n".join(f"{heads[key]} AS (\n{query.text}\n)" for key, query in rows.items())
        if shapes[0] != "with":
            return f"WITH {ctes}\n{edited(self.text, edits)}"
        opener = words[shapes[1] == "recursive"].parts[0]
        return edited(self.text, edits | {opener: f"{opener.text} {ctes},\n"})

    def _qualifiers(self, read: Read) -> list[Token]:
        """The table's part of `schema.table.column` and of `schema.table.*`."""
        if not read.known_as:
            return []
        found = []
        for word, after in zip(self.words, [*self.words[1:], None], strict=True):
            start, most = word.parts[0].start, len(word.parts) - (not after or after.shape != ".")
            if most < 2 or any(each.span.start <= start < each.span.end for each in self.reads):
                continue
            for size in range(min(most, 3), 1, -1):
                if len(read.key) > 1 and is_same_table(word.key[:size], read.key):
                    found.append(Token("name", "", start, word.parts[size - 1].end))
                    break
        return found


@lru_cache(maxsize=256)
def query_under_test(sql: str, platform: Platform) -> QueryUnderTest:
    """An asset's tests mostly have the same query, which is parsed once."""
    return QueryUnderTest(sql, platform)


def is_same_table(one: TableKey, other: TableKey, default_schema: str = "") -> bool:
    """A name may leave out the database, and the default schema."""
    one, other = (key if len(key) > 1 else (default_schema.lower(), *key) for key in (one, other))
    return one[-len(other) :] == other[-len(one) :]
