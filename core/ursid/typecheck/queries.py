"""The columns that a query gives, from those of the tables that it reads."""

from collections.abc import Callable, Collection
from dataclasses import replace

from sqlglot import exp

from ursid.platforms import Platform
from ursid.typecheck.dialects import IMPLICIT_UNNESTS
from ursid.typecheck.expressions import Expressions
from ursid.typecheck.names import Names
from ursid.typecheck.relations import UNKNOWN, Field, Relation
from ursid.typecheck.scopes import Cte, Input, Notes, Scope
from ursid.typecheck.stars import joined, narrowed
from ursid.typecheck.unions import combined

# From the parts of a table's name to its asset, if it has one, and its columns.
Lookup = Callable[[tuple[str, ...]], tuple[str, Relation]]

_BEFORE_RESULTS = ("where", "prewhere")
_AFTER_RESULTS = ("group", "having", "qualify", "windows", "distinct", "order", "sort", "cluster", "distribute")
# Any other clause, such as CONNECT BY or MATCH_RECOGNIZE, may bring names of its own.
_KNOWN_CLAUSES = {*_BEFORE_RESULTS, *_AFTER_RESULTS, "with_", "expressions", "from_", "joins", "laterals", "into"}
_KNOWN_CLAUSES |= {"limit", "offset", "hint", "settings", "locks", "sample", "options", "operation_modifiers"}
# Any other part of a table, such as PIVOT or time travel, may change its columns.
_PLAIN_TABLE = {"this", "db", "catalog", "alias", "joins", "hints", "only", "sample", "partition", "with_"}


