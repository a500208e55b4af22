"""What one item of a SELECT gives."""

from dataclasses import dataclass
from itertools import pairwise

from ursid.sqltext import Token, Word
from ursid_editor.language.reading.sql_words import (
    VALUES,
    Brackets,
    Node,
    is_name,
)


@dataclass(eq=False)
class Output:
    """An item of a SELECT. `*` has no name."""

    name: Token | None
    # The column that it passes on unchanged, or the `t` of `t.*`.
    of: Word | None = None
    left_out: frozenset[str] = frozenset()


def _less_quantifier(item: list[Node]) -> list[Node]:
    shapes = [each.shape for each in item[:3]]
    if shapes == ["distinct", "on", "("]:
        return item[3:]
    if len(shapes) == 3 and shapes[0] == "top":
        return item[2:]
    return item[1:] if shapes[:1] in (["distinct"], ["all"]) else item


def read_item(item: list[Node]) -> tuple[int, list[Output]]:
    """How many of its words are its alias, and what it gives."""
    item = _less_quantifier(item)
    shapes = [each.shape for each in item]
    if shapes[:1] == ["*"] or shapes[1:3] == [".", "*"]:
        return 0, _star(item)
    if not (item and isinstance(last := item[-1], Word) and last.is_name):
        return 0, []
    if len(item) == 1:
        return 0, [Output(last.parts[-1], last)] if is_name(last) else []
    before = item[-2]
    if before.shape == "as":
        expression = item[:-2]
    elif is_name(last) and (before.shape in ("(", "'", "]", *VALUES) or is_name(before) or before.shape[0].isdigit()):
        expression = item[:-1]
    else:
        # `amount::text` is still called `amount`.
        is_cast = shapes[1:3] == [":", ":"] and len(item) == 4 and is_name(item[0])
        return 0, [Output(item[0].parts[-1], item[0])] if is_cast and isinstance(item[0], Word) else []
    only = expression[0] if len(expression) == 1 and is_name(expression[0]) else None
    return len(item) - len(expression), [Output(last.parts[-1], only if isinstance(only, Word) else None)]


def _star(item: list[Node]) -> list[Output]:
    left_out, renamed = set[str](), list[Output]()
    for modifier, argument in pairwise(item):
        names = argument.nodes if isinstance(argument, Brackets) else [argument]
        words = [each for each in names if isinstance(each, Word) and is_name(each)]
        if modifier.shape in ("except", "exclude"):
            left_out |= {each.key[-1] for each in words}
        elif modifier.shape == "rename":
            left_out |= {old.key[-1] for old in words[::2]}
            renamed += [Output(new.parts[-1], old) for old, new in zip(words[::2], words[1::2], strict=False)]
    return [
        Output(None, item[0] if isinstance(item[0], Word) and item[0].is_name else None, frozenset(left_out)),
        *renamed,
    ]
