"""JSON as Go's encoding/json writes it. Bruin is written in Go, and some assets compare the text."""

import json
import math
import re
from decimal import Decimal
from typing import Any

_ESCAPES = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"})


def go_json(value: Any) -> str:
    """No spaces, and keys in sorted order."""
    if isinstance(value, dict):
        return go_struct({str(key): value[key] for key in sorted(value, key=str)})
    if isinstance(value, list):
        return "[" + ",".join(map(go_json, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        if value == 0 or 1e-6 <= abs(value) < 1e21:
            return f"{Decimal(repr(value)).normalize():f}"
        return re.sub("e-0", "e-", repr(value))
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPES)


def go_struct(fields: dict[str, Any]) -> str:
    """The fields keep their order."""
    return "{" + ",".join(f"{go_json(name)}:{go_json(value)}" for name, value in fields.items()) + "}"
