"""The JSON form that every result shares."""

import json
from typing import Any

FORMAT_VERSION = 1


def render_json(fields: dict[str, Any]) -> str:
    return ascii_json({"version": FORMAT_VERSION, **fields})


def ascii_json(fields: dict[str, Any]) -> str:
    """ASCII only, so that no terminal acts on it either."""
    return json.dumps(fields, indent=2).replace("\x7f", "\\u007f")
