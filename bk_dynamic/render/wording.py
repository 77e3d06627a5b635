"""Phrases that the text, the annotation and the page share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.inputs import Changes
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Plan, PlannedLane, PlannedStep
from bk_dynamic.model.text import count

HEADINGS = {RUN: "Runs", BLOCKED: "Offered behind a button", SKIPPED: "Skipped"}
UNWATCHED = "Changed files that no step watches"


class GroupedWarning(NamedTuple):
    rule: str
    message: str
    places: list[Place]


def grouped_warnings(warnings: Iterable[Finding]) -> list[GroupedWarning]:
    """Each message once, with all its places, and those of one rule together."""
    places: dict[tuple[str, str], list[Place]] = {}
    for warning in sorted(warnings, key=lambda warning: warning.rule):
        places.setdefault((warning.rule, warning.message), []).append(warning.place)
    return [GroupedWarning(rule, message, each) for (rule, message), each in places.items()]


def places_by_file(places: Iterable[Place]) -> list[str]:
    """Such as `a.yml:3,17`."""
    lines: dict[str, list[str]] = {}
    for place in places:
        lines.setdefault(place.file, []).append(str(place.line))
    return [f"{file}:{','.join(numbers)}" for file, numbers in lines.items()]


def file_lists(plan: Plan) -> dict[str, Sequence[str]]:
    """The lists of changed files that hold any, by title. Lanes that compare with different bases get one each."""
    lanes: dict[tuple[str, ...], list[str]] = {}
    for lane in plan.triggered:
        if lane.changes and lane.changes.files:
            lanes.setdefault(tuple(lane.changes.files), []).append(lane.name)
    lists: dict[str, Sequence[str]] = {"Changed files": plan.changes.files or ()}
    if len(lanes) > 1:
        lists = {f"Changed files for {', '.join(names)}": files for files, names in lanes.items()}
    return {title: files for title, files in (lists | {UNWATCHED: plan.unwatched}).items() if files}


def changes_phrase(changes: Changes) -> str:
    if changes.files is None:
        return f"unknown changes: {changes.how}"
    since = f"since {changes.base[:10]}, " if changes.base else ""
    return f"{count(len(changes.files), 'changed file')} {since}{changes.how}"


def lane_phrase(lane: PlannedLane) -> str:
    if not lane.triggered:
        return f"not triggered; it needs {lane.why}"
    return "triggered by every build" if lane.why == "true" else f"triggered by {lane.why}"


def totals_phrase(plan: Plan) -> str:
    running = plan.having(RUN)
    offered, reused = len(plan.having(BLOCKED)), len(plan.reused)
    rest = f"{offered:,} offered, {len(plan.having(SKIPPED)) - reused:,} skipped"
    if reused:
        saved = saved_phrase(plan.reused)
        rest = f"{reused:,} reused{f', which saves {saved}' if saved else ''}; {rest}"
    if not running:
        return f"Nothing runs: {plan.why_nothing_runs()} ({rest})"
    return f"{count(len(running), 'step')} to run as {count(sum(step.jobs for step in running), 'job')}; {rest}"


def sections(plan: Plan) -> dict[str, list[PlannedStep]]:
    """The steps under each heading that has any."""
    skipped = [step for step in plan.having(SKIPPED) if not step.reason.reused]
    found = {
        HEADINGS[RUN]: plan.having(RUN),
        "Reused from earlier builds": plan.reused,
        HEADINGS[BLOCKED]: plan.having(BLOCKED),
        HEADINGS[SKIPPED]: skipped,
    }
    return {heading: steps for heading, steps in found.items() if steps}


def saved_phrase(steps: Sequence[PlannedStep]) -> str:
    """The minutes of the reused steps' jobs. Empty if none is known."""
    savings = [step.reason.reused for step in steps if step.reason.reused]
    known = [each.minutes for each in savings if each.minutes is not None]
    if not known:
        return ""
    bound = "up to " if any(each.basis == "timeout" for each in savings) else ""
    untimed = (
        f" and the time of {count(len(savings) - len(known), 'untimed step')}" if len(known) < len(savings) else ""
    )
    return f"{bound}{sum(known):,.{0 if sum(known) >= 10 else 1}f} min{untimed}"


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
    """What there is to say of a step beyond its reason."""
    priority = f"priority {step.priority} = {step.priority_sum}" if step.priority_sum else ""
    if step.verdict == SKIPPED:
        return [f"saves {saved}"] if (saved := saved_phrase([step])) else []
    again = f"not reused: {step.reason.not_reused}" if step.reason.not_reused else ""
    if shadow := step.reason.shadow:
        again = f"shadow: would be reused, going by build {shadow.build}"
    return list(filter(None, (again, _tests_phrase(step), shards_phrase(step), priority)))


def _tests_phrase(step: PlannedStep) -> str:
    if step.reason.tests is None:
        return ""
    from bk_dynamic.render.tests_left import tests_phrase

    return tests_phrase(step.reason.tests)


def gating_phrase(step: PlannedStep) -> str:
    return "no (soft fail)" if step.soft_fail else "no (optional)" if step.optional else "yes"
