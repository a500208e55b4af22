"""The syntax errors that are certain. No parser knows all of a dialect, but quotes and brackets pair up in each."""

import re
from collections.abc import Iterator, Sequence

from ursid.asset_in_run import AssetInRun
from ursid.errors import Problem
from ursid.ranges import Range
from ursid.sqltext import Token
from ursid.templating.tags import tags_in, without_tags

# Where a string or a comment ends can depend on the server's settings or its version.
_DOUBTFUL = re.compile(r"""\\['"]|/\*(?:(?!\*/).)*?/\*""", re.DOTALL)
_UNCLOSED_QUOTE = "This quote is never closed.", "Close it. A quote inside a string is written twice."
_WORDING = {
    "'": _UNCLOSED_QUOTE,
    '"': _UNCLOSED_QUOTE,
    "(": ("This bracket is never closed.", "Add the `)`, or remove it."),
    ")": ("This bracket closes nothing.", "Remove it, or add the `(`."),
}


def unbalanced(asset_run: AssetInRun) -> Iterator[Problem]:
    """A warning only, since another window may render otherwise."""
    found = _first_unpaired(list(asset_run.syntax.tokens(asset_run.sql)))
    if not found or _DOUBTFUL.search(asset_run.sql) or not _sqlglot_agrees(asset_run):
        return
    origin, (mark, _) = asset_run.asset.origin, found
    (cause, remedy), text = _WORDING[mark], origin.sql
    written = _first_unpaired(list(asset_run.syntax.tokens(without_tags(text))))
    if written and written[0] == mark:
        where = Range.between(text, written[1], written[1] + 1)
    elif tags := tags_in(text):
        cause = cause.replace("This", "Once the template is filled in, a")
        where = Range.between(text, tags[0].start, tags[0].end)
    else:
        return
    yield Problem(cause, remedy, origin.code_file, where.line, "warning", where)


def _first_unpaired(tokens: Sequence[Token]) -> tuple[str, int] | None:
    """The mark, and its offset."""
    marks = [each for each in tokens if each.text in _WORDING and each.kind == "symbol"]
    if quote := next((each for each in marks if each.text in "'\""), None):
        # The quotes after the one that was left open pair up the wrong way, mostly over a line's end.
        spanning = (each for each in tokens if each.text[0] == quote.text and "\n" in each.text)
        return quote.text, min(next(spanning, quote).start, quote.start)
    opened = []
    for each in marks:
        if each.text == "(":
            opened.append(each.start)
        elif opened:
            opened.pop()
        else:
            return ")", each.start
    return ("(", opened[-1]) if opened else None


def _sqlglot_agrees(asset_run: AssetInRun) -> bool:
    import sqlglot

    try:
        kinds = [each.token_type for each in sqlglot.tokenize(asset_run.sql, asset_run.platform.dialect)]
    except sqlglot.TokenError:
        return True
    return kinds.count(sqlglot.TokenType.L_PAREN) != kinds.count(sqlglot.TokenType.R_PAREN)
