"""Asks Buildkite how the steps of a build ended: with a token in one call, and otherwise step by step."""

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.history.endings import Endings, outcome_of
from bk_dynamic.history.summary import Summary
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.plan import CLOSING_KEY
from bk_dynamic.shards.closing import EarlierShards

_AT_ONCE = 8
_OWN_SECONDS, _OTHER_SECONDS = 120, 10  # For one build.


class Buildkite(NamedTuple):
    agent: Agent
    rest: Rest

    def about_this_build(self, number: int, build_id: str, steps: Collection[str]) -> Endings:
        evidence = self._ask(number, build_id, steps, _OWN_SECONDS)
        errored = (step for step, outcome in evidence.outcomes.items() if outcome == "errored")
        canceled = {step: "canceled" for step in errored if self.agent.step_attribute(step, "state") == "canceled"}
        return evidence._replace(outcomes={**evidence.outcomes, **canceled})

    def about_another_build(self, summary: Summary, steps: Collection[str]) -> Endings:
        """Ask about a build that has not closed, and fetch the journals of its failed steps."""
        build = summary.build
        evidence = self._ask(build.number, build.id, steps, _OTHER_SECONDS)
        # Most such builds were cancelled, which the agent does not tell from a timeout.
        outcomes = {step: "canceled" if said == "errored" else said for step, said in evidence.outcomes.items()}
        evidence, tests, earlier = evidence._replace(outcomes=outcomes), {}, EarlierShards(self.agent)
        with suppress(UserError):
            for run in summary.runs:
                if run.step in steps and outcome_of(run.step, evidence) == "failed":
                    tests[run.step] = earlier.closed_step(build.id, run.step, run.jobs, "hard_failed")
        return evidence._replace(tests=tests)

    def closing_state(self, summary: Summary) -> str | None:
        """Return the state of another build's closing step, or None if Buildkite does not say."""
        return self.agent.step_attribute(CLOSING_KEY, "state", summary.build.id)

    def _ask(self, number: int, build_id: str, steps: Collection[str], seconds: float) -> Endings:
        jobs, deadline = self.rest.jobs_by_step(number, build_id), time.monotonic() + seconds

        def outcome(step: str) -> str:
            with suppress(ProcessError):
                if (left := deadline - time.monotonic()) > 0:
                    return self.agent.outcome(step, build_id, left)
            return ""

        unknown = [step for step in steps if step not in jobs]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return Endings(dict(zip(unknown, pool.map(outcome, unknown), strict=True)), jobs)
