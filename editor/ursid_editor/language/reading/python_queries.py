"""What a Python file says to an SDK in so many words: the SQL of `query("…")`, and `context.vars["…"]`."""

import re
from collections.abc import Iterator

_IMPORTS_AN_SDK = re.compile(r"^[ \t]*(?:from|import)[ \t][^\n]*\b(?:bruin|renart)\b", re.MULTILINE)
_CALL = re.compile(r"^[ \t]*#[^\n]*|(?P<call>\bquery\(\s*(?:sql\s*=)?)", re.MULTILINE)
# A literal that is not closed yet ends with its line, or with the file if it has three quotes.
_LITERAL = re.compile(
    r"""(?:\s|\#[^\n]*)*+ (?P<prefix>[rRfFuU]{0,2})
    (?: (?P<three>'{3}|"{3}) (?P<long>(?:\\.|[^\\])*?) (?:(?P=three)|\Z)
      | (?P<one>['"]) (?P<short>(?:\\.|[^\\\n])*?) (?:(?P=one)|(?=\n)|\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"""\bvars\s*(?:\[|\.get\()\s*['"](\w+)""")


def queries_in(text: str) -> Iterator[tuple[int, str]]:
    """Where each begins, and its SQL. Python's own signs are blanked, so that every word keeps its place."""
    for call in _CALL.finditer(text) if _IMPORTS_AN_SDK.search(text) else ():
        sql, at, start = "", call.end(), None
        while call["call"] and (literal := _LITERAL.match(text, at)):
            at, group = literal.end(), "long" if literal["three"] else "short"
            start = literal.start(group) if start is None else start
            sql = sql.ljust(literal.start(group) - start) + _as_sql(literal[group], literal["prefix"].lower())
        if start is not None:
            yield start, sql


def _as_sql(content: str, prefix: str) -> str:
    if "r" not in prefix:
        content = re.sub(r"""\\(['"])|\\[nrt\n]""", lambda found: (found[1] or " ").rjust(2), content)
    return re.sub(r"\{[^{}]*\}", lambda found: "_" * len(found[0]), content) if "f" in prefix else content


def variables_in(text: str) -> Iterator[tuple[int, int]]:
    return (each.span(1) for each in _VARIABLE.finditer(text))
