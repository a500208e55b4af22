"""How MySQL and MariaDB spell things. Their CAST knows few types, and changes a value rather than fail."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from ursid.platforms.mysql import MYSQL
from ursid.sqltext import outside_brackets
from ursid_worker.datatypes import DOUBLE, NULL, TEXT, DataType, Family, base_name, floats_as_text, parse_type
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.mysql.spelling import MySqlSpelling

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_INTEGERS = {8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT", 128: "DECIMAL(39,0)"}
# They are limited in bytes, and a character takes up to four.
_CHARACTERS = {"tinytext": 63, "text": 16_383, "mediumtext": 4_194_303, "longtext": None, "enum": 255, "set": None}
_WIDEST = DataType(Family.DECIMAL, 65, 30)
# As in DOUBLE(10,2), which rounds without a warning.
_FIXED_POINT = re.compile(r"\((\d+),(\d+)\)")
# How the clauses begin that a LIMIT must come before.
_LOCKING = {("for", "update"), ("for", "share"), ("lock", "in")}
_CHOICE = re.compile(r"'(?:[^'\\]|\\.|'')*'", re.DOTALL)
_AS_TEXT = (Family.LIST, Family.STRUCT, Family.JSON, Family.UUID, Family.INTERVAL)


class MySqlDialect(Dialect):
    platform, now, longest_statement = MYSQL, "UTC_TIMESTAMP(6)", 3_000_000
    foreign_types = frozenset(
        {
            "string",
            "str",
            "varchar2",
            "int16",
            "int32",
            "int64",
            "hugeint",
            "float32",
            "float64",
            "number",
            "bignumeric",
        }
        | {"bytes", "bytea", "jsonb", "uuid", "interval", "timestamptz", "timestamp with time zone", "datetime2"}
        | {"timestamp without time zone", "timestamp_ntz", "timestamp_tz", "timestamp_ltz", "bigserial"}
    )

    @cached_property
    def spelling(self) -> MySqlSpelling:
        return MySqlSpelling(self)

    def spell(self, kind: DataType) -> str:
        match kind.family:
            case Family.BOOLEAN | Family.DATE:
                return kind.family.upper()
            case Family.INTEGER:
                return _INTEGERS[kind.size or 64]
            case Family.FLOAT:
                return "FLOAT" if kind.size == 32 else "DOUBLE"
            case Family.DECIMAL:
                kind = kind if kind.size else _WIDEST
                return f"DECIMAL({kind.size},{kind.scale})"
            case Family.TIMESTAMP | Family.TIME:
                return "TIME(6)" if kind.family is Family.TIME else "DATETIME(6)"
            case Family.BINARY:
                return "LONGBLOB"
        return kind.written if kind.family is Family.OTHER else "LONGTEXT"

    def stored(self, kind: DataType) -> DataType:
        """JSON is text, since MySQL's own type rounds large numbers. An instant is its time in UTC."""
        if kind.written or kind.family is Family.NULL:
            return kind
        if kind.family in _AS_TEXT:
            return TEXT
        if kind.family is Family.BOOLEAN:
            return DataType(Family.INTEGER, 8, written="tinyint(1)")
        if kind.family is Family.DECIMAL and (not kind.size or kind.size > 65 or kind.scale > 30):
            return _WIDEST if not kind.size or kind.scale > 30 else DataType(Family.DECIMAL, 65, kind.scale)
        return DataType(kind.family, 6) if kind.family in (Family.TIMESTAMP, Family.TIME) else kind

    def is_foreign(self, text: str) -> bool:
        is_unsized = base_name(text) in ("varchar", "character varying", "varbinary") and "(" not in text
        return super().is_foreign(text) or is_unsized or text.endswith("]")

    def as_type(self, value: str, kind: DataType, function: str = "CAST") -> str:
        match kind.family:
            case Family.INTEGER | Family.BOOLEAN:
                # SIGNED would wrap around.
                target = "DECIMAL(65,0)"
            case Family.DATE | Family.DECIMAL | Family.FLOAT:
                target = self.spell(kind)
            case Family.TIMESTAMP | Family.TIME:
                target = self.spell(kind).replace("6", str(min(6 if kind.size is None else kind.size, 6)))
            case Family.BINARY:
                target = kind.written if kind.written.startswith("binary(") else "BINARY"
            case Family.OTHER | Family.JSON:
                return value
            case _ if collation := collation_of(kind):
                return f"CONVERT({value} USING {collation.partition('_')[0]}) COLLATE {collation}"
            case _:
                target = "CHAR CHARACTER SET utf8mb4"
        return f"CAST({value} AS {target})"

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        """A value that needs no conversion stays bare, so that an index on it still serves."""
        if old.family is new.family is Family.INTEGER:
            return value
        if old.family is new.family is Family.TEXT and collation_of(new) in ("", collation_of(old)):
            return value
        if old.family is Family.FLOAT and old.size == 32 and floats_as_text(old, new).family is Family.TEXT:
            # Its own text has six digits.
            short, full = self.as_type(value, TEXT), self.as_type(self.as_type(value, DOUBLE), TEXT)
            value = f"IF({self.as_type(short, old)} = {value}, {short}, {full})"
        elif floats_as_text(old, new) is not new or _name_of(old.written) in ("enum", "set"):
            # As a number, a choice would be its place in the list.
            value = self.as_type(value, TEXT)
        return self.as_type("NULL" if old.family is Family.NULL else value, new)

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        """NULL for what a column of that type would not keep."""
        cast, limits = self.cast(value, old, new), []
        if new.family is Family.INTEGER:
            bits = _INTEGER_BITS.get(_name_of(new.written), new.size or 64)
            least = 0 if "unsigned" in new.written else -(2 ** (bits - 1))
            limits.append(f"{cast} BETWEEN {least} AND {least + 2**bits - 1}")
        elif new.family is Family.FLOAT and (sizes := _FIXED_POINT.search(new.written)):
            limits.append(f"{self.as_type(f'ROUND({cast}, {sizes[2]})', new)} = {cast}")
            limits.append(f"ABS({cast}) < 1e{int(sizes[1]) - int(sizes[2])}")
        elif new.family is Family.TIME and old.family is Family.TEXT:
            limits.append(f"{cast} = {self.as_type(value, DataType(Family.TIME))}")
        elif _name_of(new.written) == "year":
            # It reads 24 as 2024.
            limits.append(f"{value} BETWEEN 1901 AND 2155")
        elif padded := re.fullmatch(r"binary\((\d+)\)", new.written):
            limits.append(f"LENGTH({value}) = {padded[1]}")
        elif new.family is Family.TEXT:
            kept = f"RTRIM({cast})" if _name_of(new.written) == "char" else cast
            whole = self.cast(value, old, TEXT)
            limits += [f"{self.exact(kept, TEXT)} = {self.exact(whole, TEXT)}"] if kept != whole else []
            limits += [f"CHAR_LENGTH({cast}) <= {new.size}"] if new.size else []
            limits += [self._is_chosen(cast, new)] if _name_of(new.written) in ("enum", "set") else []
        return f"CASE WHEN {' AND '.join(limits)} THEN {cast} END" if limits else cast

    def _is_chosen(self, value: str, kind: DataType) -> str:
        """Whether an ENUM or a SET gives that text back. Both ignore case, and a SET sorts its members."""
        text, choices = self.as_type(value, TEXT), _CHOICE.findall(kind.written)
        if _name_of(kind.written) == "enum":
            return f"CAST({text} AS BINARY) IN ({', '.join(choices)})"
        members = (f"IF(FIND_IN_SET({each}, {text} COLLATE utf8mb4_bin), {each}, NULL)" for each in choices)
        return f"CAST({text} AS BINARY) = CAST(CONCAT_WS(',', {', '.join(members)}) AS BINARY)"

    def select_from(self, query: str, what: str = "*", limit: int | None = None) -> str:
        """MariaDB ignores the ORDER BY of a subquery that has no LIMIT."""
        limited = self._limited_in_order(query, limit) if limit and what == "*" else None
        return limited or super().select_from(query, what, limit)

    def _limited_in_order(self, query: str, limit: int) -> str | None:
        """None unless it has an ORDER BY and no limit of its own."""
        tokens = outside_brackets(self.syntax.tokens(query))
        words = ["", *(token.word for token in tokens), ""]
        if words[1:-1] == ["(", ")"]:
            return self._limited_in_order(query[tokens[0].end : tokens[1].start], limit)
        is_ordered = False
        for token, before, word, after in zip(tokens, words, words[1:], words[2:], strict=False):
            # An index hint can be FOR ORDER BY, and a column can be called `offset`.
            is_ordered |= (word, after) == ("order", "by") and before != "for"
            if before != "." and (word in ("limit", "fetch", "into") or (word == "offset" and after.isdigit())):
                return None
            if is_ordered and (word, after) in _LOCKING:
                return f"{query[: token.start]}LIMIT {limit} {query[token.start :]}"
        return f"{query}\nLIMIT {limit}" if is_ordered else None

    def concat(self, *texts: str) -> str:
        return f"CONCAT({', '.join(texts)})"

    def exact(self, value: str, kind: DataType) -> str:
        # A binary string would do for comparing, but only its first kilobyte counts in sorting and grouping.
        return f"SHA2(CONVERT({value} USING utf8mb4), 256)" if kind.family is Family.TEXT else value

    def same(self, left: str, right: str) -> str:
        return f"{left} <=> {right}"

    def differs(self, left: str, right: str, kind: DataType) -> str:
        return f"NOT ({self.exact(left, kind)} <=> {self.exact(right, kind)})"

    def moment(self, moment: datetime, column: DataType) -> str:
        return self.text(moment.astimezone(UTC).replace(tzinfo=None).isoformat(" "))

    def matches(self, text: str, pattern: str) -> str:
        # Else the collation would decide whether case counts.
        return f"{text} REGEXP {self.text(f'(?-i){pattern}')}"


