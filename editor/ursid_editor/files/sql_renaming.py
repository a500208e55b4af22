"""Giving a table a new name in SQL, which may be a template or half written.

Strings, comments, aliases, columns and common table expressions stay as they are.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ursid.frozen import frozen
from ursid.platforms import Platform
from ursid.sqltext import Token, Word, edited, words_of
from ursid.statement_forms.tables import Source, ctes_in, sources_in
from ursid_editor.language.reading.templates import tags_in, without_tags

_BEFORE_A_TABLE = {"into", "update", "table", "view", "exists", "truncate", "references", "only", "merge", "insert"}
_BEFORE_A_TABLE |= {"copy", "analyze", "vacuum", "pivot", "unpivot", "summarize", "describe", "delete"}
_TAKES_A_ROW = re.compile(r"(row_)?to_json\w*|jsonb?_agg")
_NAME = re.compile(r"""[^\s"`\[\]](?:.*[^\s"`\[\]])?""")

Edits = dict[Token, str]


@frozen
class TableRenaming:
    old: tuple[str, ...]
    new: tuple[str, ...]
    platform: Platform
    # Whether a name, in lower case, stands for the table.
    is_meant: Callable[[tuple[str, ...]], bool]

    def in_template(self, sql: str) -> str:
        return edited(sql, self.edits(without_tags(sql, tags_in(sql)), sql))

    def in_name(self, name: str) -> str:
        """Such as the `table` of a sensor."""
        if re.fullmatch(r"[\w.-]+", name) and self.is_meant(tuple(name.lower().split("."))):
            tokens = [Token("name", each[0], *each.span()) for each in re.finditer(r"[^.]+", name)]
            return edited(name, self._renamed(tokens))
        return self.in_template(f"from {name}").removeprefix("from ")

    def edits(self, sql: str, written: str) -> Edits:
        """`sql` is the text as it is `written`, with all that is not SQL blanked."""
        words, edits = words_of(list(self.platform.syntax.tokens(sql))), Edits()
        # A script's temporary table hides the real one.
        hides = re.search(rf"(?i)\btemp(orary)?\s+(table|view)\s+(if not exists\s+)?{re.escape(self.old[-1])}\b", sql)
        for is_end, statement in groupby(words, lambda word: word.shape == ";"):
            edits |= {} if is_end else self._in_statement(list(statement), written, takes_bare=not hides)
        return edits

    def _in_statement(self, words: list[Word], written: str, *, takes_bare: bool) -> Edits:
        tables = list(_tables_in(words, self.platform.dialect, written))
        own = [
            each
            for each in tables
            if not each.is_cte and self.is_meant(key := _key(each.name.parts)) and (takes_bare or len(key) > 1)
        ]
        edits = {token: text for each in own for token, text in self._renamed(each.name.parts).items()}
        unaliased = [each for each in own if not each.alias]
        places = {each.place for each in tables}
        qualifiers = [parts for at, parts in _qualifiers(words) if at not in places]
        short = [parts for parts in qualifiers if unaliased and _key(parts[:1]) == _key(self._old_tail)]
        full = [parts[:size] for parts in qualifiers for size in (3, 2) if self._qualifies(parts, size)]
        short = [parts[:1] for parts in short if not any(each[0] is parts[0] for each in full)]
        others = {each.alias or _key(each.name.parts)[-1] for each in tables if each not in unaliased}
        others |= {each.name for each in ctes_in(words, self.platform.dialect)} | _subquery_aliases(words)
        old, new = self.old[-1].lower(), self.new[-1].lower()
        if old != new and unaliased and (new in others or (short and old in others)):
            # Under its new name it would be mistaken for another, so it keeps the old one as its alias.
            for each in (each for each in unaliased if words[each.place - 1].shape != "into"):
                last = each.name.parts[-1]
                edits[Token("name", "", last.end, last.end)] = f" as {self.old[-1]}"
            return edits | {Token("name", "", parts[0].start, parts[-1].end): self.old[-1] for parts in full}
        for parts in full:
            edits |= self._renamed(parts)
        for (part,) in short:
            edits |= self._part_edit(part, self.new[-1])
        return edits

    @property
    def _old_tail(self) -> list[Token]:
        return [Token("name", self.old[-1], 0, 0)]

    def _qualifies(self, parts: Sequence[Token], size: int) -> bool:
        return len(parts) >= size and self.is_meant(_key(parts[:size]))

    def _renamed(self, parts: Sequence[Token]) -> Edits:
        """It keeps its quotes, and it names no more than it did, if that is still enough."""
        size, edits = len(parts), Edits()
        is_enough = [each.lower() for each in self.old[:-size]] == [each.lower() for each in self.new[:-size]]
        new = self.new[-size:] if is_enough else self.new
        for part, name in zip(reversed(parts), reversed(new), strict=False):
            edits |= self._part_edit(part, name)
        # One pair of backticks can be around all the parts.
        start = parts[0].start + (parts[0].text.count("`") == 1)
        if len(new) > size:
            edits = {Token("name", "", start, start): ".".join(new[:-size]) + "."} | edits
        elif len(new) < min(size, len(self.old)):
            edits[Token("name", "", start, parts[-len(new)].start)] = ""
        return edits

    def _part_edit(self, part: Token, new: str) -> Edits:
        if not (name := _NAME.search(part.text)) or name[0].lower() == new.lower():
            return {}
        if name[0] not in self.old and name[0].isupper():
            new = new.upper()
        elif name[0] != part.text and self.platform.lowers_names:
            new = new.lower()
        return {Token("name", name[0], part.start + name.start(), part.start + name.end()): new}


def _key(parts: Sequence[Token]) -> tuple[str, ...]:
    return tuple(part.unquoted.strip().lower() for part in parts)


def _tables_in(words: list[Word], dialect: str, written: str) -> Iterator[Source]:
    """Those that it reads, and those that it writes."""
    sources = {each.place: each for each in sources_in(words, dialect)}
    shapes = [word.shape for word in words]
    for at, word in enumerate(words):
        before = shapes[at - 1] if at else ""
        is_target = before in _BEFORE_A_TABLE or (before == "on" and shapes[0] != "select" and "join" not in shapes[:at])
        gap = written[words[at - 1].parts[-1].end : word.parts[0].start]
        if at - 1 in sources and word.is_name and re.search(r"\{%[-+]?\s*el(se|if)\b", gap):
            # The other branch of an `if` is no alias.
            sources[at - 1] = sources[at - 1]._replace(alias="")
            sources[at] = Source(at, word, _alias_after(words, at), False, False)
        elif is_target and word.is_name and at not in sources and (before != "on" or shapes[0] != "merge"):
            sources[at] = Source(at, word, _alias_after(words, at), False, False)
    return iter(sources.values())


def _alias_after(words: list[Word], at: int) -> str:
    following = [words[at], *words[at + 1 : at + 3]]
    return next((each.alias for each in sources_in(following, "", begins_in_from=True)), "")


def _qualifiers(words: list[Word]) -> Iterator[tuple[int, tuple[Token, ...]]]:
    """What stands before a column's name or a star, or for a whole row."""
    shapes = ["", "", *(word.shape for word in words), ""]
    for at, word in enumerate(words):
        function, before, _, after = shapes[at : at + 4]
        if word.is_name and (after == "." or ((before, after) == ("(", ")") and _TAKES_A_ROW.fullmatch(function))):
            yield at, word.parts
        elif word.is_name and len(word.parts) > 1 and after != "(":
            yield at, word.parts[:-1]


def _subquery_aliases(words: list[Word]) -> set[str]:
    """And a few more: the names after any closing bracket."""
    shapes = ["", "", *(word.shape for word in words)]
    return {
        word.key[0]
        for at, word in enumerate(words)
        if word.is_name and len(word.parts) == 1 and (shapes[at + 1] == ")" or shapes[at : at + 2] == [")", "as"])
    }
