"""Reads the baselines and inventories that users keep in files."""

import json
from typing import TypeVar

from bk_dynamic.model import limits
from bk_dynamic.model.findings import Finding, MistakesError, Place
from bk_dynamic.model.stored import NEWER, Stored, UnreadableError, read_stored
from bk_dynamic.syntax.text import decode

_Stored = TypeVar("_Stored", bound=Stored)


def read_json_file(model: type[_Stored], data: bytes, file: str, maker: str) -> _Stored:
    """Read a file into its model, or raise a mistake that names `maker`, the command that writes such files."""
    text = decode(data, file, limits.BULK_BYTES)
    try:
        return read_stored(model, text.encode(errors="replace"))
    except UnreadableError as error:
        fix = "upgrade bk-dynamic" if str(error) == NEWER else f"write it again with `{maker}`"
        place, cause = Place(file), f"the file {error}"
    try:
        json.loads(text)  # Only to find the line, as of a merge conflict's marker.
    except (ValueError, RecursionError) as error:
        place, cause = (
            Place(file, getattr(error, "lineno", 1)),
            f"this is not JSON ({getattr(error, 'msg', 'too deep')})",
        )
    raise MistakesError([Finding(place, "bad-value", f"{cause}; {fix}")])
