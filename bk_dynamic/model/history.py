"""What is remembered of earlier builds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

if TYPE_CHECKING:
    from bk_dynamic.model.recording import Records

Outcome = Literal["open", "unanswered", "passed", "failed", "cut-short", "not-due"]
OPEN: Final = "open"  # It has not finished, or nobody has asked yet.
UNANSWERED: Final = "unanswered"  # Buildkite would not say. The next build asks again.
PASSED: Final = "passed"
FAILED: Final = "failed"
CUT_SHORT: Final = "cut-short"  # Cancelled. Without a token, a timeout and a lost agent read the same.
NOT_DUE: Final = "not-due"  # A deploy that was skipped.
ENDED: Final = (PASSED, FAILED, CUT_SHORT)


class Fingerprint(NamedTuple):
    """Digests of all that a step's result is taken to depend on."""

    definition: str
    files: str
    variables: str


Fingerprints = Mapping[str, Mapping[str, Fingerprint]]  # By lane, then by the step's key in its file.
# A fingerprint's `variables` -> each variable's name -> a few digits that tell whether its value differs.
VariableNames = Mapping[str, Mapping[str, str]]


class PastBuild(NamedTuple):
    id: str
    number: int
    url: str
    commit: str
    planned: float  # Seconds since the epoch, by that agent's clock. It gives a build's age, and never its order.


class StepRun(NamedTuple):
    """One step as one build uploaded it. A ledger has tens of thousands, so it is a tuple."""

    step: str  # Its key in its file.
    key: str  # As uploaded, which differs if two lanes had different versions of it.
    fingerprint: Fingerprint
    build: PastBuild
    outcome: Outcome = OPEN
    minutes: float | None = None  # Of all its jobs together.
    revision: int = 0  # How often its outcome has changed.
    # The build number and outcome of each other run that had ended when this one was planned, and so came before it.
    # One that was still open is listed only if a concurrency group makes this one wait for it.
    after: tuple[tuple[int, Outcome], ...] = ()
    shards: int = 0  # If we split it, in which case a pass counts only once each test is known to have run.
    conditional: bool = False  # Buildkite alone decided whether to start it.
    offered: bool = False  # It starts only if someone presses its button.
    retryable: bool = False  # Its jobs may be retried after they have passed.
    unverified: bool = False  # Its commit could not be shown to be in the default branch.
    deploys: bool = False
    up_to_date: bool = False  # This deploy was known not to be due at this commit.
    deferred: bool = False  # The build put it off, or would have but for `defer.shadow`.

    @property
    def identity(self) -> tuple[str, str, Fingerprint]:
        return self.build.id, self.key, self.fingerprint

    @property
    def is_only_offered(self) -> bool:
        """Whether, as far as is known, nobody has pressed its button."""
        return self.offered and self.outcome == OPEN

    def came_after(self, other: "StepRun") -> bool:
        """Whether the other run is known to have ended, as it now stands, before this one began."""
        queued_behind = (other.build.number, OPEN) in self.after and other.revision <= 1  # A retry loses its place.
        return queued_behind or (other.build.number, other.outcome) in self.after


def newest_first(runs: Iterable[StepRun]) -> list[StepRun]:
    return sorted(runs, key=attrgetter("build.number"), reverse=True)


class PlannedSweep(NamedTuple):
    """A build that uploaded the whole of a sweep's lane."""

    lane: str
    build: PastBuild


@dataclass(frozen=True)
class Ledger:
    """What the builds of one branch or pull request have noted."""

    runs: Sequence[StepRun] = ()
    sweeps: Sequence[PlannedSweep] = ()
    variables: VariableNames = field(default_factory=dict)
    # Something that builds up to this number noted is lost. It may have been a failure, so their passes do not count.
    lost_through: int = -1
    forgotten_through: Mapping[str, int] = field(default_factory=dict)  # The same for single steps, after pruning.

    @cached_property
    def by_step(self) -> Mapping[str, list[StepRun]]:
        """Each step's runs, newest first."""
        grouped: dict[str, list[StepRun]] = {}
        for run in newest_first(self.runs):
            grouped.setdefault(run.step, []).append(run)
        return grouped

    def trusts(self, step: str, build: PastBuild) -> bool:
        """Whether every failure that could cancel a pass of this step in this build is still known."""
        return build.number > max(self.lost_through, self.forgotten_through.get(step, -1))


class Commits:
    """What git says of the build's commit and its branch. Here it is the branch's last, and nothing more is known."""

    def is_in_branch(self) -> bool | None:
        """Whether the remote's branch holds the commit. None if git could not be asked."""
        return True

    def touched_since(self, commit: str) -> Collection[str] | None:
        """List the files that any commit after that one touched. None if the build's does not descend from it."""
        return ()

    def last(self, most: int) -> Sequence[str]:
        """List the build's commit and the first parents before it, newest first. There are fewer if git lacks some."""
        return ()

    def touched_later(self) -> Collection[str]:
        """List the files that the branch's commits after the build's touched."""
        return ()


class History(NamedTuple):
    now: float
    fingerprints: Fingerprints  # Of this build's steps.
    own: Ledger = Ledger()
    shared: Ledger = Ledger()  # The default branch's, unless that is its own.
    on_default_branch: bool = False
    off: str = ""  # Why no step is reused in this build, if none is.
    tests: "Records | None" = None  # Under `reuse: tests`.
    variables: VariableNames = {}  # Those of `fingerprints`.
    has_store: bool = True  # Without one, only deploys are remembered, in builds' meta-data.
    unreadable: bool = False  # Earlier builds may have noted anything, since their ledger could not be had.
    unwritable: bool = False  # Later builds will not hear of this one.
    commits: Commits = Commits()

    def fingerprint_of(self, lanes: Sequence[str], step: str) -> Fingerprint | None:
        """Return the step's fingerprint in the first of these lanes that has it. Lanes that share a step agree."""
        return next((found for lane in lanes if (found := self.fingerprints.get(lane, {}).get(step))), None)
