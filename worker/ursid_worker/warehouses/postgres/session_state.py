"""What a pooled session carries past a statement for which it must give up its server connection."""

import re
from itertools import pairwise
from typing import Any

from ursid.errors import UrsidError, listing
from ursid.postgres.connection import WatchedConnection
from ursid.statements import Statement
from ursid_worker.warehouses.postgres.dialect import DIALECT

_STATEFUL_OPENING = re.compile(
    r"set (?!local |transaction |constraints )|(reset|prepare|listen|load|discard|do|call)\b|declare .* hold\b"
)
_STATEFUL_WORDS = {"set_config", "pg_advisory_lock", "pg_try_advisory_lock", "pg_advisory_lock_shared"}
_TEMPORARY_WORDS = {"temp", "temporary", "pg_temp"}
# pg_settings does not list settings of the user's own invention.
_CUSTOM_SETTING = re.compile(r"""\b(?:set(?:\s+session)?\s+"?|set_config\s*\(\s*')(\w+(?:\.\w+)+)""", re.IGNORECASE)
# A pooler keeps these for each client, and sets them on whichever server connection it lends.
_KEPT_BY_POOLERS = ("TimeZone", "DateStyle")
_DIRECTLY = "or use a connection that does not go through the pooler."


def leaves_state(statement: Statement) -> bool:
    """As far as its own words show."""
    words = [token.word for token in statement.tokens]
    makes_temporary = (words[0] == "create" and not _TEMPORARY_WORDS.isdisjoint(words[:5])) or any(
        word == "into" and following in _TEMPORARY_WORDS for word, following in pairwise(words)
    )
    if makes_temporary and "on commit drop" not in " ".join(words) and words[0] != "insert":
        return True
    return bool(_STATEFUL_OPENING.match(statement.opening)) or not _STATEFUL_WORDS.isdisjoint(words)


class SessionState:
    def __init__(self) -> None:
        self._custom_names: set[str] = set()
        self._settings: dict[str, str] = {}
        self._lost_tables: set[str] = set()

    @property
    def is_carried(self) -> bool:
        return bool(self._settings)

    def notice(self, statements: list[Statement]) -> None:
        """Refuses a statement that would find a real table, or none, where it means a temporary one."""
        for statement in statements:
            self._custom_names.update(_CUSTOM_SETTING.findall(statement.text))
            if lost := self._lost_tables and self._lost_tables.intersection(_bare_names(statement)):
                cause = f"Behind a pooler, the temporary table {listing(lost)} ended at a statement such as VACUUM."
                raise UrsidError(cause, f"Move that statement to the end, {_DIRECTLY}")

    def restoration(self) -> list[str]:
        text = DIALECT.text
        return [f"SELECT set_config({text(name)}, {text(value)}, false)" for name, value in self._settings.items()]

    def take_from(self, connection: WatchedConnection, statement: Statement) -> list[Any]:
        """Returns what the statement's meaning depends on."""
        changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_'"
        names = [name for (name,) in _rows(connection, changed)]
        # The role comes last, since it may lack the right to change the others.
        names += [*self._custom_names, "role"]
        (values,) = _rows(connection, "SELECT " + ", ".join(["current_setting(%s, true)"] * len(names)), names)
        self._settings = {name: value for name, value in zip(names, values, strict=True) if value is not None}
        temporary = "SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()"
        self._lost_tables.update(name for (name,) in _rows(connection, temporary))
        return self._meaning(connection, statement)

    def prepare(self, connection: WatchedConnection, statement: Statement, meaning: list[Any]) -> None:
        """Refuses the statement if it would mean something else on this connection."""
        if self._meaning(connection, statement) != meaning:
            verb = statement.tokens[0].text.upper()
            cause = f"Behind a pooler, this {verb} would run without the session's search path, role and other state."
            remedy = "Leave those as they are" if _runs_code(statement) else "Give each of its tables a schema"
            raise UrsidError(f"{cause}\n{statement.text.splitlines()[0]}", f"{remedy}, {_DIRECTLY}")
        if _runs_code(statement):
            for name in self._settings.keys() & _KEPT_BY_POOLERS:
                connection.cursor().execute(f"SET {name} = %s", [self._settings[name]])

    def _meaning(self, connection: WatchedConnection, statement: Statement) -> list[Any]:
        if not _runs_code(statement):
            names = [DIALECT.name(name) for name in _bare_names(statement)]
            return _rows(connection, "SELECT to_regclass(name)::oid FROM unnest(%s::text[]) AS name", [names])
        return _rows(
            connection,
            "SELECT current_user, current_schemas(false)::text,"
            " ARRAY(SELECT oid FROM pg_class WHERE relnamespace = pg_my_temp_schema()),"
            " ARRAY(SELECT coalesce(current_setting(name, true), '') FROM unnest(%s::text[]) AS name)",
            [sorted(self._custom_names)],
        )


def _runs_code(statement: Statement) -> bool:
    return statement.tokens[0].word in ("call", "do")


def _bare_names(statement: Statement) -> list[str]:
    """The words that could be tables without a schema."""
    texts = ["", *(token.text for token in statement.tokens), ""]
    return [
        token.unquoted if token.text[0] == '"' else DIALECT.fold(token.text)
        for at, token in enumerate(statement.tokens)
        if token.kind == "name" and "." not in (texts[at], texts[at + 2])
    ]


def _rows(connection: WatchedConnection, sql: str, values: list[Any] | None = None) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall()
