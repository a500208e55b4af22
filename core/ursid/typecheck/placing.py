"""From the nodes of a rendered statement to places in the user's file, and to problems there."""

from contextlib import suppress
from functools import cached_property

from sqlglot import exp

from ursid.asset_in_run import AssetInRun
from ursid.editing.places import nearest_range, value_range
from ursid.errors import Problem
from ursid.ranges import Edit, Fix, Range, Span
from ursid.statements import Statement
from ursid.templating.source_map import SourceMap
from ursid.typecheck.header import HeaderFinding
from ursid.typecheck.relations import PLAIN_NAME
from ursid.typecheck.scopes import Finding
from ursid.typecheck.spelling import spelled


class Placing:
    def __init__(self, asset_run: AssetInRun, text: str) -> None:
        """`text` is all of the file with the asset's SQL."""
        self._asset_run, self._source = asset_run, asset_run.asset.origin.sql
        # SQL can follow the header's end on the same line, and there the asset's body has lost the header's width.
        pairs = enumerate(zip(text.split("\n"), self._source.split("\n"), strict=False), 1)
        self._shifts = {line: len(whole) - len(own) for line, (whole, own) in pairs if own and whole.endswith(own)}

    @cached_property
    def _map(self) -> SourceMap:
        return self._asset_run.renderer.source_map(self._source)

    def range_of(self, statement: Statement, *nodes: exp.Expr | None) -> Range | None:
        span = _span(statement, *nodes)
        return self._range(span) if span else None

    def _range(self, span: Span) -> Range:
        found, shift = self._map.range_of(*span), self._shifts.get
        return Range(
            found.line, found.column + shift(found.line, 0), found.end_line, found.end_column + shift(found.end_line, 0)
        )

    def problem(self, statement: Statement, finding: Finding) -> Problem | None:
        """None for a name that sqlglot made up, or took out of a string."""
        node, file, fix = finding.node, self._asset_run.asset.origin.code_file, None
        if isinstance(node, exp.SetOperation):
            span = _keyword_span(statement, node)
        elif (span := _span(statement, node)) and node.name not in statement.text[
            span[0] - statement.start : span[1] - statement.start
        ]:
            return None
        if not span:
            return None
        place = self._range(span)
        if finding.meant and self._map.is_verbatim(*span):
            text = spelled(finding.meant, self._asset_run.platform, in_quotes=bool(node.args.get("quoted")))
            fix = _replacement(file, place, finding.meant, text)
        return Problem(finding.cause, finding.remedy, file, place.line, "warning", place, fix)


def header_problem(asset_run: AssetInRun, text: str, finding: HeaderFinding) -> Problem:
    file, fix = asset_run.asset.origin.file, None
    place = nearest_range(file, text, finding.path)
    if PLAIN_NAME.fullmatch(finding.meant) and (value := value_range(file, text, finding.path)):
        fix = _replacement(file, value, finding.meant, finding.meant)
    line = place.line if place else asset_run.asset.line(*finding.path)
    return Problem(finding.cause, finding.remedy, file, line, "warning", place, fix)


def _replacement(file: str, place: Range, name: str, text: str) -> Fix:
    return Fix(f"Change to `{name}`", (Edit(file, place, text),))


def _span(statement: Statement, *nodes: exp.Expr | None) -> Span | None:
    """In the rendered text."""
    placed = [each.meta for each in nodes if each and "start" in each.meta]
    if not placed:
        return None
    return statement.start + min(each["start"] for each in placed), statement.start + max(
        each["end"] for each in placed
    ) + 1


def _keyword_span(statement: Statement, node: exp.SetOperation) -> Span | None:
    """sqlglot keeps no keyword's place, but it is the last of its kind before anything of the second side."""
    right = _span(statement, *node.expression.find_all(exp.Identifier, exp.Literal, exp.Star))
    words = ("except", "minus") if isinstance(node, exp.Except) else (node.key,)
    spans = [
        (statement.start + each.start, statement.start + each.end) for each in statement.tokens if each.word in words
    ]
    with suppress(ValueError):
        return max(each for each in spans if not right or each[0] < right[0])
    return None
