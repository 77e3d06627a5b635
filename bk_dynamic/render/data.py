"""A Plan as JSON, and its uploads as YAML."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pydantic_core
import yaml

from bk_dynamic.model.inputs import Changes
from bk_dynamic.model.plan import Plan, PlannedStep, Shards
from bk_dynamic.render.pipeline import Pipeline
from bk_dynamic.render.review import review_data
from bk_dynamic.syntax.scalars import read_scalar


def to_json(value: Any) -> str:
    try:  # The standard library indents in Python, many times slower.
        return pydantic_core.to_json(value, indent=2).decode()
    except ValueError:  # A name that is not valid Unicode.
        return json.dumps(value, indent=2)


def json_lines(lists: Mapping[str, Iterable[Any]]) -> Iterator[str]:
    """Write an object of long lists, an item a line, in pieces so that it is never held whole."""
    for index, (name, items) in enumerate(lists.items()):
        yield f'{"], " if index else "{"}"{name}": ['
        rest, separator = iter(items), ""
        while batch := list(islice(rest, 500)):
            yield separator + b",\n".join(map(pydantic_core.to_json, batch)).decode()
            separator = ","
    yield "]}"


def plan_data(plan: Plan, pipelines: list[Pipeline]) -> dict[str, Any]:
    first, deferred = plan.changes, [step.key for step in plan.steps if step.is_deferred]
    return {
        "version": 1,
        "changes": _changes(first),
        "lanes": [lane.name for lane in plan.triggered],
        "lane_details": [
            {"name": lane.name, "triggered": lane.triggered, "why": lane.why, "complete": bool(lane.proof)}
            | ({"changes": _changes(lane.changes)} if lane.changes and lane.changes is not first else {})
            for lane in plan.lanes
        ],
        "steps": list(map(_step, plan.steps)),
        "unwatched": plan.unwatched,
        "hardware": {name: {"jobs": jobs, "devices": devices} for name, (jobs, devices) in plan.hardware_use().items()},
        "warnings": [finding.as_data() for finding in plan.warnings],
        **({"minutes_saved": plan.minutes_saved} if plan.reused else {}),
        **({"deferred": deferred} if deferred else {}),
        **({"against": review_data(plan.review)} if plan.review else {}),
        "uploads": pipelines,
    }


def _changes(changes: Changes) -> dict[str, Any]:
    return {"base": changes.base, "files": changes.files, "how": changes.how}


def _step(step: PlannedStep) -> dict[str, Any]:
    return {
        "key": step.key,
        "label": step.label,
        "kind": step.kind,
        "file": step.place.file,
        "line": step.place.line,
        "group": step.group and step.group.label,
        "lanes": step.lanes,
        "mirror": step.mirror,
        "verdict": step.verdict,
        "reason": {"code": step.reason.code, "text": step.reason.text},
        **({"reused": step.reason.reused._asdict()} if step.reason.reused else {}),
        **({"not_reused": step.reason.not_reused} if step.reason.not_reused else {}),
        **({"shadow": step.reason.shadow._asdict()} if step.reason.shadow else {}),
        **({"deferral": step.reason.deferral._asdict()} if step.reason.deferral else {}),
        **({"tests": step.reason.tests.as_data()} if step.reason.tests else {}),
        "hardware": step.machine and step.machine.name,
        "gating": step.gating,
        "shards": step.jobs,
        "sharding": step.shards and _sharding(step.shards),
        "priority": step.priority,
        "priority_sum": step.priority_sum or None,
        "fields": step.fields,
    }


def _sharding(shards: Shards) -> dict[str, Any]:
    data = shards._asdict()
    runner = data.pop("runner")
    return data | {"runner": runner._asdict()} if runner else data


def uploads_yaml(pipelines: list[Pipeline]) -> str:
    """Write one document for each upload."""
    return to_yaml(pipelines or [{"steps": []}])


def to_yaml(documents: list[Any]) -> str:
    """Write YAML, with text quoted wherever either YAML dialect would read it as something else."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.Node:
        style = "|" if "\n" in value else None if isinstance(read_scalar(value), str) else "'"
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    Dumper.add_representer(str, text)
    plain = json.loads(json.dumps(documents))
    return yaml.dump_all(plain, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
