"""Phrases that the text, the annotation and the page share."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.inputs import Changes
from bk_dynamic.model.plan import BLOCKED, GATE_KINDS, RUN, SKIPPED, Plan, PlannedLane, PlannedStep
from bk_dynamic.model.text import count

Fate = Literal["runs", "deferred", "reused", "offered", "skipped"]  # A verdict, as people are told it.
HEADINGS: dict[Fate, str] = {
    "runs": "Runs",
    "deferred": "Deferred, and offered behind a button",
    "reused": "Reused from earlier builds",
    "offered": "Offered behind a button",
    "skipped": "Skipped",
}
UNWATCHED = "Changed files that no step watches"


class GroupedWarning(NamedTuple):
    rule: str
    message: str
    places: list[Place]


def grouped_warnings(warnings: Iterable[Finding]) -> list[GroupedWarning]:
    """Give each message once, with all its places, and those of one rule together."""
    places: dict[tuple[str, str], list[Place]] = {}
    for warning in sorted(warnings, key=lambda warning: warning.rule):
        places.setdefault((warning.rule, warning.message), []).append(warning.place)
    return [GroupedWarning(rule, message, each) for (rule, message), each in places.items()]


def places_by_file(places: Iterable[Place]) -> list[str]:
    """Write each file once with its lines, as in `a.yml:3,17`."""
    lines: dict[str, list[str]] = {}
    for place in places:
        lines.setdefault(place.file, []).append(str(place.line))
    return [f"{file}:{','.join(numbers)}" for file, numbers in lines.items()]


def changed_file_lists(plan: Plan) -> dict[str, Sequence[str]]:
    """List the changed files, by title. Lanes that compare with different bases get a list each."""
    lanes: dict[tuple[str, ...], list[str]] = {}
    for lane in plan.triggered:
        if lane.changes and lane.changes.files:
            lanes.setdefault(tuple(lane.changes.files), []).append(lane.name)
    if len(lanes) > 1:
        return {f"Changed files for {', '.join(names)}": files for files, names in lanes.items()}
    return {"Changed files": plan.changes.files} if plan.changes.files else {}


def changes_phrase(changes: Changes) -> str:
    if changes.files is None:
        return f"unknown changes: {changes.how}"
    since = f"since {changes.base[:10]}, " if changes.base else ""
    return f"{count(len(changes.files), 'changed file')} {since}{changes.how}"


def lane_phrase(lane: PlannedLane) -> str:
    if not lane.triggered:
        return f"not triggered; it needs {lane.why}"
    return "triggered by every build" if lane.why == "true" else f"triggered by {lane.why}"


def fate_of(step: PlannedStep) -> Fate:
    if step.reason.reused:
        return "reused"
    if step.verdict == BLOCKED:
        return "deferred" if step.is_deferred else "offered"
    return "runs" if step.verdict == RUN else "skipped"


def by_fate(plan: Plan) -> dict[Fate, list[PlannedStep]]:
    """Group the steps, in the order of HEADINGS. A fate that no step has is left out."""
    steps: dict[Fate, list[PlannedStep]] = {fate: [] for fate in HEADINGS}
    for step in plan.steps:
        steps[fate_of(step)].append(step)
    return {fate: each for fate, each in steps.items() if each}


def totals_phrase(plan: Plan) -> str:
    steps = by_fate(plan)
    others = {fate: f"{len(each):,} {fate}" for fate, each in steps.items() if fate != "runs"}
    if minutes := plan.device_minutes_deferred:
        others["deferred"] += f" (about {minutes:,.0f} {'device-minutes' if plan.has_presets else 'min'})"
    rest = ", ".join(others.values())
    if not (running := steps.get("runs")):
        return f"Nothing runs: {plan.why_nothing_runs()}" + (f" ({rest})" if rest else "")
    return f"{count(len(running), 'step')} to run as {count(jobs_of(running), 'job')}" + (f"; {rest}" if rest else "")


def jobs_of(steps: Iterable[PlannedStep]) -> int:
    """Count the steps' jobs. A block or an input is none."""
    return sum(step.jobs for step in steps if step.kind not in GATE_KINDS)


def saving_phrase(plan: Plan) -> str:
    """Say what paths and reuse spare this build. Empty if nothing; a deferred step is only late."""
    saved = [step for step in plan.steps if step.is_saved]
    if not saved:
        return ""
    jobs = jobs_of(saved)
    whole = jobs + jobs_of(step for step in plan.steps if step.verdict == RUN or step.is_deferred)
    minutes = minutes_saved_phrase(saved)
    return f"That saves {jobs:,} of {count(whole, 'job')}{f', or {minutes}' if minutes else ''}"


def minutes_saved_phrase(steps: Sequence[PlannedStep]) -> str:
    """Add up the minutes of steps that are left out: from reuse, timings or timeouts. Empty if unknown."""
    known, is_bound = [], False
    for step in steps:
        if (reused := step.reason.reused) and reused.minutes is not None:
            known.append(reused.minutes)
            is_bound |= reused.basis == "timeout"
        elif step.shards and step.shards.minutes:
            known.append(sum(step.shards.minutes))
        elif step.timeout_minutes:
            known.append(step.timeout_minutes * step.jobs)
            is_bound = True
    if not known:
        return ""
    minutes = f"{sum(known):,.0f} min" if sum(known) >= 10 else f"{sum(known):.1f} min"
    untimed = f" and the time of {count(len(steps) - len(known), 'untimed step')}" if len(known) < len(steps) else ""
    return f"{'up to' if is_bound else 'about'} {minutes}{untimed}"


def percent(share: float) -> str:
    """Round a share, but never to all or nothing, which say more than a figure does."""
    text = f"{share:.0%}"
    if text == "100%" and share < 1 - 1e-9:
        return ">99%"
    return "<1%" if text == "0%" and share > 1e-9 else text


def shards_phrase(step: PlannedStep) -> str:
    shards = step.shards
    if shards is None:
        return count(step.jobs, "job") if step.jobs > 1 else ""
    if not shards.source:  # It is not sharded, and only reuse has a use for its records.
        return shards.note
    minutes = f" of {', '.join(f'{each:.1f}' for each in shards.minutes)} min" if shards.minutes else ""
    made = count(shards.jobs, "shard" if shards.timings_key or shards.runner else "job")
    return "; ".join(filter(None, (f"{made}{minutes}", shards.source, shards.note)))


def details(step: PlannedStep) -> list[str]:
    """List what there is to say of a step beyond its reason."""
    priority = f"priority {step.priority} = {step.priority_sum}" if step.priority_sum else ""
    if step.verdict == SKIPPED:
        saved = minutes_saved_phrase([step]) if step.reason.reused else ""
        return [f"saves {saved}"] if saved else []
    again = f"not reused: {step.reason.not_reused}" if step.reason.not_reused else ""
    if shadow := step.reason.shadow:
        again = f"shadow: would be reused, going by build {shadow.build}"
    deferral = step.reason.deferral
    later = f"shadow: would be deferred: {deferral.text}" if deferral and deferral.shadow else ""
    return list(filter(None, (again, later, _tests_phrase(step), shards_phrase(step), priority)))


def _tests_phrase(step: PlannedStep) -> str:
    if step.reason.tests is None:
        return ""
    from bk_dynamic.render.tests_left import tests_phrase  # Only the reuse of tests pays for it.

    return tests_phrase(step.reason.tests)


def gating_phrase(step: PlannedStep) -> str:
    return "no (soft fail)" if step.soft_fail else "no (optional)" if step.optional else "yes"
