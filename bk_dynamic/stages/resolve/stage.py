"""From the lanes that run to their steps."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Findings, UserError, suggest
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Resolved, ResolvedLane, Triggered
from bk_dynamic.model.step_files import StepFile
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.own_files.finder import OwnFiles
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.unwatched import with_unwatched


class Sweeps(Protocol):
    """What this stage needs of a project's sweeps. The planner hands it in."""

    asked: dict[str, list[str]]  # Lane -> its catalog keys among the names of --only.

    @property
    def keys(self) -> list[str]: ...

    def file(self, lane: str, rule: Rule) -> StepFile: ...

    def gate(self, idle: Sequence[str]) -> None: ...


# Takes the inputs, the triggered lanes, the keys of ordinary steps, and where to report mistakes.
MakeSweeps = Callable[[Inputs, Collection[str], Collection[str], Findings], Sweeps]


def resolve(inputs: Inputs, triggered: Triggered, make_sweeps: MakeSweeps | None) -> Resolved:
    """Work out each lane's steps. Only a sweep's steps depend on the changes, since they are made from them."""
    project, findings = inputs.project, Findings()
    definitions = Definitions(project, inputs.build, findings)
    if project.priority:
        from bk_dynamic.stages.resolve.priority import check_priority

        check_priority(project, project.priority, inputs.build, findings)
    step_keys = definitions.owners() if make_sweeps and inputs.request.only else ()
    sweeps = make_sweeps(inputs, triggered.rules, step_keys, findings) if make_sweeps else None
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
    paths = definitions.paths
    if project.config.unwatched == "run_all":
        paths = with_unwatched(paths, project, inputs.build, lambda: _steps_of_all_lanes(inputs, lanes))
    own_files, twins = OwnFiles(project, inputs.build), _twins(lanes, definitions)
    return Resolved(lanes, paths, definitions.pipeline_keys, unused, tuple(findings), own_files, twins)


def _twins(lanes: Mapping[str, ResolvedLane], definitions: Definitions) -> Callable[[str], Mapping[Step, Step]]:
    reuse = definitions.project.reuse_settings
    if not (reuse and reuse.ignore_variables):
        return lambda lane: {}
    unexpanded = definitions.leaving_unexpanded(frozenset(reuse.ignore_variables))

    def of_lane(lane: str) -> dict[Step, Step]:
        real, twin = lanes[lane].graph, unexpanded.graph(lane, {name: each.rule.env for name, each in lanes.items()})
        steps, twins = [*real.own, *real.support], [*twin.own, *twin.support]
        return dict(zip(steps, twins, strict=True)) if len(steps) == len(twins) else {}

    return of_lane


def _steps_of_all_lanes(inputs: Inputs, lanes: Mapping[str, ResolvedLane]) -> list[Step]:
    """The steps of every lane. Mistakes in a lane that is not triggered do not stop this build, so they are dropped."""
    graphs = [lane.graph for lane in lanes.values()]
    if idle := [name for name in inputs.project.lane_files if name not in lanes]:
        definitions = Definitions(inputs.project, inputs.build, Findings())
        graphs += [definitions.graph(name, {}) for name in idle]
    return [step for graph in graphs for step in graph.own]


def _graph(lane: str, rules: Mapping[str, Rule], sweeps: Sweeps | None, definitions: Definitions) -> LaneGraph:
    sweep = sweeps.file(lane, rules[lane]) if sweeps and lane in definitions.project.sweeps else None
    return definitions.graph(lane, {name: rule.env for name, rule in rules.items()}, sweep)


def _with_asked(
    key: str,
    lanes: Mapping[str, ResolvedLane],
    inputs: Inputs,
    triggered: Triggered,
    sweeps: Sweeps | None,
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
