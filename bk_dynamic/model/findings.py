"""Mistakes in the user's files, each with its place."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Finding(NamedTuple):
    place: Place
    rule: str
    message: str
    severity: str = "error"
    # What a warning is about within its step: a path, a field or a name, never prose, since lint's baselines keep it.
    # Empty if it is about the step as a whole.
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.severity}: {self.message} [{self.rule}]"

    def as_data(self) -> dict[str, str | int]:
        return {"rule": self.rule, "severity": self.severity, **self.place._asdict(), "message": self.message}


class UserError(Exception):
    """Something that the user can mend. It ends the command with a message and status 1."""


class MistakesError(UserError):
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = sorted(set(findings))
        super().__init__("\n".join(map(str, self.findings)))


class Findings:
    """Collects findings, so that one run reports them all. Repeats count once."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._seen = dict.fromkeys(findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._seen)

    def error(self, place: Place, rule: str, message: str) -> None:
        self._seen[Finding(place, rule, message)] = None

    def warn(self, place: Place, rule: str, message: str, subject: str = "") -> None:
        self._seen[Finding(place, rule, message, "warning", subject)] = None

    def extend(self, findings: Iterable[Finding]) -> None:
        self._seen.update(dict.fromkeys(findings))

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self._seen if finding.severity == "error"]

    def raise_errors(self) -> None:
        if errors := self.errors:
            raise MistakesError(errors)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # Only mistakes pay for the import.

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:200], by_lower, 1, cutoff)
    return by_lower[close[0]] if close else None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown word: the nearest choice, else a few of them."""
    known = sorted(set(choices))
    if close := nearest(word, known):
        return f'; did you mean "{close}"?'
    if otherwise or not known:
        return f"; {otherwise}" if otherwise else ""
    return f"; use one of: {', '.join(known[:12])}{', ...' if len(known) > 12 else ''}"
