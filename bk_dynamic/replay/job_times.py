"""How long each step's jobs really took, from builds as Buildkite's REST API describes them."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

from bk_dynamic.model.rest_jobs import jobs_of


def minutes_by_step(builds: Iterable[dict[str, Any]]) -> dict[str, float]:
    """The minutes of all of a step's jobs together: the median over the builds in which they all passed.

    A step is known by its key, or by its label if it has none.
    """
    samples: dict[str, list[float]] = defaultdict(list)
    for build in builds:
        steps: dict[str, list[float | None]] = defaultdict(list)
        for job in jobs_of(build):
            if job.kind == "script" and not (job.retried or job.was_turned_off):
                # A job that failed or was cancelled stopped early.
                steps[job.step_key or job.name].append(job.minutes if job.state == "passed" else None)
        for name, jobs in steps.items():
            if None not in jobs:
                samples[name].append(sum(filter(None, jobs)))
    return {name: median(minutes) for name, minutes in samples.items()}
