"""The comparisons in a query that keep later rows out, such as `day <= '2024-01-31'`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlglot import exp

from ursid.windows import TICK, midnight_of


@dataclass(frozen=True)
class UpperLimit:
    limited: exp.Expr
    literal: str
    inclusive: bool
    # Whether the value is cut to its date before it is compared.
    by_date: bool

    def first_unseen(self, moment: datetime) -> datetime:
        """The earliest time that it keeps out, where its literal stands for that moment."""
        if not self.by_date:
            return moment + TICK if self.inclusive else moment
        midnight = midnight_of(moment)
        return midnight if moment == midnight and not self.inclusive else midnight + timedelta(days=1)


def upper_limits(comparison: exp.Expr) -> Iterator[UpperLimit]:
    for side, time, inclusive in _sides(comparison):
        limited, literal = _inside(side, dates_only=True), _inside(time, dates_only=False)
        if isinstance(literal, exp.Literal) and literal.is_string:
            yield UpperLimit(limited, literal.name, inclusive, by_date=limited is not side.unnest())


def _sides(comparison: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, bool]]:
    """What is limited, by what, and whether the limit itself is let through."""
    if isinstance(comparison, exp.Between) and not comparison.args.get("symmetric"):
        yield comparison.this, comparison.args["high"], True
    if isinstance(comparison, exp.LT | exp.LTE | exp.EQ):
        yield comparison.left, comparison.right, not isinstance(comparison, exp.LT)
    if isinstance(comparison, exp.GT | exp.GTE | exp.EQ):
        yield comparison.right, comparison.left, not isinstance(comparison, exp.GT)


def _inside(value: exp.Expr, *, dates_only: bool) -> exp.Expr:
    """What a cast to a date, or else to any type of time, is applied to."""
    value = value.unnest()
    if isinstance(value, exp.Cast):
        is_plain = value.to.is_type("date") or (not dates_only and value.to.is_type(*exp.DataType.TEMPORAL_TYPES))
        return value.this.unnest() if is_plain and not value.to.expressions else value
    has_one_argument = len([each for each in value.args.values() if isinstance(each, exp.Expr)]) == 1
    functions = (exp.Date,) if dates_only else (exp.Date, exp.Timestamp)
    return value.this.unnest() if isinstance(value, functions) and has_one_argument else value
