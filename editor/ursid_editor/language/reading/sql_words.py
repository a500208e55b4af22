"""SQL as words within brackets, some of which are keywords."""

from collections.abc import Sequence
from dataclasses import dataclass

from ursid.sqltext import Token, Word

SET_OPERATORS = {"union", "intersect", "except", "minus"}
BEFORE_A_TABLE = {"from", "join", "update", "into", "table", "view", "apply"}
CLAUSES = {"where", "group", "having", "qualify", "order", "limit", "window", "set", "values", "returning"}
TABLE_PREFIXES = {"lateral", "only", "if", "not", "exists"}
ENDS_OF_OUTPUTS = {"from", "into", "select", *SET_OPERATORS, *CLAUSES} - {"values", "set"}
# Words that end an expression, and so can stand before an alias.
VALUES = {"end", "null", "true", "false"}
_OTHERS = """select with as on using and or not is in like ilike between case when then else distinct all any by asc
    desc nulls over partition inner left right full outer cross natural asof anti semi interval
    insert delete create drop offset fetch pivot unpivot tablesample prewhere recursive materialized"""
KEYWORDS = frozenset({*SET_OPERATORS, *BEFORE_A_TABLE, *CLAUSES, *TABLE_PREFIXES, *VALUES, *_OTHERS.split()})
_DEEPEST = 60


@dataclass
class Brackets:
    nodes: list["Word | Brackets"]
    shape: str = "("

    @property
    def names(self) -> list[Token]:
        return [each.parts[-1] for each in self.nodes if is_name(each) and isinstance(each, Word)]

    @property
    def is_query(self) -> bool:
        first, shapes = self.nodes[:1], {each.shape for each in self.nodes}
        return bool(first) and (first[0].shape in ("select", "with", "from") or bool(shapes & {"union", "select"}))


Node = Word | Brackets


def is_name(node: Node | None) -> bool:
    return (
        isinstance(node, Word) and node.is_name and node.shape not in KEYWORDS and not node.parts[0].text[0].isdigit()
    )


def nested(words: Sequence[Word]) -> list[list[Node]]:
    """Each statement, with its brackets. Those that are left open close with it."""
    statements: list[list[Node]] = [[]]
    levels = [statements[0]]
    for word in words:
        if word.shape == ";":
            statements.append([])
            levels = [statements[-1]]
        elif word.shape == "(" and len(levels) < _DEEPEST:
            levels[-1].append(inner := Brackets([]))
            levels.append(inner.nodes)
        elif word.shape == ")" and len(levels) > 1:
            levels.pop()
        else:
            levels[-1].append(word)
    return statements
