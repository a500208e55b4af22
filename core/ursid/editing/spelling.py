"""Writing values as YAML, in the manner of the file that they go into."""

import json
import re
import textwrap
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import yaml

from ursid.editing.nodes import Node
from ursid.editing.regions import Region
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.documents import parse_yaml

_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
# By the header's opener, the characters that would end it. Each escape that stands for one is valid in Python too.
_ENDINGS = {
    "/*": r"@(?=bruin(?![\w.]))|(?<=\*)/|/(?=\*)",
    '"""': r'@(?=bruin(?![\w.]))|"(?="")',
    "'''": r"@(?=bruin(?![\w.]))|'(?='')",
}
_ESCAPE = re.compile(r"\\(?:[NuUx].*|.|$)", re.MULTILINE)
# What other readers of YAML take for a number.
_NUMBER = re.compile(r"[-+]?(0[xob]\w+|[\d_.]*\d[\d_.]*([eE][-+]?\d+)?)")


@frozen
class Spelling:
    # How far a map's keys, and a list's dashes, stand to the right of the key above them.
    map_indent: int = 2
    list_indent: int = 2
    # The quote that all text has, as in JSON.
    quote: str = ""
    # Matches what can be written only as an escape.
    escaped: str = _UNPRINTABLE
    # In a docstring, Python reads the `\U` of `C:\Users` as a broken escape.
    doubles_backslashes: bool = False
    has_block_texts: bool = True

    @classmethod
    def of(cls, region: Region, *, has_block_texts: bool = True) -> Self:
        nodes = list(region.root.walk()) if region.root else []
        nested = [each for node in reversed(nodes) for each in reversed(node.entries) if each.key]
        indents = {
            each.value.kind: region.column(each.value.start) - region.column(each.start)
            for each in nested
            if each.value.is_block
        }
        key_quotes = {each.key.style for each in nested if each.key}
        endings = [ending for mark, ending in _ENDINGS.items() if mark in region.opener]
        return cls(
            map_indent=(map_indent := indents.get("map", indents.get("list") or 2)),
            list_indent=indents.get("list", map_indent),
            quote=key_quotes.pop() if len(key_quotes) == 1 else "",
            escaped="|".join([_UNPRINTABLE, *endings]),
            doubles_backslashes=region.opener.startswith(("'", '"')),
            has_block_texts=has_block_texts,
        )

    def in_place_of(self, node: Node, value: Any) -> Self:
        """A text that has its backslashes bare can keep them so, since Python takes those already."""
        is_known = isinstance(value, str) and set(_ESCAPE.findall(value)) <= set(_ESCAPE.findall(node.text))
        return replace(self, doubles_backslashes=False) if is_known and node.style != '"' else self

    def inline(self, value: Any, like: Node | None = None, *, in_brackets: bool = False) -> str:
        """On one line, and with the quotes of the node that it is `like`."""
        if isinstance(value, dict):
            pairs = (self.pair(key, each) for key, each in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self.inline(each, in_brackets=True) for each in value) + "]"
        if isinstance(value, str):
            return self._text(value, like.style if like and like.style in ("'", '"') else self.quote, in_brackets)
        if isinstance(value, float):
            return str(getattr(value, "written", "") or re.sub(r"^(-?\d+)e", r"\1.0e", repr(value)))
        return json.dumps(value)

    def pair(self, key: Any, value: Any) -> str:
        return f"{self.inline(key, in_brackets=True)}: {self.inline(value, in_brackets=True)}"

    def entry(self, key: Any, value: Any, column: int, like: Node | None = None) -> str:
        """A key with its value, or with `None` an item of a list, that begins in that column."""
        lead = "-" if key is None else f"{self.inline(key)}:"
        return lead + self.after(value, column, like, is_item=key is None)

    def after(self, value: Any, column: int, like: Node | None = None, *, is_item: bool = False) -> str:
        """What follows the colon or the dash of an entry that begins in that column."""
        if isinstance(value, str) and self.is_block_text(value, like):
            return " " + self.block_text(value, column + (2 if is_item else self.map_indent))
        if not (value and isinstance(value, dict | list)) or (like and like.style == "flow"):
            return " " + self.inline(value, like)
        column += 2 if is_item else self.map_indent if isinstance(value, dict) else self.list_indent
        entries = value.items() if isinstance(value, dict) else ((None, each) for each in value)
        below = "\n" + " " * column
        return (" " if is_item else below) + below.join(self.entry(key, each, column) for key, each in entries)

    def is_block_text(self, text: str, like: Node | None = None) -> bool:
        is_wanted = "\n" in text.rstrip("\n") or bool(like and like.is_block_text)
        is_simple = bool(re.match(r"\S", text)) and not text.endswith("\n\n")
        return self.has_block_texts and is_wanted and is_simple and not self._needs_escapes(text)

    def block_text(self, text: str, column: int, folded_at: int = 0) -> str:
        lines = text.removesuffix("\n").split("\n")
        if is_folded := folded_at and len(lines) == 1:
            lines = textwrap.wrap(lines[0], folded_at, break_long_words=False, break_on_hyphens=False)
        head = (">" if is_folded else "|") + ("" if text.endswith("\n") else "-")
        return "\n".join([head, *(line and " " * column + line for line in lines)])

    def reworded(self, region: Region, node: Node, text: object) -> str:
        """The file with other words in a wrapped text, whose line breaks stay. Empty if more than words differ."""
        written = region.text[node.start : node.stop]
        is_wrapped = node.kind == "scalar" and node.style != "|" and "\n" in written
        if not (is_wrapped and isinstance(text, str)) or self._needs_escapes(text):
            return ""
        old, new = re.split(r"([\w.]+)", node.text), re.split(r"([\w.]+)", text)
        head, body = re.split(r"(?<=\n)", written, maxsplit=1) if node.is_block_text else ("", written)
        pieces = re.split(r"([\w.]+)", body)
        if old[::2] != new[::2] or pieces[1::2] != old[1::2]:
            return ""
        pieces[1::2] = new[1::2]
        return region.spliced(node.start, node.stop, head + "".join(pieces))

    def _needs_escapes(self, text: str) -> bool:
        return bool(re.search(self.escaped, text)) or (self.doubles_backslashes and "\\" in text)

    def _text(self, text: str, quote: str, in_brackets: bool) -> str:
        if not re.search(r"[\n\t]", text) and not self._needs_escapes(text):
            if not quote and _is_plain(text, in_brackets):
                return text
            single = "'" + text.replace("'", "''") + "'"
            if (quote == "'" or (not quote and re.search(r'["\\]', text))) and not self._needs_escapes(single):
                return single
        return re.sub(self.escaped, _escape, json.dumps(text, ensure_ascii=False))


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def _is_plain(text: str, in_brackets: bool) -> bool:
    """Whether it is that same text without quotes, to Ursid and to readers for which `no` is false."""
    kind = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    if not kind.endswith(":str") or _NUMBER.fullmatch(text) or (in_brackets and re.search(r"[,?\[\]{}]", text)):
        return False
    with suppress(UrsidError, yaml.YAMLError):
        written, meant = (f"[{text}]", [text]) if in_brackets else (text, text)
        return parse_yaml(f"a: {written}", "").data == {"a": meant}
    return False
