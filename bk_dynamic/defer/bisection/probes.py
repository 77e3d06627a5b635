"""Which steps can be probed, and what a probe's build runs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import dig
from bk_dynamic.model.graph import LaneGraph, Node
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.plan import EARLY_CLOSING_KEY, RUN, SKIPPED, Plan, PlannedStep, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane, Stages
from bk_dynamic.model.steps import Barrier, Step
from bk_dynamic.model.stored_plan import StoredBisection
from bk_dynamic.stages.conditions import judge
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.syntax.conditions import ConditionError
from bk_dynamic.syntax.globs import any_name_matches

_NO_DEPLOY = Decision(SKIPPED, Reason("probe", "a probe deploys nothing"))
_AHEAD_OF_A_WAIT = Decision(RUN, Reason("needed", "the step that is probed comes after it"))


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


def in_a_probe(project: Project, resolved: Resolved, lanes: Mapping[str, SelectedLane]) -> dict[str, SelectedLane]:
    """Add the steps ahead of a wait that the probed step may use, and take out every deploy."""
    changed = {}
    for name, lane in lanes.items():
        asked = [step for step, decision in lane.decisions.items() if decision.verdict == RUN]
        graph, decisions = resolved.lanes[name].graph, dict(lane.decisions)
        for step in _may_be_used(project, graph, asked):
            if step in decisions and decisions[step].reason.code == "not-asked":
                decisions[step] = _AHEAD_OF_A_WAIT
        decisions |= {step: _NO_DEPLOY for step in decisions if step.deploys}
        changed[name] = lane._replace(decisions=decisions)
    return changed


def _may_be_used(project: Project, graph: LaneGraph, asked: Collection[Step]) -> list[Step]:
    """List these steps, what they need, and what they follow through a wait.

    A step ahead of a wait is left out if it watches none of their files, since a change of those runs them without it.
    """
    files = FileIndex(project.tree.tracked)
    watched: set[str] = set()
    used: list[Step] = []
    needed: set[Node] = set(asked)
    followed: set[Node] = set()

    def runs_with_them(step: Step) -> bool:
        if not (step.paths and watched) or any_name_matches(project.config.always, step.key):
            return True
        return not watched.isdisjoint(files.union(step.paths))

    for node in reversed(graph.nodes):  # Each comes before all that is ahead of it.
        if isinstance(node, Barrier):
            followed.update(_run_first(graph, node) if node in followed else ())
        elif node in needed or (node in followed and runs_with_them(node)):
            used.append(node)
            watched |= files.union(node.paths)
            needed.update(graph.links[node].requires)
            followed.update(graph.links[node].behind)
    return used


def as_a_probe(plan: Plan) -> Plan:
    """Take out every `notify` and each `if` that holds, and add the steps that report a prerequisite's failure."""
    steps = [_as_probed(step, plan.build) for step in plan.steps]
    return plan._replace(steps=steps, notify=[], early_closings=list(_early_closings(plan)))


def _as_probed(step: PlannedStep, build: Build) -> PlannedStep:
    def rewritten(body: Mapping[str, Any]) -> dict[str, Any]:
        # An `if` was judged by what started the failed build. Buildkite would judge it again, for a triggered one.
        dropped = ("notify", "if") if _holds(body.get("if"), build) else ("notify",)
        return {name: value for name, value in body.items() if name not in dropped}

    group = step.group._replace(body=rewritten(step.group.body)) if step.group else None
    return replace(step, body=None if step.body is None else rewritten(step.body), group=group)


def _holds(condition: str | None, build: Build) -> bool:
    try:
        return condition is not None and judge(condition, build) is True
    except ConditionError:
        return False


def _early_closings(plan: Plan) -> Iterator[PlannedStep]:
    """Copy the closing step behind each layer of prerequisites, so that their failure is reported at first hand."""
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
        probed = [item.key for item in running if item.decision.reason.code == "only"]
        edges = (edge for step in stages.plan.in_order for edge in step.depends_on.items())
        needed = dict.fromkeys(key for key, may_fail in edges if not may_fail)
        return StoredBisection(variables=names, probed=probed, needed=list(needed))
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
