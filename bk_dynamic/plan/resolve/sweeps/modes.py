"""The cheaper ways to run a sweep: its lowest points alone, or a canary first."""

import json
from collections.abc import Sequence
from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.plan.matching import fields_match
from bk_dynamic.plan.resolve.sweeps.catalog import Job


def lowest(jobs: Sequence[Job], sweep: Sweep) -> dict[int, Job]:
    """By position in `jobs`: of those that differ only on their axes, even across rows, the lowest."""
    best: dict[str, tuple[int, Job]] = {}
    for index, job in enumerate(jobs):
        axes = [
            name
            for name, axis in sweep.axes.items()
            if axis.keep_all_when is None or not fields_match(axis.keep_all_when, job.get)
        ]
        cut = {name: [min(job.fields[name], key=_rank)] for name in axes if isinstance(job.fields[name], list)}
        rest = {name: value for name, value in job.fields.items() if name not in axes}
        # A job that holds a whole list stands for its row, so it is cut short and never dropped.
        kind = str(index) if cut or not axes else json.dumps(rest, sort_keys=True)
        if kind not in best or _cost(job, sweep) < _cost(best[kind][1], sweep):
            best[kind] = index, job._replace(fields=job.fields | cut)
    return dict(sorted(best.values(), key=lambda pair: pair[0]))


def canary(jobs: dict[int, Job], sweep: Sweep) -> int | None:
    candidates = [index for index, job in jobs.items() if fields_match(sweep.canary, job.get)]
    return min(candidates, key=lambda index: _cost(jobs[index], sweep), default=None)


def _cost(job: Job, sweep: Sweep) -> list[float]:
    return [sum(map(_rank, as_list(job.fields[name]))) for name in sweep.axes]


def _rank(value: Any) -> float:
    """Words have no order, so the first written counts as the lowest."""
    return value if isinstance(value, int | float) else 0
