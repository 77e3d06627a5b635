"""What the models of the user's files are built from."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.scalars import as_text


class Section(BaseModel):
    """Part of a user's file. Validators are built on first use, to keep start-up short."""

    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


def _text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _variable(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("a variable holds text, not a list or a mapping; quote the value")
    return value


def _entries(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError("expected a path, a registry key or a list of them")
    return value


_STRING_OR_LIST = {"anyOf": [{"type": "string"}, {"type": "array"}]}
Text = Annotated[str, BeforeValidator(_text)]
Words = Annotated[list[Text], BeforeValidator(as_list), WithJsonSchema(_STRING_OR_LIST)]
Env = Annotated[dict[str, Annotated[Any, BeforeValidator(_variable)]], BeforeValidator(lambda value: value or {})]
# Kept as written, so that every entry still has its line.
Paths = Annotated[Any, BeforeValidator(_entries), WithJsonSchema(_STRING_OR_LIST)]
