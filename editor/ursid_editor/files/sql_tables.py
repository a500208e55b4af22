"""The tables that one statement names, and the columns' qualifiers that stand for each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ursid.sqltext import Token, Word
from ursid.statement_forms.tables import Source, sources_in

_MAY_HAVE_AN_ALIAS = {"update", "merge", "only"}
_HAS_NO_ALIAS = {"into", "table", "view", "exists", "truncate", "references", "insert", "delete", "on"}
_HAS_NO_ALIAS |= {"copy", "analyze", "vacuum", "pivot", "unpivot", "summarize", "describe"}
_TAKES_A_ROW = re.compile(r"(row_)?to_json\w*|jsonb?_agg")
_OTHER_BRANCH = re.compile(r"\{%[-+]?\s*el(se|if)\b")

Name = tuple[Token, ...]
# For each query around a word, from the outermost, the place where it begins.
Scope = tuple[int, ...]


@dataclass
class Table:
    name: Name
    alias: str
    scope: Scope
    # False for a common table expression or a subquery.
    is_stored: bool
    takes_alias: bool = True
    qualifiers: list[tuple[Name, Scope]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.alias or key_of(self.name)[-1]

    def answers_to(self, qualifier: tuple[str, ...]) -> bool:
        own = (self.alias,) if self.alias else key_of(self.name)
        return own[-len(qualifier) :] == qualifier[-len(own) :] and (len(qualifier) == 1 or not self.alias)


def key_of(name: Sequence[Token]) -> tuple[str, ...]:
    return tuple(part.unquoted.strip().lower() for part in name)


def is_inside(inner: Scope, outer: Scope) -> bool:
    return inner[: len(outer)] == outer


def tables_of(words: list[Word], dialect: str, written: str) -> list[Table]:
    """Those that it reads and those that it writes. `written` is the text with its template's tags."""
    scopes, sources, tables = list(_scopes(words)), _sources(words, dialect, written), []
    for at, word in enumerate(words):
        if source := sources.get(at):
            takes_alias = words[at - 1].shape not in _HAS_NO_ALIAS or words[0].shape == "merge"
            tables.append(Table(word.parts, source.alias, scopes[at], not source.is_cte, takes_alias))
        elif word.shape == ")" and len(scopes[at]) < len(scopes[at - 1]):
            following = [each for each in words[at + 1 : at + 3] if each.shape != "as"][:1]
            tables += [Table(each.parts, "", scopes[at], False) for each in following if each.is_name]
    for at, path in _paths(words):
        if at not in sources and (found := _qualified_by(path, scopes[at], tables)):
            found[0].qualifiers.append((found[1], scopes[at]))
    return tables


def _scopes(words: list[Word]) -> Iterator[Scope]:
    stack: list[Scope] = [(0,)]
    for at, (word, after) in enumerate(zip(words, [*words[1:], words[-1]], strict=True)):
        if word.shape == "(":
            stack.append((*stack[-1], at) if after.shape in ("select", "with", "from") else stack[-1])
        elif word.shape == ")" and len(stack) > 1:
            stack.pop()
        elif word.shape in ("union", "intersect", "except") and after.shape != "(":
            stack[-1] = (*stack[-1][:-1], at)
        yield stack[-1]


def _sources(words: list[Word], dialect: str, written: str) -> dict[int, Source]:
    sources = {each.place: each for each in sources_in(words, dialect)}
    shapes = [word.shape for word in words]
    for at, word in enumerate(words[1:], 1):
        before = shapes[at - 1]
        is_target = before in _MAY_HAVE_AN_ALIAS or before in _HAS_NO_ALIAS
        if before == "on":
            is_target = not {"select", "join", "using"} & {*shapes[:at]}
        # The other branch of an `if` is no alias.
        if at - 1 in sources and _OTHER_BRANCH.search(written, words[at - 1].parts[-1].end, word.parts[0].start):
            sources[at - 1], is_target = sources[at - 1]._replace(alias=""), True
        if is_target and word.is_name and at not in sources:
            aliases = (each.alias for each in sources_in(words[at : at + 3], dialect, begins_in_from=True))
            sources[at] = Source(at, word, next(aliases, ""), is_in_subquery=False, is_cte=False)
    return sources


def _paths(words: list[Word]) -> Iterator[tuple[int, Name]]:
    """What stands before a column's name or a star, or for a whole row."""
    shapes = ["", "", *(word.shape for word in words), ""]
    for at, word in enumerate(words):
        function, before, _, after = shapes[at : at + 4]
        if word.is_name and (after == "." or ((before, after) == ("(", ")") and _TAKES_A_ROW.fullmatch(function))):
            yield at, word.parts
        elif word.is_name and len(word.parts) > 1 and after != "(":
            yield at, word.parts[:-1]


def _qualified_by(path: Name, scope: Scope, tables: list[Table]) -> tuple[Table, Name] | None:
    """The nearest table that the path begins with, and that beginning. The rest are a struct's fields."""
    seen = sorted((each for each in tables if is_inside(scope, each.scope)), key=lambda each: -len(each.scope))
    found = ((table, path[:size]) for table in seen for size in (3, 2, 1) if size <= len(path))
    return next(((table, name) for table, name in found if table.answers_to(key_of(name))), None)
