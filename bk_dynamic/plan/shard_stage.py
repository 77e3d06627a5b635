"""Each step as jobs: its commands put together, its priority, and its shards."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.stages import Linked, Sharded
from bk_dynamic.plan.closing_step import closing_step
from bk_dynamic.stages.jobs import as_jobs, join_step

if TYPE_CHECKING:
    from bk_dynamic.shards.pytest.steps import SkipList


def shard(inputs: Inputs, linked: Linked) -> Sharded:
    joins = [join_step(join, inputs) for join in linked.joins]
    steps, findings = [as_jobs(item, inputs) for item in linked.steps], Findings()
    if (inputs.history and inputs.history.tests) or any(
        each.step.sharding or each.step.runner or each.step.written.fields.junit for each in linked.steps
    ):
        from bk_dynamic.shards.pytest.steps import Sharder

        sharder = Sharder(inputs, _skip_lists(inputs))
        steps = [sharder.split(item.step, planned) for item, planned in zip(linked.steps, steps, strict=True)]
        findings = sharder.findings
    return Sharded([_traced(step, inputs) for step in steps], joins, closing_step(steps, inputs), tuple(findings))


def _skip_lists(inputs: Inputs) -> "Callable[[PlannedStep], SkipList] | None":
    if not (inputs.history and inputs.history.tests):
        return None
    from bk_dynamic.reuse_tests.skip_list import skip_lists

    return skip_lists(inputs.history.tests)


def _traced(step: PlannedStep, inputs: Inputs) -> PlannedStep:
    if step.body is None or step.kind != "command" or not inputs.planner.step_env:
        return step
    return replace(step, body=step.body | {"env": {**inputs.planner.step_env, **step.body.get("env", {})}})
