"""`match:` in hardware rules, priority rules and sweeps."""

from collections.abc import Callable, Mapping
from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.globs import name_matches
from bk_dynamic.syntax.scalars import as_number

Lookup = Callable[[str], Any]


def fields_match(wanted: Mapping[str, Any], lookup: Lookup) -> bool:
    """Whether every field has its value: null is absent, false may be absent, a list is any of, and * is any text."""
    for name, value in wanted.items():  # noqa: SIM110  (all() over a generator doubles the cost of hardware rules)
        if not value_matches(value, lookup(name)):
            return False
    return True


def value_matches(wanted: Any, actual: Any) -> bool:
    if type(wanted) is str and type(actual) is str:
        return name_matches(wanted, actual)
    if isinstance(wanted, list):
        return any(value_matches(choice, actual) for choice in wanted)
    if wanted is None or actual is None:
        return actual is None and (wanted is None or wanted is False)
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and fields_match(wanted, actual.get)
    if type(wanted) in (int, float) and type(actual) is str and as_number(actual) == wanted:
        return True  # A catalog keeps `0.80` as text, where the config reads it as a number.
    return any(name_matches(as_text(wanted), as_text(value)) for value in as_list(actual))
