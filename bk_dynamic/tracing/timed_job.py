"""When each job of a build waited and ran."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bk_dynamic.shards.journal import Attempt


class Phase(NamedTuple):
    name: str  # set-up, collection or tests.
    start: float
    end: float
    run: int  # Which of the job's pytest runs it belongs to, from 0.


class JobTimes(NamedTuple):
    id: str
    name: str
    ready: float  # It could have started.
    started: float | None
    ended: float
    state: str  # In Buildkite's words; empty if it is not known.
    about: Mapping[str, Any] = {}  # What the REST API says of it. Without that, the times are estimates.
    attempt: Attempt | None = None  # What it recorded, if it is a shard.
    critical: bool = False  # The build would have ended sooner if this job had.

    @property
    def waited(self) -> float:
        return max((self.started or self.ended) - self.ready, 0.0)
