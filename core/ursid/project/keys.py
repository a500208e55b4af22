"""Every key of Bruin's format, and what Ursid does about it. A warehouse's own keys are with its platform."""

from ursid.key_roles import Deciding, Harmless, Ignored, Keys, Mistaken, Refused, all_as, deciding, harmless
from ursid.platforms import PLATFORMS
from ursid.platforms.bigquery import GOOGLE_CREDENTIALS
from ursid.project.notifications import SERVICES

_ON_UNLESS_SAID = Deciding(idle_values=("true",))

# .bruin.yml

CONFIG_FILE: Keys = {
    **deciding("default_environment environments"),
    **harmless("cloud"),
    "default_env": Mistaken("default_environment"),
    "schema_prefix": Mistaken("environments.NAME.schema_prefix"),
    "full_refresh_restricted": Mistaken("environments.NAME.config.full_refresh_restricted"),
    "config": Harmless(),
    "config.schema_prefix": Mistaken("environments.NAME.schema_prefix"),
    "config.full_refresh_restricted": Mistaken("environments.NAME.config.full_refresh_restricted"),
}
ENVIRONMENT: Keys = {
    **deciding("connections schema_prefix config config.full_refresh_restricted"),
    **all_as(Mistaken("schema_prefix"), "prefix config.schema_prefix"),
    **all_as(Mistaken("config.full_refresh_restricted"), "full_refresh_restricted refresh_restricted"),
}

_CONNECTION = deciding("name max_concurrent_assets")
_WAREHOUSE: Keys = {
    **_CONNECTION,
    **deciding("read_only"),
    "schema_prefix": Mistaken("environments.NAME.schema_prefix"),
    "use_cloud": Refused("its queries would not go through Bruin Cloud", "Give the credentials here instead."),
}
_BUCKET = deciding("bucket_name") | harmless("path_to_file layout")
_S3: Keys = {
    **_CONNECTION,
    **_BUCKET,
    **deciding("endpoint_url access_key access_key_id secret_key secret_access_key"),
    **harmless("region session_token"),
    **all_as(Ignored(), "url_style use_ssl ca_bundle"),
    "endpoint": Mistaken("endpoint_url"),
}
# By type. The fields of any other type are the business of the code that gets them.
CONNECTIONS: dict[str, Keys] = {
    **{each.connection_type: _WAREHOUSE | each.connection_keys for each in PLATFORMS},
    "aws": _S3,
    "s3": _S3,
    "gcs": _CONNECTION | _BUCKET | GOOGLE_CREDENTIALS | deciding("endpoint") | harmless("project_id"),
    "smtp": _CONNECTION | deciding("host port tls ca_file username password from"),
}

# pipeline.yml, whose `default` holds an asset's keys

PIPELINE: Keys = {
    **deciding("name start_date timezone default variables variants"),
    **harmless("id schedule catchup concurrency max_active_steps retries rerun_cooldown notifications metadata_push"),
    **harmless("description owner tags domains meta agent fixtures commit snapshot"),
    "default_connections": Deciding(idle_values=tuple(each.default_connection for each in PLATFORMS)),
    "schema_prefix": Mistaken("environments.NAME.schema_prefix in .bruin.yml"),
}
NOTIFICATIONS: Keys = {
    **harmless(" ".join(SERVICES)),
    **{
        f"{each}.{key}": Harmless()
        for each in SERVICES
        for key in ("recipients" if each == "email" else "channel", "connection", "success", "failure")
    },
}

# Assets

