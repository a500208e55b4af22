"""What a SQL statement does. Everything that must know asks here, and what cannot be shown to be harmless is a write.

sqlglot takes a tenth of a second to import, so a statement is parsed only where its words leave the answer open.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import Enum, auto
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from ursid.frozen import frozen
from ursid.platforms import Platform
from ursid.sqltext import Token, words_of

if TYPE_CHECKING:
    from sqlglot import exp

    from ursid.statement_forms import Form, Write

# sqlglot logs each statement that it does not know, and the warehouse is the judge of those.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_QUERY_OPENERS = {"select", "with", "from", "values", "table", "pivot", "unpivot", "pivot_wider", "pivot_longer", "("}
_DML_VERBS = {"insert", "update", "delete", "merge", "truncate"}
# A statement without any of these has no clause that writes.
_WRITING_WORDS = {*_DML_VERBS, "into"}
_SETTING = re.compile(
    r"(declare|(un|re)?set|alter session|use|load(?! data\b)|(force )?install|create (or replace )?secret)\b"
)
_TEMPORARY = re.compile(r"create (or replace )?((global|local) )?temp(orary)? ")
_DEFINITION = re.compile(r"create .*\b(function|macro|procedure|view)\b")
_TRANSACTION = re.compile(r"(begin|start|commit|end)( (tran|transaction|work|isolation|read)\b.*)?")
_ASSIGNMENT = re.compile(r"select (top \S+ )?@\w+ = ")
_OPENING_WORDS = 6


class Effect(Enum):
    """What a statement's own words do, leaving aside the functions that it calls."""

    QUERY = auto()
    # Settings, variables and temporary objects, which end with the session.
    SESSION = auto()
    # BEGIN or COMMIT.
    TRANSACTION = auto()
    DML = auto()
    OTHER_WRITE = auto()


