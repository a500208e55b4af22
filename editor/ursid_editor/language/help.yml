# What completion and hover say. Each line is Markdown.

pipeline:
  name: The pipeline's name.
  id: Stands in for `name`.
  description: What the pipeline is for.
  start_date: Where a full refresh and the schedule begin.
  timezone: Where its days begin, such as `Europe/Berlin`. UTC by default.
  schedule: When `ursid serve` runs it. `hourly`, `daily`, `weekly`, `monthly`, a duration or a cron expression.
  catchup: Whether the server runs every interval that it missed, or only the last.
  default: Keys that fill each asset which does not have them.
  default_connections: The connection that assets use unless they name one, for each type.
  default_connections.*: The connection of this type that assets use unless they name one.
  variables: Values for templates, as `var.NAME`. Each is a JSON Schema with a `default`.
  variables.*.type: The JSON Schema type of its values.
  variables.*.default: Its value unless a variant or `--var` gives another.
  variables.*.description: What it is for.
  variables.*.enum: The only values that it can have.
  variables.*.items: The schema of an array's items.
  variables.*.minimum: The least value that it can have.
  variables.*.maximum: The greatest value that it can have.
  variants: Named sets of values for the variables. A run chooses one with `--variant`.
  concurrency: How many runs in one environment may use the same asset at once. 1 by default.
  max_active_steps: The most steps that one run has in flight.
  retries: How often a failed step is tried again. 0 by default.
  rerun_cooldown: The seconds between a step's tries.
  notifications: Whom to tell when a run ends.
  metadata_push: The warehouses in which descriptions are written as comments.
  fixtures: Named rows that the unit tests of any asset can share.
  fixtures.name: What tests call it.
  fixtures.asset: The table that its rows stand in for.
  fixtures.rows: Each row is a map of columns to values.
  meta: "Free-form notes. `fresh: by 07:00` sets a deadline for every asset."
  owner: Who looks after it.
  tags: Labels for the pipeline.
  domains: The parts of the business that it belongs to.
  agent: For Bruin Cloud. Ursid does not use it.
  commit: For Bruin Cloud. Ursid does not use it.
  snapshot: For Bruin Cloud. Ursid does not use it.

