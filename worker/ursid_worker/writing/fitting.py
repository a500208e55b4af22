"""Fitting a result and a table to each other, by column name, without losing a value."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ursid.errors import UrsidError, listing
from ursid.names import TableName, match_column
from ursid.project.asset import HISTORY_COLUMNS, Asset
from ursid_worker.datatypes import INSTANT, MOMENTS, NULL, NUMBERS, TEXT, DataType, Family, parse_type, wider_types
from ursid_worker.warehouses import Columns, Relation, Warehouse

# What the relation is called in the expressions.
ALIAS = "given"


class Value(NamedTuple):
    sql: str
    kind: DataType


@dataclass(frozen=True)
class Fitting:
    db: Warehouse
    asset: Asset
    source: Relation

    def for_new_table(self, old: Relation | None) -> dict[str, Value]:
        """Each column, when the table takes the result's shape."""
        return {name: self._as_it_is(name, old) for name in self.source.columns}

    def for_table(self, table: TableName, target: Relation) -> dict[str, Value]:
        """Adds and widens the table's columns as needed, and returns each that gets a value."""
        partners = self._partners(target.columns)
        self._refuse_likely_rename(partners, target, table)
        values, added, widened = {}, {}, {}
        for name, kind in self.source.columns.items():
            if (partner := partners[name]) is None:
                values[name] = self._as_it_is(name, None)
                added[name] = values[name].kind
            elif (old := target.columns[partner]) == kind and old.written == kind.written:
                values[partner] = Value(self._column(name), old)
            elif kind.family is Family.NULL or not self._has_values(self.source, name):
                values[partner] = self._null(old)
            elif self._is_placeholder(partner, target, kind):
                values[partner], widened[partner] = Value(self._column(name), kind), (NULL, kind)
            else:
                new = self._type_for_both(name, partner, target, table)
                values[partner] = Value(self.db.dialect.cast(self._column(name), kind, new), new)
                if new is not old:
                    widened[partner] = old, new
        if added or widened:
            self.db.alter_table(table, added, widened)
        return values

    def changes_nothing_in(self, target: Relation) -> bool:
        return all(
            name in target.columns and (kind == target.columns[name] or not self._would_change(name, target))
            for name, kind in self.source.columns.items()
        )

    def _would_change(self, name: str, target: Relation) -> bool:
        kind = self.source.columns[name]
        return (
            self._is_placeholder(name, target, kind)
            or self._misfit(self.source, name, target.columns[name]) is not None
        )

    def _column(self, name: str) -> str:
        return f"{ALIAS}.{self.db.dialect.name(name)}"

    def _as_it_is(self, name: str, old: Relation | None) -> Value:
        kind = self.source.columns[name]
        return (
            self._null(self._type_for_nulls(name, old))
            if kind.family is Family.NULL
            else Value(self._column(name), kind)
        )

    def _partners(self, existing: Columns) -> dict[str, str | None]:
        lowered = {name.lower(): name for name in existing if name not in self.source.columns}
        return {name: name if name in existing else lowered.pop(name.lower(), None) for name in self.source.columns}

    def _refuse_likely_rename(self, partners: dict[str, str | None], target: Relation, table: TableName) -> None:
        new = [name for name, partner in partners.items() if partner is None]
        lacking = [name for name in target.columns if name not in (*partners.values(), *HISTORY_COLUMNS)]
        if new and lacking and not self.asset.is_staged:
            raise UrsidError(
                f"The result lacks {listing(lacking)} of {table}, and brings the new {listing(new)}.",
                "Columns match by name. Give the result the table's names, or rebuild the table with --full-refresh.",
            )

    def _null(self, kind: DataType) -> Value:
        return Value(f"CAST(NULL AS {self.db.dialect.type(kind)})", kind)

    def _type_for_nulls(self, name: str, old: Relation | None) -> DataType:
        if old and name in old.columns:
            return old.columns[name]
        types = {column.name: column.full_type for column in self.asset.columns}
        declared = parse_type(types.get(match_column(name, types) or "", ""), staged=True)
        return TEXT if declared.family is Family.OTHER else replace(declared, written="")

    def _has_values(self, relation: Relation, name: str) -> bool:
        return _has_values(self.db, relation, name)

    def _is_placeholder(self, name: str, target: Relation, new: DataType) -> bool:
        """Whether the column has its type only because it has had nothing but NULLs so far."""
        old = target.columns[name]
        is_stand_in = old in (TEXT, self.db.dialect.type_of_null) and not wider_types(old, new)
        return is_stand_in and not _is_declared(self.asset, name) and not self._has_values(target, name)

    def _type_for_both(self, name: str, partner: str, target: Relation, table: TableName) -> DataType:
        old, kind = target.columns[partner], self.source.columns[name]
        if (misfit := self._misfit(self.source, name, old)) is None:
            return old
        for wider in wider_types(old, kind):
            if self._misfit(self.source, name, wider) is None and self._misfit(target, partner, wider) is None:
                return wider
        raise UrsidError(
            f"The column `{partner}` of {table} is {old.written}, "
            f"and cannot take {misfit} ({kind.written}) without loss.",
            "The table is unchanged. Cast the column in the asset, or rebuild the table with --full-refresh.",
        )

    def _misfit(self, relation: Relation, name: str, new: DataType) -> str | None:
        """Names a value of the column that would not survive as the new type, if there is one."""
        old, column, cast = relation.columns[name], self._column(name), self.db.dialect.trial_cast
        if old.family is Family.NULL or old.family is new.family is Family.JSON:
            return None
        changed = cast(column, old, new)
        if not _related(old, new):
            return "these values"
        if new.family is Family.JSON or (new.family is Family.TEXT and not new.size):
            is_lost = f"{changed} IS NULL"
        elif old.family is Family.TEXT and new.family in MOMENTS:
            is_lost = f"{changed} IS NULL OR {cast(changed, new, INSTANT)} <> {cast(column, old, INSTANT)}"
        elif old.family is Family.TEXT and new.family not in (*NUMBERS, Family.TEXT):
            is_lost = f"{changed} IS NULL"
        else:
            is_lost = self.db.dialect.differs(cast(changed, new, old), column, old)
        sample = self.db.dialect.cast(column, old, TEXT)
        rows = f"{relation.sql} AS {ALIAS} WHERE {column} IS NOT NULL AND ({is_lost})"
        found = self.db.trial(f"SELECT {sample} FROM {rows} LIMIT 1")
        return "these values" if found is None else f"`{found[0][0][:80]}`" if found else None


