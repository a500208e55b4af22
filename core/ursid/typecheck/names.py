"""Finding the column that each name in an expression means."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from sqlglot import exp

from ursid.errors import first_few
from ursid.platforms import Platform
from ursid.typecheck.dialects import IGNORE_CASE, is_argument_word, is_implicit
from ursid.typecheck.relations import Field
from ursid.typecheck.scopes import Finding, Input, Notes, Scope

_PARTS = ("catalog", "db", "table", "this")


def nearest(name: str, known: Sequence[str]) -> str:
    by_key = {each.lower(): each for each in known}
    return next((by_key[each] for each in get_close_matches(name.lower(), by_key, n=1)), "")


def remedy_for(meant: str, known: Sequence[str]) -> str:
    if meant:
        return f"Did you mean `{meant}`?"
    return f"The columns are {_some(known)}." if known else ""


def _some(names: Sequence[str]) -> str:
    return first_few([f"`{each}`" for each in dict.fromkeys(names)])


class Names:
    def __init__(self, platform: Platform, variables: Collection[str], notes: Notes) -> None:
        self._platform, self._variables, self._notes = platform, variables, notes

    def resolve(self, column: exp.Column, scope: Scope, item: exp.Expr | None, *, quiet: bool) -> Field | None:
        """`item` is the member of the select list that it stands in. The result is None for a struct's field."""
        parts = [part for key in _PARTS if (part := column.args.get(key))]
        keys = [each.args["this"].lower() for each in parts if type(each) is exp.Identifier]
        if len(keys) < len(parts):
            return None
        if len(parts) == 1:
            return self._bare(parts[0], scope, item, quiet=quiet)
        inputs = scope.all_inputs()
        for at, key in enumerate(keys[:-1]):
            named = [each for each in inputs if each.name.lower() == key and (not at or each.schema == keys[at - 1])]
            if not named:
                continue
            if not (found := named[0].relation.by_name.get(keys[at + 1])):
                # The first part could also be a struct, or the schema of a table with the same name.
                has_rival = any(keys[0] in each.relation.by_name for each in inputs) or self._is_bound(keys[0], scope)
                has_rival |= len(keys) > at + 2 and any(each.name.lower() == keys[at + 1] for each in inputs)
                quiet |= has_rival
            found = found or self.among(parts[at + 1], named, quiet=quiet)
            return found if len(parts) == at + 2 else None
        is_special = len(parts) > 2 or is_implicit(keys[-1]) or self._platform.dialect == "clickhouse"
        self._bare(parts[0], scope, None, quiet=quiet or is_special, is_qualifier=True)
        return None

    def among(self, name: exp.Expr, inputs: Sequence[Input], *, quiet: bool = False) -> Field | None:
        """The first input's column of that name."""
        key = name.name.lower()
        for each in inputs:
            if found := each.relation.by_name.get(key):
                return found
        if inputs and all(each.relation.lacks(key) for each in inputs) and not quiet and not is_implicit(key):
            self._missing(name, inputs)
        return None

    def _bare(
        self, name: exp.Expr, scope: Scope, item: exp.Expr | None, *, quiet: bool, is_qualifier: bool = False
    ) -> Field | None:
        key, inputs = name.this.lower(), list[Input]()
        is_alias = any(each is not item for each in scope.aliases.get(key, ()))
        if scope.results and is_alias and (result := scope.results.by_name.get(key)):
            return result
        for each in scope.outwards():
            if having := [one for one in each.inputs if key in one.relation.by_name]:
                if not all(one.relation.lacks(key) for one in inputs):
                    return None
                if len(having) > 1 and each is scope and not (quiet or is_alias or is_qualifier):
                    self._check_ambiguity(name, having, scope)
                found = having[0].relation.by_name[key]
                # Warehouses differ in whether the alias or the column wins.
                return found._replace(type="") if is_alias or len(having) > 1 or key in each.merged else found
            inputs += each.inputs
        if is_alias:
            alias = scope.aliases[key][0].args["alias"]
            return Field(alias.name, node=alias)
        is_row = any(each.name.lower() == key for each in inputs)
        if quiet or is_row or (_may_be_result(key, scope) and all(each.relation.lacks(key) for each in inputs)):
            return None
        if self._is_bound(key, scope.outer) or self._may_be_keyword(name):
            return None
        if not is_qualifier:
            return self.among(name, inputs)
        # DuckDB makes up a name for a subquery that has none.
        if inputs and not is_implicit(key) and all(each.name and each.relation.lacks(key) for each in inputs):
            meant = nearest(key, names := [each.name for each in inputs])
            remedy = remedy_for(meant, []) or f"Use {_some(names)}."
            self._notes.findings.append(Finding(name, f"No table here is called `{name.name}`.", remedy, meant))
        return None

    def _is_bound(self, key: str, scope: Scope | None) -> bool:
        if key in self._variables:
            return True
        return any(key in each.aliases for each in scope.outwards()) if scope else False

    def _may_be_keyword(self, name: exp.Expr) -> bool:
        if name.args.get("quoted") or not name.parent:
            return False
        outer = name.parent.parent
        if isinstance(outer, exp.Anonymous) and not self._platform.has_builtin(outer.name.lower()):
            return True
        takes_values = isinstance(outer, exp.AggFunc | exp.Connector | exp.Coalesce)
        return isinstance(outer, exp.Func | exp.Interval) and not takes_values and is_argument_word(name.name.lower())

    def _check_ambiguity(self, name: exp.Expr, having: list[Input], scope: Scope) -> None:
        key, dialect = name.name.lower(), self._platform.dialect
        # ClickHouse takes the leftmost.
        if key in scope.merged or scope.may_merge_any or dialect == "clickhouse" or key in self._variables:
            return
        if scope.results and (key in scope.results.by_name or not scope.results.is_whole):
            return
        if dialect not in IGNORE_CASE and len({each.relation.by_name[key].name for each in having}) > 1:
            return
        is_row = any(each.name.lower() == key for each in scope.inputs)
        if not (is_row or is_implicit(key) or self._may_be_keyword(name)):
            titles = [f"`{each.name}`" if each.name else str(each) for each in having]
            cause = f"`{name.name}` is ambiguous: it is a column of {' and of '.join(titles)}."
            choices = " or ".join(f"`{each.name}.{name.name}`" for each in having if each.name)
            self._notes.findings.append(Finding(name, cause, f"Write {choices}." if choices else ""))

    def _missing(self, name: exp.Expr, inputs: Sequence[Input]) -> None:
        known, titles = [one for each in inputs for one in each.relation.names], list(dict.fromkeys(map(str, inputs)))
        when = ", as of the last run" if any(each.relation.is_remembered for each in inputs) else ""
        cause = f"There is no column `{name.name}` in {' or '.join(titles)}{when}."
        self._notes.findings.append(Finding(name, cause, remedy_for(meant := nearest(name.name, known), known), meant))


def _may_be_result(key: str, scope: Scope) -> bool:
    """Whether it may be the name that the warehouse gives to a column of the result, such as a struct's field."""
    if not scope.results or not (found := scope.results.by_name.get(key)):
        return bool(scope.results and not scope.results.lacks(key))
    column = found.node and found.node.parent
    return not isinstance(column, exp.Column) or bool(column.table)
