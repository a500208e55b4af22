"""Inside a Jinja tag, and wherever else a variable is named."""

from collections.abc import Iterator

from ursid.ranges import Range
from ursid.templating.compiling import sandbox
from ursid.templating.dates import DATE_FILTERS
from ursid_editor.answers import Completion
from ursid_editor.language.completing.cursor import Cursor
from ursid_editor.language.describing import as_text, built_in, shown, variable
from ursid_editor.language.documents import Document
from ursid_editor.language.mentions import BuiltIn
from ursid_editor.language.reading.python_queries import variables_in
from ursid_editor.language.reading.templates import words_in

_STATEMENTS = "if elif else endif for endfor set endset macro endmacro call endcall filter endfilter raw endraw"


def in_template(cursor: Cursor) -> list[Completion] | None:
    """None outside a tag."""
    document = cursor.document
    if not (tag := next((each for each in document.parts.tags if cursor.is_in(each.start, each.end)), None)):
        return None
    if not (word := next((each for each in words_in(tag) if cursor.is_in(each.start, each.end)), None)):
        return []
    typed = cursor.since(word.start)
    match word.role:
        case "var":
            return variables(document, typed)
        case "bruin":
            return list(
                _built_in(document, typed, [BuiltIn("bruin", each) for each in dir(document.template_values["bruin"])])
            )
        case "filter":
            names = dict.fromkeys([*DATE_FILTERS, *sorted(each for each in sandbox().filters if each[0] != "_")])
            return list(_built_in(document, typed, [BuiltIn("filter", each) for each in names]))
        case "statement":
            return [Completion(each, "keyword", typed) for each in _STATEMENTS.split()]
        case "name":
            names = dict.fromkeys(document.template_values)
            return [*_bound(cursor, typed), *_built_in(document, typed, [BuiltIn("name", each) for each in names])]
    return []


def in_python_variable(cursor: Cursor) -> list[Completion] | None:
    """None outside the likes of `context.vars["…"]`."""
    spans = variables_in(cursor.document.text) if cursor.document.parts.is_python else ()
    return next((variables(cursor.document, cursor.since(span[0])) for span in spans if cursor.is_in(*span)), None)


def variables(document: Document, typed: Range) -> list[Completion]:
    values = document.model.variables.items()
    return [Completion(name, "variable", typed, shown(value), variable(document, name)) for name, value in values]


def _bound(cursor: Cursor, typed: Range) -> Iterator[Completion]:
    for name, (_, binding) in reversed(cursor.document.bindings_at(cursor.offset).items()):
        if not cursor.is_in(binding.start, binding.start + len(name)) or name in cursor.document.macros:
            kind, detail = binding.parameters, " ".join((name + binding.parameters).split())
            yield Completion(name, "function" if kind else "variable", typed, kind and detail, as_text(binding.comment))


def _built_in(document: Document, typed: Range, symbols: list[BuiltIn]) -> Iterator[Completion]:
    for symbol in symbols:
        signature, words = built_in(symbol, document)
        if signature:
            detail = "" if signature == symbol.name else signature.removeprefix(f"{symbol.name} = ")
            yield Completion(symbol.name, "variable" if symbol.kind == "name" else "function", typed, detail, words)
