"""A key that decides where rows land, what runs or what it costs is honoured or refused."""

import json

import pytest
import yaml

from support.projects import table
from ursid.config import Config
from ursid.errors import UrsidError
from ursid.project import keys
from ursid.project.asset import Asset, Column, CustomCheck, Materialization
from ursid.project.loading import load_pipeline
from ursid.project.pipeline import PipelineFile

MERGE = "materialization: {type: table, strategy: merge}\n"
COPY = "type: ingestr\nparameters: {source_connection: a, source_table: b, destination: duckdb, %s}"


def load(project):
    return load_pipeline(project.root / "pipeline.yml", project.root)


def found_in(project, header):
    kind = "" if header.startswith("type:") else "type: duckdb.sql\n"
    project.write("assets/s/t.asset.yml", kind + header)
    return [(each.severity, f"{each.cause} {each.remedy}") for each in load(project).problems]


def configure(project, *, connection=None, top=None, other=None, **environment):
    connections = {"duckdb": [project.warehouse.connection | (connection or {})]}
    environments = {"default": {"connections": connections, **environment}, "other": other or {}}
    project.write(".bruin.yml", yaml.safe_dump({"environments": environments, **(top or {})}))


@pytest.mark.parametrize(
    ("header", "meant"),
    [
        ("materialisation: {type: table}", "materialization"),
        ("Materialization: {type: table}", "materialization"),
        ("materialized: table", "materialization"),
        ("materialization: {type: table, stratgy: append}", "strategy"),
        ("materialization: {tpye: table}", "type"),
        ("materialization: {type: table, incremental-key: day}", "incremental_key"),
        ("materialization: {type: table, incrementalPredicate: a > 1}", "incremental_predicate"),
        ("materialization: {type: table}\nstrategy: append", "materialization.strategy"),
        ("materialization: {type: table}\nmaterialization.strategy: append", "materialization.strategy"),
        ("materialization: {type: table, depends: [a]}", "depends"),
        ("depend: [a]", "depends"),
        ("depends_on: [a]", "depends"),
        ("enable: false", "enabled"),
        ("disabled: true", "enabled"),
        ("conection: other", "connection"),
        ("nmae: a.b", "name"),
        ("interval_modifiers: {strat: -1d}", "start"),
        ("hooks: {pre: [{query: a, applicable_type: [pg.sql]}]}", "hooks.applicable_type"),
        ("columns: [{name: a, check: [not_null]}]", "checks"),
        ("custom_checks: [{name: a, query: b, cuont: 0}]", "count"),
        (MERGE + "columns: [{name: a, primary_key: true}, {name: b, primary-key: true}]", "primary_key"),
        (MERGE + "columns: [{name: b, update_on_merg: true}]", "update_on_merge"),
        (COPY % "incremental_stratgy: append", "incremental_strategy"),
        ("type: duckdb.seed\nparameters: {path: a.csv, enforce-schema: false}", "enforce_schema"),
        ("type: bq.sql\nmaterialization: {type: table, partitioned_by: day}", "partition_by"),
    ],
)
def test_a_near_miss_of_a_deciding_key_is_an_error(duck, header, meant):
    ((severity, message),) = found_in(duck, header)
    assert severity == "error" and f"Did you mean `{meant}`?" in message


@pytest.mark.parametrize(
    "header",
    [
        "descripton: Orders",
        "author: team",
        "end_date: 2024-01-01",
        "enable: true",
        "depends_on: []",
        "depends: [a]\ndepend: [a]",
        "connections: {duckdb: a}",
        "materialization: {type: table, partitioned_by: day}",
        "materialization: {type: table}\nstrategy: create+replace",
        "columns: [{name: a, tests: [unique]}]",
        "columns: [{name: a, primary-key: true}]",
        COPY % "version: v1",
    ],
)
def test_a_key_whose_loss_changes_no_table_is_a_warning(duck, header):
    assert [severity for severity, _ in found_in(duck, header)] == ["warning"]


def test_a_default_does_not_make_up_for_a_misspelt_key_and_nothing_is_written(duck):
    duck.pipeline(default={"materialization": table()})
    duck.sql("s.t", "select 1 as n", False, materialisation=table("append"))
    assert "assets/s.t.sql:4" in duck.fails()
    assert not duck.warehouse.has("s.t")


def test_a_mistake_among_the_defaults_is_placed_in_the_pipelines_file_once(duck):
    duck.write("pipeline.yml", "name: a\ndefault:\n  materialization:\n    stratgy: append\n")
    duck.sql("s.a", "select 1")
    duck.sql("s.b", "select 1")
    assert [(each.place, each.severity) for each in load(duck).problems] == [("pipeline.yml:4", "error")]


