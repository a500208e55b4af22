"""The columns of a table or a query, as the check sees them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from ursid.frozen import frozen

PLAIN_NAME = re.compile(r"[^\W\d]\w*")
# For an expression without an alias: any name at all, or one that the warehouse makes of its text or its position.
ANY_NAME, MADE_UP_NAME = "", "?"
_NUMBERED = re.compile(r"f\d+_")


class Field(NamedTuple):
    name: str
    type: str = ""
    # What gives it its name in the statement.
    node: exp.Expr | None = None
    # The type that a header or an earlier run claims for it. That is shown, but may be wrong, so it causes no warning.
    claimed: str = ""

    @property
    def is_named(self) -> bool:
        return self.name not in (ANY_NAME, MADE_UP_NAME)


@frozen
class Relation:
    fields: tuple[Field, ...] = ()
    # Whether these are all of them, and whether they are in the warehouse's order too.
    is_whole: bool = False
    is_ordered: bool = False
    # Whether it is only the ledger that says so.
    is_remembered: bool = False

    @cached_property
    def by_name(self) -> dict[str, Field]:
        """In lower case. To ignore case can hide a mistake, but makes up none."""
        return {each.name.lower(): each for each in reversed(self.fields) if each.is_named}

    @cached_property
    def is_closed(self) -> bool:
        """Whether all its plain names are known. Where two are the same, some warehouses rename one."""
        made_up = sum(each.name == MADE_UP_NAME for each in self.fields)
        return self.is_whole and len(self.by_name) + made_up == len(self.fields)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.fields if each.is_named]

    def lacks(self, name: str) -> bool:
        """Whether it surely has no such column."""
        key, counts = name.lower(), self._counts
        if not self.is_whole or ANY_NAME in counts or key in self.by_name:
            return False
        # The second `id` may have become `id_1` or `t.id`.
        if any(each in key for each, count in counts.items() if count > 1):
            return False
        return MADE_UP_NAME not in counts or bool(PLAIN_NAME.fullmatch(name) and not _NUMBERED.fullmatch(key))

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(each.name.lower() for each in self.fields)

    def renamed(self, names: Sequence[exp.Expr]) -> "Relation":
        """With new names for its first columns, as in `t(a, b)`."""
        if not names:
            return self
        if not self.is_ordered:
            is_whole = self.is_whole and len(names) == len(self.fields)
            return Relation(tuple(Field(each.name, node=each) for each in names), is_whole, is_whole)
        first = (Field(new.name, old.type, node=new) for new, old in zip(names, self.fields, strict=False))
        # Some warehouses keep the others, and some refuse the query.
        is_whole = len(names) <= len(self.fields)
        return Relation((*first, *self.fields[len(names) :]), is_whole, is_whole)


UNKNOWN = Relation()


def distinct(fields: Iterable[Field]) -> tuple[Field, ...]:
    """The first of each name."""
    found: dict[str, Field] = {}
    for each in fields:
        found.setdefault(each.name.lower(), each)
    return tuple(found.values())
