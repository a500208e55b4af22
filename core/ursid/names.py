"""Names of tables and columns."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Self

from ursid.frozen import frozen

if TYPE_CHECKING:
    from sqlglot import exp

_SPELLED_OUT = str.maketrans("+*@|", "xxal")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[^_])(?=[A-Z][a-z])")
_REMEMBERED_NAMES = 8192
_QUOTED = re.compile(r""""((?:[^"]|"")+)"|`([^`]+)`|\[([^][]+)\]""")


@frozen
class TableName:
    name: str
    schema: str = ""
    catalog: str = ""

    @classmethod
    def of(cls, table: "exp.Table") -> Self:
        return cls(table.name, table.db, table.catalog)

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = [part.strip().strip('"`[]') for part in text.split(".")]
        if len(parts) > 3 or not all(parts):
            raise ValueError(f"`{text}` is not a name like table, schema.table or database.schema.table.")
        return cls(*reversed(parts))

    @property
    def parts(self) -> list[str]:
        return [part for part in (self.catalog, self.schema, self.name) if part]

    def prefixed(self, prefix: str) -> Self:
        return replace(self, schema=prefix + self.schema) if self.schema else self

    def built_under(self, prefix: str, default_schema: str) -> Self:
        """Where an asset of this name has its table."""
        return replace(self, schema=self.schema or default_schema).prefixed(prefix) if prefix else self

    def __str__(self) -> str:
        return ".".join(self.parts)


@lru_cache(maxsize=_REMEMBERED_NAMES)
def snake_case(name: str) -> str:
    """The name that a column of a Python asset or a seed gets in its table."""
    if not name.isascii() and any(map(_is_mark, name)):
        # macOS saves an accent apart from its letter, and a keyboard types the two as one.
        name = unicodedata.normalize("NFC", name)
    return _snake(name, _marks_or_gaps)


@lru_cache(maxsize=_REMEMBERED_NAMES)
def snake_case_without_marks(name: str) -> str:
    """What a table from Ursid 0.1.0 calls the column: accents and vowel signs counted as punctuation."""
    return _snake(name, lambda _: "_")


def _snake(name: str, replace_signs: Callable[[re.Match[str]], str]) -> str:
    parts = (part.strip().translate(_SPELLED_OUT) for part in name.strip().split("__") if part.strip())
    return "__".join(_snake_part(re.sub(r"\W+", replace_signs, part)) for part in parts) or "x"


def _snake_part(words: str) -> str:
    words = re.sub(r"_+", "_", _WORD_START.sub("_", words)).lower()
    return re.sub(r"^(?=\d)", "_", re.sub(r"_$", "x", words))


def _marks_or_gaps(signs: re.Match[str]) -> str:
    """The marks that belong to the letter before, and one gap for any other signs."""
    marks = "".join(takewhile(_is_mark, signs[0])) if signs.start() else ""
    return marks if marks == signs[0] else f"{marks}_"


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def unquoted(name: str) -> str:
    """A name less the "quotes", `backticks` or [brackets] that SQL would need around it."""
    if not (found := _QUOTED.fullmatch(name.strip())):
        return name
    return found[1].replace('""', '"') if found[1] else found[2] or found[3]


def match_column(wanted: str, columns: Collection[str]) -> str | None:
    """The column that a declared name means: as written, without quotes, in another letter case or spelling."""
    if wanted in columns:
        return wanted
    if not columns:
        return None
    for spelling in (
        unquoted,
        lambda name: unquoted(name).lower(),
        snake_case,
        lambda name: snake_case(unquoted(name)),
    ):
        sought = spelling(wanted)
        if found := next((column for column in columns if spelling(column) == sought), None):
            return found
    # One side only loses its marks, since two words may differ in nothing else.
    unmarked = snake_case_without_marks(wanted := unquoted(wanted))
    return next((each for each in columns if each == unmarked or snake_case_without_marks(each) == wanted), None)
