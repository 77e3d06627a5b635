"""What a shard writes down for the closing step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

from bk_dynamic.model.keys import digest, slug

RECORDS = ".bk-dynamic-shards"  # The folder that holds them, in the job's first folder.
Outcome = Literal["passed", "failed", "skipped", "unfinished"]
PASSED: Final = "passed"
FAILED: Final = "failed"
SKIPPED: Final = "skipped"
UNFINISHED: Final = "unfinished"  # The job ended during the test.


def records_name(key: str) -> str:
    """Return what the names of a step's records start with."""
    return f"{slug(key, 40)}-{digest(key)}"


class Result(NamedTuple):
    start: float
    seconds: float
    outcome: Outcome
    why: str = ""  # The reason that a test gave for skipping itself.
    reran: bool = False  # It failed first, and a plugin ran it again.
    message: str = ""  # The first lines of its failure, with secrets masked.
    shared_seconds: float = 0.0  # The part of its time that went on fixtures which other tests use too.


@dataclass(frozen=True)
class ShardJournal:
    """One pytest run in one attempt of one shard."""

    build: str
    job: str
    step: str
    count: int
    index: int
    attempt: int
    job_began: float
    began: float
    ended: float  # For a run that was killed, its last sign of life.
    status: int | None  # None if it was killed.
    # Each test that the command selects, with its shard if that is known. None if pytest did not get that far.
    collected: Mapping[str, int | None] | None
    ran: Mapping[str, Result] = field(default_factory=dict)
    collected_at: float | None = None
    command: str = ""  # Equal for the same command in any shard or attempt.
    left_out: Sequence[str] = ()  # They passed in an earlier attempt.
    reuse_as: str = ""  # Under `reuse: tests`, the command's name in every build.
    reused: Sequence[str] = ()  # Nothing that they touched has changed. Under `shadow` they ran all the same.
    broken: Sequence[str] = ()  # Files that could not be collected.
    why_broken: Mapping[str, str] = field(default_factory=dict)
    shared_setup: Mapping[str, float] = field(default_factory=dict)  # Seconds, by the group of tests that shares them.

    @property
    def kept(self) -> set[str]:
        """The tests that this shard took for its own, whether or not it got to them."""
        return {test for test, shard in (self.collected or {}).items() if shard == self.index} | self.ran.keys()


class Attempt(NamedTuple):
    """One job of a shard."""

    runs: Sequence[ShardJournal]  # In order, and never empty.

    @property
    def first(self) -> ShardJournal:
        return self.runs[0]

    @property
    def ended(self) -> float:
        return self.runs[-1].ended

    @property
    def name(self) -> str:
        return f"{self.first.step} shard {self.first.index + 1}/{self.first.count}"

    @property
    def deciding(self) -> list[ShardJournal]:
        """The runs, less any that failed and was repeated, as in a retry loop."""
        last = {run.command: run for run in self.runs}
        return [run for run in self.runs if run.status == 0 or not run.command or last[run.command] is run]

    @property
    def failed(self) -> bool:
        return any(run.status != 0 for run in self.deciding)


Shards = Mapping[int, Sequence[Attempt]]  # Each shard's attempts, oldest first.
