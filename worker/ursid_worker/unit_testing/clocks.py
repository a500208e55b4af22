"""The edits that stop a query's clock."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ursid.errors import UrsidError
from ursid.sqltext import Token, Word
from ursid.statement_forms.tables import closer_of
from ursid_worker.datatypes import INSTANT, TEXT, DataType, Family, parse_type
from ursid_worker.warehouses.dialect import Dialect

_DATE, _TIME, _SECONDS = DataType(Family.DATE), DataType(Family.TIME, 6), DataType(Family.INTEGER, 64)
_LOCAL = DataType(Family.TIMESTAMP, 6)
_NAMES = {
    INSTANT: "current_timestamp now now64 transaction_timestamp statement_timestamp clock_timestamp systimestamp"
    " get_current_timestamp sysdatetimeoffset",
    _LOCAL: "localtimestamp current_localtimestamp current_datetime sysdate getdate getutcdate sysdatetime"
    " sysutcdatetime utc_timestamp",
    _DATE: "current_date curdate today yesterday utc_date",
    _TIME: "current_time localtime current_localtime get_current_time curtime utc_time",
    _SECONDS: "unix_timestamp",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# These need no brackets, unless the query has a column of that name.
_BARE = ("current_", "local", "utc_", "sysdate", "systimestamp")


def stopped_clocks(
    words: Sequence[Word], moment: datetime, dialect: Dialect, columns: Collection[str]
) -> dict[Token, str]:
    shapes, edits = ["", *(word.shape for word in words), ""], {}
    taken = {*columns, *(shape for before, shape in pairwise(shapes) if before == "as")}
    for at, word in enumerate(words):
        before, name, after = shapes[at : at + 3]
        name = word.key[1] if word.key[0] == "pg_catalog" and len(word.key) == 2 else name
        # As in `document:today`.
        is_member = before == ":" and after != "(" and words[at - 1].parts[0].end == word.parts[0].start
        is_bare = name.startswith(_BARE) and (name not in taken or name in ("current_date", "current_timestamp"))
        if name not in _KINDS or before in ("as", ".") or is_member or not (after == "(" or is_bare):
            continue
        last = closer_of(words, at + 2) if after == "(" else at
        arguments = words[at + 2 : last]
        is_a_cte = shapes[last + 2 : last + 4] == ["as", "("]
        if not is_a_cte and not (arguments and _KINDS[name] is _SECONDS):
            span = Token("name", "", word.parts[0].start, words[last].parts[-1].end)
            edits[span] = _value(name, _in_zone(moment, name, arguments), dialect)
    return edits


def _in_zone(moment: datetime, name: str, arguments: Sequence[Word]) -> datetime:
    """An argument is a number of digits, or a time zone."""
    given = [each.parts[0] for each in arguments if each.shape != "," and not each.shape.isdigit()]
    try:
        if len(given) > 1 or any(each.kind != "string" for each in given):
            raise ValueError
        return moment.astimezone(ZoneInfo(given[0].unquoted) if given else UTC)
    except (ValueError, ZoneInfoNotFoundError):
        cause = f"`execution_time` cannot stand in for `{name}` with these arguments."
        raise UrsidError(cause, "Name its time zone in a plain string, such as 'Europe/Paris'.") from None


def _value(name: str, moment: datetime, dialect: Dialect) -> str:
    kind = _KINDS[name]
    if kind is _SECONDS:
        return str(int(moment.timestamp()))
    if kind is _DATE:
        return dialect.as_type(dialect.text(str(moment.date() - timedelta(days=name == "yesterday"))), kind)
    if kind is _TIME:
        return dialect.cast(dialect.text(str(moment.time())), TEXT, kind)
    if name == "current_datetime":
        kind = parse_type("datetime")
    return dialect.as_type(dialect.moment(moment if kind.zoned else moment.replace(tzinfo=UTC), kind), kind)
