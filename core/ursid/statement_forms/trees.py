"""What sqlglot makes of a statement. To import this is to import sqlglot."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import sqlglot
from sqlglot import exp

from ursid.platforms import Platform
from ursid.sqltext import Token
from ursid.statement_forms.model import Role, Write
from ursid.statement_forms.times import with_standard_times

_TABLE_ROLES = (Role.MADE, Role.TEMPORARY, Role.CHANGED, Role.DROPPED, Role.SIBLING)


def parsed(sql: str, platform: Platform) -> exp.Expr | None:
    """For analysis only: it need not give the same SQL back."""
    try:
        tree = sqlglot.parse_one(sql, dialect=platform.dialect)
    # On half-typed SQL, it fails with the others too.
    except (sqlglot.errors.SqlglotError, RecursionError, AttributeError, LookupError, TypeError):
        return None
    # In `n IN s.t`, sqlglot takes the table for a column.
    for test in list(tree.find_all(exp.In)) if platform.dialect == "clickhouse" else ():
        if isinstance(name := test.args.get("field"), exp.Column):
            test.set("field", None)
            test.set("query", exp.select("*").from_(exp.Table(this=name.this, db=name.args.get("table"))).subquery())
    if tree.find(exp.Command, exp.Block):
        return None
    return tree if platform.has_standard_forms else with_standard_times(tree)


def targets_in(tree: exp.Expr) -> list[exp.Table]:
    found: list[exp.Table] = []
    for node in tree.walk():
        if isinstance(node, exp.Drop | exp.Alter | exp.TruncateTable):
            found += node.find_all(exp.Table)
        elif isinstance(node, exp.DML | exp.Create | exp.Into | exp.LoadData) and isinstance(node.this, exp.Expr):
            found += islice(node.this.find_all(exp.Table), 1)
    return found


def tables_written(writes: Sequence[Write], tree: exp.Expr | None) -> list[exp.Table] | None:
    """The tree's own where it has them, so that they can be told from those that are read. None for a whole schema."""
    if any(each.role is Role.SCHEMA for each in writes):
        return None
    own = {tuple(part.name.lower() for part in each.parts): each for each in (targets_in(tree) if tree else ())}
    keys = [each.name.key for each in writes if each.role in _TABLE_ROLES]
    return [own.get(key) or _table(*reversed(key[-3:])) for key in keys]


def _table(name: str, schema: str = "", catalog: str = "") -> exp.Table:
    return exp.table_(name, schema, catalog)


def calls_in(tree: exp.Expr) -> Iterator[str]:
    """The functions that sqlglot does not know, and those that stand for a table."""
    for call in tree.find_all(exp.Anonymous, exp.NextValueFor, exp.DynamicIdentifier, exp.TableFromRows):
        outer = call.parent
        if isinstance(call, exp.TableFromRows | exp.DynamicIdentifier):
            yield from () if isinstance(call.this, exp.Func | exp.Dot) else ["identifier"]
        elif isinstance(outer, exp.Dot) and outer.expression is call:
            yield f"{outer.this.name}.{call.name}".lower()
        else:
            yield (f"{outer.db}.{call.name}" if isinstance(outer, exp.Table) and outer.db else call.name).lower()


def names_before_brackets(tokens: list[Token]) -> Iterator[str]:
    """More than the calls: keywords and types are among them."""
    for at, (name, after) in enumerate(pairwise(tokens)):
        if name.kind == "name" and after.text == "(":
            is_qualified = at > 1 and tokens[at - 1].text == "."
            yield f"{tokens[at - 2].unquoted}.{name.unquoted}".lower() if is_qualified else name.unquoted.lower()
