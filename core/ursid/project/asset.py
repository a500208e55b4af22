"""An asset, as its header defines it."""

from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, NonNegativeInt, field_validator, model_validator

from ursid.errors import Problem, did_you_mean, listing
from ursid.platforms import BY_NAME, BY_PREFIX, Platform
from ursid.project.definition import Definition, Lowered, OneOrMany, Seconds, TimeText, as_list
from ursid.project.documents import KeyPath, line_of
from ursid.project.notifications import OwnNotifications


class Kind(StrEnum):
    PYTHON = "python"
    SQL = "sql"
    SEED = "seed"
    INGESTR = "ingestr"
    TABLE_SENSOR = "sensor.table"
    QUERY_SENSOR = "sensor.query"
    KEY_SENSOR = "sensor.key_sensor"
    MARKER = "marker"
    UNSUPPORTED = "unsupported"


SENSORS = (Kind.TABLE_SENSOR, Kind.QUERY_SENSOR, Kind.KEY_SENSOR)
WITHOUT_ROWS = (*SENSORS, Kind.MARKER)
_DASHBOARDS = "looker looker_studio tableau metabase powerbi qliksense qlikview quicksight superset grafana redash"
_DASHBOARDS += " domo gooddata modebi sisense amplitude appsflyer dashboard"
KINDS = {
    "python": Kind.PYTHON,
    "ingestr": Kind.INGESTR,
    "s3.sensor.key_sensor": Kind.KEY_SENSOR,
    **dict.fromkeys(["empty", *_DASHBOARDS.split()], Kind.MARKER),
    **{
        f"{prefix}.{kind}": kind
        for prefix in BY_PREFIX
        for kind in (Kind.SQL, Kind.SEED, Kind.TABLE_SENSOR, Kind.QUERY_SENSOR)
    },
}


def kind_of(asset_type: str) -> Kind:
    if asset_type.endswith((".source", ".dashboard", ".worksheet")):
        return Kind.MARKER
    return KINDS.get(asset_type, Kind.UNSUPPORTED)


class Strategy(StrEnum):
    CREATE_REPLACE = "create+replace"
    TRUNCATE_INSERT = "truncate+insert"
    APPEND = "append"
    DELETE_INSERT = "delete+insert"
    MERGE = "merge"
    TIME_INTERVAL = "time_interval"
    DDL = "ddl"
    SCD2_BY_COLUMN = "scd2_by_column"
    SCD2_BY_TIME = "scd2_by_time"

    @property
    def is_incremental(self) -> bool:
        return self not in (Strategy.CREATE_REPLACE, Strategy.TRUNCATE_INSERT, Strategy.DDL)

    @property
    def keeps_history(self) -> bool:
        return self in (Strategy.SCD2_BY_COLUMN, Strategy.SCD2_BY_TIME)

    @property
    def matches_keys(self) -> bool:
        return self is Strategy.MERGE or self.keeps_history


HISTORY_COLUMNS = ("_valid_from", "_valid_until", "_is_current")


class Materialization(Definition):
    short_form = "type"

    type: Annotated[Literal["table", "view", "none"], Lowered] = "none"
    strategy: Strategy = Strategy.CREATE_REPLACE
    incremental_key: str = ""
    incremental_predicate: str = ""
    partition_by: str = ""
    cluster_by: Annotated[list[str], OneOrMany] = []
    time_granularity: Annotated[Literal["date", "timestamp"] | None, Lowered] = None

    @field_validator("strategy", mode="before")
    @classmethod
    def _known_strategy(cls, given: object) -> str:
        name, known = str(given).strip().lower(), [strategy.value for strategy in Strategy]
        if name.startswith("datavault"):
            raise ValueError("The Data Vault strategies are not supported. Use `merge` or `append`.")
        if name not in known:
            raise ValueError(f"`{given}` is not a strategy. {did_you_mean(name, known, f'Use {listing(known)}.')}")
        return name


class Dependency(Definition):
    short_form = "asset"

    asset: str = ""
    uri: str = ""
    mode: Annotated[Literal["full", "symbolic"], Lowered] = "full"

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.asset or self.uri):
            raise ValueError("A dependency needs `asset` or `uri`.")
        return self


class Check(Definition):
    name: str
    value: Any = None
    blocking: bool = True
    retries: NonNegativeInt | None = None
    notifications: OwnNotifications = None

    @field_validator("value")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        return list(map(cls._as_written, value)) if isinstance(value, list) else getattr(value, "written", value)


class ColumnCheck(Check):
    short_form = "name"


class CustomCheck(Check):
    query: str
    count: NonNegativeInt | None = None


class ColumnReference(Definition):
    table: str
    column: str


