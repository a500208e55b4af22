"""The features' answers, as the protocol spells them for one client."""

import re
from contextlib import suppress
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from lsprotocol import types

from ursid.errors import Problem
from ursid.ranges import Range
from ursid_editor.answers import Completion, Hover
from ursid_editor.lsp.texts import ClientText

_Kind = types.CompletionItemKind
_KINDS = {
    "key": _Kind.Property,
    "value": _Kind.Value,
    "asset": _Kind.Class,
    "column": _Kind.Field,
    "variable": _Kind.Variable,
    "function": _Kind.Function,
    "keyword": _Kind.Keyword,
    "module": _Kind.Module,
    "class": _Kind.Class,
    "property": _Kind.Property,
    "file": _Kind.File,
}
_MARKUP = re.compile(r"^```\w*\n(?s:(.*?))\n```$|(`[^`\n]+`)|\\([^\w\s]|_)|\*\*", re.MULTILINE)


def capability(client: types.ClientCapabilities, path: str) -> Any:
    """None if the client left it out, or anything above it."""
    with suppress(AttributeError):
        return attrgetter(path)(client)


def _markup(markdown: str, formats: list[str] | None) -> tuple[types.MarkupKind, str]:
    if types.MarkupKind.Markdown in (formats or ()):
        return types.MarkupKind.Markdown, markdown
    return types.MarkupKind.PlainText, _MARKUP.sub(lambda found: "".join(found.groups("")), markdown)


def diagnostic(problem: Problem, text: ClientText) -> types.Diagnostic:
    severity = types.DiagnosticSeverity.Error if problem.severity == "error" else types.DiagnosticSeverity.Warning
    message = "\n".join(filter(None, [problem.cause, problem.remedy]))
    return types.Diagnostic(text.range(problem.range or Range(1, 1, 1, 1)), message, severity, source="ursid")


def hover(found: Hover, text: ClientText, client: types.ClientCapabilities) -> types.Hover:
    formats = capability(client, "text_document.hover.content_format")
    return types.Hover(types.MarkupContent(*_markup(found.markdown, formats)), text.range(found.range))


def completion_list(found: list[Completion], text: ClientText, client: types.ClientCapabilities) -> SimpleNamespace:
    """Plain JSON, in a wrapping that pygls does not look into. It takes longer over 500 items than all the rest."""
    formats = capability(client, "text_document.completion.completion_item.documentation_format")

    @cache
    def replaced(ours: Range) -> dict[str, Any]:
        theirs = text.range(ours)
        ends = {"start": theirs.start, "end": theirs.end}
        return {name: {"line": each.line, "character": each.character} for name, each in ends.items()}

    # One range for the whole list is less for the client to decode.
    takes_one_range = "editRange" in (
        capability(client, "text_document.completion.completion_list.item_defaults") or ()
    )
    shared = found[0].range if found and takes_one_range else None

    def edit(each: Completion) -> dict[str, Any]:
        if each.range != shared:
            return {"textEdit": {"range": replaced(each.range), "newText": each.text or each.label}}
        return {"textEditText": each.text} if each.text else {}

    def item(rank: int, each: Completion) -> dict[str, Any]:
        kind, words = _markup(each.documentation, formats)
        return {
            "label": each.label,
            "kind": _KINDS[each.kind].value,
            "sortText": f"{rank:05}",
            **edit(each),
            **({"detail": each.detail} if each.detail else {}),
            **({"documentation": {"kind": kind.value, "value": words} if formats else words} if words else {}),
        }

    defaults = {"itemDefaults": {"editRange": replaced(shared)}} if shared else {}
    return SimpleNamespace(isIncomplete=False, items=[item(*each) for each in enumerate(found)], **defaults)
