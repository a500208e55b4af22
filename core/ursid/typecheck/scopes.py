"""What a name can refer to at one place in a statement, and what the check notes on its way."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from ursid.typecheck.relations import Relation


class Input(NamedTuple):
    """One item of a FROM clause."""

    name: str
    relation: Relation
    asset: str = ""
    # The name of the CTE, or the table's.
    title: str = ""
    # The part before the table's own name, in lower case.
    schema: str = ""

    def __str__(self) -> str:
        title = self.asset or self.title or self.name
        return f"`{title}`" if title else "the subquery"


class Cte(NamedTuple):
    relation: Relation
    # They count once it is read, since most warehouses do not look at a CTE that nothing reads.
    findings: tuple["Finding", ...] = ()


@dataclass
class Scope:
    outer: "Scope | None" = None
    ctes: dict[str, Cte] = field(default_factory=dict)
    inputs: list[Input] = field(default_factory=list)
    # The aliases of the select list, each with the expressions that have it. Like all keys here, in lower case.
    aliases: dict[str, list[exp.Expr]] = field(default_factory=dict)
    # The names that USING or NATURAL makes one column of, and whether there may be more of them.
    merged: set[str] = field(default_factory=set)
    may_merge_any: bool = False
    # The names that mean a column of the result, in the clauses that come after the select list.
    results: Relation | None = None

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def all_inputs(self) -> list[Input]:
        return [each for scope in self.outwards() for each in scope.inputs]


class Finding(NamedTuple):
    node: exp.Expr
    cause: str
    remedy: str = ""
    # What was probably meant instead of the name.
    meant: str = ""


@dataclass
class Notes:
    findings: list[Finding] = field(default_factory=list)