asset:
  name: "`table`, `schema.table` or `database.schema.table`. By default the path below `assets/`, with dots."
  type: What kind of asset it is, and on which warehouse.
  description: What it holds.
  run: The SQL or Python file that a YAML asset runs.
  uri: A name by which the assets of other pipelines can depend on it.
  connection: The connection that it works on. By default the pipeline's, for its type.
  enabled: True, false or a template. A disabled asset is skipped, and its downstream runs.
  depends: The assets that must run before it.
  depends.asset: An asset of this pipeline.
  depends.uri: An asset of any pipeline, by its `uri`.
  depends.mode: "`symbolic` shows in the lineage, but is not waited for."
  depends.type: Whether it is given by `asset` or by `uri`.
  depends.columns: The columns that it reads there.
  materialization: How its rows are stored. Without it, the asset is a script.
  materialization.type: A table or a view.
  materialization.strategy: How a run's rows are written to the table. `create+replace` by default.
  materialization.incremental_key: The column by which old rows are deleted, or new versions dated.
  materialization.incremental_predicate: A condition that narrows the rows which a merge can match.
  materialization.time_granularity: Whether `time_interval` deletes by `date` or by `timestamp`.
  materialization.partition_by: What the table is partitioned by, where the warehouse has partitions.
  materialization.cluster_by: The columns that the table is clustered by, where the warehouse has that.
  columns: The table's columns, with their types, descriptions and checks. It need not list them all.
  columns.name: The column's name.
  columns.type: Its type in the warehouse.
  columns.description: What it holds.
  columns.checks: What its values must pass before the rows are published.
  columns.primary_key: Whether rows are matched by it, in `merge` and the `scd2` strategies.
  columns.update_on_merge: Whether `merge` sets it in a row that matches.
  columns.merge_sql: What `merge` sets it to, in terms of `source` and `target`.
  columns.nullable: Whether a `ddl` table lets it be NULL. True by default.
  columns.default: Its default in a `ddl` table.
  columns.precision: The digits of a decimal type.
  columns.scale: The digits after a decimal's point.
  columns.length: The length of a text type.
  columns.foreign_key: The column that it refers to, which the `relationships` check looks in.
  columns.foreign_key.table: The table that it refers to.
  columns.foreign_key.column: The column that it refers to.
  columns.upstreams: The columns that it is made from, for lineage.
  columns.upstreams.table: The table that it is made from.
  columns.upstreams.column: The column that it is made from.
  columns.extends: "`Entity.Attribute` of glossary.yml, which fills its other keys."
  columns.tags: Labels for the column.
  columns.owner: Who looks after it.
  columns.domains: The parts of the business that it belongs to.
  columns.meta: Free-form notes.
  columns.collation: How its text sorts. Ursid cannot set it.
  columns.source_column: Its name in the source, from which a load with `enforce_schema` renames it.
  columns.mask: How Bruin masks it while loading. Ursid cannot.
  columns.checks.name: Which check it is.
  columns.checks.value: The limit, the list or the pattern that the check takes.
  custom_checks: Queries that the rows must pass before they are published.
  custom_checks.name: What the check is called in reports.
  custom_checks.query: The query. `{{ this }}` is the asset's table.
  custom_checks.value: The one value that the query must give.
  custom_checks.count: How many rows the query must give.
  checks.blocking: Whether a failure keeps the rows back and stops the downstream. True by default.
  checks.retries: How often it is tried again when it fails.
  checks.description: What it makes sure of.
  checks.notifications: Whom to tell of its result.
  hooks: Statements that run in the asset's session, before and after its own.
  hooks.pre: Statements that run before the asset's own.
  hooks.post: Statements that run after the asset's own.
  hooks.pre.query: The statement.
  hooks.post.query: The statement.
  hooks.applicable_type: The types of asset that get a pipeline's default hooks.
  interval_modifiers: Moves the ends of the window that the asset sees.
  interval_modifiers.start: Added to the window's start, like `-2h`, `-1d` or `-1M`.
  interval_modifiers.end: Added to the window's end, like `2h`, `1d` or `1M`.
  start_date: Where its history begins, for a full refresh.
  full_refresh_restricted: Keeps `--full-refresh` from rebuilding its table.
  refresh_restricted: Another name for `full_refresh_restricted`.
  timeout: The longest that one attempt may take, like `90s` or `1h30m`.
  retries: How often a failed step is tried again. By default the pipeline's.
  rerun_cooldown: The seconds between a step's tries.
  secrets: The connections that its Python code gets, as environment variables.
  secrets.key: The connection's name.
  secrets.inject_as: The variable's name. By default the connection's.
  image: The Python version, like `python:3.12`.
  instance: The queue of the workers that run it.
  tags: Labels, by which `--tag` chooses assets.
  owner: Who looks after it.
  domains: The parts of the business that it belongs to.
  tier: How important it is. Only a label.
  meta: "Free-form notes. `fresh: by 07:00` sets its deadline."
  metadata: Free-form notes.
  routing: For Bruin Cloud. Ursid does not use it.
  extends: Entities of glossary.yml, whose attributes become its columns.
  notifications: Whom to tell when it ends.
  unit_tests: Cases that `ursid unit-test` runs on rows of their own.
  unit_tests.name: What the test is called in reports.
  unit_tests.description: What it makes sure of.
  unit_tests.inputs: The rows that stand in for the tables which the query reads.
  unit_tests.inputs.asset: The table that they stand in for.
  unit_tests.inputs.rows: Each row is a map of columns to values.
  unit_tests.fixtures: The pipeline's `fixtures` that it uses.
  unit_tests.variables: Values for the pipeline's variables.
  unit_tests.execution_time: The time that the query takes for now.
  unit_tests.expected: What the query must give.
  unit_tests.expected.rows: Each row is a map of columns to values.
  unit_tests.expected.count: How many rows it must give.
  unit_tests.expected.match: Whether it may give other rows too (`subset`), or not (`exact`).
  unit_tests.expected.order: Whether the rows must come in this order (`strict`), or in `any`.
  unit_tests.expected.ctes: What single CTEs must give, by name.
  parameters: The options of a seed, a sensor, an ingestr asset or a Python table.
  parameters.path: The seed's file, relative to this one, or a URL.
  parameters.engine: On ClickHouse, the table's engine, such as `replacing_merge_tree`.
  parameters.file_type: The file's format, where its extension does not tell.
  parameters.encoding: The file's encoding, where it is not UTF-8.
  parameters.decimal_mark: Whether the file's numbers have a `.` or a `,`.
  parameters.table: The table to wait for.
  parameters.query: It waits until this gives rows, other than one false, 0 or NULL.
  parameters.bucket_name: The bucket to look in.
  parameters.bucket_key: The key to wait for. It can have `*`, `**` and `{a,b}`.
  parameters.timeout: How long it waits. 24h by default.
  parameters.poke_interval: The seconds between looks. 30 by default.
  parameters.enforce_schema: Casts to the declared types, and fails on a value that would change.
  parameters.schema_naming: "`direct` keeps the columns' names, which otherwise become snake_case."
  parameters.full_refresh: Rebuilds the table in every run.
  parameters.incremental_strategy: How the rows are written, unless `materialization.strategy` says.
  parameters.incremental_key: The column by which old rows are deleted, or a source is read by window.
  parameters.partition_by: As in `materialization`.
  parameters.cluster_by: As in `materialization`.
  parameters.source_connection: The connection to read from.
  parameters.source_table: What to read there.
  parameters.destination: The warehouse to write to, on its default connection.
  parameters.destination_connection: The connection to write to.
  parameters.sql_limit: The most rows to read.
  parameters.sql_exclude_columns: The columns to leave out.
  parameters.source: The kind of source.
  parameters.mask: The columns that ingestr masks, and how.
  parameters.cdc: Whether ingestr reads the source's log of changes.
  parameters.stream: Whether ingestr goes on reading without end.
  parameters.page_size: &tuning Tunes Bruin's loader. The rows are the same without it.
  parameters.extract_parallelism: *tuning
  parameters.extract_partition_by: *tuning
  parameters.extract_partition_interval: *tuning
  parameters.sql_backend: *tuning
  parameters.sql_reflection_level: *tuning
  parameters.loader_file_format: *tuning
  parameters.loader_file_size: *tuning
  parameters.pipelines_dir: *tuning
  bigquery: Options of a BigQuery table.
  bigquery.require_partition_filter: Whether a query must filter on the partitions.
  bigquery.partition_expiration_days: After how many days a partition is deleted.
  bigquery.partition_key_immutable: Your word that a row never moves to another partition.
  snowflake: Options on Snowflake.
  snowflake.warehouse: The virtual warehouse that runs it.
  athena: Options on Athena.
  athena.query_results_path: Where in S3 the results of its queries go.
  clickhouse: Options of a ClickHouse table.
  clickhouse.engine: The table's engine.
  clickhouse.order_by: Its sorting key.
  clickhouse.primary_key: Its primary key, a prefix of the sorting key.
  clickhouse.ttl: When its rows expire.
  clickhouse.settings: The table's settings.
  clickhouse.indexes: Its data-skipping indexes.
  clickhouse.indexes.name: The index's name.
  clickhouse.indexes.expression: What is indexed.
  clickhouse.indexes.type: The kind of index, such as `minmax`.
  clickhouse.indexes.granularity: How many granules one entry covers.
  clickhouse.projections: Its projections.
  clickhouse.projections.name: The projection's name.
  clickhouse.projections.select: Its query.
  doris: Options on Doris, which Ursid does not run on.
  starrocks: Options on StarRocks, which Ursid does not run on.

