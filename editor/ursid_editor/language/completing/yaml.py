"""In a header, or in pipeline.yml: whether a key or a value is being typed."""

from dataclasses import replace

from ursid_editor.answers import Completion
from ursid_editor.language.completing.cursor import Cursor
from ursid_editor.language.completing.keys import keys_below
from ursid_editor.language.completing.values import values_for


def in_yaml(cursor: Cursor) -> list[Completion] | None:
    """None outside the YAML."""
    document = cursor.document
    if not ((header := document.parts.header) and cursor.is_in(header.start, header.stop)):
        return None
    if not (scalar := next((each for each in document.parts.scalars if cursor.is_in(each.start, each.end)), None)):
        return [] if not header.comments else None
    typed = cursor.since(scalar.start)
    if scalar.role == "value":
        return values_for(document, scalar.path, typed)
    path = scalar.path[:-1] if scalar.role == "key" else scalar.path
    present = {each.text for each in document.parts.scalars if each.role == "key" and each.path[:-1] == path}
    keys = [each for each in keys_below(document, path, typed) if each.label not in present]
    if scalar.role == "key":
        return keys
    keys = [replace(each, text=f"{each.label}: ") for each in keys]
    if scalar.role == "bare" and (keys or present):
        return keys
    values = values_for(document, path, typed)
    # A column is nearly always written with keys, and a dependency without.
    return [*keys, *values] if path[:1] == ("columns",) else [*values, *keys]
