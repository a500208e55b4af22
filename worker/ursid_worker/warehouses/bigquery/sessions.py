"""Which of the user's statements leave something for the later ones. Variables and temporary tables end with a job."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ursid.errors import UrsidError
from ursid.platforms import BIGQUERY
from ursid.statement_forms import Role, Unclear
from ursid.statements import Effect, Statement
from ursid_worker.warehouses.bigquery.scripts import declared_by, is_declaration
from ursid_worker.warehouses.publisher import Hook

# Stands for the system variables, which any statement may depend on.
_SETTINGS = "@@"
_BEFORE_A_STATEMENT = ("", ";", "begin", "then", "else", "do", "loop", "repeat")


class Session:
    def __init__(self, hooks: Iterable[Hook]) -> None:
        self._names = {name for hook in hooks for name in _made_by(hook.statement)}

    def changed_by(self, statement: Statement) -> set[str]:
        """The variables and temporary objects that it may make or change."""
        words = ["", *_words(statement), ""]
        found = _made_by(statement)
        for at, word in enumerate(words[1:-1], 1):
            if words[at - 1] not in _BEFORE_A_STATEMENT:
                continue
            if word == "set" and words[at + 1].startswith("@"):
                found.add(_SETTINGS)
            elif word == "set":
                found.update(self._names.intersection(words[at : words.index("=", at) if "=" in words[at:] else None]))
            elif word == "call":
                found.update(self._names.intersection(words[at:]))
            elif word == "execute":
                found.update(name for name in self._names if name in statement.text.lower())
        with suppress(Unclear):
            written = (write.name.key for form in statement.forms for write in form.writes)
            found.update(name[-1] for name in written if self._is_temporary(name))
        return found

    def lasts(self, statement: Statement) -> bool:
        """Whether anything that it does may outlast the job."""
        if statement.effect in (Effect.SESSION, Effect.QUERY):
            return False
        try:
            writes = [write for form in statement.forms for write in form.writes]
        except Unclear:
            return True
        return any(write.role is not Role.TEMPORARY and not self._is_temporary(write.name.key) for write in writes)

    def _is_temporary(self, name: tuple[str, ...]) -> bool:
        return name[-1] in self._names and name[:-1] in ((), ("_session",))

    def again_for(self, ran: Sequence[Hook], later: Iterable[str]) -> list[Hook]:
        """Those of an earlier job's hooks that must be repeated, if the later statements are to find their work."""
        used = {_SETTINGS, *(word for text in later for word in _words(Statement(text, BIGQUERY)))}
        needed = list[Hook]()
        for hook in reversed(ran):
            if used.isdisjoint(self.changed_by(hook.statement)):
                continue
            if self.lasts(hook.statement):
                raise UrsidError(
                    f"`{hook.statement.opening} …` both writes to a table and sets up a variable or a temporary table "
                    "that a later job needs. Repeating it would write twice.",
                    "Make two statements of it.",
                )
            needed.insert(0, hook)
            used.update(_words(hook.statement))
        return needed


def fits_a_transaction(statement: Statement) -> bool:
    """A block or a procedure may hold DDL, or a transaction of its own."""
    return statement.effect in (Effect.DML, Effect.QUERY, Effect.SESSION) or statement.opening.startswith("assert ")


def _words(statement: Statement) -> list[str]:
    return [token.unquoted.lower() if token.kind == "name" else token.text for token in statement.tokens]


def _made_by(statement: Statement) -> set[str]:
    if is_declaration(statement):
        return set(declared_by(statement))
    words, found = _words(statement), set()
    for at, word in enumerate(words):
        if word in ("temp", "temporary") and words[at - 1] in ("create", "replace"):
            noise = ("aggregate", "table", "function", "if", "not", "exists", "_session", ".")
            found.update([each for each in words[at + 1 : at + 9] if each not in noise][:1])
    return found