def text_columns(db: Warehouse, asset: Asset, target: Relation, names: list[str]) -> list[str]:
    """Those of the columns that the table holds as text, and that will stay so."""
    found = []
    for name in names:
        if not (partner := match_column(name, target.columns)):
            continue
        kind = target.columns[partner]
        # Rows with nothing in the column are why it is text. A table without rows may have been made so on purpose.
        is_undecided = (
            kind == TEXT
            and not _is_declared(asset, partner)
            and not _has_values(db, target, partner)
            and bool(db.rows(f"SELECT 1 FROM {target.sql} LIMIT 1"))
        )
        if kind.family in (Family.TEXT, Family.OTHER) and not is_undecided:
            found.append(name)
    return found


def _is_declared(asset: Asset, name: str) -> bool:
    return match_column(name, [column.name for column in asset.columns if column.type]) is not None


def _has_values(db: Warehouse, relation: Relation, name: str) -> bool:
    return bool(
        db.rows(f"SELECT 1 FROM {relation.sql} AS {ALIAS} WHERE {ALIAS}.{db.dialect.name(name)} IS NOT NULL LIMIT 1")
    )


def _related(old: DataType, new: DataType) -> bool:
    """Whether a cast between them keeps a value's meaning. That 1 can become true and come back does not count."""
    families = {old.family, new.family}
    is_open = bool(families & {Family.TEXT, Family.OTHER}) or new.family is Family.JSON
    return new.family is not Family.NULL and (
        is_open or len(families) == 1 or families <= NUMBERS or families <= MOMENTS
    )
