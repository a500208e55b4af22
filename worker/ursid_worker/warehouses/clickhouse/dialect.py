"""ClickHouse's SQL."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property, partial

from ursid.platforms.clickhouse import CLICKHOUSE
from ursid_worker.datatypes import INSTANT, MOMENTS, NUMBERS, TEXT, DataType, Family, parse_type, unspelled
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.clickhouse import layouts, types
from ursid_worker.warehouses.clickhouse.spelling import ClickHouseSpelling
from ursid_worker.warehouses.dialect import Dialect

_IN_CHARACTERS = {"length": "lengthUTF8", "substr": "substringUTF8", "replace": "replaceAll"}
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"
_COMPOSITE = ("Array", "Map", "Tuple")


class ClickHouseDialect(Dialect):
    platform, foreign_types = CLICKHOUSE, frozenset()
    now = "now64(6, 'UTC')"
    # The server's `max_query_size` is 256 KiB.
    longest_statement = 200_000

    @cached_property
    def spelling(self) -> ClickHouseSpelling:
        return ClickHouseSpelling(self)

    def spell(self, kind: DataType) -> str:
        return types.with_null(unspelled(kind))

    def type(self, kind: DataType) -> str:
        return types.with_null(kind)

    def stored(self, kind: DataType) -> DataType:
        return types.stored(kind)

    def can_be_null(self, kind: DataType) -> bool:
        return types.holds_null(self.type(kind))

    def is_foreign(self, text: str) -> bool:
        return not types.is_native(text) and parse_type(text).family is not Family.OTHER

    def nullable(self, value: str) -> str:
        return f"toNullable({value})"

    def call(self, function: str, *arguments: object) -> str:
        return super().call(_IN_CHARACTERS[function], *arguments)

    def literal(self, text: str, kind: DataType) -> str:
        # Beside a Date, a text from before 1970 would be read as 1970.
        return f"toDate32({self.text(text)})" if kind.family is Family.DATE else self.text(text)

    def moment(self, moment: datetime, column: DataType) -> str:
        # Beside a DateTime, a text would lose its fraction.
        instant = moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
        return f"toDateTime64('{instant}', 6, 'UTC')"

    def as_type(self, value: str, kind: DataType, function: str = "CAST") -> str:
        if value == "NULL" and not types.can_be_null(kind):
            return f"defaultValueOfTypeName({self.text(self.type(kind))})"
        if function == "CAST" or not types.can_be_null(kind):
            return super().as_type(value, kind)
        return f"{function}({value}, {self.text(kind.written or types.spelled(kind))})"

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        """It fails where ClickHouse would put an empty value, or a default, in place of a NULL."""
        cast, into = self._converted(value, old, new, function), self.type(new)
        # A column that the table is yet to get has no name to ask by. All of its rows would be NULL.
        is_lost = "materialize(true)" if old.family is Family.NULL else self._loses_null(value, old, into)
        if field := types.unfilled_field(self.type(old), into):
            is_lost, what = f"{value} IS NOT NULL AND materialize(true)", f"lacks the field `{field}`"
        elif is_lost and not self.can_be_null(new):
            what = "has a NULL"
        else:
            return cast
        *_, column = self.syntax.tokens(value)
        complaint = f"The column `{column.unquoted}` {what}, and {' '.join(into.split())} cannot hold a NULL there. "
        remedy = "Give it a value in the asset, or rebuild the table with --full-refresh."
        return self.provided(f"NOT ({is_lost})", cast, new, complaint + remedy)

    def _loses_null(self, value: str, old: DataType, into: str) -> str:
        """A condition, unless no NULL can be lost. One inside a Map or a Tuple fails the trial of the cast."""
        if old.family is Family.LIST and into.startswith("Array("):
            item = self.item_name(value)
            is_lost = self._loses_null(item, old.element, into[6:-1])
            return is_lost and f"arrayExists({item} -> {is_lost}, {value})"
        return f"{value} IS NULL" if self.can_be_null(old) and not types.holds_null(into) else ""

    def array(self, items: Sequence[str]) -> str:
        return f"array({', '.join(items)})"

    def list_of(self, items: str, item: str, value: str) -> str:
        return f"arrayMap({item} -> {value}, {items})"

    def _converted(self, value: str, old: DataType, new: DataType, function: str) -> str:
        families = {old.family, new.family}
        if old.family is Family.NULL:
            return self.as_type("NULL", new)
        if items := self.member_by_member(value, old, new, partial(self._converted, function=function)):
            return items if function != "CAST" else self.as_type(items, new)
        if old.family is Family.TEXT and self.type(new).startswith(_COMPOSITE):
            found, is_exact = self._extracted(value, new)
            return self.provided(is_exact, found, new, f"A value is not JSON that {self.type(new)} can hold.")
        if new.family in (Family.TEXT, Family.JSON) and self.type(old).startswith(_COMPOSITE):
            return f"toJSONString({value})"
        if old.family is Family.TEXT and new.family in MOMENTS:
            return self.as_type(self._instant_in(value), new)
        # Only the text of a float has the digits that a person wrote, and an Int128 becomes a decimal in no other way.
        if Family.DECIMAL in families and len(families & NUMBERS) == 2:
            value = f"toString({value})"
        return self.as_type(value, new, "CAST" if families <= MOMENTS or new.family is Family.TEXT else function)

    def _extracted(self, json: str, kind: DataType) -> tuple[str, str]:
        """Its value, and whether that is all of it."""
        found = f"JSONExtract(assumeNotNull({json}), {self.text(self.type(kind))})"
        return found, self.holds(f"toJSONString({found}) = JSONExtractRaw({json})")

    def _instant_in(self, text: str) -> str:
        """NULL unless it is an ISO date or time. ClickHouse would guess, and make March of February 31."""
        day = f"substring({text}, 1, 10)"
        is_iso = f"match({text}, {self.text(_ISO_MOMENT)}) AND toString(toDate32OrNull({day})) = {day}"
        return f"if({is_iso}, parseDateTime64BestEffortOrNull({text}, {INSTANT.size}, 'UTC'), NULL)"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        if old.family is Family.TEXT and self.type(new).startswith(_COMPOSITE):
            # Such a value cannot be the NULL that tells of a failure, so its text stands in for it.
            return f"if({self._extracted(value, new)[1]}, {value}, NULL)"
        # CAST wraps an integer round, so that -1 would come back from UInt8 as it was.
        cast = self._converted(value, old, new, "accurateCastOrNull")
        if new.family is Family.DECIMAL and new.size:
            # Nothing holds a decimal to its precision.
            whole = f"length(extract(toString({cast}), '^-?0*([0-9]*)'))"
            return f"if({whole} <= {new.size - new.scale}, {cast}, NULL)"
        return cast

    def provided(self, condition: str, value: str, kind: DataType, complaint: str) -> str:
        """The value, in a statement that fails where the condition is false."""
        # Between two constants that are alike, ClickHouse would choose without a look at the condition.
        unused = f"materialize({self.as_type('NULL', kind)})"
        return f"if(throwIf(NOT ({condition}), {self.text(complaint)}), {unused}, {value})"

    def unchanged_as(self, value: str, kind: DataType, complaint: str) -> str:
        """For a value whose own type is not known."""
        cast = self.as_type(value, kind)
        if self.type(kind).startswith(_COMPOSITE):
            return self.provided(f"NOT {self.differs(cast, value, kind)}", cast, kind, complaint)
        if kind.family not in NUMBERS | MOMENTS:
            return cast
        is_kept = f"toString({cast}) = toString({value}) OR {cast} = {value}"
        return self.provided(f"{value} IS NULL OR {self.holds(is_kept)}", cast, kind, complaint)

    def items(self, lists: str, rows: str) -> str:
        return f"SELECT arrayJoin({lists}) AS item FROM {rows}"

    def differs(self, left: str, right: str, kind: DataType) -> str:
        if kind.family in (Family.FLOAT, Family.LIST, Family.OTHER):
            # NaN differs from itself, and its text does not.
            left, right = (self.as_type(each, TEXT) for each in (left, right))
        return f"({super().differs(left, right, kind)})"

    def layout(self, layout: Layout, columns: Columns) -> str:
        """All that follows the columns' lines, since an index stands inside their brackets."""
        declared = "".join(f",\n  {each}" for each in layouts.declarations(layout))
        return f"{declared}\n){layouts.clauses(layout, columns)}"

    def matches(self, text: str, pattern: str) -> str:
        return f"match({text}, {self.text(pattern)})"


DIALECT = ClickHouseDialect()
