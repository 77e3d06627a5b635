"""A step's text once the agent and Buildkite have filled in their variables."""

import re
from collections.abc import Mapping

from bk_dynamic.injob.masking import without_secrets
from bk_dynamic.syntax.interpolation import Reference, as_written, interpolate, pieces
from bk_dynamic.syntax.shell.expansion import UNKNOWN

_MATRIX = re.compile(r"\{\{ *matrix[\w.-]* *\}\}")


def after_upload(text: str, env: Mapping[str, str]) -> str:
    """The text as the job gets it. What the agent or Buildkite fills in, and we cannot, is marked unknown.

    Plans quote commands, so a secret variable is filled in with a stand-in.
    """
    if "$" not in text:
        return _MATRIX.sub(UNKNOWN, text)
    env = without_secrets(env, re.findall(r"\w+", text))
    parts = (
        UNKNOWN if isinstance(piece, Reference) and piece.name not in env else interpolate(as_written(piece), env)
        for piece in pieces(text)
    )
    return _MATRIX.sub(UNKNOWN, "".join(parts))
