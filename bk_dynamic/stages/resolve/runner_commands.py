"""Where a shard's placeholders, such as `{{files}}`, stand in a step's commands, as the shell sees it."""

import re
import shlex
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from bk_dynamic.model.runners import LISTS, PACKAGES, SHARD_PLACEHOLDER
from bk_dynamic.stages.resolve.placeholders import leave_quotes
from bk_dynamic.syntax.interpolation import splice

COMMENT = "#"
_PLACEHOLDER = re.compile(SHARD_PLACEHOLDER)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)['"]?(.*\n)(?:.*\n)*?\t*\1\n""")
_SECOND_SHELL = re.compile(r"(?:^|[;&|(\n]|\b(?:then|do|else) )[ \t]*(?:eval|ssh) (?:\\\n|[^;&|\n])*\Z")
_GO_PROGRAM = re.compile(
    r"""(?<![^\s;&|('"])(?:[\w./~${}-]*/)?"""
    r"(?:(?:go[\d.]*|richgo) +(?:(?:run|tool) +\S+|-C|test|vet|build|install|generate|list)|gotestsum)(?=[ =])"
)
_BETWEEN_WORDS = " \t\n;&|()<>"


class Spot(NamedTuple):
    number: int  # From 0, in the order of the commands.
    name: str
    quote: str  # The one that is open here; or ` or << or COMMENT.
    is_word: bool  # Nothing is joined to it.
    read_again: bool  # It stands outside quotes, but `eval` or `ssh` hands it to a second shell.
    nested: bool  # It stands in quotes that are themselves in quotes.

    @property
    def is_list(self) -> bool:
        return self.name in LISTS

    @property
    def fault(self) -> str | None:
        """The rest of a message, if a value cannot be put here."""
        if self.quote == COMMENT:
            return None
        if self.quote not in ("", "'", '"'):
            return "stands in a here-document or backticks, or after a backslash; move it out, or use $$(...)"
        if self.name == PACKAGES:  # One plain word stands for them until the Go command starts.
            return None
        if self.is_list and self.nested:
            return "stands in quotes within quotes, where file names cannot be kept as text; remove the inner ones"
        if self.is_list and not (self.quote or self.is_word):
            return "is joined to other text, which would take only its first name; put a space on each side"
        return None


def spots_in(commands: Sequence[str]) -> list[Spot]:
    """Find the placeholders. Buildkite runs a list of commands as one script, so a quote may span several."""
    script = "\n".join(commands)
    matches = enumerate(_PLACEHOLDER.finditer(script))
    return [_spot(number, match[1], script[: match.start()], script[match.end() :]) for number, match in matches]


def go_program_starts(command: str) -> list[int | None]:
    """Return, for each {{packages}} of a command, where the Go program that takes it starts, if one does."""
    starts: list[int | None] = []
    for match in (match for match in _PLACEHOLDER.finditer(command) if match[1] == PACKAGES):
        before = command[: match.start()].replace("\\\n", "  ")
        programs = list(_GO_PROGRAM.finditer(before, before.rfind("\n") + 1))
        if leave_quotes(before) != COMMENT:
            starts.append(programs[-1].start() if programs else None)
    return starts


def filled(commands: Sequence[str], text_for: Callable[[Spot], str]) -> list[str]:
    """Replace each placeholder by `text_for` it, which is already written for the agent."""
    spots, position = spots_in(commands), count()
    result = []
    for command in commands:
        parts = _PLACEHOLDER.split(command)  # Each odd one is a placeholder's name.
        parts[1::2] = [text_for(spots[next(position)]) for _ in parts[1::2]]
        result.append(splice(*parts))
    return result


def _spot(number: int, name: str, before: str, after: str) -> Spot:
    before = _HERE_DOCUMENT.sub(r"\2", before)
    quote = leave_quotes(before)
    is_word = before[-1:] in _BETWEEN_WORDS and after[:1] in _BETWEEN_WORDS
    read_again = not quote and _SECOND_SHELL.search(before[-2000:]) is not None
    return Spot(number, name, quote, is_word, read_again, quote in ("'", '"') and _is_nested(before, quote))


def _is_nested(before: str, quote: str) -> bool:
    try:
        word = shlex.split(before + quote, comments=True)[-1]
    except ValueError:  # It does not follow $(...), whose quotes start afresh.
        word = before.rpartition(quote)[2]
    return leave_quotes(word) != ""