@frozen
class Statement:
    # Less its semicolon and the comments around it.
    text: str
    platform: Platform
    # Where it begins in the SQL that it came from.
    start: int = 0
    # The earlier statements of its session that made temporary objects, as far as those are surely still there.
    temporaries: tuple["Statement", ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def span(self) -> Token:
        """All of it as one token, for an edit of the SQL that it came from."""
        return Token("statement", self.text, self.start, self.start + len(self.text))

    @cached_property
    def tokens(self) -> list[Token]:
        return list(self.platform.syntax.tokens(self.text))

    @cached_property
    def opening(self) -> str:
        """Its first few words, in lower case."""
        return " ".join(token.word for token in islice(self.platform.syntax.tokens(self.text), _OPENING_WORDS))

    @cached_property
    def tree(self) -> "exp.Expr | None":
        """None unless sqlglot understands all of it."""
        from ursid.statement_forms.trees import parsed

        return parsed(self.text, self.platform)

    @cached_property
    def effect(self) -> Effect:
        if not self.platform.has_standard_forms:
            return self._effect_by_forms()
        verb = self.opening.partition(" ")[0]
        if self._is_transaction_control:
            return Effect.TRANSACTION
        if verb in _QUERY_OPENERS or _SETTING.match(self.opening) or _TEMPORARY.match(self.opening):
            if not self._has_writing_clause():
                return Effect.QUERY if verb in _QUERY_OPENERS else Effect.SESSION
        elif verb not in _DML_VERBS and verb != "drop":
            return Effect.OTHER_WRITE
        if self._changes_temporary_tables_only():
            return Effect.SESSION
        is_dml = verb in _DML_VERBS or (verb == "with" and not self.gives_rows and self.tree and not self._into)
        return Effect.DML if is_dml else Effect.OTHER_WRITE

    def _effect_by_forms(self) -> Effect:
        """For the dialects in which a query's first word proves little, and sqlglot passes over much."""
        from ursid.statement_forms import Role

        verb = self.opening.partition(" ")[0]
        if verb in _DML_VERBS and not (self.temporaries or "#" in self.text or "@" in self.text):
            return Effect.DML
        is_dml = verb in _DML_VERBS or (verb == "replace" and not self.opening.startswith("replace table "))
        if self._writes is None:
            return Effect.DML if is_dml else Effect.OTHER_WRITE
        writes = [
            each for each in self._writes if each.role not in (Role.STEPPED, Role.USED_SCHEMA, Role.USED_DATABASE)
        ]
        if lasting := [each for each in writes if not self._is_temporary(each)]:
            changes_rows = verb in ("with", "from") and all(each.role is not Role.MADE for each in lasting)
            return Effect.DML if is_dml or changes_rows else Effect.OTHER_WRITE
        if writes:
            return Effect.SESSION
        if self._is_transaction_control:
            return Effect.TRANSACTION
        words = [token.word for token in self.tokens]
        if not {("into", "outfile"), ("into", "dumpfile")}.isdisjoint(pairwise(words)):
            return Effect.OTHER_WRITE
        if verb in _QUERY_OPENERS:
            return Effect.SESSION if "into" in words or _ASSIGNMENT.match(self.opening) else Effect.QUERY
        return Effect.SESSION if _SETTING.match(self.opening) else Effect.OTHER_WRITE

    @property
    def _is_transaction_control(self) -> bool:
        return bool(_TRANSACTION.fullmatch(self.opening)) and ";" not in (token.text for token in self.tokens)

    @cached_property
    def _writes(self) -> "list[Write] | None":
        from ursid.statement_forms import Unclear

        try:
            return [write for form in self.forms for write in form.writes]
        except Unclear:
            return None

    def _is_temporary(self, write: "Write") -> bool:
        from ursid.statement_forms import Role

        if write.role is Role.TEMPORARY or is_marked_temporary(write.name.parts, self.platform):
            return True
        return write.role in (Role.CHANGED, Role.DROPPED) and ".".join(write.name.key) in self._temporary_names

    @property
    def _temporary_names(self) -> set[str]:
        """A write to a view goes to the table behind it."""
        is_drop = self.opening.startswith("drop ")
        made = (each for each in self.temporaries if is_drop or "view" not in each.opening.split())
        return {table.name.lower() for each in made for table in each.targets or () if not table.db}

    @property
    def is_query(self) -> bool:
        """Enough to know where the warehouse will run it read-only. Anywhere else, ask `may_write`."""
        return self.effect is Effect.QUERY

    @property
    def may_write(self) -> bool:
        """Whether anything that it does may outlast the session."""
        if self.effect in (Effect.DML, Effect.OTHER_WRITE):
            return True
        if not self.platform.has_standard_forms and any(each.role == "stepped" for each in self._writes or ()):
            return True
        return self.platform.functions_can_write and bool(self.unknown_functions)

    @property
    def is_opaque(self) -> bool:
        """Whether it may use tables that it does not name, or that Ursid cannot find in it."""
        if self.platform.has_standard_forms:
            return not self.tree and self.may_write and not self.needs_autocommit
        if not self.may_write:
            return False
        return self.targets is None or (not self.tree and any(each.word in ("select", "from") for each in self.tokens))

    @cached_property
    def gives_rows(self) -> bool:
        """Whether it can be an asset's query, as one that returns the rows which it deletes can."""
        if self.opening.partition(" ")[0] not in _QUERY_OPENERS:
            return False
        if not self.platform.has_standard_forms:
            return self.is_query or self._writes is None
        if not self._has_writing_clause() or not self.tree:
            return True
        from sqlglot import exp

        return isinstance(self.tree, exp.Query) and not self._into

    def mentions(self, name: str) -> bool:
        """Whether any name in it, of whatever, is that one."""
        return any(token.kind == "name" and token.unquoted.lower() == name.lower() for token in self.tokens)

    @property
    def is_setting(self) -> bool:
        """Whether it only sets a session up, as SET and ATTACH do, and makes no rows even in a temporary table."""
        return self.attaches or (bool(_SETTING.match(self.opening)) and not self.may_write)

    @property
    def attaches(self) -> bool:
        return self.platform.attaches_databases and self.opening.startswith("attach ")

    @property
    def needs_autocommit(self) -> bool:
        """Whether the warehouse refuses it inside a transaction."""
        return bool(re.match(self.platform.outside_transactions, " ".join(token.word for token in self.tokens)))

    @property
    def is_instant(self) -> bool:
        """Whether it surely reads no rows."""
        return self.opening.startswith(("grant ", "revoke ", "comment ", "set ", "reset "))

    @cached_property
    def unknown_functions(self) -> list[str]:
        """Those that it calls and that the warehouse does not bring. Their code can use any table."""
        if self.effect is Effect.SESSION and _DEFINITION.match(self.opening):
            return []
        return list(dict.fromkeys(name for name in self._calls() if not self.platform.has_builtin(name)))

    @cached_property
    def targets(self) -> "list[exp.Table] | None":
        """The tables that its own words change or make. None if that cannot be told."""
        from ursid.statement_forms.trees import tables_written, targets_in

        if self.platform.has_standard_forms:
            return targets_in(self.tree) if self.tree else None
        return None if self._writes is None else tables_written(self._writes, self.tree)

    @cached_property
    def forms(self) -> "list[Form]":
        """Where in its text it names what it writes, for itself or each part of a block. Raises `Unclear`."""
        from ursid.statement_forms import forms_of

        return forms_of(words_of(self.tokens), self.platform)

    @property
    def _into(self) -> "exp.Expr | None":
        from sqlglot import exp

        return self.tree and self.tree.find(exp.Into)

    def _has_writing_clause(self) -> bool:
        lowered = self.text.lower()
        spelled = {word for word in _WRITING_WORDS if word in lowered}
        if not spelled or spelled.isdisjoint(token.word for token in self.tokens):
            return False
        from sqlglot import exp

        return not self.tree or bool(self.tree.find(exp.DML, exp.Into))

    def _calls(self) -> Iterator[str]:
        if "(" in self.text and any(token.text == "(" for token in self.tokens):
            from ursid.statement_forms.trees import calls_in, names_before_brackets

            yield from calls_in(self.tree) if self.tree else names_before_brackets(self.tokens)

    def _changes_temporary_tables_only(self) -> bool:
        temporary = self._temporary_names
        targets = self.targets if temporary else None
        return bool(targets) and all(not each.db and each.name.lower() in temporary for each in targets or ())


def is_marked_temporary(parts: Sequence[Token], platform: Platform) -> bool:
    """Whether the name itself says so, as #table and @table do."""
    if len(parts) > 1 or platform.dialect not in ("tsql", "redshift"):
        return False
    return parts[0].text[0] in "#@" or (platform.dialect == "tsql" and parts[0].unquoted.startswith("#"))


def statements_in(sql: str, platform: Platform, after: Statement | None = None) -> list[Statement]:
    """`after` is the statement that the session ran last, which tells what its temporary tables are."""
    found = []
    for start, stop in platform.syntax.statement_spans(sql):
        found.append(after := Statement(sql[start:stop], platform, start, _temporaries_after(after)))
    return found


def _temporaries_after(statement: Statement | None) -> tuple[Statement, ...]:
    if not statement or statement.opening.startswith(("drop ", "alter ", "discard ", "rename ", "use ")):
        return ()
    return (*statement.temporaries, statement) if _TEMPORARY.match(statement.opening) else statement.temporaries
