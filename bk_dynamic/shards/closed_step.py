"""What the closing step found out about a sharded step."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.shards.journal import Mishap, Shards, Skip


class Faults(NamedTuple):
    lost: list[str]
    doubled: list[str]
    unchecked: list[str]  # Their shard failed before it said whether it has them.


class ClosedStep(NamedTuple):
    key: str
    timings_key: str
    planned: int  # The number of shards.
    outcome: str  # Buildkite's: passed, soft_failed, hard_failed, errored, or neutral if it was skipped.
    shards: Shards
    faults: Faults
    tests: Mapping[str, str]  # How each test ended.
    mishaps: Sequence[Mishap]
    skips: Sequence[Skip]

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def ran_each_test(self) -> bool:
        return not (self.faults.lost or self.faults.unchecked or any(skip.needs for skip in self.skips))

    @property
    def holds_the_build(self) -> bool:
        """It keeps the build red, until someone retries it."""
        return self.outcome in ("hard_failed", "errored")

    @property
    def silent(self) -> list[int]:
        """The shards that left no record, numbered from 1."""
        return [index + 1 for index in range(self.planned) if index not in self.shards]
