"""A user's query as a derived table, in which T-SQL allows no WITH, OPTION or bare ORDER BY."""

from collections.abc import Sequence
from itertools import pairwise

from ursid.platforms.tsql import TSQL
from ursid.sqltext import Token, between_commas, outside_brackets

_AFTER_THE_COLUMNS = ("from", "where", "group", "having", "order", "union", "except", "intersect", "for")


def selecting(what: str, query: str, *, names: Sequence[str] | None = (), clauses: str = "") -> str:
    """With `names` for its columns, or None to make them up, it may have some without a name, or two of one name."""
    tokens = _outermost(query)
    words = [token.word for token in tokens]
    first = _after_with(words)
    last = words.index("option") if "option" in words else len(words)
    head, body = query[: tokens[first].start], query[tokens[first].start : tokens[last - 1].end]
    hints = f"\n{query[tokens[last].start :]}" if last < len(words) else ""
    tokens, words = tokens[first:last], words[first:last]
    pairs = set(pairwise(words))
    is_document = not pairs.isdisjoint({("for", "json"), ("for", "xml")})
    is_cut = "top" in words and {"union", "except", "intersect"}.isdisjoint(words)
    if "order" in words and not (is_cut or is_document or "offset" in words[words.index("order") + 3 :]):
        body += " OFFSET 0 ROWS"
    if names is None:
        names = ["document"] if is_document else _column_names(tokens)
    listed = f" ({', '.join(map(TSQL.quote_name, names))})" if names else ""
    return f"{head if first else ''}SELECT {what} FROM (\n{body}\n) AS answer{listed}{clauses}{hints}"


def selecting_in_order(what: str, query: str, names: Sequence[str]) -> str:
    """`what` knows the query's columns, which have those names, as c1, c2 and so on.

    Only the outermost ORDER BY counts, so the query's own is repeated there. What it sorts by becomes a column.
    """
    tokens = _outermost(query)
    tokens = tokens[_after_with([token.word for token in tokens]) :]
    lowered, added, order = [name.lower() for name in names], list[str](), []
    for term in _order_by(tokens):
        direction = f" {term.pop().text}" if term[-1].word in ("asc", "desc") else ""
        if len(term) == 1 and term[0].text.isdigit():
            place = int(term[0].text)
        elif len(term) == 1 and term[0].kind == "name" and term[0].unquoted.lower() in lowered:
            place = lowered.index(term[0].unquoted.lower()) + 1
        else:
            added.append(f", {query[term[0].start : term[-1].end]} AS _ursid_order_{len(added)}")
            place = len(names) + len(added)
        order.append(f"c{place}{direction}")
    if added:
        end = _columns(tokens)[-1][-1].end
        query = query[:end] + "".join(added) + query[end:]
    places = [f"c{at + 1}" for at in range(len(names) + len(added))]
    clauses = f" ORDER BY {', '.join(f'answer.{each}' for each in order)}" if order else ""
    return selecting(what, query, names=places, clauses=clauses)


def _order_by(tokens: list[Token]) -> list[list[Token]]:
    words = [token.word for token in tokens]
    if "order" not in words:
        return []
    start = words.index("order") + 2
    # OFFSET is not reserved, so a column can have that name.
    ends = (
        at
        for at in range(start + 1, len(words))
        if words[at] in ("option", "for") or (words[at] == "offset" and words[at - 1] not in (",", "."))
    )
    return between_commas(tokens[start : next(ends, None)])


def _columns(tokens: list[Token]) -> list[list[Token]]:
    ends = (at for at, each in enumerate(tokens) if each.word in _AFTER_THE_COLUMNS and tokens[at - 1].word != "within")
    return between_commas(tokens[1 : next(ends, None)])


def _outermost(query: str) -> list[Token]:
    return [token for token in outside_brackets(TSQL.tokens(query)) if token.text != ";"]


def _after_with(words: list[str]) -> int:
    ends = (at + 1 for at, pair in enumerate(pairwise(words)) if pair in ((")", "select"), (")", "(")))
    return next(ends, 0) if words[0] == "with" else 0


def _column_names(tokens: list[Token]) -> list[str]:
    """None if there is a `*`, which hides how many they are."""
    if tokens[0].word != "select":
        return []
    columns = _columns(tokens)
    if not all(each and each[-1].text != "*" for each in columns):
        return []
    names: dict[str, str] = {}
    for place, (*before, last) in enumerate(columns, 1):
        is_named = last.kind == "name" and not last.text[0].isdigit() and (not before or before[-1].word in ("as", "."))
        name = last.unquoted if is_named and last.unquoted.lower() not in names else f"_column_{place}"
        names[name.lower()] = name
    return list(names.values())
