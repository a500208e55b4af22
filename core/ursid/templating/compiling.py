"""From a template's source to code.

Compiling takes ten times as long as rendering, and most templates differ only in the text between their tags. So that
text is set aside, and all templates with the same tags share the code of their outline.
"""

from functools import cache, lru_cache
from types import CodeType

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.compiler import CodeGenerator, Frame

from ursid.frozen import frozen
from ursid.templating.sandbox import Sandbox, with_meters

_LINE_BREAK = "{#\n#}"
OPENERS = {"data", "block_begin", "variable_begin"}
LEFT_OUT = {"comment_begin", "comment", "comment_end", "raw_begin", "raw_end"}


class _TextsByNumber(CodeGenerator):
    def visit_TemplateData(self, node: nodes.TemplateData, frame: Frame) -> None:
        self.write(f"__jinja_template__.texts[{int(node.data)}]")


@cache
def sandbox() -> Sandbox:
    environment = Sandbox()
    environment.code_generator_class = _TextsByNumber
    return environment


@frozen
class Outline:
    code: CodeType
    names: frozenset[str]
    # None if it does more than to define macros.
    macros: frozenset[str] | None


class Compiled(Template):
    outline: Outline
    texts: list[str]
    # For each line of the outline, that of the source.
    lines: list[int]

    def get_corresponding_lineno(self, lineno: int) -> int:
        return self.lines[super().get_corresponding_lineno(lineno)]


@lru_cache(maxsize=8192)
def compiled(source: str, name: str) -> Compiled:
    pieces, texts, lines = list[str](), list[str](), [1, 1]
    for line, kind, text in _tokens(source, name):
        if kind in OPENERS:
            pieces.append(_LINE_BREAK)
            lines.append(line)
        if kind == "data":
            pieces.append(str(len(texts)))
            texts.append(text)
        elif kind not in LEFT_OUT:
            pieces.append(text)
            lines += range(line + 1, line + 1 + text.count("\n"))
    try:
        outline = _outline("".join(pieces), name)
    except TemplateSyntaxError as error:
        error.lineno = lines[error.lineno]
        raise
    template = Compiled.from_code(sandbox(), outline.code, sandbox().globals)
    assert isinstance(template, Compiled)
    template.outline, template.texts, template.lines = outline, texts, lines
    return template


def _tokens(source: str, name: str) -> list[tuple[int, str, str]]:
    try:
        return list(sandbox().lex(source, filename=name))
    except TemplateSyntaxError:
        # After a tag that is left open, the lexer can go on for many lines. The parser stops at the tag.
        sandbox().parse(source, filename=name)
        raise


@lru_cache(maxsize=4096)
def _outline(source: str, name: str) -> Outline:
    tree = sandbox().parse(source, filename=name)
    names = frozenset(each.name for each in tree.find_all(nodes.Name))
    statements = [each for each in tree.body if not _is_text(each)]
    macros = [each.name for each in statements if isinstance(each, nodes.Macro)]
    code = sandbox().compile(with_meters(tree).set_environment(sandbox()), filename=name)  # type: ignore[call-overload]
    return Outline(code, names, frozenset(macros) if len(macros) == len(statements) else None)


def _is_text(statement: nodes.Node) -> bool:
    return isinstance(statement, nodes.Output) and all(isinstance(each, nodes.TemplateData) for each in statement.nodes)