@pytest.mark.parametrize(
    ("settings", "errors"),
    [
        ("defaults: {connection: other}", 1),
        ("default_connection: {duckdb: other}", 1),
        ("default_connections: {duck_db: other}", 1),
        ("schema_prefix: dev_", 1),
        ("default: {hooks: {applicable_type: [duckdb], pre: [a]}}", 1),
        ("default_connection: {duckdb: duckdb-default}", 0),
        ("default_connections: {duck_db: duckdb-default, bigquery: other}", 0),
    ],
)
def test_a_pipelines_key_is_an_error_only_if_it_would_have_mattered(duck, settings, errors):
    duck.write("pipeline.yml", f"name: a\n{settings}")
    duck.sql("s.a", "select 1")
    assert sum(each.severity == "error" for each in load(duck).problems) == errors


@pytest.mark.parametrize(
    ("header", "key"),
    [
        (COPY % "destination_table: other.place", "destination_table"),
        (COPY % "schema_contract: freeze", "schema_contract"),
        (COPY % "trim_whitespace: 'true'", "trim_whitespace"),
        (COPY % "no_inference: true", "no_inference"),
        (COPY % "" + "\ncolumns: [{name: email, mask: hash}]", "mask"),
        ("type: pg.seed\nparameters: {path: a.csv, mask: 'email:hash'}", "mask"),
        ("materialization: {type: table, strategy: ddl}\ncolumns: [{name: a, collation: nocase}]", "collation"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_unless_the_asset_is_off(duck, header, key):
    ((severity, message),) = found_in(duck, header)
    assert severity == "error" and f"`{key}` is not supported" in message
    assert found_in(duck, header + "\nenabled: false") == []


@pytest.mark.parametrize(
    "header",
    [
        COPY % "destination_table: s.t, schema_contract: evolve, trim_whitespace: false, loader_file_format: csv",
        "materialization: table\nbigquery: {require_partition_filter: true}\ncolumns: [{name: a, mask: hash}]",
        "parameters: {anything: 1}\ndoris: {buckets: 2}",
    ],
)
def test_a_setting_that_asks_for_nothing_else_passes(duck, header):
    assert found_in(duck, header) == []


def test_a_seed_takes_its_strategy_from_its_parameters(duck):
    duck.seed("s.t", "n\n1\n", parameters={"incremental_strategy": "append"})
    duck.run()
    duck.run()
    assert duck.warehouse.column("select n from s.t") == [1, 1]


def test_default_hooks_go_to_the_sql_assets_of_their_applicable_type(duck):
    hooks = {"applicable_type": ["pg.sql", "sf.sql"], "pre": ["a"], "post": ["b"]}
    duck.pipeline(default={"hooks": hooks})
    duck.sql("duck", "select 1")
    duck.sql("duck_own", "select 1", hooks={"pre": ["own"]})
    duck.sql("pg", "select 1", type="pg.sql")
    duck.sql("pg_own", "select 1", type="pg.sql", hooks={"pre": ["own"], "post": None})
    duck.script("script", "")
    loaded = load(duck)
    found = {each.name: [hook.query for hook in each.hooks.pre + each.hooks.post] for each in loaded.pipeline.assets}
    assert found == {"duck": [], "duck_own": ["own"], "pg": ["a", "b"], "pg_own": ["own", "b"], "script": []}
    assert not loaded.problems


def test_a_default_column_fills_the_assets_own_and_cluster_by_is_one_value(duck):
    default = {"name": "ID", "primary_key": True, "type": "int", "checks": ["unique"]}
    duck.pipeline(default={"columns": [default], "materialization": {"cluster_by": ["a"]}})
    duck.sql("s.t", "", table(cluster_by=["b"]), columns=[{"name": "id", "type": "bigint", "checks": ["not_null"]}])
    (asset,) = load(duck).pipeline.assets
    (column,) = asset.columns
    assert (asset.primary_key, column.type, asset.materialization.cluster_by) == (["id"], "bigint", ["b"])
    assert [each.name for each in column.checks] == ["not_null", "unique"]


def test_the_tables_know_every_key_that_the_models_read():
    models = {"": Asset, "materialization.": Materialization, "columns.": Column, "custom_checks.": CustomCheck}
    read = {under + name for under, model in models.items() for name in model.model_fields}
    assert read - keys.ASSET.keys() == {"origin"}
    assert PipelineFile.model_fields.keys() <= keys.PIPELINE.keys()


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"lakehouse": {"format": "ducklake"}}, "`lakehouse` is not supported"),
        ({"use_cloud": True}, "`use_cloud` is not supported"),
        ({"readonly": True}, "Did you mean `read_only`?"),
        ({"schema_prefix": "dev_"}, "environments.NAME.schema_prefix"),
    ],
)
def test_a_connections_setting_stops_only_what_uses_the_connection(duck, setting, said):
    duck.sql("s.t", "select 1 as n")
    duck.configure(more={"duckdb": [{"name": "unused", "path": "unused.duckdb", **setting}]})
    assert "all is well" in duck.ursid("validate")
    duck.run()
    configure(duck, connection={"path": "new.duckdb", **setting})
    for command in ("validate", "run"):
        output = duck.ursid(command, 1)
        assert said in output and ".bruin.yml:" in output
    assert not (duck.root / "new.duckdb").exists()


