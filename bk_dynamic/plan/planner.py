"""`plan(Inputs) -> Plan`: the one decision that the hook, `simulate`, the annotation and the spans all show."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from bk_dynamic.history.proof import proof_of
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, SKIPPED, Plan, PlannedLane, PlannedStep
from bk_dynamic.model.steps import count_jobs
from bk_dynamic.plan.decide import NOT_GATHERED, Decider
from bk_dynamic.plan.link.merging import Merged, prerequisites_first
from bk_dynamic.plan.resolve.script import assemble
from bk_dynamic.plan.shard.settings import settings_of


def plan(inputs: Inputs, phase: Callable[[str], AbstractContextManager[object]] = nullcontext) -> Plan:
    """Raises UserError, with every mistake at once, rather than return a plan that cannot be trusted.

    `phase` is entered around selecting and around sharding, for a caller that times them.
    """
    with phase("select"):
        decider = Decider(inputs.project, inputs.build, inputs.request)
        merged = prerequisites_first(decider.decide(inputs.changes), decider.findings)
        decider.warn_if_idle(inputs.build)
        steps = {item: describe(item, inputs) for item in merged}
    with phase("shard"):
        closing = _shard(steps, inputs, decider.findings)
    for step in steps.values():
        if step.body is not None and step.kind == "command" and inputs.planner.step_env:
            step.body["env"] = {**inputs.planner.step_env, **step.body.get("env", {})}
    decider.raise_mistakes()
    lanes = [
        PlannedLane(
            name,
            rule is not None,
            why,
            inputs.changes.get(name) if rule else None,
            proof_of(decider.reach(name)) if rule and rule.groups is None and not inputs.request.only else None,
        )
        for name, (rule, why) in decider.triggers.items()
    ]
    return Plan(
        inputs.build,
        lanes,
        list(steps.values()),
        _unwatched(decider, inputs),
        decider.warnings(),
        _notify(decider, merged),
        inputs.project.config.limits,
        decider.definitions.pipeline_keys,
        next(iter(inputs.changes.values()), NOT_GATHERED),
        closing,
    )


def _shard(steps: dict[Merged, PlannedStep], inputs: Inputs, findings: Findings) -> PlannedStep | None:
    if not any(settings_of(item.step, inputs.project.config) for item in steps):
        return None
    from bk_dynamic.plan.commands import suite_of
    from bk_dynamic.plan.shard.steps import shard_steps

    pairs = [(item.step, step) for item, step in steps.items()]
    return shard_steps(pairs, inputs, findings, suite_of(inputs.project, findings))


def describe(item: Merged, inputs: Inputs) -> PlannedStep:
    step, (verdict, reason) = item.step, item.decision
    if step.passed_over and verdict != SKIPPED:
        verdict, reason = SKIPPED, step.passed_over
    planned = PlannedStep(item.key, step.label, step.kind, step.place, item.lanes, verdict, reason, step.group)
    planned.mirror, planned.machine, planned.fields = step.mirror, step.machine, step.written.values
    planned.optional, planned.soft_fail, planned.jobs = step.optional, step.soft_fail, count_jobs(step.body)
    planned.timeout_minutes = _number(step.body.get("timeout_in_minutes"))
    planned.priority = int(_number(step.body.get("priority")) or 0)
    if inputs.project.priority and step.kind == "command" and "priority" not in step.body:
        from bk_dynamic.plan.resolve.priority import priority_of

        planned.priority, planned.priority_sum = priority_of(step, item.lanes, inputs.build, inputs.project.priority)
    if item.uploaded:
        planned.body = assemble(step) | ({"priority": planned.priority} if planned.priority_sum else {})
        planned.depends_on = item.outside | {other.key: may_fail for other, may_fail in item.edges.items()}
    return planned


def _number(value: Any) -> float | None:
    if isinstance(value, str) and value.removeprefix("-").isdecimal() and len(value) < 20:
        return int(value)
    return value if isinstance(value, int | float) else None


def _unwatched(decider: Decider, inputs: Inputs) -> list[str]:
    """Changed files that no step of a triggered lane watches, and that the config does not mention."""
    known = [changes for lane, changes in inputs.changes.items() if lane in decider.graphs and changes.files]
    if not known:
        return []
    definitions, index = decider.definitions, decider.index(known[0])
    lists = definitions.config_paths + [step.all_paths for graph in decider.graphs.values() for step in graph.own]
    watched = index.union(entry for entries in lists for entry in entries) | inputs.project.sources.keys()
    for sweep in inputs.project.sweeps.values():
        watched |= {sweep.changelog.file, *sweep.catalog}
    return [file for file in index.files if file not in watched]


def _notify(decider: Decider, merged: list[Merged]) -> list[Any]:
    """That of each triggered lane's files, and of each support file with a step that runs."""
    running = {item.step.place.file for item in merged if item.decision.verdict == RUN}
    files = [file for graph in decider.graphs.values() for file in graph.files]
    files += [file for graph in decider.graphs.values() for file in graph.support_files if file.path in running]
    rules = [rule for file in files for rule in file.notify]
    return [rule for index, rule in enumerate(rules) if rule not in rules[:index]]
