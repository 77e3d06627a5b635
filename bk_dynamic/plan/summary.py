"""Puts the stages' values together as the Plan."""

from collections.abc import Iterable
from typing import Any

from bk_dynamic.model.findings import Finding
from bk_dynamic.model.inputs import NOT_GATHERED, Inputs
from bk_dynamic.model.plan import RUN, Plan, PlannedLane
from bk_dynamic.model.review import Review
from bk_dynamic.model.stages import Linked, Resolved, Selected, Sharded, Trigger, Triggered
from bk_dynamic.stages.proof import proof_of, reach_of


def summarise(
    inputs: Inputs,
    triggered: Triggered,
    resolved: Resolved,
    selected: Selected,
    linked: Linked,
    sharded: Sharded,
    findings: Iterable[Finding],
) -> Plan:
    # If every step runs, a file that none watches can have hidden nothing.
    leaves_out = any(step.is_saved or step.is_deferred for step in sharded.steps)
    deferring = {lane for step in sharded.steps if step.is_deferred for lane in step.lanes}
    return Plan(
        inputs.build,
        [_lane(name, trigger, inputs, resolved, name in deferring) for name, trigger in triggered.lanes.items()],
        sharded.steps,
        selected.unwatched if leaves_out else [],
        _warnings(findings, resolved),
        _notify(resolved, linked),
        inputs.project.config.limits,
        resolved.outside_keys,
        next(iter(inputs.changes.values()), NOT_GATHERED),
        sharded.closing,
        sharded.joins,
        review=_review(inputs),
    )


def _review(inputs: Inputs) -> Review | None:
    for changes in inputs.changes.values():
        if changes.base_project and changes.base:
            from bk_dynamic.stages.review import review

            return review(inputs.project, changes.base_project, inputs.build, changes.base[:10])
    return None


def _lane(name: str, trigger: Trigger, inputs: Inputs, resolved: Resolved, defers: bool) -> PlannedLane:
    lane = resolved.lanes.get(name)
    if lane is None:
        return PlannedLane(name, False, trigger.why)
    whole = lane.rule.groups is None and not (inputs.request.only or inputs.changes_of(name).given or defers)
    proof = proof_of({} if name in inputs.project.sweeps else reach_of(lane)) if whole else None
    return PlannedLane(name, True, lane.why, inputs.changes.get(name), proof)


def _warnings(findings: Iterable[Finding], resolved: Resolved) -> list[Finding]:
    """Of the lanes that do not run, only errors are worth saying."""
    said = {each for each in findings if each.severity == "error" or each.place.file not in resolved.unused_files}
    return sorted(finding._replace(severity="warning") for finding in said)


def _notify(resolved: Resolved, linked: Linked) -> list[Any]:
    """That of each triggered lane's files, and of each support file with a step that runs."""
    running = {item.step.place.file for item in linked.steps if item.decision.verdict == RUN}
    files = sorted((each for lane in resolved.lanes.values() for each in lane.graph.notify), key=lambda n: n.is_support)
    rules = [rule for each in files if not each.is_support or each.file in running for rule in each.rules]
    return [rule for index, rule in enumerate(rules) if rule not in rules[:index]]
