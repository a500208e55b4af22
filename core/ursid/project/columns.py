"""What an asset's declared columns are called in its table."""

from collections.abc import Collection, Iterable

from ursid.names import match_column, snake_case, unquoted
from ursid.project.asset import Asset, Column


def stored_name(asset: Asset, column: str) -> str:
    """In lower case."""
    is_renamed = asset.is_staged and asset.parameters.get("schema_naming") != "direct"
    return snake_case(column.strip('"`')) if is_renamed else column.strip('"`').lower()


def given_name(enforced: Column, given: Collection[str]) -> str | None:
    """What the rows of a load call it."""
    source = enforced.source_column
    return (source and match_column(source, given)) or match_column(enforced.name, given)


def renamings(enforced: Iterable[Column], given: Collection[str]) -> list[tuple[str, str]]:
    """Each given column that is another's `source_column`, with its new name."""
    renamed = (each for each in enforced if each.source_column)
    return [(old, unquoted(each.name)) for each in renamed if (old := match_column(each.source_column, given))]
