"""The base of what bk-dynamic writes for later jobs and builds."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

DAMAGED, NEWER = "is damaged", "is from a newer bk-dynamic"


class Stored(BaseModel):
    """A stored object, or a part of one. Unknown fields are ignored, so a format can gain some and keep its version."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class UnreadableError(ValueError):
    """Its text completes "the object ...", as DAMAGED and NEWER do."""


_Stored = TypeVar("_Stored", bound=Stored)


def read_stored(model: type[_Stored], data: bytes) -> _Stored:
    """Read JSON into a model whose `format` and `version` are literals. Raises UnreadableError."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        wrong = {problem["loc"]: problem["input"] for problem in error.errors(include_url=False)}
        is_newer = ("format",) not in wrong and isinstance(wrong.get(("version",)), int)
        raise UnreadableError(NEWER if is_newer else DAMAGED) from None
