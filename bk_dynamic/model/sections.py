"""What the models of the user's files are built from."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.paths import PACKAGE_KINDS
from bk_dynamic.model.scalars import as_text

_NUMBERS = (int, float)


class Section(BaseModel):
    """Part of a user's file. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False, extra="forbid")


class OpenSection(Section):
    """Part of a user's file that may also hold any of Buildkite's fields."""

    model_config = ConfigDict(extra="allow")

    @property
    def others(self) -> dict[str, Any]:
        """The fields that the model does not name."""
        return self.model_extra or {}


def _text(value: Any) -> Any:
    return as_text(value) if isinstance(value, _NUMBERS) else value


def _variable(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("a variable holds text, not a list or a mapping; quote the value")
    return value


def _entries(value: Any) -> Any:
    if isinstance(value, dict) and value.keys().isdisjoint(PACKAGE_KINDS):
        raise ValueError("expected a path, a registry key, {go: ...}, {workspace: ...} or a list of them")
    return value


_STRING_OR_LIST = {"anyOf": [{"type": "string"}, {"type": "array"}]}
Text = Annotated[str, BeforeValidator(_text)]
Words = Annotated[list[Text], BeforeValidator(as_list), WithJsonSchema(_STRING_OR_LIST)]
Env = Annotated[dict[str, Annotated[Any, BeforeValidator(_variable)]], BeforeValidator(lambda value: value or {})]
# Kept as written, so that every entry still has its line.
Paths = Annotated[Any, BeforeValidator(_entries), WithJsonSchema({"type": ["string", "array", "object"]})]