notifications:
  slack: Messages to Slack.
  ms_teams: Messages to Microsoft Teams.
  discord: Messages to Discord.
  webhook: Requests to a URL of your own.
  email: Mail, through an `smtp` connection.
  channel: The channel to post in.
  recipients: The addresses to write to.
  connection: The connection that sends it.
  success: Whether to tell of a success. True by default.
  failure: Whether to tell of a failure. True by default.

values:
  materialization: &stored
    table: Stores the rows.
    view: Stores the query.
  materialization.type: *stored
  materialization.strategy:
    create+replace: The table becomes the result, with exactly its columns.
    truncate+insert: The rows become the result. The table's definition stays.
    append: Adds the rows.
    delete+insert: Deletes the rows whose `incremental_key` occurs in the result, then adds the rows.
    merge: Updates the rows that match on the primary key, and adds the rest.
    time_interval: Deletes the window by `incremental_key`, then adds the rows.
    ddl: Creates the table from `columns`, if it is missing.
    scd2_by_column: Closes a row and adds a new version when any column changes.
    scd2_by_time: Closes a row and adds a new version when its `incremental_key` is later.
  materialization.time_granularity:
    date: Deletes whole days.
    timestamp: Deletes from the window's start to its end.
  depends.mode:
    full: It runs first.
    symbolic: It only shows in the lineage.
  columns.checks: &checks
    not_null: No value is NULL.
    unique: No value occurs twice.
    positive: Every value is above 0.
    negative: Every value is below 0.
    non_negative: No value is below 0.
    min: No value is below `value`.
    max: No value is above `value`.
    accepted_values: Every value is in the list `value`.
    pattern: Every value has a match of the regular expression `value`.
    relationships: Every value is in the column of its `foreign_key`.
  columns.checks.name: *checks

names:
  start: The first moment of the run's window.
  end: The last moment of the run's window.
  execution: When the run was created.
  pipeline: The pipeline's name.
  run_id: The run's id. Each window of a backfill has its own.
  full_refresh: Whether the table is being rebuilt.
  this: The asset's table, with any prefix.
  commit_hash: The project's git commit.
  schema_prefix: What the environment puts before the names of schemas.
  variant: The pipeline's variant.
  var: The pipeline's variables.
  bruin: The built-in macros.

filters:
  add: Moves a date or a time by so many {}, and keeps its format.
  truncate: Goes back to the start of the {}, and keeps the format.
  date: Writes a date or a time by a `strftime` pattern.

macros:
  group_by: "`group by 1, …, n`."
  safe_divide: A division that gives NULL for a zero divisor.
  safe_add: A sum in which NULL counts as 0.
  safe_subtract: A difference in which NULL counts as 0.
  generate_surrogate_key: An MD5 key of the fields, the same as Bruin's.
  pivot: One aggregate for each of the values.
  deduplicate: A query for the first row of each partition.
  generate_series: A query for `generated_number`, from 1.
  date_spine: A query for `date_PART`, from the start up to the end, which is left out.
  width_bucket: The number of the bucket that a value falls in.
  degrees_to_radians: An angle in radians.
  haversine_distance: The distance between two places, in `mi` or `km`.
  slugify: A text as a name that needs no quotes.
  get_url_host: A URL's host.
  get_url_path: A URL's path.
  get_url_parameter: The value of one of a URL's parameters.
