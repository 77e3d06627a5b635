"""The value of one stage of planning, for whoever wants to see where a decision was made. The form may change."""

from collections.abc import Callable, Mapping
from typing import Any

from bk_dynamic.model.config import Rule
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.stages import (
    Decision,
    Linked,
    Remaining,
    Resolved,
    Selected,
    SelectedLane,
    Sharded,
    Stages,
    Triggered,
)
from bk_dynamic.model.steps import Step
from bk_dynamic.render.data import to_json, to_yaml


def stage_text(stages: Stages, name: str, as_json: bool) -> str:
    value = getattr(stages, name)
    data = {"stage": name, **_VIEWS[name](value), "findings": list(map(str, value.findings))}
    return to_json(data) if as_json else to_yaml([data]).rstrip()


def _triggered(value: Triggered) -> dict[str, Any]:
    lanes = {name: {"rule": each.rule and _rule(each.rule), "why": each.why} for name, each in value.lanes.items()}
    return {"lanes": lanes}


def _resolved(value: Resolved) -> dict[str, Any]:
    return {
        "lanes": {name: [_step(step, lane.graph) for step in lane.graph.steps] for name, lane in value.lanes.items()},
        **{name: _paths(getattr(value.paths, name)) for name in ("run_all", "fallback", "skip_if_only")},
    }


def _selected(value: Selected) -> dict[str, Any]:
    return {"lanes": _decisions(value.lanes), "unwatched": value.unwatched}


def _remaining(value: Remaining) -> dict[str, Any]:
    return {"lanes": _decisions(value.lanes)}


def _decisions(lanes: Mapping[str, SelectedLane]) -> dict[str, Any]:
    return {name: {step.key: _decision(each) for step, each in lane.decisions.items()} for name, lane in lanes.items()}


def _linked(value: Linked) -> dict[str, Any]:
    steps = {
        item.key: {**_decision(item.decision), "lanes": item.lanes, "depends_on": item.depends_on}
        for item in value.steps
    }
    return {"steps": steps, "joins": {join.key: join.depends_on for join in value.joins}}


def _sharded(value: Sharded) -> dict[str, Any]:
    uploaded = [step for step in (*value.steps, *value.joins, value.closing) if step and step.body is not None]
    return {"steps": {step.key: {"jobs": step.jobs, "fields": step.body} for step in uploaded}}


def _step(step: Step, graph: LaneGraph) -> dict[str, Any]:
    links, absent = graph.links[step], step.ruled_out or step.passed_over
    known = {
        "key": step.key,
        "place": str(step.place),
        "hardware": step.machine and step.machine.name,
        "optional": step.optional,
        "support": step in graph.support,
        "cannot_run": absent and absent.text,
        "paths": _paths(step.paths),
        "group_paths": _paths(step.group_paths or ()),
        "requires": [*links.outside, *(other.key for other in links.requires)],
        "follows": [*links.after_elsewhere, *(other.key for other in links.follows)],
        "waits_for": [other.key for barrier in links.behind for other in barrier.steps],
        "setup": step.setup,
        "working_dir": step.working_dir,
        "commands": step.commands,
        "fields": step.body,
    }
    return {name: value for name, value in known.items() if value}


def _rule(rule: Rule) -> dict[str, Any]:
    return rule.model_dump(exclude_defaults=True, by_alias=True) | {"run": rule.run}


def _decision(decision: Decision) -> dict[str, str]:
    verdict, reason = decision
    not_reused = {"not_reused": reason.not_reused} if reason.not_reused else {}
    return {"verdict": verdict, "code": reason.code, "why": reason.text, **not_reused}


def _paths(entries: Entries) -> list[str]:
    return [" ".join([entry.describe(), *(f"!{other.written}" for other in entry.unless)]) for entry in entries]


_VIEWS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "trigger": _triggered,
    "resolve": _resolved,
    "select": _selected,
    "reuse": _remaining,
    "link": _linked,
    "shard": _sharded,
}
