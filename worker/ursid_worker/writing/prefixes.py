"""`schema_prefix`: SQL writes to prefixed schemas only, and reads the prefixed copy of a table where there is one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ursid.names import TableName
from ursid.sqltext import Token, edited, tokens
from ursid_worker.warehouses import Warehouse

_BEFORE_A_TARGET = {"table", "view", "into", "update", "truncate"}
_PASSED_OVER = {"if", "not", "exists", "only"}


@dataclass(frozen=True)
class _Mention:
    parts: list[Token]
    is_target: bool


def enter_prefix(db: Warehouse) -> None:
    """Gives names without a schema a prefixed home too."""
    if prefix := db.access.schema_prefix:
        home = db.locate(db.locate(TableName("_")).prefixed(prefix))
        db.ensure_schema(home)
        db.prefer_schema(home.schema)


def readable(table: TableName, db: Warehouse) -> TableName:
    """The table's prefixed copy if there is one, else the table."""
    plain, prefix = db.locate(table), db.access.schema_prefix
    return copy if prefix and db.describe(copy := db.locate(plain.prefixed(prefix))) else plain


def with_prefix(sql: str, db: Warehouse) -> str:
    if not (prefix := db.access.schema_prefix):
        return sql
    words = list(tokens(sql))
    meaningful = [word for word in words if word.word not in _PASSED_OVER]
    edits = {
        name: db.dialect.name(db.dialect.fold(prefix + name.unquoted))
        for verb, noun, name in zip(meaningful, meaningful[1:], meaningful[2:], strict=False)
        if verb.word in ("create", "drop") and noun.word == "schema" and not name.unquoted.startswith(prefix)
    }
    created = set(edits.values())
    written: set[tuple[str, str]] = set()
    for mention in _mentions(words):
        parts = mention.parts
        # schema.table may follow a database's name, and a column's may follow it.
        for schema, name in list(pairwise(parts))[-1 if mention.is_target else 0 :]:
            key = (schema.unquoted.lower(), name.unquoted.lower())
            if schema.unquoted.startswith(prefix) or schema.word in ("temp", "pg_temp"):
                continue
            copy = db.locate(TableName(name.unquoted, prefix + schema.unquoted))
            if mention.is_target:
                if db.dialect.name(copy.schema) not in created:
                    db.ensure_schema(copy)
                written.add(key)
            if key in written or db.describe(copy):
                edits[schema] = db.dialect.name(copy.schema)
                break
    return edited(sql, edits)


def _mentions(words: list[Token]) -> Iterator[_Mention]:
    """Each dotted name, and whether its statement writes to it."""
    lead: list[str] = []
    at = 0
    while at < len(words):
        parts = [words[at]]
        while at + 2 < len(words) and words[at + 1].text == "." and words[at + 2].kind == parts[0].kind == "name":
            at += 2
            parts.append(words[at])
        at += 1
        if len(parts) > 1:
            is_target = bool(lead) and (lead[-1] in _BEFORE_A_TARGET or lead[-2:] == ["delete", "from"])
            is_target = is_target or (lead[:1] == ["copy"] and len(lead) == 1 and _copies_in(words[at:]))
            is_target = is_target or (lead[-1:] == [","] and lead[0] in ("drop", "truncate"))
            yield _Mention(parts, is_target)
        if parts[0].text == ";":
            lead = []
        elif parts[0].word not in _PASSED_OVER:
            lead.append(parts[0].word)


def _copies_in(rest: list[Token]) -> bool:
    return next((word.word for word in rest if word.word in ("from", "to")), "") == "from"