ASSET: Keys = {
    **deciding("name type run connection depends materialization columns custom_checks parameters hooks timeout"),
    **deciding("interval_modifiers start_date full_refresh_restricted refresh_restricted"),
    **harmless("uri description tags meta secrets image instance retries rerun_cooldown extends"),
    **harmless("owner domains tier metadata notifications routing unit_tests"),
    **harmless("snowflake athena bigquery clickhouse doris starrocks"),
    "enabled": _ON_UNLESS_SAID,
    "connections": Ignored(),
    "disabled": Mistaken("enabled"),
    **all_as(Mistaken("depends"), "dependencies materialization.depends"),
    **all_as(Mistaken("materialization"), "materialized materialize"),
    **all_as(
        Mistaken("materialization.strategy", ("create+replace", "replace", "")),
        "strategy incremental_strategy materialization_strategy materialization.incremental_strategy",
    ),
    "incremental_predicate": Mistaken("materialization.incremental_predicate"),
    "materialization.connection": Mistaken("connection"),
    "materialization.interval_modifiers": Mistaken("interval_modifiers"),
    "materialization.full_refresh_restricted": Mistaken("full_refresh_restricted"),
    **deciding("type strategy incremental_key incremental_predicate time_granularity", "materialization"),
    **harmless("partition_by cluster_by", "materialization"),
    **harmless("asset uri mode type columns", "depends"),
    **harmless("key inject_as", "secrets"),
    **deciding("start end", "interval_modifiers"),
    **deciding("pre post applicable_type pre.query post.query", "hooks"),
    **all_as(Mistaken("hooks.applicable_type"), "pre.applicable_type post.applicable_type", "hooks"),
    **deciding("name checks", "columns"),
    **harmless("type primary_key update_on_merge merge_sql nullable default precision scale length", "columns"),
    **harmless("foreign_key foreign_key.table foreign_key.column", "columns"),
    **harmless("upstreams upstreams.table upstreams.column", "columns"),
    **harmless("description extends tags owner domains meta collation source_column mask", "columns"),
    **deciding("name value", "columns.checks"),
    **harmless("blocking retries description notifications", "columns.checks"),
    **deciding("name query value", "custom_checks"),
    "custom_checks.count": Deciding(idle_values=("",)),
    **harmless("blocking retries description notifications", "custom_checks"),
    **{
        f"{owner}notifications.{key}": role
        for owner in ("", "columns.checks.", "custom_checks.")
        for key, role in NOTIFICATIONS.items()
    },
}
# What follows is added for the assets that it is named for.
NOT_SQL = all_as(Ignored(), "hooks")
MATCHING_KEYS = deciding("primary_key update_on_merge merge_sql", "columns")
DDL: Keys = {
    **deciding("primary_key default precision scale length", "columns"),
    "columns.nullable": _ON_UNLESS_SAID,
    "columns.collation": Refused(
        "the column would sort and compare in the default way", "Remove it, or create the table in a script."
    ),
}
SENSOR = deciding("table query bucket_name bucket_key timeout", "parameters") | harmless("parameters.poke_interval")
# Seeds, ingestr assets and Python tables, which Bruin loads with ingestr, so that all take its parameters.
STAGED: Keys = {
    **deciding("incremental_key full_refresh schema_naming", "parameters"),
    **harmless("partition_by cluster_by engine engine.*", "parameters"),
    **harmless("sql_backend sql_reflection_level loader_file_format loader_file_size pipelines_dir", "parameters"),
    **all_as(Ignored(), "version staging_bucket staging_dataset", "parameters"),
    "parameters.incremental_strategy": Deciding(idle_values=("replace", "")),
    "parameters.enforce_schema": Deciding(idle_values=("",)),
    "parameters.strategy": Mistaken("materialization.strategy", ("create+replace", "replace", "")),
    "parameters.schema_contract": Refused("new columns and wider types would be taken", idle_values=("evolve", "")),
    "parameters.trim_whitespace": Refused("the values would keep their spaces", "Trim them in a SQL asset."),
    "parameters.no_inference": Refused("the types would be inferred", "Use `enforce_schema: true`."),
    **all_as(
        Refused("the values would be written unmasked", "Leave the column out, or mask it in the source's query."),
        "columns.mask parameters.mask",
    ),
}
ENFORCED_SCHEMA = deciding("type source_column", "columns")
SEED: Keys = {
    **deciding("path file_type encoding decimal_mark", "parameters"),
    **all_as(Refused("the whole file would be loaded"), "sql_limit sql_exclude_columns", "parameters"),
}
INGESTR: Keys = {
    **deciding("source_connection source_table destination destination_connection", "parameters"),
    **deciding("sql_limit sql_exclude_columns file_type encoding decimal_mark", "parameters"),
    # Whether these can be honoured depends on the source, which only a worker knows. It refuses them otherwise.
    **deciding("mask cdc stream", "parameters"),
    **harmless("source page_size extract_parallelism extract_partition_by extract_partition_interval", "parameters"),
    "incremental_key": Mistaken("materialization.incremental_key"),
    "parameters.destination_table": Refused(
        "the rows would go to the table that `name` gives", "Make it the asset's `name`.", may_repeat_name=True
    ),
}

# Unit tests, which are read apart, so that a mistake in them stops no run

FIXTURE = harmless("name description asset rows")
EXPECTED_ROWS = harmless("rows count match order")
UNIT_TEST: Keys = {
    **harmless("name description inputs inputs.asset inputs.rows fixtures variables execution_time expected"),
    **harmless(" ".join([*EXPECTED_ROWS, "ctes"]), "expected"),
}
