"""Which steps can be probed, what a probe's build runs, and the step that starts one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from bk_dynamic.defer.bisection.search import Search
from bk_dynamic.model.build import PROBE, PROBE_LANE, PROBE_SOURCE, Build
from bk_dynamic.model.documents import dig, map_text
from bk_dynamic.model.graph import LaneGraph, Node
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import EARLY_CLOSING_KEY, RUN, SKIPPED, Plan, PlannedStep, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane, Stages
from bk_dynamic.model.steps import Barrier, Step
from bk_dynamic.model.stored_plan import StoredBisection
from bk_dynamic.syntax.interpolation import escape

TRIGGER_KEY = "bk-dynamic-probe"
_NO_DEPLOY = Decision(SKIPPED, Reason("probe", "a probe deploys nothing"))


def searchable_steps(graph: LaneGraph) -> set[Step]:
    """Find the command steps that a build of an older commit can run by themselves, and without harm."""
    behind_a_stop: set[Node] = set()  # A deploy, a block or a trigger is ahead, or it is one.
    kept_out: set[Node] = set()  # It says `bisect: false`, or a probe of it would run a step that does.
    for node in graph.nodes:  # Each comes after all that is ahead of it.
        if isinstance(node, Barrier):
            ahead, is_a_stop, says_no = node.next_ahead, False, False
        else:
            links = graph.links[node]
            ahead, is_a_stop, says_no = links.ahead, node.deploys or node.kind != "command", not node.bisectable
        if is_a_stop or not behind_a_stop.isdisjoint(ahead):
            behind_a_stop.add(node)
        if says_no or not kept_out.isdisjoint(_run_first(graph, node)):
            kept_out.add(node)
    return {step for step in graph.steps if step.starts and step not in behind_a_stop and step not in kept_out}


def _run_first(graph: LaneGraph, node: Node) -> list[Node]:
    """List what a probe runs before a step: what it needs, and what it follows through a wait, which it may use."""
    if isinstance(node, Barrier):
        return [each for each in node.next_ahead if isinstance(each, Barrier) or not (each.optional or each.ruled_out)]
    return [*graph.links[node].requires, *graph.links[node].behind]


def in_a_probe(resolved: Resolved, lanes: Mapping[str, SelectedLane]) -> dict[str, SelectedLane]:
    """Add the steps that those asked for follow through a wait, and take out every deploy."""
    changed = {}
    for name, lane in lanes.items():
        graph, decisions = resolved.lanes[name].graph, dict(lane.decisions)
        wanted: set[Node] = {step for step, decision in decisions.items() if decision.verdict == RUN}
        for node in reversed(graph.nodes):
            if isinstance(node, Step) and node.deploys:
                decisions |= {node: _NO_DEPLOY} if node in decisions else {}
            elif node in wanted:
                wanted.update(_run_first(graph, node))
                if isinstance(node, Step) and node in decisions and decisions[node].reason.code == "not-asked":
                    decisions[node] = Decision(RUN, Reason("needed", "the step that is probed comes after it"))
        changed[name] = lane._replace(decisions=decisions)
    return changed


def as_a_probe(plan: Plan) -> Plan:
    """Take out every `notify`, and add the steps that report a prerequisite's failure."""
    return plan._replace(steps=list(map(_silent, plan.steps)), notify=[], early_closings=list(_early_closings(plan)))


def _silent(step: PlannedStep) -> PlannedStep:
    def without_notify(body: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in body.items() if name != "notify"}

    group = step.group._replace(body=without_notify(step.group.body)) if step.group else None
    return replace(step, body=None if step.body is None else without_notify(step.body), group=group)


def _early_closings(plan: Plan) -> Iterator[PlannedStep]:
    """A step whose prerequisite failed never ends, so one copy of the closing step follows each layer but the last."""
    depth: dict[str, int] = {}
    for step in plan.in_order:
        depth[step.key] = 1 + max((depth.get(key, 0) for key in step.depends_on), default=0)
    layers: dict[int, list[str]] = {}
    for key in plan.closing.depends_on if plan.closing else ():
        layers.setdefault(depth[key], []).append(key)
    for layer in sorted(layers)[:-1]:
        assert plan.closing and plan.closing.body
        label = ":mag: Check the probe's prerequisites"
        yield replace(
            plan.closing,
            key=f"{EARLY_CLOSING_KEY}-{layer}",
            label=label,
            body=plan.closing.body | {"label": label, "soft_fail": True},
            depends_on=dict.fromkeys(layers[layer], True),
        )


def for_the_closing_step(stages: Stages, inputs: Inputs) -> StoredBisection:
    running = [item for item in stages.link.steps if item.decision.verdict == RUN]
    names = _build_variables(inputs)
    if inputs.build.is_probe:
        return StoredBisection(
            variables=names, probed=[item.key for item in running if item.decision.reason.code == "only"]
        )
    lanes = {name: lane.graph for name, lane in stages.resolve.lanes.items() if name not in inputs.project.sweeps}
    lane_of = {step: name for name, graph in reversed(lanes.items()) for step in searchable_steps(graph)}
    searchable = {item.key: (item.step.key, lane_of[item.step]) for item in running if item.step in lane_of}
    return StoredBisection(variables=names, searchable=searchable)


def _build_variables(inputs: Inputs) -> list[str]:
    """Name the variables that the build was started with. A probe's own pipeline.yml sets the others anew."""
    build, top = inputs.build, dig(inputs.project.pipeline, "env")
    written = top if isinstance(top, dict) else {}

    def is_the_files(name: str, value: str) -> bool:
        return name in build.server.doubtful or (
            name in written and ("$" in str(written[name]) or str(written[name]) == value)
        )

    values = build.own_variables() | {
        name: value for name, value in (build.server.values or {}).items() if name == "BK_DYNAMIC_STORE"
    }
    return [name for name, value in values.items() if not is_the_files(name, value)]


def probe_variables(search: Search, build: Build, names: Collection[str]) -> dict[str, str]:
    """`names` are this build's own variables, which are the failed build's."""
    own = {name: build.env[name] for name in names if name in build.env}
    return own | {"BK_DYNAMIC_ONLY": search.asked, PROBE: "1", PROBE_LANE: search.lane, PROBE_SOURCE: search.source}


def trigger_step(search: Search, commit: str, build: Build, names: Collection[str]) -> dict[str, Any]:
    about = f"{search.step} at {commit[:10]}"
    step = {
        "label": f":mag: Probe {about}",
        "key": TRIGGER_KEY,
        "trigger": build.get("PIPELINE_SLUG"),
        "async": True,
        "soft_fail": True,
        "depends_on": [],  # Else it would wait behind a block, or for steps that have failed.
        "build": {
            "commit": commit,
            "branch": build.default_branch,
            "message": f"Probe {about}, for its failure in build {search.build}",
            "env": probe_variables(search, build, names),
        },
    }
    return dict(map_text(step, escape))
