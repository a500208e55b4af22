"""Which tables each SELECT reads, and which names it uses and gives.

The type check needs SQL that renders and parses. This goes by keywords and brackets alone, so it serves while the
text is half typed, and for SQL in a macro, a check or a Python string.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ursid.sqltext import Token, Word, words_of
from ursid_editor.language.reading.sql_items import Output, read_item
from ursid_editor.language.reading.sql_words import (
    BEFORE_A_TABLE,
    CLAUSES,
    ENDS_OF_OUTPUTS,
    SET_OPERATORS,
    TABLE_PREFIXES,
    Brackets,
    Node,
    is_name,
    nested,
)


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
class Select:
    outer: "Select | None"
    ctes: dict[str, Source]
    sources: list[Source] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=lambda: [Output(None)])
    # The names that may be columns.
    uses: list[Word] = field(default_factory=list)


class SqlOutline:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.selects: list[Select] = []
        self.ctes: list[Source] = []
        # The last query, whose rows are the asset's.
        self.result: Source | None = None
        made: dict[str, Source] = {}
        for nodes in filter(None, nested(words_of(tokens))):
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

    def _query(self, nodes: list[Node], outer: Select | None, ctes: dict[str, Source]) -> Select:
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
            elif shape in SET_OPERATORS:
                firsts += [select] if select.sources else []
                select, clause = self._select(outer, ctes), ""
            elif self._table_follows(shape, previous, clause, nodes[at : at + 1]):
                at, clause = self._source(nodes, at, select), "from"
            elif shape in CLAUSES:
                clause = shape
            elif isinstance(node, Brackets) and node.is_query and (not clause or previous == "as"):
                firsts.append(self._query(node.nodes, outer, ctes))
            else:
                self._expression(nodes, at - 1, select)
        return firsts[0] if firsts else select

    def _table_follows(self, shape: str, previous: str, clause: str, following: list[Node]) -> bool:
        if shape == "using":
            return bool(following) and is_name(following[0])
        return (shape in BEFORE_A_TABLE and previous != "distinct") or (shape == "," and clause == "from")

    def _is_cte(self, nodes: list[Node], at: int) -> bool:
        return "as" in [each.shape for each in nodes[at + 1 : at + 4]]

    def _with(self, nodes: list[Node], at: int, outer: Select | None, ctes: dict[str, Source]) -> int:
        is_recursive = nodes[at].shape == "recursive"
        at += is_recursive
        while at < len(nodes) and isinstance(name := nodes[at], Word) and is_name(name):
            self.ctes.append(cte := Source(alias=name.parts[-1]))
            at += 1
            if at < len(nodes) and isinstance(names := nodes[at], Brackets):
                cte.columns, at = names.names, at + 1
            while at < len(nodes) and nodes[at].shape in ("as", "not", "materialized"):
                at += 1
            if at < len(nodes) and isinstance(body := nodes[at], Brackets):
                cte.query = self._query(body.nodes, outer, ctes | ({name.key[-1]: cte} if is_recursive else {}))
                at += 1
            ctes[name.key[-1]] = cte
            at += at < len(nodes) and nodes[at].shape == ","
        return at

    def _source(self, nodes: list[Node], at: int, select: Select) -> int:
        def take(*shapes: str) -> Node | None:
            nonlocal at
            if at < len(nodes) and (nodes[at].shape in shapes if shapes else is_name(nodes[at])):
                at += 1
                return nodes[at - 1]
            return None

        is_target = at > 0 and nodes[at - 1].shape in ("into", "table", "view")
        while take(*TABLE_PREFIXES):
            pass
        name, brackets, source = take(), take("("), Source()
        if isinstance(name, Word) and (is_target or not brackets):
            source.table, source.cte = name, select.ctes.get(name.key[0]) if len(name.key) == 1 else None
        if isinstance(brackets, Brackets):
            if brackets.is_query and not name:
                # It sees the tables to its left, as with LATERAL, but not itself.
                source.query = self._query(brackets.nodes, Select(select.outer, {}, [*select.sources]), select.ctes)
            elif not name and "join" in {each.shape for each in brackets.nodes}:
                select.sources += self._query([Word((), "from"), *brackets.nodes], select, select.ctes).sources
            else:
                self._expression([brackets], 0, select)
        if name or brackets:
            select.sources.append(source)
            said_as = at + 1 < len(nodes) and is_name(nodes[at + 1]) and take("as")
            if (said_as or not is_target) and isinstance(alias := take(), Word):
                source.alias = alias.parts[-1]
                source.columns = names.names if isinstance(names := take("("), Brackets) else []
        return at

    def _outputs(self, nodes: list[Node], at: int, select: Select) -> int:
        items: list[list[Node]] = [[]]
        while at < len(nodes):
            shape, item = nodes[at].shape, items[-1]
            belongs = (shape, item[-1].shape if item else "") in (
                ("except", "*"),
                ("from", "distinct"),
                ("group", "within"),
            )
            if shape in ENDS_OF_OUTPUTS and not (belongs and (shape != "from" or len(item) > 1)):
                break
            if shape == "," and sum((each.shape == "[") - (each.shape == "]") for each in item) <= 0:
                items.append([])
            else:
                item.append(nodes[at])
            at += 1
        select.outputs = []
        for item in items:
            alias_size, outputs = read_item(item)
            select.outputs += outputs
            for index in range(len(item) - alias_size):
                self._expression(item, index, select)
        return at

    def _expression(self, nodes: list[Node], at: int, select: Select) -> None:
        node = nodes[at]
        if isinstance(node, Brackets):
            if node.is_query:
                self._query(node.nodes, select, select.ctes)
            for index in () if node.is_query else range(len(node.nodes)):
                self._expression(node.nodes, index, select)
        elif is_name(node):
            before = [each.shape for each in nodes[max(at - 2, 0) : at]]
            after = nodes[at + 1].shape if at + 1 < len(nodes) else ""
            if after not in ("(", ".") and before[-1:] not in (["as"], ["."]) and before != [":", ":"]:
                select.uses.append(node)
