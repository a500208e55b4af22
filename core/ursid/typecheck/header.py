"""What a header says of its columns, against those that the query or the seed's file gives."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ursid.names import match_column, unquoted
from ursid.project.asset import HISTORY_COLUMNS, Asset, Kind, Strategy
from ursid.project.documents import KeyPath, dotted
from ursid.typecheck.inference import contradict
from ursid.typecheck.names import nearest, remedy_for
from ursid.typecheck.relations import PLAIN_NAME, Relation


class HeaderFinding(NamedTuple):
    path: KeyPath
    cause: str
    remedy: str
    meant: str = ""


def header_findings(
    asset: Asset, output: Relation, seen: Collection[str] | None, dialect: str
) -> Iterator[HeaderFinding]:
    how, names = asset.materialization, output.names
    subject = "the file does not have" if asset.kind is Kind.SEED else "the query does not produce"
    # A check can be about a column that earlier code left in the table.
    kept = seen if how.strategy is not Strategy.CREATE_REPLACE else None
    history = HISTORY_COLUMNS if how.strategy.keeps_history else ()

    def lacking(path: KeyPath, name: str, role: str, others: Collection[str] = ()) -> Iterator[HeaderFinding]:
        # Anything else may be an expression, or a struct's field.
        is_name = PLAIN_NAME.fullmatch(name) or unquoted(name) != name
        if is_name and output.lacks(unquoted(name)) and not match_column(name, [*names, *history, *others]):
            meant = nearest(unquoted(name), names)
            yield HeaderFinding(path, f"`{name}` {role}, but {subject} it.", remedy_for(meant, names), meant)

    if how.type != "view" and how.strategy.is_incremental and how.strategy is not Strategy.APPEND:
        key = "parameters" if "parameters.incremental_key" in asset.origin.lines else "materialization"
        yield from lacking((key, "incremental_key"), how.incremental_key, "is the incremental key")
    for index, column in enumerate(asset.columns):
        # A pipeline's `default` gives its columns to assets that have no use for them.
        is_own = (
            dotted(("columns", index)) in asset.origin.lines or dotted(("columns", column.name)) in asset.origin.lines
        )
        if column.primary_key and (is_own or how.strategy.matches_keys):
            yield from lacking(("columns", index, "name"), column.name, "is in the primary key")
        elif column.checks and (kept is None or kept):
            yield from lacking(("columns", index, "name"), column.name, "has checks", kept or ())
        found = output.by_name.get(unquoted(column.name).lower())
        if is_own and found and asset.kind is Kind.SQL and contradict(column.type, found.type, dialect):
            cause = f"`{column.name}` is declared as {column.type}, but the query gives {found.type}."
            yield HeaderFinding(("columns", index, "type"), cause, "Cast it in the query, or change its `type`.")
