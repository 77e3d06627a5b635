"""The cheaper ways to run a sweep: its lowest points alone, or a canary first. Neither touches a variant."""

from collections.abc import Sequence

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.stages.matching import fields_match
from bk_dynamic.sweeps.jobs import Job, Likeness, rank


def lowest(jobs: Sequence[Job], sweep: Sweep) -> list[Job]:
    """Of the jobs that differ only on their axes, even across rows and keys, the lowest. The first wins a tie."""
    likeness = Likeness(sweep)
    best: dict[str, Job] = {}
    for job in jobs:
        axes = [] if job.variant else _trimmed_axes(job, sweep)
        cut = {name: [min(job.fields[name], key=rank)] for name in axes if isinstance(job.fields[name], list)}
        # A job that holds a whole list stands for its row, so it is cut short and never dropped.
        kind = job.step_key if cut or not axes else likeness.apart_from(job, axes)
        if kind not in best or _cost(job, sweep) < _cost(best[kind], sweep):
            best[kind] = job.having(cut)
    kept = {job.step_key: job for job in best.values()}
    return [kept[job.step_key] for job in jobs if job.step_key in kept]


def canary(jobs: Sequence[Job], sweep: Sweep) -> Job | None:
    candidates = [job for job in jobs if not job.variant and fields_match(sweep.canary, job.get)]
    return min(candidates, key=lambda job: _cost(job, sweep), default=None)


def _trimmed_axes(job: Job, sweep: Sweep) -> list[str]:
    return [
        name
        for name, axis in sweep.axes.items()
        if axis.keep_all_when is None or not fields_match(axis.keep_all_when, job.get)
    ]


def _cost(job: Job, sweep: Sweep) -> list[float]:
    return [sum(map(rank, as_list(job.fields[name]))) for name in sweep.axes]