DIALECT = MySqlDialect()


def read_type(column_type: str, collation: str | None) -> DataType:
    """From the catalog. A text's collation becomes a part of how it is written."""
    name, written = _name_of(column_type), column_type + (f" COLLATE {collation}" if collation else "")
    if column_type in ("binary(0)", "varbinary(0)"):
        return NULL
    if bits := _INTEGER_BITS.get(name):
        bits += "unsigned" in column_type
        kind = DataType(Family.INTEGER, next(size for size in _INTEGERS if size >= bits))
    elif name in _CHARACTERS:
        # An enum that has gained a choice must count as another type, or the column would not be widened.
        kind = DataType(Family.TEXT, _CHARACTERS[name], scale=column_type.count("','"))
    elif name.endswith("blob"):
        kind = DataType(Family.BINARY)
    else:
        kind = parse_type(column_type.partition(" ")[0])
        if kind.family in (Family.TIMESTAMP, Family.TIME) and "(" not in column_type:
            kind = replace(kind, size=0)
        elif kind.family is Family.FLOAT and (sizes := _FIXED_POINT.search(column_type)):
            kind = replace(kind, scale=int(sizes[2]))
    return replace(kind, written=written)


def collation_of(kind: DataType) -> str:
    return found[1] if (found := re.search(r" COLLATE (\w+)$", kind.written)) else ""


def _name_of(written: str) -> str:
    return re.split(r"[ (]", written)[0]
