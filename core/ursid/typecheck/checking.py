"""The type check of one pipeline.

    types = TypeCheck(run, root, seen)
    types.problems("shop.orders")            # warnings, each with its range
    types.schema_of("shop.orders")           # the columns of its table
    types.mentions("shop.orders")            # each table and column that its SQL names, and what that resolves to
    types.mention_at("shop.orders", 12, 8)   # the one at a line and column of its `origin.code_file`
    types.sources_at("shop.orders", 12, 8)   # the tables whose columns can be named there, innermost first

Nothing is worked out until it is asked for, and a new instance redoes only what has changed.
"""

import os
import re
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from ursid.editing.places import nearest_range
from ursid.errors import Problem, UrsidError
from ursid.project.documents import read_text
from ursid.ranges import Range
from ursid.runs import RunSpec
from ursid.statements import Statement
from ursid.typecheck.carrying import Carrying
from ursid.typecheck.header import header_findings
from ursid.typecheck.placing import Placing, header_problem
from ursid.typecheck.reading import Code
from ursid.typecheck.relations import Field
from ursid.typecheck.schemas import KnownColumn, Mention, Schema, Seen, Source
from ursid.typecheck.scopes import CURSOR, Input, Use
from ursid.typecheck.tables import declaration_of

# What may have to follow a name that is being typed, for the statement to parse.
_ENDINGS = ("", ",", ")", " = 1", " then 1 end")


class TypeCheck:
    def __init__(self, run: RunSpec, root: Path, seen: Seen) -> None:
        self._run, self._root, self._seen = run, root, seen
        # Files are read later, and must be as they were for the run: with an editor's unsaved texts.
        self._context = copy_context()
        self._schemas: dict[str, Schema] = {}
        self._placings: dict[str, Placing] = {}

    @cached_property
    def _carrying(self) -> Carrying:
        return Carrying(self._run, self._root, self._seen)

    def problems(self, name: str) -> list[Problem]:
        carried, asset_run = self._carrying.of(name), self._carrying.memos[name].asset_run
        findings = ((statement, each) for statement, notes in carried.reading.notes for each in notes.findings)
        found = [problem for statement, each in findings if (problem := self._placing(name).problem(statement, each))]
        if not self._carrying.is_altered(name):
            asset, dialect = asset_run.asset, asset_run.platform.dialect
            for each in header_findings(asset, carried.output, self._seen.get(name, ()), dialect):
                found.append(header_problem(asset_run, self._text(asset.origin.file), each))
        return sorted(dict.fromkeys(found), key=lambda each: (each.line or 0, each.range.column if each.range else 0))

    def schema_of(self, name: str) -> Schema:
        if name not in self._schemas:
            table = self._carrying.of(name).table
            columns = tuple(self._known(name, each) for each in table.fields if each.is_named)
            is_complete = table.is_closed and len(columns) == len(table.fields) and not self._carrying.is_altered(name)
            self._schemas[name] = Schema(columns, is_complete)
        return self._schemas[name]

    def mentions(self, name: str) -> list[Mention]:
        """In the order of the file. A column that is not known to be there counts if only one asset could have it."""
        found = [self._mention(name, *each) for each in self._placed_uses(name)]
        return sorted(dict.fromkeys(found), key=lambda each: (each.range.line, each.range.column))

    def mention_at(self, name: str, line: int, column: int) -> Mention | None:
        """Just after a name counts too, as that is where a cursor often is."""
        for place, statement, use in self._placed_uses(name):
            if (place.line, place.column) <= (line, column) <= (place.end_line, place.end_column):
                return self._mention(name, place, statement, use)
        return None

    def sources_at(self, name: str, line: int, column: int) -> list[Source]:
        """It allows for a name that is half typed there, as in `select o. from`."""
        memo = self._carrying.memos[name]
        asset, at = memo.asset_run.asset, self._placing(name).offset_in_source(line, column)
        before, after = asset.origin.sql[:at], re.sub(r"^\w+", "", asset.origin.sql[at:])
        before = before[: len(before) - len(re.split(r"\W", before[-200:])[-1])]
        for ending in _ENDINGS:
            origin = asset.origin.model_copy(update={"sql": f"{before}{CURSOR}{ending} {after}"})
            code = Code(replace(memo.asset_run, asset=asset.model_copy(update={"origin": origin})))
            lookup = partial(self._carrying.table_named, memo)
            for upstream in {each for each, _ in code.read(lookup).tables.values() if each}:
                self._carrying.of(upstream)
            if scope := next((notes.at_cursor for _, notes in code.read(lookup).notes if notes.at_cursor), None):
                return [self._source(each) for each in scope.all_inputs() if each.name or each.relation.fields]
        return []

    def _source(self, source: Input) -> Source:
        if source.asset:
            return Source(source.name, source.asset, self.schema_of(source.asset))
        columns = (self._column(each) for each in source.relation.fields if each.is_named)
        return Source(source.name, "", Schema(tuple(columns), source.relation.is_closed))

    def _placed_uses(self, name: str) -> list[tuple[Range, Statement, Use]]:
        uses = ((statement, each) for statement, notes in self._carrying.of(name).reading.notes for each in notes.uses)
        placed = ((self._placing(name).range_of(statement, *use.nodes), statement, use) for statement, use in uses)
        return [(place, statement, use) for place, statement, use in placed if place]

    def _mention(self, name: str, place: Range, statement: Statement, use: Use) -> Mention:
        column, defined_at = (
            use.field and self._column(use.field),
            self._placing(name).range_of(statement, use.definition),
        )
        if column and defined_at:
            column = replace(column, file=self._run.pipeline.by_name[name].origin.code_file, range=defined_at)
        return Mention(place, use.asset, column, defined_at)

    def _column(self, field: Field) -> KnownColumn:
        columns = self.schema_of(field.asset).columns if field.asset else ()
        same = (each for each in columns if each.name.lower() == field.name.lower())
        return next(same, None) or KnownColumn(field.name, field.type)

    def _known(self, name: str, field: Field) -> KnownColumn:
        carried, memo = self._carrying.of(name), self._carrying.memos[name]
        asset, made = memo.asset_run.asset, carried.output.by_name.get(field.name.lower())
        declared = declaration_of(asset, field.name)
        description = declared.description if declared else ""
        if made and memo.seed:
            in_file = dict(zip(carried.output.fields, memo.seed.columns(), strict=False)).get(made)
            if in_file and in_file.range:
                file = Path(os.path.relpath(memo.seed.path, self._root)).as_posix()
                return KnownColumn(field.name, field.type, description, file, in_file.range)
        if made and (query := carried.reading.query) and (place := self._placing(name).range_of(query, made.node)):
            return KnownColumn(field.name, field.type, description, asset.origin.code_file, place)
        if declared:
            path = ("columns", asset.columns.index(declared), "name")
            place = nearest_range(asset.origin.file, self._text(asset.origin.file), path)
            return KnownColumn(field.name, field.type, description, asset.origin.file, place)
        return KnownColumn(field.name, field.type)

    def _placing(self, name: str) -> Placing:
        if name not in self._placings:
            asset_run = self._carrying.memos[name].asset_run
            self._placings[name] = Placing(asset_run, self._text(asset_run.asset.origin.code_file))
        return self._placings[name]

    def _text(self, file: str) -> str:
        with suppress(UrsidError):
            return self._context.copy().run(read_text, self._root / file, file)
        return ""
