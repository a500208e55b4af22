"""The names that Jinja tags use and define."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ursid.templating.tags import STRING, Tag

_WORD = re.compile(rf"(?P<string>{STRING}|['\"]\w*)|(?P<name>[^\W\d]\w*)|\d\w*")
_OWNER = re.compile(r"""(?<![\w.])(var|bruin)\s*(?:\.\s*|(?:\[|\.get\()\s*['"])\Z""")
_PARAMETERS = rf"\((?:{STRING}|\([^()]*\)|[^()])*+\)"
_MACRO = re.compile(rf"\{{%[-+]?\s*macro\s+(\w+)\s*({_PARAMETERS})?")
_ASSIGNMENT = re.compile(r"\{%[-+]?\s*(?:set|with|for)\s+(\w+(?:\s*,\s*\w+)*)")
_PARAMETER = re.compile(rf"{STRING}|\[[^]]*\]|(?<=[(,])\s*(\w+)")
_LONGEST_OWNER = 40

Role = Literal["name", "var", "bruin", "filter", "attribute", "statement", "string"]


class TemplateWord(NamedTuple):
    start: int
    end: int
    text: str
    # `var` and `bruin` are for what is looked up in those.
    role: Role


class Binding(NamedTuple):
    """Where a template gives a name its meaning."""

    name: str
    start: int
    # The tag that does so.
    source: str
    # Only a macro has them, as in `(amount, rate=1)`.
    parameters: str = ""
    # The comment just above the tag.
    comment: str = ""
    # The end of the macro that it is in, beyond which it is not known.
    until: int | None = None


def words_in(tag: Tag) -> Iterator[TemplateWord]:
    for found in () if tag.text.startswith("{#") else _WORD.finditer(tag.text):
        if not found.lastgroup:
            continue
        start, text = found.start(), found[0]
        if is_string := found.lastgroup == "string":
            start, text = start + 1, text[1:].removesuffix(text[0])
        yield TemplateWord(tag.start + start, tag.start + start + len(text), text, _role(tag.text, start, is_string))


def _role(tag: str, start: int, is_string: bool) -> Role:
    if owner := _OWNER.search(tag, max(start - _LONGEST_OWNER, 0), start):
        return "var" if owner[1] == "var" else "bruin"
    if is_string:
        return "string"
    before = tag[:start].rstrip()
    if before.rstrip("-+") == "{%":
        return "statement"
    return "filter" if before.endswith("|") else "attribute" if before.endswith(".") else "name"


def bindings_in(text: str, tags: list[Tag]) -> Iterator[Binding]:
    until = None
    for index, tag in enumerate(tags):
        until = None if until and tag.start >= until else until
        if macro := _MACRO.match(tag.text):
            above = tags[index - 1] if index else None
            comment = _comment_above(text, tag, above)
            yield Binding(macro[1], tag.start + macro.start(1), tag.text, macro[2] or "()", comment)
            until = next((each.end for each in tags[index:] if "endmacro" in each.text), len(text))
            for each in _PARAMETER.finditer(tag.text, *macro.span(2)) if macro[2] else ():
                if each[1]:
                    yield Binding(each[1], tag.start + each.start(1), tag.text, until=until)
        elif assigned := _ASSIGNMENT.match(tag.text):
            for each in re.finditer(r"\w+", assigned[1]):
                yield Binding(each[0], tag.start + assigned.start(1) + each.start(), tag.text, until=until)


def _comment_above(text: str, tag: Tag, above: Tag | None) -> str:
    between = text[above.end if above else 0 : tag.start]
    if above and above.text.startswith("{#") and not between.strip():
        return above.text.strip("{#-}").strip()
    lines = between.rstrip(" \t").removesuffix("\n").split("\n")
    first = max((index + 1 for index, line in enumerate(lines) if not line.startswith("--")), default=0)
    return "\n".join(line.lstrip("- ") for line in lines[first:])
