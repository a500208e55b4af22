"""One pass over an expression, which resolves its columns and hands its subqueries back."""

from collections.abc import Callable

from sqlglot import exp

from ursid.typecheck.dialects import EXPANDING_FUNCTIONS, NAMED_FOR_FUNCTIONS
from ursid.typecheck.inference import Inference
from ursid.typecheck.names import Names
from ursid.typecheck.relations import ANY_NAME, MADE_UP_NAME, Field
from ursid.typecheck.scopes import Scope

_LEAVES = {exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Null, exp.Boolean, exp.JSONPath}
# Names in these are not columns, or need not be.
_OPAQUE = (exp.Parameter, exp.SessionParameter, exp.Placeholder, exp.NextValueFor, exp.XMLElement, exp.Table)
_EXPANDING = (exp.Explode, exp.Unnest, exp.Inline, exp.Columns, exp.Apply, exp.Aliases)
# Of these, only one side holds values.
_ONE_SIDED = {exp.Collate: "this", exp.Kwarg: "expression", exp.PropertyEQ: "expression", exp.Is: "this"}
_PLAIN_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)


class Expressions:
    def __init__(self, names: Names, dialect: str, on_query: Callable[[exp.Expr, Scope], object]) -> None:
        self._names, self._dialect, self._on_query = names, dialect, on_query
        self._inference = Inference(dialect)

    def field_of(self, item: exp.Expr, scope: Scope) -> Field | None:
        """Of a member of a select list. None if it may make several columns."""
        value, name = (item.this, item.args["alias"]) if type(item) is exp.Alias else (item, None)
        if type(value) is exp.Column and type(value.this) is exp.Identifier:
            found = self._names.resolve(value, scope, item, quiet=False) or Field("")
            # A path into a struct is named in full in ClickHouse.
            if not name and not found.name and self._dialect == "clickhouse" and value.table:
                return Field(ANY_NAME)
            return Field(self.folded(name or value.this), found.type, name or value.this, found.claimed)
        if self.walk(value, scope, item):
            return None
        return Field(self.folded(name) if name else self._default_name(value), self._inference.type_of(value), name)

    def folded(self, name: exp.Expr) -> str:
        return name.name.lower() if self._dialect in NAMED_FOR_FUNCTIONS and not name.args.get("quoted") else name.name

    def _default_name(self, value: exp.Expr) -> str:
        if self._dialect in NAMED_FOR_FUNCTIONS:
            return value.key if isinstance(value, _PLAIN_AGGREGATES) else ANY_NAME
        is_spelled_out = isinstance(
            value, (*_PLAIN_AGGREGATES, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Coalesce, exp.Case)
        )
        return MADE_UP_NAME if is_spelled_out else ANY_NAME

    def walk(self, root: exp.Expr, scope: Scope, item: exp.Expr | None = None, *, quiet: bool = False) -> bool:
        """Returns whether the expression may make several columns."""
        expands, pending = False, [(root, frozenset[str]())]
        while pending:
            node, bound = pending.pop()
            if (kind := type(node)) in _LEAVES:
                continue
            if isinstance(node, exp.Star) or (isinstance(node, exp.Column) and type(node.this) is exp.Star):
                expands |= not isinstance(node.parent, exp.Count)
            elif isinstance(node, exp.Column):
                if not (bound and node.parts[0].name.lower() in bound):
                    found = self._names.resolve(node, scope, item, quiet=quiet)
                    self._inference.columns[id(node)] = found.type if found else ""
            elif isinstance(node, exp.Query):
                if not (bound or quiet):
                    self._on_query(node, scope)
            elif kind in _ONE_SIDED:
                pending.append((node.args[_ONE_SIDED[kind]], bound))
            elif not isinstance(node, _OPAQUE) and not _is_method_call(node):
                expands |= isinstance(node, _EXPANDING) or (
                    kind is exp.Anonymous and node.name.lower() in EXPANDING_FUNCTIONS
                )
                if isinstance(node, exp.Lambda | exp.Comprehension):
                    bound |= _parameters(node)
                if not isinstance(node, exp.Columns | exp.Apply):
                    pending += [(each, bound) for each in node.iter_expressions()]
            else:
                expands |= kind is exp.Dot and node.expression.name.lower() in EXPANDING_FUNCTIONS
        return expands


def _is_method_call(node: exp.Expr) -> bool:
    """As in `net.host(url)`, where what stands before the dot need not be a column."""
    return type(node) is exp.Dot and not isinstance(node.expression, exp.Identifier | exp.Star)


def _parameters(node: exp.Expr) -> set[str]:
    given = node.expressions if isinstance(node, exp.Lambda) else [node.expression, node.args.get("position")]
    return {name.name.lower() for each in given if each for name in each.find_all(exp.Identifier)}
