"""What is known of a table's columns."""

from collections.abc import Mapping

from ursid.frozen import frozen
from ursid.ranges import Range

# By asset, the names and types of the columns that its present code last wrote. They are empty if other code wrote
# the table, and the asset is left out if nothing is known to have.
Seen = Mapping[str, Mapping[str, str]]


@frozen
class KnownColumn:
    name: str
    # Empty where it is not known.
    type: str = ""
    description: str = ""
    # Where the asset gives it its name: in the query, the header or a seed's first row.
    file: str = ""
    range: Range | None = None


@frozen
class Schema:
    columns: tuple[KnownColumn, ...] = ()
    # Otherwise the table may have others too.
    is_complete: bool = False
