"""How long each step's jobs really took, from builds as Buildkite's REST API describes them."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.rest_jobs import moment


def minutes_by_step(builds: Iterable[dict[str, Any]]) -> dict[str, float]:
    """The minutes of all of a step's jobs together: the median over the builds in which they all passed.

    A step is known by its key, or by its label if it has none.
    """
    samples: dict[str, list[float]] = defaultdict(list)
    for build in builds:
        steps: dict[str, list[float | None]] = defaultdict(list)
        for job in as_list(build.get("jobs")):
            if isinstance(job, dict) and job.get("type") == "script" and not job.get("retried"):
                steps[str(job.get("step_key") or job.get("name"))].append(_minutes(job))
        for name, jobs in steps.items():
            if None not in jobs:
                samples[name].append(sum(filter(None, jobs)))
    return {name: median(minutes) for name, minutes in samples.items()}


def _minutes(job: dict[str, Any]) -> float | None:
    """None unless it passed, since a job that failed or was cancelled stopped early."""
    start, end = moment(job.get("started_at")), moment(job.get("finished_at"))
    return (end - start) / 60 if job.get("state") == "passed" and start and end and end >= start else None
