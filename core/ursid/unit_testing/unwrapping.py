"""The query in an asset's SQL, without any statement that is wrapped around it."""

import re
from collections.abc import Sequence
from textwrap import shorten

from ursid.errors import UrsidError
from ursid.platforms import Platform
from ursid.prefixing.mentions import with_plain_names
from ursid.sqltext import Word, words_of
from ursid.statement_forms.tables import closer_of
from ursid.statements import Statement, statements_in

_CREATES_ROWS = re.compile(r"create (\w+ )*?(table|view)\b")
_OPENERS = ("select", "with", "from")
# What can follow the query, and belongs to the statement around it.
_TAIL = re.compile(r"with (no )?data|with no schema|with (\w+ )?check option|on conflict|on duplicate key|returning\b")


def query_in(sql: str, platform: Platform) -> Statement:
    """Raises unless there is exactly one, and it only reads."""
    found = statements_in(sql, platform)
    if len(found) != 1:
        cause = f"A unit test runs one statement, and this asset has {len(found)}."
        raise UrsidError(cause, "Keep the query in an asset of its own.")
    query = with_plain_names(Statement(_unwrapped(found[0]), platform))
    if not query.is_query:
        cause = f"`{shorten(found[0].text, 60, placeholder=' …')}` is not a query that only reads, so it is not run."
        raise UrsidError(cause, "A unit test needs a SELECT, by itself or inside CREATE … AS or INSERT.")
    return query


def _unwrapped(statement: Statement) -> str:
    text, words = statement.text, words_of(statement.tokens)
    outer = _outermost(words)
    shapes, head = [words[at].shape for at in outer], ""
    if _CREATES_ROWS.match(" ".join(shapes)) and "as" in shapes:
        outer = outer[shapes.index("as") :]
    elif "insert" in shapes and shapes[0] in ("insert", "with") and "select" not in shapes[: shapes.index("insert")]:
        # A WITH before INSERT belongs to the query.
        outer = outer[shapes.index("insert") :]
        head = text[: words[outer[0]].parts[0].start]
        if {"all", "first"} & {each.shape for each in words[outer[0] + 1 : outer[0] + 2]}:
            return text
    else:
        return _without_brackets(text, words)
    first = next((at for at in outer if _opens_query(words, at)), None)
    if first is None or "values" in (words[at].shape for at in outer if at < first):
        return text
    tails = (at for at in outer if at > first and _TAIL.match(" ".join(each.shape for each in words[at : at + 4])))
    return head + _without_brackets(text, words[first : next(tails, None)])


def _outermost(words: Sequence[Word]) -> list[int]:
    """The places of the words that no brackets hold."""
    places, at = [], 0
    while at < len(words):
        places.append(at)
        at = closer_of(words, at + 1) + 1 if words[at].shape == "(" else at + 1
    return places


def _opens_query(words: Sequence[Word], at: int) -> bool:
    while words[at].shape == "(" and at + 1 < len(words):
        at += 1
    # As in INSERT INTO t WITH (TABLOCK).
    is_hint = [each.shape for each in words[at : at + 2]] == ["with", "("]
    return words[at].shape in _OPENERS and not is_hint


def _without_brackets(text: str, words: Sequence[Word]) -> str:
    while len(words) > 2 and words[0].shape == "(" and closer_of(words, 1) == len(words) - 1:
        words = words[1:-1]
    return text[words[0].parts[0].start : words[-1].parts[-1].end]
