"""A session under a `schema_prefix`.

Three things keep it out of the real schemas. Each statement is rewritten or refused. The stored code that it sets off
is read beforehand. And where the warehouse has a guard, that looks at what the transaction did before it commits.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ursid.asset_in_run import AssetInRun
from ursid.errors import ProjectError, UrsidError
from ursid.names import TableName
from ursid.prefixing.assets import OPT_OUT_REMEDY, PrefixedAsset, opts_out
from ursid.project.asset import Kind
from ursid.sqltext import edited
from ursid.statement_forms import Unclear
from ursid.statements import Statement
from ursid_worker.user_sql.catalog import WarehouseCatalog
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.user_sql.stored_code import StoredCodeReader
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.inspection import TRESPASS
from ursid_worker.warehouses.warehouse import Warehouse

_COMMITS = re.compile(r"(commit|end)\b")
_ENDS_A_TRANSACTION = re.compile(r"(commit|end|rollback|abort)( work| transaction)?( and no chain)?")


class PrefixedSql(UserSql):
    def __init__(self, asset_run: AssetInRun, db: Warehouse, reading: bool, templates: Sequence[str]) -> None:
        asset_run = replace(asset_run, default_schema=db.default_schema)
        super().__init__(replace(asset_run, rewrite_expression=self._expression), db)
        self._asset = PrefixedAsset(asset_run, db.dialect.platform, templates)
        # What only reads is held to that by the warehouse.
        self._is_strict = not (reading or opts_out(asset_run.asset))
        if not (reading or templates) and (problems := list(self._asset.problems())):
            raise ProjectError(problems)
        self._catalog = WarehouseCatalog(db, may_create=not reading)
        self._rewriter = self._asset.rewriter(self._catalog)
        self._stored_code = StoredCodeReader(self._rewriter, self._catalog.code_behind, self._is_copy)
        self._is_guarded = False
        homes = self._rewriter.homes if db.default_schema and db.dialect.platform.has_search_path else []
        # A sensor or a load has no need of that schema, and its role may have no right to make one.
        if homes and asset_run.asset.kind is Kind.SQL:
            self._catalog.provide(homes[0])
        for home in filter(self._catalog.has_schema, reversed(homes)):
            db.prefer_schema(home.schema)

    def readable(self, table: TableName) -> TableName:
        real = self.db.locate(table)
        copy = self.db.locate(real.prefixed(self._asset.prefix))
        return copy if not self._asset.is_copy(real.schema) and self._catalog.has(copy) else real

    def note_built(self) -> None:
        self._rewriter.note_made(self.target)

    def text(self, sql: str) -> str:
        return edited(sql, {each.span: self._rewritten(each) for each in self.db.dialect.statements(sql)})

    def execute(self, statement: Statement) -> None:
        self.db.has_run_scripts = True
        is_part = self._is_guarded and self.db.in_transaction()
        with self._explaining():
            self.db.execute(self._with_guards([statement], ends=not is_part)[0])
        if statement.attaches:
            self._catalog.forget()

    @contextmanager
    def querying(self, sql: str) -> Iterator[str]:
        sql = self._after_attaching(sql)
        if not self._guard or any(each.needs_autocommit for each in self.db.dialect.statements(sql)):
            yield self._script(sql, ends=False)
            return
        # The last result must be the user's, so the last guard is sent apart, in a transaction that is kept open.
        text = self._script(sql, ends=False, reopens=True)
        with self.db.atomically(), self.guarded():
            yield text

    def run_script(self, texts: Sequence[str]) -> None:
        if any(each.attaches for text in texts for each in self.db.dialect.statements(text)):
            texts = [self._after_attaching("\n;".join(texts))]
        texts = [self._script(text, ends=True) for text in texts]
        with self._explaining():
            self.db.run_script(texts)

    @contextmanager
    def guarded(self, table: TableName | None = None) -> Iterator[None]:
        may_run_code = self._is_strict and self._asset.platform.functions_can_write
        if table and may_run_code and (old := self.db.describe(table)) and not old.is_view:
            with self._refusing(Statement(f"INSERT INTO {table}", self._asset.platform)):
                self._stored_code.check([], [table])
        self._is_guarded = bool(self._guard)
        with self._explaining():
            try:
                yield
            finally:
                self._is_guarded = False
            if guard := self._guard:
                self.db.housekeep(guard)

    def _after_attaching(self, sql: str) -> str:
        """Runs it as far as its last ATTACH, since what follows depends on that database. Returns the rest."""
        statements = self.db.dialect.statements(sql)
        last = max((at for at, each in enumerate(statements) if each.attaches), default=None)
        if last is None:
            return sql
        for statement in statements[: last + 1]:
            self.execute(statement)
        return sql[statements[last].span.end :]

    def _expression(self, sql: str) -> str:
        return sql and self.text(f"SELECT {sql}").removeprefix("SELECT ")

    def _rewritten(self, statement: Statement) -> str:
        with self._refusing(statement):
            text = self._rewriter.rewrite(statement)
            if self._is_strict:
                for stream in filter(self._catalog.inspector.is_used_up_by_reading, self._rewriter.real_sources):
                    raise Unclear(f"would use up the rows of the real stream `{stream}`")
                self._stored_code.check_statement(Statement(text, statement.platform), self._rewriter.targets)
            return text
        return statement.text

    def _script(self, sql: str, *, ends: bool, reopens: bool = False) -> str:
        statements = self.db.dialect.statements(sql)
        texts = self._with_guards(statements, ends=ends, reopens=reopens)
        return edited(sql, {each.span: text for each, text in zip(statements, texts, strict=True)})

    def _with_guards(self, statements: list[Statement], *, ends: bool, reopens: bool = False) -> list[str]:
        """Rewritten, with a guard wherever a transaction commits. Statements that are sent together are one.

        `ends` if the transaction commits after the last of them. `reopens` begins another where they end one.
        """
        texts = [self._rewritten(each) for each in statements]
        guard = self._guard
        for at, statement in enumerate(statements if guard else ()):
            following = statements[at + 1] if at + 1 < len(statements) else None
            if _COMMITS.match(statement.opening):
                texts[at] = f"{guard};\n{texts[at]}"
            elif not statement.needs_autocommit and (following.needs_autocommit if following else ends):
                texts[at] += f";\n{guard}"
            if reopens and _ENDS_A_TRANSACTION.fullmatch(statement.opening):
                texts[at] += ";\nBEGIN"
        return texts

    @property
    def _guard(self) -> str:
        real = self._asset.real_schemas
        written = self._rewriter.written_schemas | {self._asset.prefix.lower() + each for each in real}
        return self._catalog.inspector.guard(self._is_copy, written - real) if self._is_strict else ""

    def _is_copy(self, schema: str) -> bool:
        """For a name that stored code holds, and that no template has marked."""
        if self._asset.is_copy(schema) or schema.lower() in self._rewriter.written_schemas:
            return True
        prefix = self._asset.prefix.lower()
        is_prefixed = schema.lower().startswith(prefix) and schema.lower() not in (prefix, *self._asset.real_schemas)
        return is_prefixed and self._catalog.has_schema(TableName("", schema[len(prefix) :]))

    @contextmanager
    def _refusing(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        except Unclear as unclear:
            if self._is_strict:
                raise ProjectError([self._asset.refusal(statement, str(unclear))]) from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except QueryError as error:
            if not (found := re.search(f"{TRESPASS}.*", str(error))):
                raise
            cause = f"{found[0]}, which the `schema_prefix` {self._asset.prefix} forbids, so it was rolled back."
            raise UrsidError(cause, OPT_OUT_REMEDY, self.asset_run.asset.origin.code_file) from None
