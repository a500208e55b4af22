"""How a column's name has to be written in a query."""

from functools import cache

from sqlglot.dialects import Dialect

from ursid.platforms import DUCKDB, Platform
from ursid.typecheck.relations import PLAIN_NAME


@cache
def reserved_words(dialect: str) -> frozenset[str]:
    """With DuckDB's, since sqlglot lists few or none for most dialects."""
    own, usual = (Dialect.get_or_raise(each).generator_class.RESERVED_KEYWORDS for each in (dialect, DUCKDB.dialect))
    return frozenset(own | usual)


def spelled(name: str, platform: Platform, *, in_quotes: bool = False) -> str:
    is_plain = PLAIN_NAME.fullmatch(name) and name.lower() not in reserved_words(platform.dialect)
    if is_plain and not in_quotes and (name.islower() or not platform.lowers_names):
        return name
    is_folded = platform.dialect == "snowflake" and name.islower() and PLAIN_NAME.fullmatch(name)
    return platform.syntax.quote_name(name.upper() if is_folded else name)
