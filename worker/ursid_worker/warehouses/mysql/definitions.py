"""A table as SHOW CREATE TABLE tells it. To change one thing about a column, MySQL must be told all the rest again."""

import re
from collections.abc import Collection

from ursid_worker.datatypes import DataType, Family
from ursid_worker.relations import Layout, Relation
from ursid_worker.warehouses.mysql.dialect import DIALECT, collation_of
from ursid_worker.warehouses.mysql.modes import PLAIN, in_mode
from ursid_worker.warehouses.sql_warehouse import SqlWarehouse

OWN_INDEX = "_ursid_key"
_NAME = r"`(?:[^`]|``)+`"
_COMMENT = r"'(?:[^'\\]|\\.|'')*'"
_INDEX = re.compile(rf"(?:(?:PRIMARY|UNIQUE|FULLTEXT|SPATIAL) )?KEY (?P<name>{_NAME})? ?(?P<columns>\(.*)")
# An index holds 3,072 bytes, which is 768 characters.
_INDEXED_CHARACTERS = 700


def wider_collation(old: DataType) -> str:
    """The clause for a column of text that is to take any character."""
    return f"COLLATE {kept}" if (kept := collation_of(old)).startswith("utf8mb4") else "CHARSET utf8mb4"


class Definition:
    def __init__(self, db: SqlWarehouse, table: Relation) -> None:
        self._table = table
        # Under ANSI it has other quotes, and leaves out the engine.
        with in_mode(db, PLAIN):
            _, *lines = db.rows(f"SHOW CREATE TABLE {table.sql}")[0][1].split("\n")
        self._options = next(line for line in lines if line.startswith(")"))
        self._lines = [line.strip().removesuffix(",") for line in lines]
        self._indexes = [found for line in self._lines if (found := _INDEX.fullmatch(line))]

    @property
    def engine(self) -> str:
        return found[1] if (found := re.search(r"ENGINE=(\w+)", self._options)) else ""

    @property
    def comment(self) -> str:
        """As a literal. Empty if it has none."""
        return found[1] if (found := re.search(f" COMMENT=({_COMMENT})", self._options)) else ""

    def _column(self, name: str) -> str:
        return str(next(line for line in self._lines if line.startswith(f"{DIALECT.name(name)} ")))

    def comment_on(self, name: str) -> str:
        return found[1] if (found := re.search(f" COMMENT ({_COMMENT})", self._column(name))) else ""

    def commenting(self, name: str, literal: str) -> str:
        """A clause of ALTER TABLE, as the others are."""
        head, word, check = re.sub(f" COMMENT {_COMMENT}", "", self._column(name)).partition(" CHECK (")
        return f"MODIFY COLUMN {head} COMMENT {literal}{word}{check}"

    def widening(self, name: str, new: DataType) -> str:
        old, quoted = self._table.columns[name], DIALECT.name(name)
        rest = self._column(name).removeprefix(f"{quoted} ")
        rest = rest[len(old.written.removesuffix(f" COLLATE {collation_of(old)}") or rest.partition(" ")[0]) :]
        rest = re.sub(r"^( CHARACTER SET \w+)?( COLLATE \w+)?", "", rest)
        if new.family is Family.TEXT and not collation_of(new):
            # MySQL gives long text a default only as an expression.
            rest = f" {wider_collation(old)}" + re.sub(f"^( NOT NULL)? DEFAULT ({_COMMENT})", r"\1 DEFAULT (\2)", rest)
        elif new.family is Family.TIMESTAMP:
            # It wants the clock to be as fine as the column.
            rest = re.sub(r"(?i)(?<=DEFAULT | UPDATE )current_timestamp(\(\d?\))?", f"NOW({new.size or 0})", rest)
        return f"MODIFY COLUMN {quoted} {DIALECT.type(new)}{rest}"

    @property
    def own_keys(self) -> list[str]:
        """The columns of the index that Ursid has added."""
        own = (index["columns"] for index in self._indexes if index["name"] == DIALECT.name(OWN_INDEX))
        return [name[1:-1].replace("``", "`") for columns in own for name in re.findall(_NAME, columns)]

    def finds_rows_by(self, keys: Collection[str]) -> bool:
        wanted = set(map(DIALECT.name, keys))
        return any(set(re.findall(_NAME, index["columns"])[: len(wanted)]) == wanted for index in self._indexes)

    def indexing(self, keys: Collection[str]) -> list[str]:
        def part(name: str) -> str:
            kind, most = self._table.columns[name], _INDEXED_CHARACTERS // len(keys)
            is_long = (
                "text" in kind.written
                or "blob" in kind.written
                or (kind.family is Family.TEXT and (kind.size or 0) > most)
            )
            return DIALECT.name(name) + (f"({min(most, 191)})" if is_long else "")

        return [*self.unindexing(), f"ADD KEY {OWN_INDEX} ({', '.join(map(part, keys))})"]

    def unindexing(self) -> list[str]:
        return [f"DROP KEY {OWN_INDEX}"] if self.own_keys else []

    def indexes_for(self, columns: Collection[str], layout: Layout) -> list[str]:
        """Those that a table with those columns is to take over."""
        present, left_out = set(map(DIALECT.name, columns)), {*layout.added_later, OWN_INDEX}
        return [
            f"ADD {index[0]}"
            for index in self._indexes
            if not layout.bare
            and present.issuperset(re.findall(_NAME, index["columns"]))
            and (index["name"] or "").strip("`").lower() not in left_out
        ]
