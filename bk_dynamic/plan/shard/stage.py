"""Each step as jobs: its commands put together, its priority, and its shards."""

from dataclasses import replace

from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.stages import Linked, Sharded
from bk_dynamic.plan.shard.jobs import as_jobs, join_step


def shard(inputs: Inputs, linked: Linked) -> Sharded:
    joins = [join_step(join, inputs) for join in linked.joins]
    sharded = Sharded([as_jobs(item, inputs) for item in linked.steps], joins, None, ())
    if any(item.step.sharding for item in linked.steps):
        sharded = _split(inputs, linked, sharded)
    return sharded._replace(steps=[_traced(step, inputs) for step in sharded.steps])


def _split(inputs: Inputs, linked: Linked, whole: Sharded) -> Sharded:
    from bk_dynamic.plan.shard.closing import closing_step
    from bk_dynamic.plan.shard.steps import Sharder

    sharder = Sharder(inputs)
    steps = [sharder.split(item.step, planned) for item, planned in zip(linked.steps, whole.steps, strict=True)]
    closing = closing_step(steps, inputs)
    return whole._replace(steps=steps, closing=closing, findings=tuple(sharder.findings))


def _traced(step: PlannedStep, inputs: Inputs) -> PlannedStep:
    if step.body is None or step.kind != "command" or not inputs.planner.step_env:
        return step
    return replace(step, body=step.body | {"env": {**inputs.planner.step_env, **step.body.get("env", {})}})
