"""What is known of a table's columns."""

from collections.abc import Mapping

from ursid.frozen import frozen
from ursid.ranges import Range

# By asset, the names and types of the columns that its present code last wrote.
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


@frozen
class Mention:
    """A table or a column, where an asset's SQL names it. Text that a macro made has the range of the call."""

    range: Range
    # The asset that the table is, or that the column is read from, even through `select *`. Empty if there is none.
    asset: str = ""
    # None for a table. For a CTE or a subquery and their own columns, `defined_at` is in the same file.
    column: KnownColumn | None = None
    defined_at: Range | None = None


@frozen
class Source:
    """A table, CTE or subquery that a query reads."""

    # What qualifies its columns: its alias, or the last part of its name.
    name: str
    asset: str
    schema: Schema
