"""The base of what bk-dynamic writes for later jobs and builds."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """A stored object, or a part of one. Unknown fields are ignored, so a format can gain some and keep its version."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)
