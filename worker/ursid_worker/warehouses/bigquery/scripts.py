"""Statements as one script. BigQuery takes DECLARE only at the start of a script or a block."""

from collections.abc import Iterable, Sequence

from ursid.platforms import BIGQUERY
from ursid.statements import Statement


class Line(str):
    """A part of a script that is no statement, and takes no semicolon."""


def script(statements: Iterable[str]) -> str:
    declarations, rest = hoisted(statements)
    return joined([*declarations, *rest])


def joined(statements: Iterable[str]) -> str:
    return "\n".join(each if isinstance(each, Line) else f"{each};" for each in statements)


def hoisted(statements: Iterable[str]) -> tuple[list[str], list[str]]:
    """The declarations, and the rest. A value that reads a table or a variable is still worked out in its place."""
    declarations, rest, ends, variables = list[str](), list[str](), list[str](), set[str]()
    for text in statements:
        statement = Statement(text, BIGQUERY)
        if not is_declaration(statement):
            rest.append(text)
            continue
        words, names = [token.unquoted.lower() for token in statement.tokens], declared_by(statement)
        default = next((at for at, token in enumerate(statement.tokens) if token.word == "default"), len(words))
        if not rest or {"select", *variables}.isdisjoint(words[default:]):
            declarations.append(text)
        elif default > 2 * len(names) and len(names) == 1:
            keyword = statement.tokens[default]
            declarations.append(text[: statement.tokens[default - 1].end])
            rest.append(f"SET {statement.tokens[1].text} ={text[keyword.end :]}")
        else:
            # Its type comes from its value, so the two cannot part.
            rest += [Line("BEGIN"), text]
            ends.append("END")
        variables.update(names)
    return declarations, [*rest, *ends]


def is_declaration(statement: Statement) -> bool:
    return statement.opening.startswith("declare ")


def declared_by(statement: Statement) -> Sequence[str]:
    """The variables of a DECLARE, in lower case."""
    tokens = statement.tokens
    names = [tokens[1]]
    while [token.text for token in tokens[2 * len(names) :]][:1] == [","] and 2 * len(names) + 1 < len(tokens):
        names.append(tokens[2 * len(names) + 1])
    return [name.unquoted.lower() for name in names]