class Queries:
    def __init__(self, platform: Platform, lookup: Lookup, variables: Collection[str], notes: Notes) -> None:
        self._dialect, self._lookup, self._notes = platform.dialect, lookup, notes
        self._names = Names(platform, variables, notes)
        self._expressions = Expressions(self._names, self._dialect, self.columns_of)

    def columns_of(self, query: exp.Expr, outer: Scope | None = None) -> Relation:
        outer = self.with_ctes(query, outer)
        if isinstance(query, exp.Select):
            return self._select(query, Scope(outer))
        if isinstance(query, exp.SetOperation):
            # A long chain leans to the left, and would be too deep to recurse into.
            chain = [query]
            while isinstance(left := chain[-1].this, exp.SetOperation) and not left.args.get("with_"):
                chain.append(left)
            found = self.columns_of(left, outer)
            for each in reversed(chain):
                found = combined(each, found, self.columns_of(each.expression, outer), self._dialect, self._notes)
            return found
        if isinstance(query, exp.Subquery) and not any(map(query.args.get, ("pivots", "joins", "laterals"))):
            return self.columns_of(query.this, outer)
        if isinstance(query, exp.Values) and query.expressions and isinstance(first := query.expressions[0], exp.Tuple):
            # In BigQuery and Databricks, one value can be a struct of several.
            is_whole = len(first.expressions) > 1
            return Relation((Field(""),) * len(first.expressions), is_whole, is_whole)
        return UNKNOWN

    def with_ctes(self, node: exp.Expr, outer: Scope | None) -> Scope | None:
        if not (clause := node.args.get("with_")):
            return outer
        # Some warehouses let a CTE read a later one, or itself without RECURSIVE.
        scope = Scope(outer, {each.alias.lower(): Cte(UNKNOWN) for each in clause.expressions})
        for cte in clause.expressions:
            key, alias = cte.alias.lower(), cte.args["alias"]
            if not (clause.args.get("recursive") or isinstance(cte.this, exp.SetOperation)):
                del scope.ctes[key]
            before = len(findings := self._notes.findings)
            found = self.columns_of(cte.this, scope).renamed(alias.columns)
            # SEARCH and CYCLE add columns.
            found = Relation(found.fields) if clause.args.get("search") else found
            scope.ctes[key] = Cte(found, tuple({id(each): each for each in findings[before:]}.values()))
            if self._dialect != "postgres":
                del findings[before:]
        return scope

    def _select(self, select: exp.Select, scope: Scope) -> Relation:
        for item in select.expressions:
            if type(item) is exp.Alias:
                scope.aliases.setdefault(item.alias.lower(), []).append(item)
        source = select.args.get("from_")
        star = self._from(source.this, select, scope) if source else UNKNOWN
        is_plain = all(key in _KNOWN_CLAUSES for key, value in select.args.items() if value)
        if not is_plain:
            scope.inputs.append(Input("", UNKNOWN))
            scope.may_merge_any = True
        fields, is_whole, is_ordered = list[Field](), is_plain, is_plain
        for item in select.expressions:
            if type(item) is exp.Star or (type(item) is exp.Column and type(item.this) is exp.Star):
                part = self._star(item, star, scope)
                fields += part.fields
                is_whole, is_ordered = is_whole and part.is_whole, is_ordered and part.is_ordered
            elif found := self._expressions.field_of(item, scope):
                fields.append(found)
            else:
                is_whole = is_ordered = False
                fields += [Field(item.alias, node=item.args["alias"])] if type(item) is exp.Alias else []
        results = Relation(tuple(fields), is_whole, is_ordered)
        self._clauses(select, _BEFORE_RESULTS, scope)
        scope.results = results
        self._clauses(select, _AFTER_RESULTS, scope)
        return results if is_plain else UNKNOWN

    def _clauses(self, select: exp.Select, keys: tuple[str, ...], scope: Scope) -> None:
        for key in keys:
            if clause := select.args.get(key):
                for each in clause if isinstance(clause, list) else [clause]:
                    # DuckDB does not look at a window that nothing uses.
                    self._expressions.walk(each, scope, quiet=key == "windows" and self._dialect == "duckdb")

    def _star(self, item: exp.Expr, everything: Relation, scope: Scope) -> Relation:
        star, inputs = item, scope.inputs
        if isinstance(item, exp.Column):
            star, inputs = item.this, [each for each in inputs if each.name.lower() == item.table.lower()]
            everything = inputs[0].relation if len(inputs) == 1 and not item.db else UNKNOWN
        for name in star.args.get("except_") or ():
            if isinstance(name, exp.Column) and not name.table and everything.is_whole:
                self._names.among(name.this, inputs, quiet=self._dialect == "clickhouse")
        for each in star.args.get("rename") or ():
            scope.aliases.setdefault(each.alias.lower(), []).append(each)
        replaced = [self._expressions.field_of(each, scope) for each in star.args.get("replace") or ()]
        return narrowed(everything, star, replaced)

    def _from(self, first: exp.Expr, holder: exp.Expr | None, scope: Scope) -> Relation:
        """Adds the inputs to the scope, and returns what `*` stands for."""
        star = self._item(first, scope)
        joins = [join for each in (first, holder) if each for join in each.args.get("joins") or ()]
        has_comma = False
        for join in joins:
            before = len(scope.inputs)
            right = self._from(join.this, None, scope) if join.kind != "ARRAY" else self._opaque(join, scope)
            for used in join.args.get("using") or ():
                name = used.this if isinstance(used, exp.Column) else used
                scope.merged.add(name.name.lower())
                for side in (scope.inputs[:before], scope.inputs[before:]):
                    self._names.among(name, side, quiet=self._dialect == "clickhouse")
            # A comma binds less tightly than JOIN, so a condition may not see the tables before it.
            has_comma |= not any(map(join.args.get, ("on", "using", "side", "method")))
            scope.may_merge_any |= join.method == "NATURAL"
            for condition in filter(None, map(join.args.get, ("on", "match_condition"))):
                # The tables of a nested join, too, see only one another.
                is_nested = has_comma or holder is None
                self._expressions.walk(condition, replace(scope, may_merge_any=True) if is_nested else replace(scope))
            if join.kind in ("SEMI", "ANTI") and self._dialect in ("duckdb", "databricks") and join.side != "RIGHT":
                del scope.inputs[before:]
            else:
                star = joined(star, right, join)
                scope.may_merge_any |= join.kind in ("SEMI", "ANTI")
            if join.args.get("pivots"):
                scope.inputs[:], star = [Input("", UNKNOWN)], UNKNOWN
        for lateral in (one for each in (first, holder) if each for one in each.args.get("laterals") or ()):
            star = Relation((*star.fields, *self._opaque(lateral, scope).fields))
        return star

    def _item(self, node: exp.Expr, scope: Scope) -> Relation:
        alias = node.args.get("alias")
        names = alias.columns if isinstance(alias, exp.TableAlias) else []
        is_plain = all(key in _PLAIN_TABLE for key, value in node.args.items() if value)
        if isinstance(node, exp.Table) and type(node.this) is exp.Identifier:
            found = self._table(node, scope)
        elif isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not alias and is_plain:
            return self._from(node.this, None, scope)
        elif isinstance(node, exp.Subquery) or (isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery)):
            query = node if isinstance(node, exp.Subquery) else node.this
            is_plain = not query.args.get("pivots") and not node.args.get("pivots")
            names = names or (inner.columns if (inner := query.args.get("alias")) else [])
            found = Input(node.alias or query.alias, self.columns_of(query.this, self.with_ctes(query, replace(scope))))
        elif isinstance(node, exp.Values):
            found, is_plain = Input(node.alias, self.columns_of(node)), True
        else:
            return self._opaque(node, scope)
        if not is_plain:
            scope.inputs += [Input(each.alias, UNKNOWN) for each in node.args.get("pivots") or ()]
        scope.inputs.append(found := found._replace(relation=found.relation.renamed(names) if is_plain else UNKNOWN))
        return found.relation

    def _table(self, table: exp.Table, scope: Scope) -> Input:
        parts, key = tuple(table.parts), table.name.lower()
        for each in scope.outwards() if len(parts) == 1 else ():
            if key in each.ctes:
                relation, findings = each.ctes[key]
                self._notes.findings += findings
                return Input(table.alias_or_name, relation, "", table.name)
        is_temporary = table.this.args.get("temporary") or table.this.args.get("global_")
        asset, relation = ("", UNKNOWN) if is_temporary else self._lookup(tuple(each.name for each in parts))
        return Input(table.alias_or_name, relation, asset, table.name, table.db.lower())

    def _opaque(self, node: exp.Expr, scope: Scope) -> Relation:
        """UNNEST, a table function and their like, which can have more columns than their alias names."""
        unnest = node.this if isinstance(node, exp.Lateral) else node
        for value in unnest.expressions if isinstance(unnest, exp.Unnest) else ():
            may_be_table = self._dialect in IMPLICIT_UNNESTS and isinstance(value, exp.Column) and bool(value.table)
            self._expressions.walk(value, replace(scope), quiet=may_be_table)
        alias = node.args.get("alias")
        names = alias.columns if isinstance(alias, exp.TableAlias) else []
        scope.inputs.append(found := Input(node.alias, Relation(tuple(Field(each.name, node=each) for each in names))))
        return found.relation
