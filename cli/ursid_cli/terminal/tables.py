"""Rows, as a table for people or as JSON or CSV for programs."""

import csv
import json
import math
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

Rows = Sequence[Sequence[Any]]


def _plain(value: Any) -> Any:
    """The value in the terms that JSON has. A decimal keeps its digits as text."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, bytes | memoryview):
        return f"\\x{value.hex()}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    is_native = value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    return value if is_native else str(value)


def _cell(value: Any) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def print_json(data: object) -> None:
    print(json.dumps(_plain(data), indent=2, ensure_ascii=False))


def print_csv(columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(["" if value is None else _cell(value) for value in row] for row in rows)


def print_table(columns: Sequence[str], rows: Rows, types: Sequence[str] = ()) -> None:
    from rich.cells import cell_len

    def shown(value: Any) -> str:
        return "NULL" if value is None else "".join(c if c.isprintable() else repr(c)[1:-1] for c in _cell(value))

    headings = [columns, types] if types else [columns]
    lines = [[shown(value) for value in row] for row in (*headings, *rows)]
    widths = [max(cell_len(cell) for cell in column) for column in zip(*lines, strict=True)]
    is_number = [any(type(row[at]) in (int, float, Decimal) for row in rows) for at in range(len(columns))]
    lines.insert(len(headings), ["─" * width for width in widths])
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print(
            "  ".join(
                gap + cell if right else cell + gap for cell, gap, right in zip(line, gaps, is_number, strict=True)
            ).rstrip()
        )
