"""Unquoted YAML scalars as Buildkite's parser (go-yaml v3) reads them, which is not as PyYAML does.

`no`, `on` and `12:30` are text, `010` is octal and `1e3` is a number. Dates stay text, as do `.inf` and `.nan`,
which JSON cannot carry.
"""

import math
import re
from functools import lru_cache
from typing import Any

from bk_dynamic.model.scalars import as_text

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@lru_cache(maxsize=4096)  # Field names and paths recur in every step.
def read_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if match[2] else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def read_as_written(text: str) -> Any:
    """Reads a scalar, as a number only if it is written back the same way. `3.10`, `010` and `1e3` stay text."""
    value = read_scalar(text)
    return text if type(value) in (int, float) and as_text(value) != text else value


def as_number(value: Any) -> float | None:
    """The number that a value is, or that it spells."""
    value = read_scalar(value) if isinstance(value, str) else value
    return value if type(value) in (int, float) else None
