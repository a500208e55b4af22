"""Giving a table a new name in SQL, which may be a template or half written.

Strings, comments, aliases, columns and common table expressions stay as they are.
"""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from ursid.frozen import frozen
from ursid.platforms import Platform
from ursid.sqltext import Token, Word, edited, words_of
from ursid.templating.tags import without_tags
from ursid_editor.files.sql_tables import Table, is_inside, key_of, tables_of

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
        return edited(sql, self.edits(without_tags(sql), sql))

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
        tables, edits = tables_of(words, self.platform.dialect, written), Edits()
        for table in tables:
            if not (table.is_stored and self.is_meant(key_of(table.name)) and (takes_bare or len(table.name) > 1)):
                continue
            edits |= self._renamed(table.name)
            keeps_label = not table.alias and table.takes_alias and self._would_clash(table, tables)
            if keeps_label:
                edits[Token("name", "", table.name[-1].end, table.name[-1].end)] = f" as {self.old[-1]}"
            for name, _ in [] if table.alias else table.qualifiers:
                if keeps_label:
                    edits |= {Token("name", "", name[0].start, name[-1].end): self.old[-1]} if len(name) > 1 else {}
                else:
                    edits |= self._renamed(name) if len(name) > 1 else self._part_edit(name[0], self.new[-1])
        return edits

    def _would_clash(self, table: Table, tables: list[Table]) -> bool:
        """Whether, under its new name, it and another table would be mistaken for each other."""
        rivals = (each for each in tables if each.label == self.new[-1].lower() != table.label)
        return any(
            rival.scope == table.scope
            or any(
                is_inside(inner.scope, outer.scope) and is_inside(scope, inner.scope)
                for outer, inner in ((table, rival), (rival, table))
                for _, scope in outer.qualifiers
            )
            for rival in rivals
        )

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
