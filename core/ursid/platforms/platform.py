"""What is known of a warehouse without its driver."""

import re
from dataclasses import field
from functools import cached_property
from pathlib import Path

from ursid.frozen import frozen
from ursid.key_roles import Keys, Mistaken, Refused, all_as, deciding, harmless
from ursid.sqltext import STANDARD, Syntax

# Built-in functions that read a table whose name they are given.
_READS_BY_NAME = {
    "clickhouse": r"dict(ionary|get\w*|has|isin)|joinget\w*|merge(tree\w+)?|remote(secure)?|cluster(allreplicas)?|loop",
    "databricks": r"identifier|table_changes",
    "snowflake": r"identifier|result_scan",
    "tsql": r"openquery|openrowset|opendatasource",
}


@frozen
class Platform:
    # What ingestr calls it, and the name of its package in the worker and of the extra that has its driver.
    name: str
    # How its asset types begin.
    prefix: str
    connection_type: str
    default_connection: str
    # What sqlglot calls its SQL.
    dialect: str
    syntax: Syntax = STANDARD
    # The top-level module of its driver, if that is an extra.
    driver: str = ""
    # The fields of its connections, and what it makes of the keys of an asset that is a table.
    connection_keys: Keys = field(default_factory=dict, compare=False)
    table_keys: Keys = field(default_factory=dict, compare=False)
    # The other types of connection that its asset types can use.
    also_runs_on: tuple[str, ...] = ()
    # The fields that tell where a connection leads, besides `host`, `port`, `database` and `endpoint`.
    place_keys: tuple[str, ...] = ()
    # Whether it can lock a table for a commit. If not, the run store makes commits take turns.
    has_locks: bool = True
    # Whether it pays to run the SELECTs of a backfill's windows side by side, ahead of their commits.
    selects_ahead: bool = False
    # Matches the words, in lower case, of a statement that a transaction cannot hold.
    outside_transactions: str = "(?!)"
    # What can stand before the name of a built-in function, as in `net.host(url)`.
    function_namespaces: tuple[str, ...] = ()
    # Whether a user's function is always called with its schema, so that a bare name is a built-in one.
    qualifies_functions: bool = False
    functions_can_write: bool = True
    # Matches the functions, built in or from a common extension, that write where no transaction can take it back.
    unconfined_functions: str = "(?!)"
    # Where a name without a schema goes, unless the connection says otherwise; empty if nowhere.
    default_schema: str = ""
    # What names a temporary object beyond doubt.
    temporary_schema: str = ""
    # Whether a session can look for such a name in several schemas in turn.
    has_search_path: bool = False
    # Whether a name without quotes stands for its lower case.
    lowers_names: bool = False
    # Whether other databases can be attached, so that `a.b` can be a database and a table.
    attaches_databases: bool = False
    # Whether `SET search_path` takes all its schemas in one string.
    path_is_one_string: bool = False
    # Whether a script can hold BEGIN … END, IF and loops.
    has_blocks: bool = False
    # Whether the options in an asset's `bigquery` section shape a table.
    has_partition_options: bool = False
    # Whether Bruin's `merge` replaces a matched row there, so that no column need have `update_on_merge`.
    merges_whole_rows: bool = False

    @property
    def has_standard_forms(self) -> bool:
        """Whether its statements are those that `statement_forms.standard` knows. Others have a grammar each."""
        return self.dialect in ("postgres", "duckdb", "bigquery")

    def has_builtin(self, function: str) -> bool:
        """Whether that is one of its own functions, which change nothing and read no table."""
        namespace, _, name = function.rpartition(".")
        if namespace and namespace not in self.function_namespaces:
            return False
        return not self.reads_by_name(name) and (self.qualifies_functions or name in self._builtin_functions)

    def reads_by_name(self, function: str) -> bool:
        """Whether that is one of its own functions whose argument names a table."""
        return bool(re.fullmatch(_READS_BY_NAME.get(self.dialect, "(?!)"), function))

    @cached_property
    def _builtin_functions(self) -> frozenset[str]:
        """Without a list, only those count that sqlglot knows, which are never asked about."""
        listed = Path(__file__).with_name("builtin_functions") / f"{self.dialect}.txt"
        return frozenset(listed.read_text().split() if listed.exists() else ())


# Where a table has neither.
NO_LAYOUT = all_as(Refused("the table would be made without it"), "partition_by cluster_by", "materialization")
LOGIN: Keys = {
    **deciding("host port username"),
    **harmless("password"),
    "hostname": Mistaken("host"),
    "user": Mistaken("username"),
}
TLS = deciding("ssl_mode ssl_ca_path ssl_cert_path ssl_key_path")
