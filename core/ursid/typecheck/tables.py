"""The columns of an asset's table, from its query or file, its header, and what the ledger last saw."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.names import match_column, unquoted
from ursid.project.asset import HISTORY_COLUMNS, Asset, Column, Kind, Strategy
from ursid.project.columns import stored_name
from ursid.typecheck.inference import BOOLEAN, MOMENT, NUMBER, TEXT, contradict
from ursid.typecheck.relations import Field, Relation, distinct
from ursid.typecheck.seeds import FileColumn


class Evidence(NamedTuple):
    # What the query gives, or the seed's file has.
    output: Relation
    seen: Mapping[str, str] | None
    # Whether its query reads other assets, and so may give other columns by now than were seen.
    follows_others: bool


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


def table_of(asset_run: AssetInRun, evidence: Evidence) -> Relation:
    asset, output, seen = asset_run.asset, evidence.output, evidence.seen or {}
    how, seen_types = asset.materialization, {name.lower(): kind.lower() for name, kind in seen.items()}
    declared = {declared_name(asset, each).lower(): each for each in asset.columns if "." not in each.name}
    is_ddl = asset.kind is Kind.SQL and asset.is_materialized and how.strategy is Strategy.DDL
    is_enforced = is_ddl or _casts_to_declared_types(asset_run)

    def typed(field: Field) -> Field:
        key = field.name.lower()
        last, written = seen_types.get(key, ""), declared[key].full_type if key in declared else ""
        agreed = _agreed([field.type, last, written], asset_run.platform.dialect)
        if field.type or (last and not evidence.follows_others) or (written and is_enforced):
            return Field(field.name, agreed)
        return Field(field.name, claimed=agreed or field.claimed)

    # A load keeps a name as the file spells it if the table already has it so.
    is_respelled = asset.is_staged and seen_types.keys() - output.by_name.keys()
    if output.is_closed and (how.type == "view" or how.strategy is Strategy.CREATE_REPLACE) and not is_respelled:
        return Relation(tuple(map(typed, output.fields)), True, output.is_ordered)
    # A table that is kept has the columns that earlier code gave it too, and in their order.
    fields = [each for each in output.fields if each.is_named]
    fields += map(Field, [*seen, *(HISTORY_COLUMNS if how.strategy.keeps_history else ())])
    names = [each.name for each in fields]
    unmet = [declared_name(asset, each) for each in declared.values() if not match_column(each.name, names)]
    if not (seen or output.is_closed):
        fields += map(Field, unmet)
    if output.is_closed:
        is_whole = len(output.names) == len(output.fields) and (bool(seen) or (evidence.seen is None and not unmet))
    else:
        # A column that is declared but was not seen may be one that the source has gained.
        is_whole = is_ddl or (bool(seen) and not evidence.follows_others and not unmet)
    return Relation(tuple(map(typed, distinct(fields))), is_whole, False, not (output.is_closed or is_ddl))


def _casts_to_declared_types(asset_run: AssetInRun) -> bool:
    with suppress(UrsidError):
        return asset_run.asset.is_staged and bool(asset_run.enforced_columns)
    return False


def _agreed(types: list[str], dialect: str) -> str:
    """The most exact of them. Nothing if they contradict, so that one mistake is not reported all the way down."""
    if len(known := [each for each in types if each]) < 2:
        return "".join(known)
    if any(contradict(one, other, dialect) for at, one in enumerate(known) for other in known[:at]):
        return ""
    return next((each for each in known if each not in (NUMBER, TEXT, BOOLEAN, MOMENT)), known[0])
