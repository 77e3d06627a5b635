"""A search for the commit that broke a step, and what its probes so far make of it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, model_validator

from bk_dynamic.model.inputs import Missed
from bk_dynamic.model.stored import Stored

Cause = Literal["commit", "flaky", "outside"]
ProbeOutcome = Literal["passed", "failed", "untestable"]  # The last: a prerequisite failed, or the step did not run.
_STALLED_SECONDS = 6 * 3600  # Nothing tells of a probe that was cancelled, but that it stays silent.
_MOST_SUSPECTS = 200


class Awaited(Stored):
    """The probe that is under way."""

    commit: str
    started_by: str  # The id of the build whose trigger step starts it.
    since: float
    is_a_repeat: bool = False  # An earlier probe of this commit never reported.


class Result(Stored):
    cause: Cause | None  # None if the search had to end with suspects.
    commit: str | None = None
    subject: str = ""
    is_merge: bool = False
    missed: Missed | None = None  # Why the commit's pull request would not have run the step.
    files: list[str] = []  # Those of the commit, if it was missed.
    suspects: list[str] = []


class Search(Stored):
    step: str  # As uploaded.
    asked: str  # Its key in its file, by which a probe asks for it.
    lane: str
    variables: str  # The digest by which the history tells kinds of build apart.
    source: str  # What started the failed build.
    build: int  # The first in which it failed.
    url: str
    began: float
    tests: list[str] = []  # Some that failed.
    # The last pass, then each first-parent commit up to the failure. Only the two ends are kept once it has a result.
    commits: list[str] = Field(min_length=2)
    unfit: list[str] = []  # Those that cannot be probed.
    probes: list[tuple[str, ProbeOutcome]] = []
    probes_left: int  # In this chain of triggered builds.
    awaited: Awaited | None = None
    result: Result | None = None
    is_mended: bool = False  # The step has passed since.

    @model_validator(mode="after")
    def _probes_its_own_commits(self) -> "Search":
        if self.result is None and not {commit for commit, _ in self.probes} <= set(self.commits):
            raise ValueError("a probe is of no commit of the search")
        return self

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.step, self.variables, self.build

    @property
    def culprit(self) -> str | None:
        return self.result.commit if self.result else None

    def is_under_way(self, now: float) -> bool:
        return self.awaited is not None and abs(now - self.awaited.since) < _STALLED_SECONDS

    def after_probe(self, outcome: ProbeOutcome) -> "Search":
        """Add how the awaited probe ended."""
        assert self.awaited
        return self.changed(probes=[*self.probes, (self.awaited.commit, outcome)], awaited=None)

    def resumed(self, probes_left: int) -> "Search":
        """Go on after a probe that never reported. A commit at which that happens twice is passed over."""
        search = self.after_probe("untestable") if self.awaited and self.awaited.is_a_repeat else self
        return search.changed(probes_left=probes_left)

    def awaiting(self, commit: str, started_by: str, now: float) -> "Search":
        awaited = Awaited(commit=commit, started_by=started_by, since=now, is_a_repeat=self.awaited is not None)
        return self.changed(awaited=awaited, probes_left=self.probes_left - 1)

    def ended(self, result: Result) -> "Search":
        return self.changed(result=result, awaited=None, commits=[self.commits[0], self.commits[-1]], unfit=[])

    def changed(self, **fields: object) -> "Search":
        return Search.model_validate(dict(self) | fields)


@dataclass(frozen=True)
class _Known:
    """Positions in the search's commits."""

    good: int
    bad: int
    unfit: set[int]
    reruns: dict[int, ProbeOutcome]  # Of `good` and `bad`, once they were neighbours.


def next_move(search: Search) -> str | Result:
    """Return the commit to probe next, or the result."""
    known = _known(search)
    if known.reruns.get(known.bad) == "passed":
        return Result(cause="flaky")
    if known.reruns.get(known.good) == "failed":
        return Result(cause="flaky" if known.good else "outside")
    if len(known.reruns) == 2:
        return Result(cause="commit", commit=search.commits[known.bad])
    if known.bad - known.good > 1:
        middle = (known.good + known.bad) / 2
        fit = (position for position in range(known.good + 1, known.bad) if position not in known.unfit)
        chosen = min(fit, key=lambda position: abs(position - middle), default=None)
    else:  # Confirm before blaming: the suspect first, and then its parent.
        needed = [position for position in (known.bad, known.good) if position not in known.reruns]
        chosen = needed[0] if known.unfit.isdisjoint(needed) else None
    if chosen is None or search.probes_left <= 0:
        return Result(cause=None, suspects=suspects(search)[:_MOST_SUSPECTS])
    return search.commits[chosen]


def suspects(search: Search) -> list[str]:
    """List the commits that the probes have not cleared, newest first."""
    known = _known(search)
    return search.commits[known.bad : known.good : -1]


def _known(search: Search) -> _Known:
    position_of = {commit: position for position, commit in enumerate(search.commits)}
    good, bad = 0, len(search.commits) - 1
    unfit = {position_of[commit] for commit in search.unfit if commit in position_of}
    reruns: dict[int, ProbeOutcome] = {}
    for commit, outcome in search.probes:
        position = position_of[commit]
        if outcome == "untestable":
            unfit.add(position)
        elif not good < position < bad:
            reruns[position] = outcome
        elif outcome == "passed":
            good = position
        else:
            bad = position
    return _Known(good, bad, unfit, reruns)
