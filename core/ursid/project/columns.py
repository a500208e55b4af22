"""What an asset's declared columns are called in its table."""

from ursid.names import snake_case
from ursid.project.asset import Asset


def stored_name(asset: Asset, column: str) -> str:
    """In lower case."""
    is_renamed = asset.is_staged and asset.parameters.get("schema_naming") != "direct"
    return snake_case(column.strip('"`')) if is_renamed else column.strip('"`').lower()
