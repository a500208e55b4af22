"""Data as JSON, for programs."""

import json
import math
from decimal import Decimal
from typing import Any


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


def print_json(data: object) -> None:
    print(json.dumps(_plain(data), indent=2, ensure_ascii=False))
