"""Names of tables and columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

_SPELLED_OUT = str.maketrans("+*@|", "xxal")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[^_])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class TableName:
    name: str
    schema: str = ""
    catalog: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = [part.strip().strip('"`') for part in text.split(".")]
        if len(parts) > 3 or not all(parts):
            raise ValueError(f"`{text}` is not a name like table, schema.table or database.schema.table.")
        return cls(*reversed(parts))

    @property
    def parts(self) -> list[str]:
        return [part for part in (self.catalog, self.schema, self.name) if part]

    def prefixed(self, prefix: str) -> Self:
        return replace(self, schema=prefix + self.schema) if self.schema else self

    def __str__(self) -> str:
        return ".".join(self.parts)


def snake_case(name: str) -> str:
    """The name that a column of a Python asset or a seed gets in its table."""
    return "__".join(_snake_part(part) for part in name.strip().split("__") if part.strip()) or "x"


def _snake_part(part: str) -> str:
    words = re.sub(r"\W", "_", part.strip().translate(_SPELLED_OUT))
    words = re.sub(r"_+", "_", _WORD_START.sub("_", words)).lower()
    return re.sub(r"^(?=\d)", "_", re.sub(r"_$", "x", words))


def match_column(wanted: str, columns: Collection[str]) -> str | None:
    """The column that a declared name means: as written, in another letter case, or in its other spelling."""
    if wanted in columns:
        return wanted
    for spelling in (str.lower, snake_case):
        sought = spelling(wanted)
        if found := next((column for column in columns if spelling(column) == sought), None):
            return found
    return None
