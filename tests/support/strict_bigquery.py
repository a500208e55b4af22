"""Stands before the emulator, and refuses what Google documents as refused and what ZetaSQL finds wrong.

As on BigQuery, a script fails at the statement that is refused, and what ran before that stands.
"""

import json
import re
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from itertools import groupby

import sqlglot
from sqlglot import exp

from support.proxies import BigQueryProxy, error
from ursid.sqltext import GOOGLE

_NAME = r"((?:`[^`]+`|[\w-]+)(?:\.(?:`[^`]+`|\w+))*)"
_CREATE = re.compile(rf"(?i)create (or replace )?(temp(?:orary)? )?(table|view) (if not exists )?{_NAME}")
_GONE = re.compile(rf"(?i)(drop|alter) (?:table|view) (?:if exists )?{_NAME}")
_READ = rf"(?i)(?:\b(?:from|join|into|update|using|merge|(?:alter|truncate) table)\s+|,\s+(?=`[^`]+\.))(?={_NAME})"
_CONTROL = ("if", "elseif", "else", "end", "while", "loop", "repeat", "until", "for", "case", "when", "raise", "call")
_CONTROL += ("execute", "return", "break", "leave", "continue", "iterate", "begin", "commit", "rollback")
# ZetaSQL does not know BigQuery's own functions, views and variables. The emulator reports a table that is missing.
_BEYOND_IT = re.compile("(?i)function not found|table not found|statement not supported|unrecognized name: @@")


class Refusal(Exception):
    pass


class StrictBigQuery(BigQueryProxy):
    def __init__(self, endpoint, project):
        super().__init__(endpoint)
        self.project, self.is_sandbox, self._staging = project, False, {}

    def vet(self, job):
        """A test's own statements pass as they are."""
        # It serves a whole session, so it keeps no log.
        self.requests.clear()
        self.jobs.clear()
        query = job.get("configuration", {}).get("query")
        if not (query and job.get("jobReference", {}).get("jobId", "").startswith("ursid_")):
            return None
        script = _Script(self, sql := query["query"])
        try:
            start, end, message = script.first_refusal()
        except Refusal as refusal:
            start, end, message = 0, len(sql), str(refusal)
        if message and job["configuration"].get("dryRun"):
            return error(400, "invalidQuery", message)
        if message:
            lines = "\n" * sql.count("\n", start, end)
            query["query"] = f"{sql[:start]}RAISE USING MESSAGE = {GOOGLE.quote_text(message)}{lines}{sql[end:]}"
        return None

    def table(self, parts):
        if parts in self._staging:
            return self._staging[parts]
        project, dataset, name = (self.project, *parts)[-3:]
        path = urllib.parse.quote(f"/bigquery/v2/projects/{project}/datasets/{dataset}/tables/{name}")
        with suppress(urllib.error.HTTPError), urllib.request.urlopen(self.target + path) as reply:
            found = json.load(reply)
            # The emulator is slow to answer, and these never change.
            is_final = name == "_ursid_commits" and found["schema"]["fields"][-1]["name"] == "entry"
            self._staging |= {parts: found} if is_final or name.startswith("_ursid_stage_") else {}
            return found