@pytest.mark.parametrize(
    ("kind", "setting", "is_refused"),
    [
        ("postgres", {"shema": "a"}, True),
        ("postgres", {"sslmode": "require"}, True),
        ("postgres", {"user": "a"}, True),
        ("postgres", {"ssl_root_cert": "a", "ssl_cert": "b", "ssl_key": "c", "pool_max_conns": 3, "note": "d"}, False),
        ("google_cloud_platform", {"max_billable_bytes": 1000}, False),
        ("google_cloud_platform", {"read_only": True}, True),
        ("google_cloud_platform", {"max_query_cost": 0}, False),
        ("google_cloud_platform", {"max_query_costs": 5}, True),
        ("google_cloud_platform", {"access_token": "a", "max_query_cost_soft": 1}, False),
        ("s3", {"endpoint-url": "http://127.0.0.1"}, True),
    ],
)
def test_each_type_of_connection_has_its_own_deciding_keys(duck, kind, setting, is_refused):
    duck.configure(more={kind: [{"name": "c", **setting}]})
    connection = Config.read(duck.root / ".bruin.yml").environment().connection("c")
    if is_refused:
        with pytest.raises(UrsidError, match=next(iter(setting))):
            connection.require("name")
    else:
        assert connection.require("name") == "c"


def test_validate_refuses_a_table_on_a_read_only_connection_but_not_a_sensor(duck):
    duck.configure(more={"postgres": [{"name": "postgres-default", "database": "a", "read_only": True}]})
    duck.write("assets/wait.asset.yml", "{type: pg.sensor.table, parameters: {table: a.b}}")
    duck.ursid("validate")
    duck.sql("s.t", "select 1 as n", type="pg.sql")
    assert "which is `read_only`" in duck.ursid("validate", 1)


@pytest.mark.parametrize(
    ("written", "remedy"),
    [
        ({"schema-prefix": "dev_"}, "Did you mean `schema_prefix`?"),
        ({"config": {"schema_prefix": "dev_"}}, "Did you mean `schema_prefix`?"),
        ({"config": {"full_refresh_restrict": True}}, "Did you mean `full_refresh_restricted`?"),
        ({"full_refresh_restricted": True}, "Did you mean `config.full_refresh_restricted`?"),
        ({"owner": "team"}, "Use `connections`, `schema_prefix`, `config`."),
    ],
)
def test_an_unknown_key_stops_its_environment_and_no_other(duck, written, remedy):
    duck.sql("s.t", "select 1 as n")
    configure(duck, other=written)
    duck.run()
    (problem,) = json.loads(duck.ursid("validate -o json --environment other", 1))["problems"]
    lines = (duck.root / ".bruin.yml").read_text().splitlines()
    assert (problem["remedy"], problem["line"]) == (remedy, len(lines))
    assert remedy in duck.fails("--environment other")


@pytest.mark.parametrize("top", [{"schema_prefix": "dev_"}, {"schemaPrefix": "dev_"}, {"default-environment": "other"}])
def test_a_deciding_key_that_is_lost_at_the_top_of_the_config_file_stops_every_run(duck, top):
    duck.sql("s.t", "select 1 as n")
    configure(duck, top=top)
    assert f"`{next(iter(top))}` is unknown" in duck.fails()
    configure(duck, top={"cloud": {"default_team": "a"}, "x-shared": {"host": "a"}})
    duck.run()


@pytest.mark.parametrize("prefix", ["dev", "dev_"])
def test_a_prefix_ends_in_an_underscore(duck, prefix):
    duck.sql("s.t", "select 1 as n")
    duck.configure(schema_prefix=prefix)
    duck.run()
    assert duck.warehouse.has("dev_s.t")


def test_connections_in_bruins_variable_are_not_passed_over(duck):
    duck.sql("s.t", "select 1 as n")
    duck.variables["BRUIN_CONFIG_FILE_CONTENT"] = "environments: {default: {schema_prefix: ci_}}"
    assert "BRUIN_CONFIG_FILE_CONTENT is set" in duck.fails()
    duck.variables["BRUIN_CONFIG_FILE_CONTENT"] = (duck.root / ".bruin.yml").read_text()
    duck.run()


def test_a_refused_setting_stops_a_run_before_it_begins_and_only_if_the_run_takes_the_asset(duck):
    duck.configure(more={"duckdb": [{"name": "lake", "path": "lake.duckdb", "lakehouse": {"format": "ducklake"}}]})
    duck.sql("s.a", "select 1 as n")
    duck.sql("s.b", "select 1 as n", connection="lake", depends=["s.a"], tags=["lake"])
    assert "lakehouse" in duck.fails()
    assert not duck.warehouse.has("s.a")
    duck.seed("s.c", "n\n1\n", parameters={"trim_whitespace": True}, tags=["lake"])
    duck.run("--exclude-tag lake")
