"""SQL that reads an asset which is missing from `depends`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ursid.analysis.sql_analysis import AssetFinder
from ursid.diagnostics.studies import Study
from ursid.diagnostics.words import word_in
from ursid.editing.header import add_dependency
from ursid.errors import Problem, UrsidError
from ursid.project.asset import Asset, Kind
from ursid.project.documents import text_of
from ursid.project.graph import Graph, reach
from ursid.project.headers import CLOSER
from ursid.project.pipeline import Pipeline
from ursid.ranges import Fix, Range, Span
from ursid.sqltext import words_of
from ursid.templating.tags import tags_in, without_tags


def undeclared_reads(
    study: Study, pipeline: Pipeline, graph: Graph, finder: AssetFinder, root: Path
) -> Iterator[Problem]:
    asset = study.asset
    reads = study.undeclared_reads(finder, {asset.name, *graph.upstream[asset.name]})
    # To depend on an asset further down would close a circle: such a read is meant to see the last run's rows.
    below = reach(graph.downstream, [asset.name]) if reads else set()
    for name, connection in reads:
        other = pipeline.connection_of(pipeline.by_name[name])
        if name not in below and not (other and connection and other != connection):
            yield replace(_problem(study, name, finder, root), undeclared=name)


def _problem(study: Study, name: str, finder: AssetFinder, root: Path) -> Problem:
    asset, origin = study.asset, study.asset.origin
    cause, remedy = f"The SQL reads `{name}`, which is missing from `depends`.", "Add it, so that it runs first."
    text = origin.sql or text_of(root, origin.code_file)
    span = _in_sql(study, name, finder) if asset.kind is Kind.SQL else _in_python(text, name)
    if not span:
        return Problem(
            cause, remedy, origin.file, asset.line("depends"), "warning", None, _fix(asset, name, root), ("depends",)
        )
    where = Range.between(text, *span)
    return Problem(cause, remedy, origin.code_file, where.line, "warning", where, _fix(asset, name, root))


def _in_sql(study: Study, name: str, finder: AssetFinder) -> Span | None:
    text = study.asset.origin.sql
    words = words_of(list(study.asset_run.syntax.tokens(without_tags(text))))
    table = name.lower().rpartition(".")[2]
    found = [(at, word) for at, word in enumerate(words) if word.is_name and word.key[-1] == table]
    # A column or an alias may have the table's name too, and a template may supply its schema.
    ranked = [
        (name not in finder.mentioned_in(".".join(word.key)), words[at - 1].shape not in ("from", "join"), at)
        for at, word in found
    ]
    if ranked:
        parts = words[min(ranked)[2]].parts
        return parts[0].start, parts[-1].end
    in_tags = (word_in(text, each, (tag.start, tag.end)) for each in (name, table) for tag in tags_in(text))
    return next(filter(None, in_tags), None)


def _in_python(text: str, name: str) -> Span | None:
    start = closer.end() if (closer := CLOSER.search(text)) else 0
    table = re.escape(name.rpartition(".")[2])
    found = re.compile(rf"\b(?:from|join)\s+((?:[\w\"`-]+\.)*[\"`]?{table})(?!\w|\s+import\b)", re.I).search(
        text, start
    )
    return found and found.span(1)


def _fix(asset: Asset, name: str, root: Path) -> Fix | None:
    file = asset.origin.file
    with suppress(UrsidError):
        return Fix(f"Add `{name}` to `depends`", tuple(add_dependency(file, text_of(root, file), name)))
    return None
