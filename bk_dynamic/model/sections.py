"""What the models of the user's files are built from."""

from typing import Annotated, Any

from bk_dynamic.model.checked import Before, Checked
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.scalars import as_text

_NUMBERS = (int, float)


class Section(Checked):
    """Part of a user's file."""

    OTHER_FIELDS = "forbid"


class OpenSection(Checked):
    """A part that may also hold any of Buildkite's fields."""

    OTHER_FIELDS = "allow"

    @property
    def others(self) -> dict[str, Any]:
        """The fields that it does not name."""
        return {name: value for name, value in vars(self).items() if name not in type(self).FIELDS}


class Shown:
    """In `Annotated`: what the config's JSON Schema says of the field, in place of its type."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema


def _text(value: Any) -> Any:
    return as_text(value) if isinstance(value, _NUMBERS) else value


def _variable(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("a variable holds text, not a list or a mapping; quote the value")
    return value


def _entries(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError("expected a path, a registry key or a list of them")
    return value


_STRING_OR_LIST = {"anyOf": [{"type": "string"}, {"type": "array"}]}
Text = Annotated[str, Before(_text)]
Words = Annotated[list[Text], Before(as_list), Shown(_STRING_OR_LIST)]
Env = Annotated[dict[str, Annotated[Any, Before(_variable)]], Before(lambda value: value or {})]
# Kept as written, so that every entry still has its line.
Paths = Annotated[Any, Before(_entries), Shown(_STRING_OR_LIST)]
