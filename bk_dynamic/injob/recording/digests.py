"""Keeps secrets out of the log: names become digests, and so does a secret value wherever a path or a name has one.

A value is not just masked, as in ../masking.py, because a password such as "postgres" may also be in the name of a
module. The closing step puts back what the repository spells out anyway. This module must not import `re`.
"""

from __future__ import annotations

from _blake2 import blake2s  # What hashlib uses. hashlib itself would load OpenSSL into every Python of the job.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HIDDEN = r"\{hidden:(\d+):([0-9a-f]+)\}"  # Matches what stands in for a value: its length and its digest.
_SECRET_ENDS = "_PASSWORD _SECRET _TOKEN _PRIVATE_KEY _SSH_KEY _ACCESS_KEY _SECRET_KEY _CONNECTION_STRING _API_KEY"
_SHORTEST = 6


def digest(text: str) -> str:
    return blake2s(text.encode("utf-8", "replace"), digest_size=6).hexdigest()


class Secrets:
    """The values of all the variables that the agent redacts, and for an unusual pattern perhaps a few more."""

    def __init__(self, env: Mapping[str, str]) -> None:
        patterns = [f"*{end}" for end in _SECRET_ENDS.split()] + env.get("BUILDKITE_REDACTED_VARS", "").split(",")
        edges = {_edges(pattern.strip()) for pattern in patterns if pattern.strip()}
        ends = tuple(end for _, end in edges)
        names = (name for name in env if name.endswith(ends))
        values = {env[name] for name in names if any(name.startswith(a) and name.endswith(b) for a, b in edges)}
        # The step's own `secrets` are named in JSON, and `json` would import `re`.
        values |= {env[name] for name in env.get("BUILDKITE_SECRETS_CONFIG", "").split('"') if name in env}
        self._values = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            if value in text:
                return f"{{hidden:{len(value)}:{digest(value)}}}".join(map(self.hide, text.split(value)))
        return text


def _edges(pattern: str) -> tuple[str, str]:
    """Return the text before a pattern's first wildcard, and that after its last."""
    parts = pattern.translate(str.maketrans("?[]", "***")).split("*")
    return parts[0], parts[-1]
