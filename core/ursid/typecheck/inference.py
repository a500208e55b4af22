"""The type of an expression, where every warehouse would agree on it. sqlglot's own inference guesses, and is slow."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from ursid.typecheck.dialects import NUMERIC_BOOLEANS

# The families that types are compared by. Each also stands for a type of which no more is known.
NUMBER, TEXT, BOOLEAN, MOMENT = "number", "text", "boolean", "date or timestamp"

_TYPES = exp.DataType.Type
_FAMILIES = {
    **dict.fromkeys(exp.DataType.NUMERIC_TYPES - {_TYPES.BIT}, NUMBER),
    **dict.fromkeys(exp.DataType.TEXT_TYPES, TEXT),
    **dict.fromkeys(exp.DataType.TEMPORAL_TYPES - {_TYPES.TIME, _TYPES.TIMETZ}, MOMENT),
    _TYPES.BOOLEAN: BOOLEAN,
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike)
_FIXED: dict[type, str] = {
    **dict.fromkeys((*_COMPARISONS, exp.Boolean, exp.And, exp.Or, exp.Not, exp.Exists), BOOLEAN),
    **dict.fromkeys((exp.Count, exp.CountIf, exp.Sum, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Length), NUMBER),
    **dict.fromkeys((exp.Upper, exp.Lower, exp.Trim, exp.Replace, exp.ConcatWs, exp.GroupConcat), TEXT),
    **dict.fromkeys((exp.TimeToStr, exp.ToChar, exp.MD5), TEXT),
    **dict.fromkeys((exp.Year, exp.Quarter, exp.Month, exp.Day), NUMBER),
    exp.CurrentDate: "date",
    exp.CurrentTimestamp: "timestamp",
}
_WRAPPERS = {exp.Paren, exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.Nullif}
_PICKERS = {exp.Min, exp.Max, exp.AnyValue, exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead}
_CHOICES = {exp.Coalesce, exp.Greatest, exp.Least}
_ARITHMETIC = {exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Avg, exp.Round, exp.Floor, exp.Ceil}
_NUMBERED_PARTS = {"year", "quarter", "month", "week", "day", "dow", "hour", "minute", "second", "epoch"}
# Text that a warehouse or a load may well read as another type.
_NOT_JUST_TEXT = re.compile(
    r"(?=.*\d)([\W\d]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*|\W*"
    r"|[-+]?(inf|infinity|nan)|t|f|y|n|true|false|yes|no|on|off|null|now|epoch|today|tomorrow|yesterday",
    re.IGNORECASE | re.DOTALL,
)


@lru_cache(maxsize=4096)
def family(written: str, dialect: str) -> str:
    """Empty for any other type, which contradicts nothing."""
    found = written if written in ("", NUMBER, TEXT, BOOLEAN, MOMENT) else None
    with suppress(SqlglotError, ValueError):
        found = _FAMILIES.get(exp.DataType.build(written, dialect=dialect).this) if found is None else found
    return NUMBER if found == BOOLEAN and dialect in NUMERIC_BOOLEANS else found or ""


def contradict(one: str, other: str, dialect: str) -> bool:
    families = family(one, dialect), family(other, dialect)
    return all(families) and families[0] != families[1]


def common_type(types: Iterable[str], dialect: str) -> str:
    if len(different := set(types)) == 1:
        return different.pop()
    families = {family(each, dialect) for each in different}
    return families.pop() if len(families) == 1 else ""


def is_just_text(value: str) -> bool:
    return not _NOT_JUST_TEXT.fullmatch(value.strip())


class Inference:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        # By the identity of a column's node.
        self.columns: dict[int, str] = {}

    def type_of(self, node: exp.Expr) -> str:
        """Empty where it is not known."""
        if (kind := type(node)) is exp.Column:
            return self.columns.get(id(node), "")
        if kind in (exp.Lower, exp.Upper) and self._dialect == "postgres":
            # Of a range, these give a bound.
            return self._if_all(TEXT, [node.this])
        if kind in _FIXED:
            return _FIXED[kind]
        if isinstance(node, exp.Cast):
            return _spelled(node.to, self._dialect) if isinstance(node.to, exp.DataType) else ""
        if isinstance(node, exp.Literal):
            return NUMBER if not node.is_string else TEXT if is_just_text(node.name) else ""
        if kind in _WRAPPERS or (kind in _PICKERS and not node.expressions):
            return self.type_of(node.this)
        if kind in _CHOICES:
            return self._one_of([node.this, *node.expressions])
        if kind is exp.Case:
            return self._one_of([*(each.args.get("true") for each in node.args["ifs"]), node.args.get("default")])
        if kind is exp.If:
            return self._one_of([node.args.get("true"), node.args.get("false")])
        if kind in _ARITHMETIC:
            return self._if_all(NUMBER, filter(None, (node.this, node.args.get("expression"))))
        if kind in (exp.DPipe, exp.Concat, exp.Substring):
            # These take lists too, but not beside a word.
            parts = [node.this] if kind is exp.Substring else list(node.iter_expressions())
            if any(each.is_string and is_just_text(each.name) for each in parts):
                return TEXT
            return self._if_all(TEXT, (each for each in parts if not each.is_string))
        if kind is exp.Extract:
            return NUMBER if node.name.lower() in _NUMBERED_PARTS else ""
        if kind in (exp.DateTrunc, exp.TimestampTrunc):
            return self._if_all(MOMENT, [node.this])
        return ""

    def _one_of(self, nodes: list[exp.Expr | None]) -> str:
        values = (each for each in nodes if each and not isinstance(each, exp.Null))
        return common_type(map(self.type_of, values), self._dialect)

    def _if_all(self, wanted: str, nodes: Iterable[exp.Expr]) -> str:
        families = {family(self.type_of(each), self._dialect) for each in nodes}
        return wanted if families == {wanted} else ""


@lru_cache(maxsize=1024)
def _spelled(kind: exp.DataType, dialect: str) -> str:
    return kind.sql(dialect=dialect).lower()