class Column(Definition):
    short_form = "name"

    name: str
    source_column: str = ""
    type: str = ""
    description: str = ""
    primary_key: bool = False
    update_on_merge: bool = False
    merge_sql: str = ""
    nullable: bool = True
    default: Any = None
    precision: int | None = None
    scale: int | None = None
    length: int | None = None
    foreign_key: ColumnReference | None = None
    checks: Annotated[list[ColumnCheck], OneOrMany] = []
    upstreams: Annotated[list[ColumnReference], OneOrMany] = []

    @property
    def full_type(self) -> str:
        """The type with its `precision`, `scale` or `length` written in."""
        sizes = [size for size in (self.precision or self.length, self.scale) if size is not None]
        if "(" in self.type or not (self.type and (self.precision or self.length)):
            return self.type
        return f"{self.type}({','.join(map(str, sizes))})"


class Secret(Definition):
    short_form = "key"

    key: str
    inject_as: str = ""


class Hook(Definition):
    short_form = "query"

    query: str


class Hooks(Definition):
    pre: Annotated[list[Hook], OneOrMany] = []
    post: Annotated[list[Hook], OneOrMany] = []


class IntervalModifiers(Definition):
    start: str = ""
    end: str = ""


class PartitionOptions(Definition):
    require_partition_filter: bool = False
    # 0 turns a pipeline's default off.
    partition_expiration_days: float = Field(0, ge=0, allow_inf_nan=False)
    partition_key_immutable: bool = False


class Origin(BaseModel, frozen=True):
    """Where an asset stands. Paths are relative to the project root."""

    file: str
    lines: dict[str, int]
    # The same file, unless a YAML asset points to another with `run`.
    code_file: str
    sql: str = ""


class Asset(Definition):
    origin: Origin
    name: str
    type: Annotated[str, Lowered]
    uri: str = ""
    description: str = ""
    owner: Annotated[str, BeforeValidator(lambda given: ", ".join(map(str, as_list(given))))] = ""
    connection: str = ""
    enabled: Any = True
    tags: Annotated[list[str], OneOrMany] = []
    depends: Annotated[list[Dependency], OneOrMany] = []
    materialization: Materialization = Field(default_factory=Materialization)
    columns: Annotated[list[Column], OneOrMany] = []
    custom_checks: Annotated[list[CustomCheck], OneOrMany] = []
    parameters: dict[str, Any] = {}
    secrets: Annotated[list[Secret], OneOrMany] = []
    hooks: Hooks = Field(default_factory=Hooks)
    interval_modifiers: IntervalModifiers = Field(default_factory=IntervalModifiers)
    bigquery: PartitionOptions = Field(default_factory=PartitionOptions)
    snowflake: dict[str, Any] | None = None
    athena: dict[str, Any] | None = None
    clickhouse: dict[str, Any] | None = None
    meta: Any = None
    notifications: OwnNotifications = None
    image: str = ""
    instance: str = ""
    retries: NonNegativeInt | None = None
    rerun_cooldown: int | None = None
    timeout: Seconds | None = None
    start_date: TimeText | None = None
    full_refresh_restricted: bool = Field(
        False, validation_alias=AliasChoices("full_refresh_restricted", "refresh_restricted")
    )

    @cached_property
    def kind(self) -> Kind:
        is_export = self.type == "ingestr" and str(self.parameters.get("destination", "duckdb")).lower() not in BY_NAME
        return Kind.UNSUPPORTED if is_export else kind_of(self.type)

    @property
    def platform(self) -> Platform | None:
        if self.kind is Kind.INGESTR:
            return BY_NAME.get(str(self.parameters.get("destination")).lower())
        return BY_PREFIX.get(self.type.partition(".")[0])

    def options_for(self, platform: Platform) -> dict[str, Any]:
        """The section of its header that is named for that platform."""
        sections = {"snowflake": self.snowflake, "athena": self.athena, "clickhouse": self.clickhouse}
        return sections.get(platform.name) or {}

    @property
    def matching_keys(self) -> list[str]:
        """The columns by which its strategy matches new rows with old ones."""
        how = self.materialization
        if how.strategy.matches_keys:
            return self.primary_key
        return [how.incremental_key] if how.strategy is Strategy.DELETE_INSERT else []

    @property
    def is_staged(self) -> bool:
        """Whether its rows travel as an Arrow file."""
        is_table = self.materialization.type != "none"
        return self.kind in (Kind.SEED, Kind.INGESTR) or (self.kind is Kind.PYTHON and is_table)

    @property
    def is_materialized(self) -> bool:
        return self.is_staged or (self.kind is Kind.SQL and self.materialization.type != "none")

    @property
    def parallel_windows(self) -> bool:
        """The user's word that it reads and writes only its own window."""
        return isinstance(self.meta, dict) and str(self.meta.get("parallel_windows")).lower() == "true"

    @property
    def has_checks(self) -> bool:
        return bool(self.custom_checks) or any(column.checks for column in self.columns)

    @property
    def primary_key(self) -> list[str]:
        return [column.name for column in self.columns if column.primary_key]

    def line(self, *path: str | int) -> int:
        return line_of(self.origin.lines, path)

    def problem(self, path: KeyPath, cause: str, remedy: str = "", *, warning: bool = False) -> Problem:
        return Problem(cause, remedy, self.origin.file, self.line(*path), "warning" if warning else "error", key=path)
