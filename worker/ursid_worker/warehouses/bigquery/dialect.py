"""GoogleSQL."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from ursid.names import TableName, match_column, unquoted
from ursid.platforms import BIGQUERY
from ursid_worker.datatypes import NULL, TEXT, DataType, Family, base_name, parse_type
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.bigquery.spelling import GoogleSpelling
from ursid_worker.warehouses.dialect import Dialect

_NATIVE = {"int64", "float64", "numeric", "bignumeric", "bool", "string", "bytes", "json", "geography", "interval"}
_NATIVE |= {"date", "time", "datetime", "timestamp"}
_LEGACY = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_SPELLED = {
    Family.NULL: "STRING",
    Family.TEXT: "STRING",
    Family.UUID: "STRING",
    Family.BOOLEAN: "BOOL",
    Family.FLOAT: "FLOAT64",
    Family.BINARY: "BYTES",
}
_UNCOMPARABLE = (Family.LIST, Family.STRUCT, Family.JSON, Family.OTHER)


class GoogleDialect(Dialect):
    platform, foreign_types = BIGQUERY, frozenset()
    longest_statement = 1_000_000
    type_of_null = parse_type("INT64")

    @cached_property
    def spelling(self) -> GoogleSpelling:
        return GoogleSpelling(self)

    def table(self, table: TableName) -> str:
        return self.name(".".join(table.parts))

    def spell(self, kind: DataType) -> str:
        match kind.family:
            case Family.INTEGER:
                return "BIGNUMERIC" if kind.size == 128 else "INT64"
            case Family.DECIMAL:
                return "NUMERIC" if kind.size and kind.scale <= 9 and kind.size - kind.scale <= 29 else "BIGNUMERIC"
            case Family.TIMESTAMP:
                # A time without a zone is a TIMESTAMP in UTC, which is what SQL written for Bruin expects.
                return "DATETIME" if base_name(kind.written) == "datetime" else "TIMESTAMP"
            case Family.LIST:
                return "JSON" if kind.element.family is Family.LIST else f"ARRAY<{self.type(kind.element)}>"
            case Family.STRUCT:
                return f"STRUCT<{', '.join(f'{self.name(name)} {self.type(each)}' for name, each in kind.members)}>"
            case Family.OTHER:
                return kind.written
        return _SPELLED.get(kind.family, kind.family.upper())

    def is_foreign(self, text: str) -> bool:
        return text.endswith("]") or not (base_name(text) in _NATIVE or "<" in text)

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        if old.family is Family.NULL:
            return f"CAST(NULL AS {self.type(new)})"
        if self.type(old) == self.type(new) and NULL not in old.leaves:
            return value
        if nested := self.member_by_member(value, old, new, partial(self.cast, function=function)):
            return nested
        if new.family is Family.JSON:
            parse = "PARSE_JSON" if function == "CAST" else "SAFE.PARSE_JSON"
            return f"IF({value} IS NULL, NULL, {parse if old.family is Family.TEXT else 'TO_JSON'}({value}))"
        if new.family is Family.TEXT and old.family in (*_UNCOMPARABLE, Family.BINARY):
            return f"IF({value} IS NULL, NULL, TO_JSON_STRING({value}))"
        return super().cast(value, old, new, function)

    def item_name(self, items: str) -> str:
        return f"item{items.count('UNNEST') + items.count('item')}"

    def list_of(self, items: str, item: str, value: str) -> str:
        return f"ARRAY(SELECT {value} FROM UNNEST({items}) AS {item} WITH OFFSET AS place ORDER BY place)"

    def struct_of(self, old: str, fields: Mapping[str, str], kind: DataType) -> str:
        return f"IF({old} IS NULL, NULL, {self.type(kind)}({', '.join(fields.values())}))"

    def items(self, lists: str, rows: str) -> str:
        return f"SELECT item FROM {rows} CROSS JOIN UNNEST({lists}) AS item"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        # CAST takes no parameters, and a column that has them rounds what it is given.
        cast = self.cast(value, old, new, "SAFE_CAST")
        if new.written and new.family is Family.DECIMAL and (new.size or 0) < 38:
            rounded = f"ROUND({cast}, {new.scale})"
            return f"IF(ABS({rounded}) < POW(10, {(new.size or 0) - new.scale}), {rounded}, NULL)"
        return f"IF(LENGTH({cast}) <= {new.size}, {cast}, NULL)" if new.family is Family.TEXT and new.size else cast

    def same(self, left: str, right: str) -> str:
        # BigQuery's joins and correlated subqueries need a plain equality.
        return f"TO_JSON_STRING({left}) = TO_JSON_STRING({right})"

    def differs(self, left: str, right: str, kind: DataType) -> str:
        return f"NOT {self.same(left, right)}" if kind.family in _UNCOMPARABLE else super().differs(left, right, kind)

    def moment(self, moment: datetime, column: DataType) -> str:
        is_local = column.family is Family.TIMESTAMP and not column.zoned
        return super().moment(moment.replace(tzinfo=None) if is_local else moment, column)

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_CONTAINS({text}, {self.text(pattern)})"

    def layout(self, layout: Layout, columns: Columns) -> str:
        days = layout.partition_expiration_days
        options = ["require_partition_filter = true"] if layout.requires_partition_filter else []
        options += [f"partition_expiration_days = {days:.15g}"] if days else []
        clauses = {
            "PARTITION BY": self.partition(layout, columns),
            "CLUSTER BY": ", ".join(map(self.name, self.clusters(layout, columns))),
            "OPTIONS": f"({', '.join(options)})" if options and layout.partition_by else "",
        }
        return "".join(f"\n{words} {text}" for words, text in clauses.items() if text)

    def partition(self, layout: Layout, columns: Columns) -> str:
        """`partition_by` is a column or an expression. A timestamp column is partitioned by day."""
        if not layout.partition_by:
            return ""
        if "(" in layout.partition_by and unquoted(layout.partition_by) == layout.partition_by:
            return layout.partition_by
        name = match_column(written := unquoted(layout.partition_by.strip()), columns) or written
        return f"DATE({self.name(name)})" if columns.get(name, TEXT).family is Family.TIMESTAMP else self.name(name)

    def clusters(self, layout: Layout, columns: Columns) -> list[str]:
        names = (unquoted(name.strip()) for each in layout.cluster_by for name in each.split(","))
        return [match_column(name, columns) or name for name in names]


DIALECT = GoogleDialect()


def columns_in(schema: Iterable[Any]) -> Columns:
    return {each.name: from_field(each) for each in schema}


def from_field(field: Any) -> DataType:
    """The type of a column in BigQuery's catalog."""
    name = _LEGACY.get(field.field_type, field.field_type)
    if name in ("RECORD", "STRUCT"):
        kind = DataType(Family.STRUCT, members=tuple((each.name, from_field(each)) for each in field.fields))
        kind = replace(kind, written=DIALECT.spell(kind))
    elif name in ("NUMERIC", "BIGNUMERIC"):
        size, scale = (
            (field.precision, field.scale or 0) if field.precision else (38, 9) if name == "NUMERIC" else (76, 38)
        )
        kind = DataType(Family.DECIMAL, size, scale, written=name)
    else:
        kind = replace(parse_type(name), zoned=name == "TIMESTAMP")
        kind = replace(kind, size=field.max_length) if name == "STRING" else kind
    if field.mode == "REPEATED":
        return DataType(Family.LIST, members=(("", kind),), written=f"ARRAY<{kind.written}>")
    return kind
