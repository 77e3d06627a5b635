"""A plan as a summary: the steps that are to run, those that are left out and why, and what each should take."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bk_dynamic.external import log
from bk_dynamic.history.summary import Basis, BuildFacts, Hardware, LeftOut, Run, Summary, WhyLeftOut
from bk_dynamic.history.summary_folder import as_json, name_digest
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import LEFT_OUT_BY_PATHS, NO_PRESET, RUN, Plan, PlannedStep
from bk_dynamic.model.stages import Stages
from bk_dynamic.model.steps import Step
from bk_dynamic.model.timings import Timings, timings_key, typical

# By the code of the reason. A step that is optional, or whose condition is false, would not have run without us.
_SAVED_BY: dict[str, WhyLeftOut] = {
    **dict.fromkeys((*LEFT_OUT_BY_PATHS, "deployed"), "paths"),
    "reused": "reuse",
    "deferred": "deferred",
}
_SUPPORT = "(support)"
_LONGEST_REASON = 300
_MOST_MINUTES = 1e6  # A timeout is whatever its author typed.


def planned_summary(stages: Stages, inputs: Inputs, commit: str, now: float) -> dict[str, Any] | None:
    """Return the summary as data, for the stored plan. None if a step's figures are absurd."""
    steps = {item.key: item.step for item in stages.link.steps}
    try:
        return dict(json.loads(as_json(_summary(stages.plan, inputs, steps, commit, now))))
    except ValidationError as error:
        log.warning("this build is missing from the history", cause=str(error))
        return None


def _summary(plan: Plan, inputs: Inputs, steps: Mapping[str, Step], commit: str, now: float) -> Summary:
    hardware: dict[Hardware, int] = {}
    runs: list[Run] = []
    left_out: dict[WhyLeftOut, list[LeftOut]] = defaultdict(list)
    commands = [step for step in plan.steps if step.kind == "command"]
    for step in commands:
        index = hardware.setdefault(_hardware(step, steps[step.key]), len(hardware))
        lane = next(iter(step.lanes), _SUPPORT)
        minutes, basis = _estimate(step, steps[step.key], inputs.timings)
        if step.verdict != RUN:
            left_out[_SAVED_BY.get(step.reason.code, "other")].append(LeftOut(step.key, lane, index, minutes, basis))
            continue
        target = (steps[step.key].sharding or inputs.project.config.sharding).target_minutes
        longest = round(max(step.shards.minutes), 2) if step.shards and step.shards.minutes else None
        limits = _timeout(step), min(target, _MOST_MINUTES)
        runs.append(Run(step.key, lane, index, "open", minutes, basis, step.jobs, step.soft_fail, *limits, longest))
        if (tests := step.reason.tests) and not (tests.only_checks or tests.choice.whole):
            left_out["tests"].append(
                LeftOut(step.key, lane, index, round(tests.choice.seconds_saved / 60, 2), "timings")
            )
    return Summary(
        format="bk-dynamic-summary",
        version=1,
        stage="planned" if plan.closing else "closed",
        build=_facts(plan, inputs, commit, now),
        config_lanes=tuple(lane.name for lane in plan.lanes),
        hardware=list(hardware),
        runs=runs,
        left_out=left_out,
        deferrals={step.key: step.reason.text[:_LONGEST_REASON] for step in commands if step.reason.code == "deferred"},
        would_defer=[step.key for step in commands if step.verdict == RUN and step.reason.deferral],
    )


def _facts(plan: Plan, inputs: Inputs, commit: str, now: float) -> BuildFacts:
    build, reuse = plan.build, inputs.project.reuse
    variables = build.own_variables(ignored=reuse.ignore_variables if reuse else ())
    original = build.get("REBUILT_FROM_BUILD_NUMBER")
    return BuildFacts(
        id=build.get("BUILD_ID"),
        number=build.number,
        url=build.get("BUILD_URL"),
        commit=commit,
        planned=round(now, 3),
        lanes=tuple(lane.name for lane in plan.triggered),
        variables=name_digest(json.dumps(variables, sort_keys=True)) if variables else "",
        variable_names=tuple(sorted(variables.keys() - set(build.server.doubtful))[:20]),
        is_probe=build.is_probe,
        rebuilt_from=int(original) if original.isdecimal() else 0,
    )


def _hardware(planned: PlannedStep, step: Step) -> Hardware:
    if planned.machine:
        return Hardware(planned.machine.name, planned.machine.devices, planned.machine.price_per_minute)
    devices = step.written.fields.num_devices
    return Hardware(NO_PRESET, 1 if devices is None else devices, None)


def _estimate(planned: PlannedStep, step: Step, timings: Timings | None) -> tuple[float, Basis]:
    """Return the minutes that all of a step's jobs should take together, and how that is known."""
    reused, timeout = planned.reason.reused, _timeout(planned)
    if reused and reused.minutes is not None and reused.basis in ("measured", "timings"):
        return reused.minutes, "measured" if reused.basis == "measured" else "timings"
    if planned.shards and planned.shards.minutes:
        return round(sum(planned.shards.minutes), 2), "timings"
    own = timings.steps.get(timings_key(step.key, step.machine and step.machine.name)) if timings else None
    if own and own.tests:
        return round(sum(map(typical, own.tests.values())) / 60, 2), "timings"
    return (timeout * planned.jobs, "timeout") if timeout else (0, "none")


def _timeout(step: PlannedStep) -> float | None:
    return step.timeout_minutes if step.timeout_minutes and 0 < step.timeout_minutes < _MOST_MINUTES else None