class _Script:
    def __init__(self, server, sql):
        from support import googlesql

        self._server, self._sql, self._zeta = server, sql, googlesql
        # By full name: what the API says of each table, and its columns as the script has left them.
        self._stored, self._columns = {}, {}
        self._variables, self._in_transaction = {}, False

    def first_refusal(self):
        """Where it stands and what is said. Raises if none of the script would run."""
        try:
            self._zeta.parse(self._sql)
        except self._zeta.Invalid as invalid:
            raise Refusal(f"Syntax error: {invalid}") from None
        for tokens in list(self._statements()):
            start, end = tokens[0].start, tokens[-1].end
            try:
                self._check(self._sql[start:end], [token.word for token in tokens])
            except Refusal as refusal:
                return start, end, str(refusal)
        return 0, 0, ""

    def _statements(self):
        may_declare = True
        for is_end, group in groupby(GOOGLE.tokens(self._sql), lambda token: token.text == ";"):
            tokens = [] if is_end else list(group)
            while len(tokens) > 1 and tokens[0].word == "begin" and tokens[1].word != "transaction":
                may_declare, tokens = True, tokens[1:]
            if tokens and tokens[0].word == "declare" and not may_declare:
                raise Refusal("Variable declarations are allowed only at the start of a block or script")
            if tokens:
                may_declare = tokens[0].word == "declare" or "procedure" in [token.word for token in tokens[:5]]
                yield tokens

    def _check(self, text, words):
        verb, flat = words[0], " ".join(text.split())
        if verb in ("begin", "commit", "rollback"):
            self._in_transaction = verb == "begin"
        if verb in (*_CONTROL, "exception") or "procedure" in words[:5]:
            return
        if verb in ("insert", "update", "delete", "merge", "truncate") and self._server.is_sandbox:
            raise Refusal(
                "Billing has not been enabled for this project. DML queries are not allowed in the free tier."
            )
        made, gone = _CREATE.match(flat), _GONE.match(flat)
        is_temporary = {"temp", "temporary"} & set(words[:4]) or (gone and len(self._key(gone[2])) == 1)
        if verb in ("create", "alter", "drop") and self._in_transaction and not is_temporary:
            raise Refusal("DDL statements are not supported in a transaction, except on temporary entities.")
        if verb in ("declare", "set"):
            self._assign(text, words)
            return
        columns = self._analyze(text)
        if made and not (made[4] and self._find(self._key(made[5]))):
            if made[1] and not made[2]:
                self._check_replacement(text, made[3].upper(), self._key(made[5]))
            self._stored[self._key(made[5])], self._columns[self._key(made[5])] = None, columns
        elif gone:
            self._stored[self._key(gone[2])] = self._columns[self._key(gone[2])] = None

    def _assign(self, text, words):
        if words[0] == "set":
            if words[1] in self._variables and words[2] == "=":
                self._analyze(f"SELECT IF(true, {words[1]}, {text.partition('=')[2]}\n)")
            return
        names, kind, value = re.match(
            r"(?is)declare\s+(\w+(?:\s*,\s*\w+)*)\s*(.*?)(?:\bdefault\b(.*))?$", text
        ).groups()
        found = self._analyze(f"SELECT {f'CAST(NULL AS {kind})' if kind.strip() else value}\n AS v")
        self._variables |= {name.lower(): (found or {}).get("v") for name in re.findall(r"\w+", names)}

    def _key(self, written):
        parts = tuple(part.strip("`") for part in written.split("."))
        return parts if len(parts) == 1 else (self._server.project, *parts)[-3:]

    def _find(self, key):
        if key not in self._columns and len(key) == 3:
            self._stored[key] = stored = self._server.table(key)
            fields = list(stored.get("schema", {}).get("fields", [])) if stored else []
            if stored and stored.get("timePartitioning", {"field": True}).get("field") is None:
                fields += [{"name": "_PARTITIONTIME", "type": "TIMESTAMP"}, {"name": "_PARTITIONDATE", "type": "DATE"}]
            self._columns[key] = {each["name"]: self._zeta.type_of(each) for each in fields} or None
        return self._columns.get(key)

    def _analyze(self, text):
        """The columns of what it selects or makes, where that can be told."""
        tables = {key: columns for key, columns in self._columns.items() if len(key) == 1 and columns}
        for written in set(re.findall(_READ, text)):
            if 1 < written.count(".") + 1 <= 3 and not re.match(r"\w+\.`", written) and self._find(self._key(written)):
                path = tuple(part.strip("`") for part in re.findall(r"`[^`]+`|[\w-]+", written))
                tables[path] = self._find(self._key(written))
                self._check_filter(text, self._key(written))
        if None in self._variables.values():
            return None
        try:
            return self._zeta.analyze(text, tables, self._variables)
        except self._zeta.Invalid as invalid:
            if _BEYOND_IT.search(str(invalid)):
                return None
            raise Refusal(f"{invalid} (ZetaSQL)") from None

    def _check_replacement(self, text, kind, key):
        self._find(key)
        if not (stored := self._stored[key]):
            return
        if stored["type"] != kind:
            raise Refusal(f"{'.'.join(key)} is not allowed for this operation because it is a {stored['type']}.")
        head = re.split(r"(?i)\sAS\s", text)[0]
        clauses = dict(re.findall(r"(?is)(partition|cluster) by\s+(.*?)(?=\s+cluster by|\s+options|$)", head.lower()))
        partition, clusters = (re.findall(r"-?\w+", clauses.get(each, "")) for each in ("partition", "cluster"))
        times, ranges = stored.get("timePartitioning"), stored.get("rangePartitioning")
        unit = partition[-1] if partition and partition[0].endswith("_trunc") else "day"
        had = (times or ranges or {}).get("field", "").lower()
        is_same = had in partition and (not times or times["type"].lower() == unit) if had else not partition
        if not is_same or clusters != [each.lower() for each in (stored.get("clustering") or {}).get("fields", [])]:
            raise Refusal("Cannot replace a table with a different partitioning spec. Instead, DROP the table.")

    def _check_filter(self, text, key):
        stored = self._stored.get(key) or {}
        if not stored.get("requirePartitionFilter"):
            return
        column = (stored.get("timePartitioning") or stored["rangePartitioning"]).get("field", "_PARTITIONTIME").lower()
        for table in sqlglot.parse_one(text, "bigquery").find_all(exp.Table):
            reader = table.find_ancestor(exp.Select, exp.Delete, exp.Update, exp.Merge, exp.TruncateTable)
            if (table.db, table.name) != key[1:] or not reader:
                continue
            filters = [reader.args.get("on"), (reader.args.get("where") or exp.Where()).this]
            parts = [part for each in filters if each for part in _conjuncts(each)]
            if not any(self._prunes(part, column, table.alias_or_name) for part in parts):
                raise Refusal(f"Cannot query over table '{'.'.join(key)}' without a filter over column(s) '{column}'")

    def _prunes(self, condition, column, alias):
        read = [each for each in condition.find_all(exp.Column) if each.name.lower() not in self._variables]
        is_constant = not condition.find(exp.Select)
        return read and is_constant and all(each.name.lower() == column and each.table in ("", alias) for each in read)


def _conjuncts(condition):
    condition = condition.unnest()
    return (
        [*_conjuncts(condition.left), *_conjuncts(condition.right)] if isinstance(condition, exp.And) else [condition]
    )
