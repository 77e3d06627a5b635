"""What is remembered of earlier builds."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bk_dynamic.model.recording import Records

OPEN = "open"  # It has not finished, or nobody has asked yet.
PASSED, FAILED = "passed", "failed"
UNANSWERED = "unanswered"  # Buildkite would not say. Never stored, so that the next build asks again.


class Fingerprint(NamedTuple):
    """Digests of all that a step's result is taken to depend on."""

    definition: str
    files: str
    variables: str


Fingerprints = Mapping[str, Mapping[str, Fingerprint]]  # By lane, then by the step's key in its file.


class PastBuild(NamedTuple):
    id: str
    number: int
    url: str
    commit: str
    planned: float  # Seconds since the epoch.


class Run(NamedTuple):
    """One step as one build uploaded it."""

    step: str  # Its key in its file.
    key: str  # As uploaded, which differs if two lanes had different versions of it.
    fingerprint: Fingerprint
    build: PastBuild
    shards: int = 0  # If we split it, in which case a pass counts only once each test is known to have run.
    conditional: bool = False  # Buildkite alone decided whether to start it.
    outcome: str = OPEN
    settled: float = 0.0  # The outcome came about no later than this.
    minutes: float | None = None  # Of all its jobs together.


class Planned(NamedTuple):
    """A build that uploaded the whole of a sweep's lane."""

    lane: str
    build: PastBuild


class Ledger(NamedTuple):
    """What the builds of one branch or pull request have noted."""

    runs: Sequence[Run] = ()
    planned: Sequence[Planned] = ()
    void_before: float = 0.0  # Something noted up to then is lost. It may have been a failure.
    covers: Sequence[str] = ()  # The store's objects that need not be read beside this one.


class History(NamedTuple):
    now: float
    fingerprints: Fingerprints  # Of this build's steps.
    own: Ledger = Ledger()
    shared: Ledger = Ledger()  # The default branch's, unless that is its own.
    on_default_branch: bool = False
    off: str = ""  # Why no step is reused in this build, if none is.
    ancestors: Collection[str] = ()  # Of the commits that deploys ran at, those that this one descends from.
    tests: "Records | None" = None  # Under `reuse: tests`.

    def fingerprint_of(self, lanes: Sequence[str], step: str) -> Fingerprint | None:
        """Lanes that share a step agree on it."""
        return next((found for lane in lanes if (found := self.fingerprints.get(lane, {}).get(step))), None)
