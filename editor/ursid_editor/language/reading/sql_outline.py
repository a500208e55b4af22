"""Which tables each SELECT reads, and which names it uses and gives.

The type check needs SQL that renders and parses. This goes by keywords and brackets alone, so it serves while the
text is half typed, and for SQL in a macro, a check or a Python string.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ursid.sqltext import Token, Word, words_of

_SET_OPERATORS = {"union", "intersect", "except", "minus"}
_BEFORE_A_TABLE = {"from", "join", "update", "into", "table", "view", "apply"}
_CLAUSES = {"where", "group", "having", "qualify", "order", "limit", "window", "set", "values", "returning"}
_TABLE_PREFIXES = {"lateral", "only", "if", "not", "exists"}
_ENDS_OF_OUTPUTS = {"from", "into", "select", *_SET_OPERATORS, *_CLAUSES} - {"values", "set"}
# Words that end an expression, and so can stand before an alias.
_VALUES = {"end", "null", "true", "false"}
_OTHERS = """select with as on using and or not is in like ilike between case when then else distinct all any by asc
    desc nulls over partition inner left right full outer cross natural asof anti semi interval
    insert delete create drop offset fetch pivot unpivot tablesample prewhere recursive materialized"""
KEYWORDS = frozenset({*_SET_OPERATORS, *_BEFORE_A_TABLE, *_CLAUSES, *_TABLE_PREFIXES, *_VALUES, *_OTHERS.split()})
_DEEPEST = 60


@dataclass(eq=False)
class Source:
    """What a FROM names, or a WITH defines. With neither `table` nor `query` it is a function or the like."""

    table: Word | None = None
    query: "Select | None" = None
    alias: Token | None = None
    # As in `AS t(a, b)`.
    columns: list[Token] = field(default_factory=list)
    cte: "Source | None" = None

    @property
    def name(self) -> str:
        token = self.alias or (self.table and self.table.parts[-1])
        return token.unquoted if token else ""


@dataclass(eq=False)
class Output:
    """An item of a SELECT. `*` has no name."""

    name: Token | None
    # The column that it passes on unchanged, or the `t` of `t.*`.
    of: Word | None = None
    left_out: frozenset[str] = frozenset()


@dataclass(eq=False)
class Select:
    outer: "Select | None"
    ctes: dict[str, Source]
    sources: list[Source] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=lambda: [Output(None)])
    # The names that may be columns.
    uses: list[Word] = field(default_factory=list)


@dataclass
class _Brackets:
    nodes: list["Word | _Brackets"]
    shape: str = "("

    @property
    def names(self) -> list[Token]:
        return [each.parts[-1] for each in self.nodes if _is_name(each) and isinstance(each, Word)]

    @property
    def is_query(self) -> bool:
        first, shapes = self.nodes[:1], {each.shape for each in self.nodes}
        return bool(first) and (first[0].shape in ("select", "with", "from") or bool(shapes & {"union", "select"}))


_Node = Word | _Brackets


def _is_name(node: _Node | None) -> bool:
    return (
        isinstance(node, Word) and node.is_name and node.shape not in KEYWORDS and not node.parts[0].text[0].isdigit()
    )


def _nested(words: Sequence[Word]) -> list[list[_Node]]:
    """Each statement, with its brackets. Those that are left open close with it."""
    statements: list[list[_Node]] = [[]]
    levels = [statements[0]]
    for word in words:
        if word.shape == ";":
            statements.append([])
            levels = [statements[-1]]
        elif word.shape == "(" and len(levels) < _DEEPEST:
            levels[-1].append(inner := _Brackets([]))
            levels.append(inner.nodes)
        elif word.shape == ")" and len(levels) > 1:
            levels.pop()
        else:
            levels[-1].append(word)
    return statements


class SqlOutline:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.selects: list[Select] = []
        self.ctes: list[Source] = []
        # The last query, whose rows are the asset's.
        self.result: Source | None = None
        made: dict[str, Source] = {}
        for nodes in filter(None, _nested(words_of(tokens))):
            before, shapes = len(self.selects), [each.shape for each in nodes[:8]]
            query = self._query(nodes, None, made)
            if shapes[0] in ("select", "with", "from", "("):
                self.result = Source(query=query)
            elif shapes[0] == "create" and "as" in shapes and {"temp", "temporary"} & {*shapes}:
                for table in filter(None, (each.table for each in self.selects[before].sources[:1])):
                    self.ctes.append(cte := Source(query=query, alias=table.parts[-1]))
                    made = made | {table.key[-1]: cte}

    def _select(self, outer: Select | None, ctes: dict[str, Source]) -> Select:
        self.selects.append(Select(outer, ctes))
        return self.selects[-1]

    def _query(self, nodes: list[_Node], outer: Select | None, ctes: dict[str, Source]) -> Select:
        """Gives its first SELECT, which names the columns."""
        firsts: list[Select] = []
        select, clause, at = self._select(outer, ctes), "", 0
        while at < len(nodes):
            node, shape, previous = nodes[at], nodes[at].shape, nodes[at - 1].shape if at else ""
            at += 1
            if shape == "with" and clause != "from" and self._is_cte(nodes, at):
                select.ctes = ctes = dict(ctes)
                at = self._with(nodes, at, outer, ctes)
            elif shape == "select":
                # In DuckDB, FROM can come first.
                if select in firsts or (select.sources and nodes[0].shape not in ("from", "with")):
                    select = self._select(outer, ctes)
                firsts.append(select)
                at, clause = self._outputs(nodes, at, select), "select"
            elif shape in _SET_OPERATORS:
                firsts += [select] if select.sources else []
                select, clause = self._select(outer, ctes), ""
            elif self._table_follows(shape, previous, clause, nodes[at : at + 1]):
                at, clause = self._source(nodes, at, select), "from"
            elif shape in _CLAUSES:
                clause = shape
            elif isinstance(node, _Brackets) and node.is_query and (not clause or previous == "as"):
                firsts.append(self._query(node.nodes, outer, ctes))
            else:
                self._expression(nodes, at - 1, select)
        return firsts[0] if firsts else select

    def _table_follows(self, shape: str, previous: str, clause: str, following: list[_Node]) -> bool:
        if shape == "using":
            return bool(following) and _is_name(following[0])
        return (shape in _BEFORE_A_TABLE and previous != "distinct") or (shape == "," and clause == "from")

    def _is_cte(self, nodes: list[_Node], at: int) -> bool:
        return "as" in [each.shape for each in nodes[at + 1 : at + 4]]

    def _with(self, nodes: list[_Node], at: int, outer: Select | None, ctes: dict[str, Source]) -> int:
        is_recursive = nodes[at].shape == "recursive"
        at += is_recursive
        while at < len(nodes) and isinstance(name := nodes[at], Word) and _is_name(name):
            self.ctes.append(cte := Source(alias=name.parts[-1]))
            at += 1
            if at < len(nodes) and isinstance(names := nodes[at], _Brackets):
                cte.columns, at = names.names, at + 1
            while at < len(nodes) and nodes[at].shape in ("as", "not", "materialized"):
                at += 1
            if at < len(nodes) and isinstance(body := nodes[at], _Brackets):
                cte.query = self._query(body.nodes, outer, ctes | ({name.key[-1]: cte} if is_recursive else {}))
                at += 1
            ctes[name.key[-1]] = cte
            at += at < len(nodes) and nodes[at].shape == ","
        return at

    def _source(self, nodes: list[_Node], at: int, select: Select) -> int:
        def take(*shapes: str) -> _Node | None:
            nonlocal at
            if at < len(nodes) and (nodes[at].shape in shapes if shapes else _is_name(nodes[at])):
                at += 1
                return nodes[at - 1]
            return None

        is_target = at > 0 and nodes[at - 1].shape in ("into", "table", "view")
        while take(*_TABLE_PREFIXES):
            pass
        name, brackets, source = take(), take("("), Source()
        if isinstance(name, Word) and (is_target or not brackets):
            source.table, source.cte = name, select.ctes.get(name.key[0]) if len(name.key) == 1 else None
        if isinstance(brackets, _Brackets):
            if brackets.is_query and not name:
                # It sees the tables to its left, as with LATERAL, but not itself.
                source.query = self._query(brackets.nodes, Select(select.outer, {}, [*select.sources]), select.ctes)
            elif not name and "join" in {each.shape for each in brackets.nodes}:
                select.sources += self._query([Word((), "from"), *brackets.nodes], select, select.ctes).sources
            else:
                self._expression([brackets], 0, select)
        if name or brackets:
            select.sources.append(source)
            said_as = at + 1 < len(nodes) and _is_name(nodes[at + 1]) and take("as")
            if (said_as or not is_target) and isinstance(alias := take(), Word):
                source.alias = alias.parts[-1]
                source.columns = names.names if isinstance(names := take("("), _Brackets) else []
        return at

    def _outputs(self, nodes: list[_Node], at: int, select: Select) -> int:
        items: list[list[_Node]] = [[]]
        while at < len(nodes):
            shape, item = nodes[at].shape, items[-1]
            belongs = (shape, item[-1].shape if item else "") in (
                ("except", "*"),
                ("from", "distinct"),
                ("group", "within"),
            )
            if shape in _ENDS_OF_OUTPUTS and not (belongs and (shape != "from" or len(item) > 1)):
                break
            if shape == "," and sum((each.shape == "[") - (each.shape == "]") for each in item) <= 0:
                items.append([])
            else:
                item.append(nodes[at])
            at += 1
        select.outputs = []
        for item in items:
            alias_size, outputs = _item(_less_quantifier(item))
            select.outputs += outputs
            for index in range(len(item) - alias_size):
                self._expression(item, index, select)
        return at

    def _expression(self, nodes: list[_Node], at: int, select: Select) -> None:
        node = nodes[at]
        if isinstance(node, _Brackets):
            if node.is_query:
                self._query(node.nodes, select, select.ctes)
            for index in () if node.is_query else range(len(node.nodes)):
                self._expression(node.nodes, index, select)
        elif _is_name(node):
            before = [each.shape for each in nodes[max(at - 2, 0) : at]]
            after = nodes[at + 1].shape if at + 1 < len(nodes) else ""
            if after not in ("(", ".") and before[-1:] not in (["as"], ["."]) and before != [":", ":"]:
                select.uses.append(node)


def _less_quantifier(item: list[_Node]) -> list[_Node]:
    shapes = [each.shape for each in item[:3]]
    if shapes == ["distinct", "on", "("]:
        return item[3:]
    if len(shapes) == 3 and shapes[0] == "top":
        return item[2:]
    return item[1:] if shapes[:1] in (["distinct"], ["all"]) else item


def _item(item: list[_Node]) -> tuple[int, list[Output]]:
    """How many of its words are its alias, and what it gives."""
    shapes = [each.shape for each in item]
    if shapes[:1] == ["*"] or shapes[1:3] == [".", "*"]:
        return 0, _star(item)
    if not (item and isinstance(last := item[-1], Word) and last.is_name):
        return 0, []
    if len(item) == 1:
        return 0, [Output(last.parts[-1], last)] if _is_name(last) else []
    before = item[-2]
    if before.shape == "as":
        expression = item[:-2]
    elif _is_name(last) and (
        before.shape in ("(", "'", "]", *_VALUES) or _is_name(before) or before.shape[0].isdigit()
    ):
        expression = item[:-1]
    else:
        # `amount::text` is still called `amount`.
        is_cast = shapes[1:3] == [":", ":"] and len(item) == 4 and _is_name(item[0])
        return 0, [Output(item[0].parts[-1], item[0])] if is_cast and isinstance(item[0], Word) else []
    only = expression[0] if len(expression) == 1 and _is_name(expression[0]) else None
    return len(item) - len(expression), [Output(last.parts[-1], only if isinstance(only, Word) else None)]


def _star(item: list[_Node]) -> list[Output]:
    left_out, renamed = set[str](), list[Output]()
    for modifier, argument in pairwise(item):
        names = argument.nodes if isinstance(argument, _Brackets) else [argument]
        words = [each for each in names if isinstance(each, Word) and _is_name(each)]
        if modifier.shape in ("except", "exclude"):
            left_out |= {each.key[-1] for each in words}
        elif modifier.shape == "rename":
            left_out |= {old.key[-1] for old in words[::2]}
            renamed += [Output(new.parts[-1], old) for old, new in zip(words[::2], words[1::2], strict=False)]
    return [
        Output(None, item[0] if isinstance(item[0], Word) and item[0].is_name else None, frozenset(left_out)),
        *renamed,
    ]
