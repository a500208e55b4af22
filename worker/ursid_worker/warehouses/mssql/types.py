"""SQL Server's types, and the conversions between them."""

from dataclasses import replace

from ursid_worker.datatypes import DOUBLE, TEXT, DataType, Family, base_name, in_microseconds, parse_type

LONG_TEXT = "nvarchar(max)"
_MOST_DIGITS = 38
# A code page lacks most characters, so such a type counts as limited even where its length is not.
_LONGEST = 2**31 - 1
_OWN = {
    "bit": DataType(Family.BOOLEAN),
    "float": DOUBLE,
    "money": DataType(Family.DECIMAL, 19, 4),
    "smallmoney": DataType(Family.DECIMAL, 10, 4),
    "datetime": DataType(Family.TIMESTAMP, 3),
    "smalldatetime": DataType(Family.TIMESTAMP, 0),
    "varchar(max)": DataType(Family.TEXT, _LONGEST),
    "text": DataType(Family.TEXT, _LONGEST),
    "ntext": TEXT,
    "image": DataType(Family.BINARY),
    "json": DataType(Family.OTHER),
    # A row version, which has nothing to do with time.
    "timestamp": DataType(Family.BINARY),
}
_PLAIN = {
    Family.BOOLEAN: "bit",
    Family.BINARY: "varbinary(max)",
    Family.DATE: "date",
    Family.UUID: "uniqueidentifier",
}
_AS_TEXT = (Family.INTERVAL, Family.JSON, Family.LIST, Family.STRUCT, Family.UUID)
# What the text must be like, since the server reads `` as 0, `5` as true, and a GUID from the start of any text.
_READABLE = {
    Family.BOOLEAN: "LOWER({0}) IN (N'true', N'false', N'0', N'1')",
    Family.UUID: "LEN({0}) = 36",
    Family.TIME: "LEN({0}) BETWEEN 1 AND 16 AND {0} NOT LIKE N'%-%'",
    Family.BINARY: "1 = 0",
    Family.OTHER: "LEN({0}) >= 1",
}


def from_catalog(name: str, length: int, precision: int, scale: int) -> DataType:
    """From a row of sys.columns, whose length is in bytes."""
    if name in ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary"):
        name += f"({'max' if length < 0 else length // 2 if name[0] == 'n' else length})"
    elif name in ("decimal", "numeric"):
        name += f"({precision}, {scale})"
    elif name in ("time", "datetime2", "datetimeoffset"):
        name += f"({scale})"
    return replace(_OWN.get(name) or parse_type(name), written="binary(8)" if name == "timestamp" else name)


def spell(kind: DataType) -> str:
    digits = 6 if kind.size is None else min(kind.size, 7)
    match kind.family:
        case Family.INTEGER:
            # Its tinyint has no sign.
            return {8: "smallint", 16: "smallint", 32: "int", 128: "decimal(38, 0)"}.get(kind.size or 64, "bigint")
        case Family.DECIMAL:
            return f"decimal({(kind := stored(replace(kind, written=''))).size}, {kind.scale})"
        case Family.FLOAT:
            return "real" if kind.size == 32 else "float"
        case Family.TEXT if kind.size and kind.size <= 4000:
            return f"nvarchar({kind.size})"
        case Family.TIME:
            return f"time({digits})"
        case Family.TIMESTAMP:
            return f"{'datetimeoffset' if kind.zoned else 'datetime2'}({digits})"
        case Family.OTHER:
            return kind.written
    return _PLAIN.get(kind.family, LONG_TEXT)


def stored(kind: DataType) -> DataType:
    if kind.written:
        return kind
    if kind.family in _AS_TEXT:
        return TEXT
    if kind.family is Family.INTEGER and kind.size in (8, 128):
        return DataType(Family.INTEGER, 16) if kind.size == 8 else DataType(Family.DECIMAL, _MOST_DIGITS)
    if kind.family is Family.DECIMAL and not (kind.size and kind.size <= _MOST_DIGITS):
        return DataType(Family.DECIMAL, _MOST_DIGITS, min(kind.scale, 18) if kind.size else 18)
    return in_microseconds(kind)


def as_text(value: str, kind: DataType) -> str:
    """In full. A plain CAST keeps six digits of a float, two decimals of money, and the minute of a `datetime`."""
    plain, name = f"CAST({value} AS {LONG_TEXT})", base_name(kind.written)
    match kind.family:
        case Family.BOOLEAN:
            return f"CAST(CASE {value} WHEN 1 THEN N'true' WHEN 0 THEN N'false' END AS {LONG_TEXT})"
        case Family.FLOAT:
            short, full = f"CAST({value} AS varchar(30))", f"CONVERT(varchar(30), {value}, 3)"
            is_enough = f"TRY_CAST({short} AS {spell(kind)}) = {value}"
            return f"CAST(CASE WHEN {is_enough} THEN {short} ELSE {full} END AS {LONG_TEXT})"
        case Family.BINARY:
            return f"CONVERT({LONG_TEXT}, CAST({value} AS varbinary(max)), 1)"
        case Family.UUID:
            return f"LOWER({plain})"
    if name in ("money", "smallmoney", "datetime", "smalldatetime"):
        return f"CONVERT({LONG_TEXT}, {value}, {2 if 'money' in name else 121})"
    return f"RTRIM({plain})" if name in ("char", "nchar") else plain


def cast(value: str, old: DataType, new: DataType, function: str) -> str:
    target = new.written or spell(new)
    if old.family is Family.NULL:
        return f"CAST(NULL AS {target})"
    if new.family is Family.TEXT:
        return as_text(value, old) if target == LONG_TEXT else f"CAST({as_text(value, old)} AS {target})"
    if old.family is Family.TEXT and function == "TRY_CAST":
        readable = _READABLE.get(new.family, "LEN({0}) >= 1 AND LEN({0}) <= 4000")
        value = f"CASE WHEN {readable.format(value)} THEN {value} END"
    if old.family is Family.TEXT and target in ("datetime", "smalldatetime"):
        # These two read 2024-01-02 by the login's language.
        value = f"{function}({value} AS datetime2(7))"
    if old.zoned and not new.zoned:
        value = f"SWITCHOFFSET({value}, '+00:00')"
    return f"{function}({value} AS {target})"
