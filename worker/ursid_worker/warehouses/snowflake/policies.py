"""Policies and tags. CREATE OR REPLACE keeps the grants and drops these, which would show readers everything."""

import re
from typing import NamedTuple, Self

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.snowflake.dialect import DIALECT
from ursid_worker.warehouses.warehouse import Warehouse

_GUARD = re.compile(r"\bwith ((?:\w+ ){1,2}policy|tag)\b")


class Definition(NamedTuple):
    # Such as "masking policy".
    guards: list[str]
    # The tokens of a view's query.
    query: list[str]
    is_secure: bool = False

    @classmethod
    def of(cls, db: Warehouse, table: TableName) -> Self:
        """Unlike POLICY_REFERENCES, GET_DDL also tells of a policy that the role has no right to see."""
        if not db.has(table):
            return cls([], [])
        try:
            ((text,),) = db.rows(f"SELECT GET_DDL('TABLE', {DIALECT.text(DIALECT.table(table))})")
        except QueryError as error:
            # An emulator behind `endpoint` that lacks the function has no policies either.
            if "function with name get_ddl does not exist" not in str(error).lower():
                raise
            return cls([], [])
        words, depth = [], 0
        for token in DIALECT.syntax.tokens(text):
            if token.word == "as" and not depth:
                break
            depth += (token.text == "(") - (token.text == ")")
            words.append(token.word if token.text.isalpha() else "?")
        return cls(sorted({*_GUARD.findall(" ".join(words))}), _tokens(text)[len(words) + 1 :], "secure" in words[:4])

    def has_query(self, query: str) -> bool:
        return self.query == _tokens(query)

    def refusal(self, table: TableName, reason: str) -> UrsidError:
        return UrsidError(
            f"{table} must be made anew, since {reason}. It would lose its {' and its '.join(self.guards)}.",
            "It is unchanged. Make that change yourself, or drop it and protect the new one again.",
        )


def _tokens(sql: str) -> list[str]:
    return [token.text for token in DIALECT.syntax.tokens(sql) if token.text != ";"]
