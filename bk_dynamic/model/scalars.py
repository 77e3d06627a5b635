"""Values as text."""

import json
from typing import Any


def as_text(value: Any) -> str:
    """A value as the agent writes it into a variable or a command."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        return _go_float(value)
    return json.dumps(value, ensure_ascii=False)


def _go_float(value: float) -> str:
    if abs(value) < 1e6:
        return repr(value).removesuffix(".0")
    return next(text for digits in range(17) if float(text := f"{value:.{digits}e}") == value)
