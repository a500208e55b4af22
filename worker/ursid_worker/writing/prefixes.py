"""`schema_prefix`: SQL writes to prefixed schemas only, and reads the prefixed copy of a table where there is one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ursid.names import TableName
from ursid.sqltext import Token, edited
from ursid_worker.warehouses import Warehouse

_BEFORE_A_TARGET = {"table", "view", "into", "update", "truncate", "insert", "merge", "delete"}
_PASSED_OVER = {"if", "not", "exists", "only"}


@dataclass(frozen=True)
class _Mention:
    parts: list[Token]
    # The words before it in its statement.
    lead: list[str]
    is_target: bool


def enter_prefix(db: Warehouse) -> None:
    """Gives names without a schema a prefixed home too."""
    if (prefix := db.access.schema_prefix) and db.default_schema:
        home = db.locate(TableName("_", prefix + db.default_schema))
        db.ensure_schema(home)
        db.prefer_schema(home.schema)


def readable(table: TableName, db: Warehouse) -> TableName:
    """The table's prefixed copy if there is one, else the table."""
    plain, prefix = db.locate(table), db.access.schema_prefix
    return copy if prefix and db.describe(copy := db.locate(plain.prefixed(prefix))) else plain


def with_prefix(sql: str, db: Warehouse, *, reading: bool = False) -> str:
    """Unless it is only `reading`, creates the prefixed schemas that the SQL writes to."""
    if not db.access.schema_prefix:
        return sql
    rewriting = _Rewriting(db, db.access.schema_prefix, reading)
    for mention in _mentions(list(db.dialect.syntax.tokens(sql))):
        rewriting.visit(mention)
    return edited(sql, rewriting.edits)


@dataclass
class _Rewriting:
    db: Warehouse
    prefix: str
    reading: bool
    edits: dict[Token, str] = field(default_factory=dict)
    # What the SQL itself has made so far, as (schema, table). The schema of a temporary table is empty.
    _made: set[tuple[str, str]] = field(default_factory=set)
    _last_schema: str = ""

    def visit(self, mention: _Mention) -> None:
        parts, lead = mention.parts, mention.lead
        name = parts[-1].unquoted.lower()
        if lead[-2:] in (["create", "schema"], ["drop", "schema"]):
            self._add_prefix(parts[-1])
            self._made.add((name, ""))
        elif lead[-2:] == ["rename", "to"]:
            self._made.add((self._last_schema, name))
        elif len(parts) > 1:
            self._visit_qualified(mention)
        elif mention.is_target and {"temp", "temporary"} & {*lead[:4]}:
            self._made.add(("", name))
        elif mention.is_target and ("", name) not in self._made and self._is_real(parts[0]):
            # With no prefixed copy, the search path would lead the write to the real table.
            schema = self.db.dialect.fold(self.prefix) + self.db.default_schema
            self.edits[parts[0]] = f"{self.db.dialect.name(schema)}.{parts[0].text}"

    def _is_real(self, name: Token) -> bool:
        return bool(self.db.default_schema and self.db.describe(self.db.locate(TableName(name.unquoted))))

    def _visit_qualified(self, mention: _Mention) -> None:
        parts, db = mention.parts, self.db
        # schema.table may follow a database's name, and a column's may follow it.
        for schema, name in list(pairwise(parts))[-1 if mention.is_target else 0 :]:
            key = (schema.unquoted.lower(), name.unquoted.lower())
            if schema.unquoted.startswith(self.prefix) or schema.word in ("temp", "pg_temp"):
                continue
            # On BigQuery, what comes before the dataset is a project, which may not be the connection's.
            project = parts[0].unquoted if len(parts) == 3 and schema is parts[1] and not db.default_schema else ""
            copy = db.locate(TableName(name.unquoted, self.prefix + schema.unquoted, project))
            if mention.is_target:
                if not self.reading and (key[0], "") not in self._made:
                    db.ensure_schema(copy)
                self._made.add(key)
                self._last_schema = key[0]
            if key in self._made or db.describe(copy):
                self._add_prefix(schema)
                return

    def _add_prefix(self, name: Token) -> None:
        """Keeps the name's quotes as they are, since in `project.dataset.table` it shares them with its neighbours."""
        prefix, dialect = self.prefix, self.db.dialect
        if name.unquoted.startswith(prefix):
            return
        if not re.fullmatch(r"\w+", prefix):
            self.edits[name] = dialect.name(prefix + name.unquoted)
        elif name.text[0] in '"`':
            self.edits[name] = name.text[0] + dialect.fold(prefix) + name.text[1:]
        else:
            self.edits[name] = prefix + name.text


def _mentions(words: list[Token]) -> Iterator[_Mention]:
    """Each name, dotted or not, and whether its statement writes to it."""
    lead: list[str] = []
    at = 0
    while at < len(words):
        parts = [words[at]]
        while at + 2 < len(words) and words[at + 1].text == "." and words[at + 2].kind == parts[0].kind == "name":
            at += 2
            parts.append(words[at])
        at += 1
        if parts[0].text == ";":
            lead = []
        elif parts[0].word not in _PASSED_OVER:
            if parts[0].kind == "name":
                is_target = _precedes_a_target(lead) or (lead == ["copy"] and _copies_in(words[at:]))
                yield _Mention(parts, lead, is_target)
            lead.append(parts[0].word)


def _precedes_a_target(lead: list[str]) -> bool:
    if not lead:
        return False
    is_listed = lead[-1] == "," and lead[0] in ("drop", "truncate")
    is_indexed = lead[-1] == "on" and lead[0] == "create" and "index" in lead[:3]
    return lead[-1] in _BEFORE_A_TARGET or lead[-2:] == ["delete", "from"] or is_listed or is_indexed


def _copies_in(rest: list[Token]) -> bool:
    return next((word.word for word in rest if word.word in ("from", "to")), "") == "from"
