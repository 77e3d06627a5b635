"""From the lanes that run to their steps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Findings, UserError, suggest
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Resolved, ResolvedLane, Triggered
from bk_dynamic.stages.resolve.definitions import Definitions

if TYPE_CHECKING:
    from bk_dynamic.sweeps.stage import Sweeps


def resolve(inputs: Inputs, triggered: Triggered) -> Resolved:
    """Of the changes it reads only those of sweeps, whose steps are made from them."""
    project, findings = inputs.project, Findings()
    definitions = Definitions(project, inputs.build, findings)
    if project.priority:
        from bk_dynamic.stages.resolve.priority import check_priority

        check_priority(project, project.priority, inputs.build, findings)
    sweeps = _sweeps(inputs, triggered, definitions)
    whys = {name: triggered.lanes[name].why for name in triggered.rules}
    rules, by_catalog_key = triggered.rules, sweeps.asked if sweeps else {}
    for name in (name for name in by_catalog_key if name not in rules):
        # No label chose a mode, so none of the rule's modes applies.
        rules[name] = Rule(env=triggered.lanes[name].if_asked.env)
        whys[name] = f"a request for its catalog key {by_catalog_key[name][0]}"
    lanes = {
        name: ResolvedLane(rule, whys[name], _graph(name, rules, sweeps, definitions)) for name, rule in rules.items()
    }
    for name in by_catalog_key:
        lanes[name] = lanes[name]._replace(asked=[step.key for step in lanes[name].graph.own if not step.mirror])
    for key in inputs.request.only:
        if not any(key in keys for keys in by_catalog_key.values()):
            lanes |= _with_asked(key, lanes, inputs, triggered, sweeps, definitions)
    if sweeps:
        sweeps.gate([name for name in project.sweeps if name not in lanes])
    if not lanes:
        message = f"{inputs.build.describe()} triggers no lane, so nothing runs; add a `when` rule if something should"
        findings.warn(project.place("lanes"), "no-lane", message)
    unused = frozenset(project.documents.keys() - definitions.drawn_on)
    return Resolved(lanes, definitions.paths, definitions.pipeline_keys, unused, tuple(findings))


def _sweeps(inputs: Inputs, triggered: Triggered, definitions: Definitions) -> "Sweeps | None":
    if not inputs.project.sweeps:
        return None
    from bk_dynamic.sweeps.stage import Sweeps

    return Sweeps(inputs, triggered.rules, definitions.owners() if inputs.request.only else (), definitions.findings)


def _graph(lane: str, rules: Mapping[str, Rule], sweeps: "Sweeps | None", definitions: Definitions) -> LaneGraph:
    sweep = sweeps.file(lane, rules[lane]) if sweeps and lane in definitions.project.sweeps else None
    return definitions.graph(lane, {name: rule.env for name, rule in rules.items()}, sweep)


def _with_asked(
    key: str,
    lanes: Mapping[str, ResolvedLane],
    inputs: Inputs,
    triggered: Triggered,
    sweeps: "Sweeps | None",
    definitions: Definitions,
) -> dict[str, ResolvedLane]:
    """The lane that gets a key of --only: the first triggered one that has it, else the first that has it."""
    name = next((name for name, lane in lanes.items() if key in lane.graph.targets), None)
    if name is None:
        owners = definitions.owners().get(key)
        name = (
            owners[0].lane if owners else next(iter(inputs.project.lane_files), "")
        )  # Any lane has the support steps.
    lane = lanes.get(name)
    if lane is None and name:
        rule = triggered.lanes[name].if_asked
        rules = {other: each.rule for other, each in lanes.items()} | {name: rule}
        lane = ResolvedLane(rule, f"a request for its step {key}", _graph(name, rules, sweeps, definitions))
    if lane is None or key not in lane.graph.targets:
        Findings([*inputs.project.findings, *triggered.findings, *definitions.findings]).raise_errors()
        known = {*definitions.owners(), *(target for each in lanes.values() for target in each.graph.targets)}
        known.update(sweeps.keys if sweeps else ())
        raise UserError(f'no step has the key "{key}", which --only or BK_DYNAMIC_ONLY names{suggest(key, known)}')
    return {name: lane._replace(asked=[*lane.asked, key])}
