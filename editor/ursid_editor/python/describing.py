"""What jedi knows of a name, as Markdown."""

import re
from typing import Any

_LONGEST_LINE = 88
_MOST_SIGNATURES = 2


def signatures_of(name: Any) -> list[str]:
    return [each.to_string() for each in _signatures(name)]


def markdown_of(word: str, script: Any, line: int, column: int) -> str:
    named = [each for each in script.help(line, column) if each.type != "keyword"]
    values = script.infer(line, column) if named else []
    if not values:
        return ""
    value = values[0]
    if named[0].type == "property":
        heading, text = f"property {word}", named[0].docstring(raw=True)
    elif value.type == "instance":
        heading = f"{word}: {' | '.join(dict.fromkeys(_type_of(each) for each in values))}"
        text = ""
    else:
        heading = "\n".join(map(_laid_out, _signatures(value))) or f"{value.type} {value.full_name or value.name}"
        text = value.docstring(raw=True)
    return f"{_fenced(heading, 'python')}\n\n{_prose(text.strip())}".strip()


def _type_of(value: Any) -> str:
    return "None" if value.name == "NoneType" else str(value.name)


def _signatures(name: Any) -> list[Any]:
    return list(name.get_signatures()[:_MOST_SIGNATURES]) if name.type in ("function", "class") else []


def _laid_out(signature: Any) -> str:
    """A long one gets a line for each parameter."""
    text = str(signature.to_string())
    if len(text) <= _LONGEST_LINE:
        return text
    depth, lines = 0, [""]
    for piece in re.findall(r"""'[^']*'|"[^"]*"|, |.""", text, re.DOTALL):
        depth += (piece in "([{") - (piece in ")]}")
        if piece == ")" and not depth:
            lines.append("")
        lines[-1] += piece
        if depth == 1 and (piece == ", " or (piece == "(" and len(lines) == 1)):
            lines.append("    ")
    return "\n".join(map(str.rstrip, lines))


def _prose(docstring: str) -> str:
    """After its first paragraph, a docstring counts on its layout, which Markdown would lose."""
    summary, _, rest = docstring.partition("\n\n")
    return f"{summary}\n\n{_fenced(rest, 'text')}" if rest else summary


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
