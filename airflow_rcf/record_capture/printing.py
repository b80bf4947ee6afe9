"""JSON laid out for people to read and edit."""

import json
from decimal import Decimal
from typing import Any

_WIDTH = 120


def as_json(value: Any, depth: int = 0, taken: int = 0) -> str:
    """What fits on a line stays on one. `taken` is the width of the key before it."""
    flat, indent = _flat(value), "  " * depth
    if not isinstance(value, dict | list) or len(indent) + taken + len(flat) < _WIDTH:
        return flat
    pairs = [(f"{_flat(key)}: ", item) for key, item in value.items()] if isinstance(value, dict) else None
    lines = (
        f"{indent}  {key}{as_json(item, depth + 1, len(key))}" for key, item in pairs or [("", item) for item in value]
    )
    return f"{flat[0]}\n" + ",\n".join(lines) + f"\n{indent}{flat[-1]}"


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flat(key)}: {_flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flat, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
