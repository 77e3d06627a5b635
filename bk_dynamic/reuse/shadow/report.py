"""What `shadow: true` found in one build: the minutes that reuse would have saved, and what it would have missed."""

from collections.abc import Mapping
from typing import Literal

from bk_dynamic.model.stored import Stored
from bk_dynamic.shards.closed_step import ClosedStep

_MOST_MISSED = 50  # For each step.


class ShadowStep(Stored):
    key: str
    minutes: float  # Of its tests, or of its jobs if it has no record of tests.
    saved: float
    missed: list[str]  # Failed tests that would have been left out; the step's key if all of it would have been.
    green: bool  # Whether the step failed and would have passed.


class ShadowReport(Stored):
    format: Literal["bk-dynamic-shadow"] = "bk-dynamic-shadow"
    version: Literal[1] = 1
    build: int
    url: str
    steps: list[ShadowStep]


def judged(
    key: str, outcome: str | None, step: ClosedStep | None, whole: Mapping[str, float | None], on_default_branch: bool
) -> ShadowStep:
    """`whole` holds the steps that would have started no job, each with the minutes that the planner expected."""
    runs = [run for attempts in (step.shards.values() if step else ()) for run in attempts[-1].deciding]
    results = [
        (test, result, test in spared)
        for run in runs
        for spared in [set(run.reused)]
        for test, result in run.ran.items()
    ]
    minutes = sum(result.seconds for _, result, _ in results) / 60 if results else whole.get(key) or 0.0
    failed = [(test, spared) for test, result, spared in results if result.outcome in ("failed", "unfinished")]
    has_failed = outcome in ("hard_failed", "soft_failed")
    if key in whole:
        missed = [test for test, _ in failed] or [key] * has_failed
        return ShadowStep(key=key, minutes=minutes, saved=minutes, missed=missed[:_MOST_MISSED], green=has_failed)
    # The default branch runs every test. Its journals only name those that a pull request would have left out.
    saved = 0 if on_default_branch else sum(result.seconds for _, result, spared in results if spared) / 60
    missed = [test for test, spared in failed if spared]
    green = bool(missed) and len(missed) == len(failed)
    return ShadowStep(key=key, minutes=minutes, saved=saved, missed=missed[:_MOST_MISSED], green=green)
