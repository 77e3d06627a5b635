"""Asks Buildkite how the steps of a build fared: with a token in one call, and otherwise step by step."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.history import FAILED, OPEN, PASSED, UNANSWERED, PastBuild, Run
from bk_dynamic.reuse.runs import by_jobs, by_outcome

_AT_ONCE = 8
_MOST_BUILDS = 10  # For the REST API, whose rate limit the whole organization shares.


class Settled(NamedTuple):
    runs: dict[Run, Run]  # Each as it was noted -> as it is now.
    refusals: list[str]


def settle(
    runs: Sequence[Run], agent: Agent, rest: Rest, ran_each_test: Callable[[Run], bool], seconds: float
) -> Settled:
    """`ran_each_test` checks a passed step that we split. It raises UserError if that cannot be told."""
    deadline, refusals = time.monotonic() + seconds, []
    builds = (
        sorted({run.build for run in runs}, key=lambda build: -build.number)[:_MOST_BUILDS] if rest.has_token else []
    )
    jobs = {build: found for build in builds if (found := _jobs_of(build, rest)) is not None}

    def unanswered(run: Run, error: UserError) -> Run:
        refusals.append(f"{run.key} in build {run.build.number}: {error}")
        return run._replace(outcome=UNANSWERED) if run.outcome == OPEN else run

    def ask(run: Run) -> Run:
        if run.build in jobs:
            return by_jobs(run, jobs[run.build], time.time())
        try:
            if (left := deadline - time.monotonic()) <= 0:
                raise ProcessError(f"the {seconds:g} s for asking were up")
            return by_outcome(run, agent.outcome(run.key, run.build.id, left), time.time())
        except ProcessError as error:
            return unanswered(run, error)

    def checked(noted: Run, run: Run) -> Run:
        try:
            if run.outcome != PASSED or not run.shards or ran_each_test(run):
                return run
            return noted if noted.outcome == FAILED else run._replace(outcome=FAILED)
        except UserError as error:
            return unanswered(noted, error)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = list(pool.map(ask, runs))
    return Settled({noted: checked(noted, run) for noted, run in zip(runs, answers, strict=True)}, refusals)


def _jobs_of(build: PastBuild, rest: Rest) -> list[dict[str, object]] | None:
    """None if the API does not say, which leaves the agent to ask."""
    with suppress(RestError):
        described = rest.build(build.number)
        if described.get("id") == build.id and described.get("jobs"):
            return [job for job in as_list(described["jobs"]) if isinstance(job, dict)]
    return None
