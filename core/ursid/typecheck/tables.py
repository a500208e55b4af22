"""The columns of an asset's table, from its query or file, its header, and what the ledger last saw."""

from collections.abc import Mapping
from typing import NamedTuple

from ursid.names import match_column, unquoted
from ursid.project.asset import HISTORY_COLUMNS, Asset, Column, Kind, Strategy
from ursid.project.columns import stored_name
from ursid.typecheck.inference import BOOLEAN, MOMENT, NUMBER, TEXT, contradict
from ursid.typecheck.relations import Field, Relation, distinct
from ursid.typecheck.seeds import FileColumn


class Evidence(NamedTuple):
    # What the query gives, or the seed's file has.
    output: Relation
    seen: Mapping[str, str]
    # Whether it reads an asset whose columns are not known, and so may have changed since it was seen.
    follows_the_unknown: bool
    dialect: str


def loaded_from(asset: Asset, columns: tuple[FileColumn, ...]) -> Relation:
    """An upstream script may be what writes the file."""
    is_direct = asset.parameters.get("schema_naming") == "direct"
    fields = []
    for each in columns:
        # A declared type is what the load casts to.
        is_cast = (declared := declaration_of(asset, each.name)) and declared.type
        fields.append(Field(each.name if is_direct else stored_name(asset, each.name), "" if is_cast else each.type))
    return Relation(tuple(fields), is_whole := bool(columns) and not asset.depends, is_whole)


def declaration_of(asset: Asset, name: str) -> Column | None:
    by_name = {each.name: each for each in asset.columns}
    return by_name[found] if (found := match_column(name, by_name)) else None


def declared_name(asset: Asset, column: Column) -> str:
    return stored_name(asset, column.name) if asset.is_staged else unquoted(column.name)


def table_of(asset: Asset, evidence: Evidence) -> Relation:
    output, how = evidence.output, asset.materialization
    # A table that is kept has the columns that earlier code gave it too, and in their order.
    is_replaced = how.type == "view" or how.strategy is Strategy.CREATE_REPLACE
    declared = {declared_name(asset, each).lower(): each for each in asset.columns if "." not in each.name}
    seen = {name.lower(): kind for name, kind in evidence.seen.items()}
    # A load keeps a name as the file spells it if the table already has it so.
    is_exact = output.is_closed and is_replaced and not (asset.is_staged and seen.keys() - output.by_name.keys())
    fields = output.fields
    if not is_exact:
        named = [each for each in fields if each.is_named]
        named += map(Field, evidence.seen)
        named += map(Field, HISTORY_COLUMNS if how.strategy.keeps_history else ())
        if not (seen or output.is_closed):
            named += (Field(declared_name(asset, each)) for each in declared.values())
        fields = distinct(named)

    def typed(field: Field) -> Field:
        key = field.name.lower()
        candidates = [field.type, seen.get(key, "").lower(), declared[key].full_type if key in declared else ""]
        return Field(field.name, _agreed(candidates, evidence.dialect))

    is_declared = asset.kind is Kind.SQL and asset.is_materialized and how.strategy is Strategy.DDL
    is_as_seen = bool(seen) and (output.is_closed or not evidence.follows_the_unknown)
    return Relation(tuple(map(typed, fields)), is_exact or is_declared or is_as_seen, is_exact and output.is_ordered)


def _agreed(types: list[str], dialect: str) -> str:
    """The most exact of them. Nothing if they contradict, so that one mistake is not reported all the way down."""
    if len(known := [each for each in types if each]) < 2:
        return "".join(known)
    if any(contradict(one, other, dialect) for at, one in enumerate(known) for other in known[:at]):
        return ""
    return next((each for each in known if each not in (NUMBER, TEXT, BOOLEAN, MOMENT)), known[0])
