"""Asks Buildkite how the steps of a build fared: with a token in one call, and otherwise step by step."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import FAILED, OPEN, PASSED, UNANSWERED, StepRun, newest_first
from bk_dynamic.reuse.runs import by_jobs, by_outcome

_AT_ONCE = 8
_MOST_BUILDS = 10  # For the REST API, whose rate limit the whole organization shares.
_MOST_OFFERS = 200  # Few buttons are ever pressed, and a build may have thousands.


@dataclass(frozen=True)
class Settled:
    runs: list[StepRun]  # As they are now.
    refusals: list[str]


def settle(
    runs: Sequence[StepRun], agent: Agent, rest: Rest, ran_each_test: Callable[[StepRun], bool], seconds: float
) -> Settled:
    """Ask about the runs. `ran_each_test` checks a passed step that we split, or raises UserError if it cannot."""
    deadline, refusals = time.monotonic() + seconds, []
    offers = sorted(newest_first(run for run in runs if run.is_only_offered), key=lambda run: not run.deploys)
    runs = [*newest_first(run for run in runs if not run.is_only_offered), *offers[:_MOST_OFFERS]]
    builds = list(dict.fromkeys(run.build for run in runs))[:_MOST_BUILDS]
    jobs = {build: found for build in builds if (found := rest.jobs_by_step(build.number, build.id))}

    def unanswered(run: StepRun, error: UserError) -> StepRun:
        if run.is_only_offered:
            return run
        refusals.append(f"{run.key} in build {run.build.number}: {error}")
        return run._replace(outcome=UNANSWERED) if run.outcome == OPEN else run

    def ask(run: StepRun) -> StepRun:
        if run.build in jobs:
            return by_jobs(run, jobs[run.build].get(run.key, []))
        try:
            if (left := deadline - time.monotonic()) <= 0:
                raise ProcessError(f"the {seconds:g} s for asking were up")
            return by_outcome(run, agent.outcome(run.key, run.build.id, left))
        except ProcessError as error:
            return unanswered(run, error)

    def checked(noted: StepRun, run: StepRun) -> StepRun:
        try:
            is_unchecked = run.outcome == PASSED and noted.outcome != PASSED and run.shards
            return run._replace(outcome=FAILED) if is_unchecked and not ran_each_test(run) else run
        except UserError as error:
            return unanswered(noted, error)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = list(pool.map(ask, runs))
    return Settled([checked(noted, run) for noted, run in zip(runs, answers, strict=True)], refusals)
