"""A custom check's query, turned on other rows than those of the table that it names."""

from functools import cached_property

from sqlglot import exp

from ursid.analysis.sql_analysis import tables_in
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.names import TableName
from ursid.project.asset import CustomCheck
from ursid.sqltext import Token, edited
from ursid.statements import Statement
from ursid_worker.checks.custom import expects_nothing
from ursid_worker.relations import Relation
from ursid_worker.user_sql.plain import UserSql


@frozen
class CheckQuery:
    sql: UserSql
    check: CustomCheck
    # As it runs, with any prefix.
    statement: Statement

    @cached_property
    def _tables(self) -> list[exp.Table]:
        return list(tables_in(self.statement.tree)) if self.statement.tree else []

    @cached_property
    def _own(self) -> list[exp.Table]:
        table, schema = self.sql.target, self.sql.db.default_schema
        wanted = [part.lower() for part in (table.catalog, table.schema, table.name)]
        places = ((each.catalog or table.catalog, each.db or schema, each.name) for each in self._tables)
        return [each for each, at in zip(self._tables, places, strict=True) if [part.lower() for part in at] == wanted]

    @cached_property
    def _others(self) -> list[Relation] | None:
        """None if one of them may lead back to the table, as a view can that is not the asset's upstream."""
        db, found = self.sql.db, []
        upstream = {each.asset.rpartition(".")[2].lower() for each in self.sql.asset_run.asset.depends}
        for table in (each for each in self._tables if all(each is not own for own in self._own)):
            try:
                relation = db.describe(db.locate(TableName.of(table)))
            except UrsidError:
                return None
            if not relation or (relation.is_view and table.name.lower() not in upstream):
                return None
            found.append(relation)
        return found

    def on(self, stand_in: str) -> Statement | None:
        """With `stand_in` wherever it names the table. None if it never does, or may see the table another way."""
        edits: dict[Token, str] = {}
        for found in self._own:
            start, end = found.parts[0].meta.get("start"), found.parts[-1].meta.get("end")
            if start is None or end is None or not isinstance(found.parent, exp.From | exp.Join):
                return None
            alias = "" if found.alias else f" AS {self.sql.db.dialect.name(self.sql.target.name)}"
            edits[Token("name", "", start, end + 1)] = stand_in + alias
        # A column that is written with its table's schema would no longer be found.
        words = [token.unquoted.lower() for token in self.statement.tokens]
        qualifier = [self.sql.target.schema.lower(), ".", self.sql.target.name.lower(), "."]
        is_qualified = any(words[at : at + 4] == qualifier for at in range(len(words)))
        if not edits or is_qualified or any(self.statement.unknown_functions) or self._others is None:
            return None
        return Statement(edited(self.statement.text, edits), self.statement.platform)

    @cached_property
    def is_row_by_row(self) -> bool:
        """Whether it counts or lists the table's bad rows, each of which is bad whatever the others are."""
        tree = self.statement.tree
        if not (isinstance(tree, exp.Select) and expects_nothing(self.check) and len(self._own) == 1):
            return False
        clauses = {name for name, value in tree.args.items() if value}
        is_plain = clauses <= {"expressions", "from_", "joins", "where", "order"} and not tree.find(exp.Window)
        keeps_its_side = all(join.side in ("", "LEFT") for join in tree.args.get("joins") or ())
        if self.check.count is None:
            is_a_listing = [type(each.unalias()) for each in tree.selects] == [exp.Count]
        else:
            is_a_listing = not any(each.find(exp.AggFunc) for each in tree.selects)
        return is_plain and keeps_its_side and is_a_listing and self._own[0].parent is tree.args.get("from_")

    def on_rows(self, rows: Relation, unsure: set[str]) -> Statement | None:
        """The same for some of the table's rows, if those alone can settle it. The `unsure` columns cannot."""
        if not (self.is_row_by_row and self.statement.tree and self._others is not None):
            return None
        known = {name.lower() for each in (rows, *self._others) for name in each.columns}
        used = {each.name.lower() for each in self.statement.tree.find_all(exp.Column)}
        if not used <= known - {name.lower() for name in unsure}:
            return None
        listed = self.sql.db.dialect.spelling.names(rows.columns, "written.")
        return self.on(f"(SELECT {listed} FROM {rows.sql} AS written)")
