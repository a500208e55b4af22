"""A pipeline: its pipeline.yml, and the assets and macros beside it."""

from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, NonNegativeInt, PositiveInt, ValidationInfo

from ursid.names import TableName
from ursid.partitions import Period, time_zone
from ursid.platforms import BY_CONNECTION_TYPE, MAYBE_SECRETS, Platform
from ursid.project.asset import WITHOUT_ROWS, Asset, Kind
from ursid.project.definition import Definition, TimeText


def _on_one_line(name: str) -> str:
    if min(name) < " ":
        raise ValueError("A name cannot hold a line break or another control character.")
    return name


def _the_one_zone(name: str, info: ValidationInfo) -> str:
    time_zone(name)
    if (other := Period.parse(info.data.get("schedule", "")).zone_name) and other != name:
        raise ValueError(f"It is {name}, but `schedule` names {other}. Keep one of them.")
    return name


class PipelineFile(Definition):
    """`catchup` and `notifications` are read apart, for a server, so that a mistake in them stops no `ursid run`."""

    name: Annotated[str, AfterValidator(_on_one_line)]
    schedule: str = ""
    timezone: Annotated[str, AfterValidator(_the_one_zone)] = ""
    start_date: TimeText | None = None
    default_connections: dict[str, str] = {}
    variables: dict[str, Any] = {}
    variants: dict[str, Any] = {}
    default: dict[str, Any] = {}
    retries: NonNegativeInt = 0
    rerun_cooldown: int = 0
    concurrency: PositiveInt = 1
    max_active_steps: NonNegativeInt = 0
    metadata_push: dict[str, bool] = {}

    @property
    def period(self) -> str:
        """Its schedule with its zone written in, unless that has no intervals."""
        schedule = self.schedule.strip()
        return "" if schedule.lower() in ("", "continuous", "@continuous", "none", "manual") else self._zoned(schedule)

    def _zoned(self, rule: str) -> str:
        return f"CRON_TZ={self.timezone} {rule}" if self.timezone and not Period.parse(rule).zone_name else rule

    @property
    def zone_name(self) -> str:
        """Where its days begin. A mistake in `schedule` is told of apart, and stops no `ursid run`."""
        with suppress(ValueError):
            return Period.parse(self.period).zone(self.timezone or "UTC").key
        return "UTC"

    @property
    def zone(self) -> ZoneInfo:
        return time_zone(self.zone_name)

    @property
    def default_partition(self) -> str:
        """What cuts a backfill into the windows that its schedule gives."""
        return Period.anchored(self.period, self.start_date) if self.period else self._zoned("daily")


class Pipeline(BaseModel, frozen=True, defer_build=True):
    # Relative to the project root.
    file: str
    settings: PipelineFile
    variant: str
    variables: dict[str, Any]
    macros: dict[str, str]
    assets: list[Asset]

    @property
    def name(self) -> str:
        return self.settings.name

    @cached_property
    def by_name(self) -> dict[str, Asset]:
        return {asset.name: asset for asset in self.assets}

    def connection_of(self, asset: Asset) -> str:
        """The connection that an asset works on; empty if it has none."""
        defaults = self.settings.default_connections
        if asset.connection:
            return asset.connection
        if asset.kind is Kind.INGESTR and (named := asset.parameters.get("destination_connection")):
            return str(named)
        if platform := asset.platform:
            return defaults.get(platform.connection_type, platform.default_connection)
        if asset.kind is Kind.KEY_SENSOR:
            return defaults.get("aws") or defaults.get("s3") or "aws-default"
        return self._only_default_warehouse if asset.is_staged or asset.has_checks else ""

    @cached_property
    def _only_default_warehouse(self) -> str:
        given = {kind: name for kind, name in self.settings.default_connections.items() if kind in BY_CONNECTION_TYPE}
        unused = MAYBE_SECRETS - {asset.platform.connection_type for asset in self.assets if asset.platform}
        names = [name for kind, name in given.items() if kind not in unused] or list(given.values())
        return names[0] if len(names) == 1 else ""

    @cached_property
    def warehouses(self) -> set[str]:
        """The connections on which Ursid itself runs SQL or builds tables."""
        opened = (each for each in self.assets if each.is_materialized or each.has_checks or each.platform)
        return set(map(self.connection_of, opened))

    def platform_of(self, asset: Asset) -> Platform | None:
        """The asset's warehouse, if that can be told without a config file."""
        return asset.platform or self._platforms.get(self.connection_of(asset))

    @cached_property
    def _platforms(self) -> dict[str, Platform | None]:
        known = {name: BY_CONNECTION_TYPE.get(kind) for kind, name in self.settings.default_connections.items()}
        return known | {self.connection_of(asset): asset.platform for asset in self.assets if asset.platform}

    @cached_property
    def tables(self) -> dict[str, dict[str, set[str]]]:
        """The tables that it may build, by connection and schema, in lower case. Either is empty where not given."""
        found: dict[str, dict[str, set[str]]] = {}
        for asset in (each for each in self.assets if each.kind not in WITHOUT_ROWS):
            with suppress(ValueError):
                table = TableName.parse(asset.name.lower())
                found.setdefault(self.connection_of(asset), {}).setdefault(table.schema, set()).add(table.name)
        return found

    @cached_property
    def connections(self) -> tuple[str, ...]:
        """Every connection that the pipeline names."""
        named = {*self.settings.default_connections.values(), *map(self.connection_of, self.assets)}
        named |= {secret.key for asset in self.assets for secret in asset.secrets}
        return tuple(sorted(named - {""}))
