"""Jobs as the REST API lists them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from bk_dynamic.model.documents import as_list


@dataclass(frozen=True)
class RestJob:
    """Times are seconds since the epoch, by Buildkite's clock."""

    id: str
    kind: str  # script, trigger, manual or waiter.
    step_key: str
    name: str
    state: str
    retried: bool  # A later attempt has taken its place.
    soft_failed: bool
    ready: float | None  # When it could have started.
    started: float | None
    finished: float | None
    described: Mapping[str, Any]  # All that the API said of it.

    @property
    def was_turned_off(self) -> bool:
        """Whether `skip` or `if` kept it from running. The API calls such a job broken."""
        return self.state in ("broken", "skipped")

    @property
    def minutes(self) -> float | None:
        if self.started is None or self.finished is None or self.finished < self.started:
            return None
        return (self.finished - self.started) / 60


def jobs_of(build: Mapping[str, Any]) -> list[RestJob]:
    return [
        RestJob(
            id=str(job.get("id")),
            kind=str(job.get("type")),
            step_key=str(job.get("step_key") or ""),
            name=str(job.get("name") or ""),
            state=str(job.get("state")),
            retried=bool(job.get("retried")),
            soft_failed=bool(job.get("soft_failed")),
            ready=moment(job.get("runnable_at")) or moment(job.get("scheduled_at")),
            started=moment(job.get("started_at")),
            finished=moment(job.get("finished_at")),
            described=job,
        )
        for job in as_list(build.get("jobs"))
        if isinstance(job, dict)
    ]


def total_minutes(jobs: Sequence[RestJob]) -> float | None:
    """Add up the jobs' minutes. None unless each job's are known."""
    known = [job.minutes for job in jobs if job.minutes is not None]
    return sum(known) if len(known) == len(jobs) else None


def moment(text: Any) -> float | None:
    try:
        return datetime.fromisoformat(re.sub(" ?(Z|UTC)$", "+00:00", text)).timestamp()
    except (TypeError, ValueError):
        return None
