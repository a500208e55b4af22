"""The `bruin.*` functions of a template. Their arguments are SQL, unless they are said to be text."""

import re
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from ursid.sqltext import quote_name, quote_text

# Keys that Bruin has already written to tables must keep matching, so its stand-in for NULL is ours too.
_NULL_IN_KEYS = "'_bruin_surrogate_key_null_'"
_EARTH_RADIUS_MILES = 3961
_UNITS_PER_MILE = {"mi": 1, "km": 1.60934}
_DATE_STEPS = {"day": "1 day", "week": "7 days", "month": "1 month", "quarter": "3 months", "year": "1 year"}
_TIME_PARTS = ("hour", "minute", "second", "millisecond", "microsecond")


def _flat(arguments: tuple[Any, ...]) -> list[Any]:
    """Several arguments, or one list of them."""
    return list(arguments[0] if len(arguments) == 1 and isinstance(arguments[0], list | tuple) else arguments)


def group_by(n: int) -> str:
    return "group by " + ", ".join(str(position) for position in range(1, min(int(n), 100_000) + 1))


def safe_divide(numerator: object, denominator: object) -> str:
    return f"(({numerator}) / nullif(({denominator}), 0))"


def safe_add(*fields: Any) -> str:
    return "(" + " + ".join(f"coalesce({field}, 0)" for field in _flat(fields)) + ")"


def safe_subtract(*fields: Any) -> str:
    return "(" + " - ".join(f"coalesce({field}, 0)" for field in _flat(fields)) + ")"


def generate_surrogate_key(*fields: Any) -> str:
    parts = (f"coalesce(cast({field} as varchar), {_NULL_IN_KEYS})" for field in _flat(fields))
    return "md5(" + " || '-' || ".join(parts) + ")"


def pivot(
    column: str,
    values: Iterable[object],
    alias: bool = True,
    agg: str = "sum",
    cmp: str = "=",
    prefix: str = "",
    suffix: str = "",
    then_value: object = 1,
    else_value: object = 0,
    quote_identifiers: bool = True,
    distinct: bool = False,
) -> str:
    """One aggregate for each of the `values`, which are text."""
    name = quote_name if quote_identifiers else slugify
    opening = f"{agg}({'distinct ' if distinct else ''}case when {column} {cmp}"
    return ",\n".join(
        f"{opening} {quote_text(str(value))} then {then_value} else {else_value} end)"
        + (f" as {name(f'{prefix}{value}{suffix}')}" if alias else "")
        for value in values
    )


def deduplicate(relation: str, partition_by: str, order_by: str) -> str:
    return f"select distinct on ({partition_by}) * from {relation} order by {partition_by}, {order_by}"


def generate_series(upper_bound: int) -> str:
    return f"select generated_number from generate_series(1, {int(upper_bound)}) as series(generated_number)"


def date_spine(datepart: str, start_date: str, end_date: str) -> str:
    """One row for each step from the start up to, but not including, the end."""
    part = datepart.lower()
    if part not in (*_DATE_STEPS, *_TIME_PARTS):
        raise ValueError(f"date_spine counts in {', '.join([*_DATE_STEPS, *_TIME_PARTS])}, not in `{datepart}`")
    start, end = f"cast({start_date} as timestamp)", f"cast({end_date} as timestamp)"
    return (
        f"select cast(moment as {'date' if part in _DATE_STEPS else 'timestamp'}) as date_{part}\n"
        f"from generate_series({start}, {end}, interval '{_DATE_STEPS.get(part, f'1 {part}')}') as spine(moment)\n"
        f"where moment < {end}"
    )


def width_bucket(expr: object, min_value: object, max_value: object, num_buckets: object) -> str:
    value, low, high, count = (f"({each})" for each in (expr, min_value, max_value, num_buckets))
    inside = f"floor(cast({value} - {low} as double precision) * {count} / ({high} - {low})) + 1"
    return (
        f"cast(case when {value} < {low} then 0 when {value} >= {high} then {count} + 1 else {inside} end as integer)"
    )


def degrees_to_radians(degrees: object) -> str:
    return f"(acos(-1) * ({degrees}) / 180)"


def haversine_distance(lat1: object, lon1: object, lat2: object, lon2: object, unit: str = "mi") -> str:
    if unit not in _UNITS_PER_MILE:
        raise ValueError(f"haversine_distance measures in `mi` or `km`, not in `{unit}`")
    north, east = (
        f"power(sin({degrees_to_radians(f'({to}) - ({start})')} / 2), 2)" for start, to in ((lat1, lat2), (lon1, lon2))
    )
    chord = f"{north} + cos({degrees_to_radians(lat1)}) * cos({degrees_to_radians(lat2)}) * {east}"
    return f"(2 * {_EARTH_RADIUS_MILES} * asin(sqrt({chord})) * {_UNITS_PER_MILE[unit]})"


def slugify(text: object) -> str:
    slug = re.sub(r"[^a-z0-9_]", "", re.sub(r"[ -]+", "_", str(text).lower()))
    return f"_{slug}" if slug[:1].isdigit() else slug


def _before_query(url: str) -> str:
    return f"split_part(regexp_replace({url}, '^(https?|android-app)://', ''), '?', 1)"


def get_url_host(field: str) -> str:
    return f"split_part({_before_query(field)}, '/', 1)"


def get_url_path(field: str) -> str:
    return f"regexp_replace({_before_query(field)}, '^[^/]*/?', '')"


def get_url_parameter(field: str, url_parameter: str) -> str:
    """`url_parameter` is text."""
    after = f"split_part('&' || replace({field}, '?', '&'), {quote_text(f'&{url_parameter}=')}, 2)"
    return f"nullif(split_part({after}, '&', 1), '')"


BRUIN = SimpleNamespace(
    **{
        macro.__name__: macro
        for macro in (
            *(group_by, safe_divide, safe_add, safe_subtract, generate_surrogate_key, pivot, deduplicate),
            *(generate_series, date_spine, width_bucket, degrees_to_radians, haversine_distance, slugify),
            *(get_url_host, get_url_path, get_url_parameter),
        )
    }
)
