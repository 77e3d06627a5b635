"""Hides the values of the variables that the agent redacts in its log, in text that leaves a job by another way."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from urllib.parse import quote

# The agent's default `redacted-vars`, and the shortest value that it looks for. mask-report.awk has them too.
DEFAULT_PATTERNS = (
    "*_PASSWORD,*_SECRET,*_TOKEN,*_PRIVATE_KEY,*_SSH_KEY,*_ACCESS_KEY,*_SECRET_KEY,*_CONNECTION_STRING,*_API_KEY"
)
SHORTEST = 6
_STAND_IN = "{redacted:%s}"
MASKED = r"\{redacted:[^{}]+\}"  # Matches what stands in for a value.
# Where pytest shortens a value: in 'tok_1234...cdef56', and in a diff's lines, which skip what both sides share.
_CUT = re.compile(r"(\.\.\.|  [-+] )")


def secret_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that the default patterns, BUILDKITE_REDACTED_VARS or the step's `secrets` name."""
    listed = f"{DEFAULT_PATTERNS},{env.get('BUILDKITE_REDACTED_VARS', '')}"
    patterns = {pattern.strip().replace("[^", "[!") for pattern in listed.split(",")}
    patterns.update(re.findall(r'"environment_variable": *"(\w+)"', env.get("BUILDKITE_SECRETS_CONFIG", "")))
    return {
        name: value
        for name, value in sorted(env.items())
        if len(value.encode(errors="replace")) >= SHORTEST and any(fnmatchcase(name, each) for each in patterns)
    }


def without_secrets(env: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Return the variables with these names, with a stand-in for the value of each secret one."""
    own = {name: env[name] for name in (*names, "BUILDKITE_REDACTED_VARS", "BUILDKITE_SECRETS_CONFIG") if name in env}
    return own | {name: _STAND_IN % name for name in secret_variables(own)}


class Mask:
    """`Mask(os.environ)(text)` puts `{redacted:NAME}` in place of each secret value.

    The variable's name keeps two tests with different secrets apart, and keeps a test's id the same when a token
    differs from job to job. Mask a text before cutting it short.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._stand_ins: dict[str, str] = {}
        for name, value in secret_variables(env).items():
            for spelling in _spellings(value):
                self._stand_ins.setdefault(spelling, _STAND_IN % name)
        self._values = sorted(self._stand_ins, key=lambda value: (-len(value), value))
        # A stand-in matches as a whole, so masking twice changes nothing.
        self._pattern = re.compile("|".join([MASKED, *map(re.escape, self._values)]))

    def __call__(self, text: str) -> str:
        if not self._values:
            return text
        text = self._pattern.sub(lambda match: self._stand_ins.get(match[0], match[0]), text)
        pieces = _CUT.split(text)
        for cut in range(1, len(pieces), 2):
            pieces[cut - 1] = self._without_part(pieces[cut - 1], at_end=True)
            pieces[cut + 1] = self._without_part(pieces[cut + 1], at_end=False)
        return "".join(pieces)

    def _without_part(self, text: str, at_end: bool) -> str:
        """Mask the longest part of a value that starts the text, or ends it."""
        longest, stand_in = SHORTEST - 1, ""
        for value in self._values:
            while longest < len(text) and (text[-longest - 1 :] if at_end else text[: longest + 1]) in value:
                longest, stand_in = longest + 1, self._stand_ins[value]
        if not stand_in:
            return text
        return text[:-longest] + stand_in if at_end else stand_in + text[longest:]


def _spellings(value: str) -> set[str]:
    """Return the ways in which ids, messages and URLs write a value, and each line of one that has several."""
    spellings = {
        value,
        value.encode("unicode_escape").decode(),
        repr(value)[1:-1],
        json.dumps(value)[1:-1],
        repr(value.encode(errors="replace"))[2:-1],
        *(quote(value, safe=safe, errors="replace") for safe in ("", "/")),
        re.sub(r"[^a-zA-Z0-9_]+", "_", value),  # In the name of a generated function.
        *(line.strip() for line in value.splitlines()),
    }
    return {spelling for spelling in spellings if spelling == value or len(spelling) >= SHORTEST}
