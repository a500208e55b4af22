"""The type check of one pipeline.

    types = TypeCheck(run, root, seen)
    types.problems("shop.orders")            # warnings, each with its range
    types.schema_of("shop.orders")           # the columns of its table

Nothing is worked out until it is asked for, and a new instance redoes only what has changed.
"""

import os
from collections.abc import Mapping
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.editing.places import nearest_range
from ursid.errors import Problem
from ursid.project.documents import text_of
from ursid.runs import RunSpec
from ursid.typecheck.carrying import Carrying
from ursid.typecheck.header import header_findings
from ursid.typecheck.placing import Placing, header_problem
from ursid.typecheck.relations import Field
from ursid.typecheck.schemas import KnownColumn, Schema, Seen
from ursid.typecheck.tables import declaration_of


class TypeCheck:
    def __init__(self, run: RunSpec, root: Path, seen: Seen, rendered: Mapping[str, AssetInRun] | None = None) -> None:
        """`rendered` has, by file, the assets that the caller has at hand, so that no SQL is parsed twice."""
        self._run, self._root, self._seen, self._rendered = run, root, seen, rendered
        # Files are read later, and must be as they were for the run: with an editor's unsaved texts.
        self._context = copy_context()
        self._schemas: dict[str, Schema] = {}
        self._placings: dict[str, Placing] = {}

    @cached_property
    def _carrying(self) -> Carrying:
        return Carrying(self._run, self._root, self._seen, self._rendered or {})

    def problems(self, name: str) -> list[Problem]:
        carried, asset_run = self._carrying.of(name), self._carrying.memos[name].asset_run
        findings = ((statement, each) for statement, notes in carried.reading.notes for each in notes.findings)
        found = [problem for statement, each in findings if (problem := self._placing(name).problem(statement, each))]
        if not self._carrying.is_altered(name):
            asset, dialect = asset_run.asset, asset_run.platform.dialect
            for each in header_findings(asset, carried.output, self._seen.get(name), dialect):
                found.append(header_problem(asset_run, self._text(asset.origin.file), each))
        return sorted(dict.fromkeys(found), key=lambda each: (each.line or 0, each.range.column if each.range else 0))

    def schema_of(self, name: str) -> Schema:
        if name not in self._schemas:
            table = self._carrying.of(name).table
            columns = tuple(self._known(name, each) for each in table.fields if each.is_named)
            is_complete = table.is_closed and len(columns) == len(table.fields) and not self._carrying.is_altered(name)
            self._schemas[name] = Schema(columns, is_complete)
        return self._schemas[name]

    def _known(self, name: str, field: Field) -> KnownColumn:
        carried, memo = self._carrying.of(name), self._carrying.memos[name]
        asset, made = memo.asset_run.asset, carried.output.by_name.get(field.name.lower())
        declared = declaration_of(asset, field.name)
        known = KnownColumn(field.name, field.type or field.claimed, declared.description if declared else "")
        if made and memo.seed:
            in_file = dict(zip(carried.output.fields, memo.seed.columns(), strict=False)).get(made)
            if in_file and in_file.range:
                file = Path(os.path.relpath(memo.seed.path, self._root)).as_posix()
                return replace(known, file=file, range=in_file.range)
        if made and (query := carried.reading.query) and (place := self._placing(name).range_of(query, made.node)):
            return replace(known, file=asset.origin.code_file, range=place)
        if declared:
            path = ("columns", asset.columns.index(declared), "name")
            place = nearest_range(asset.origin.file, self._text(asset.origin.file), path)
            return replace(known, file=asset.origin.file, range=place)
        return known

    def _placing(self, name: str) -> Placing:
        if name not in self._placings:
            asset_run = self._carrying.memos[name].asset_run
            self._placings[name] = Placing(asset_run, self._text(asset_run.asset.origin.code_file))
        return self._placings[name]

    def _text(self, file: str) -> str:
        return self._context.copy().run(text_of, self._root, file)
