"""A report's model as plain data."""

from __future__ import annotations

import dataclasses
import json
from typing import Any


def to_plain(model: Any) -> dict[str, Any]:
    """The lists, dicts, strings and numbers of a dataclass's JSON."""
    plain: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(model)))
    return plain
