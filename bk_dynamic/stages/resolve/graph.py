"""Turns the keys that a lane's steps name into edges between them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.graph import LaneGraph, Links, Node, Notify, Target
from bk_dynamic.model.ordering import in_order
from bk_dynamic.model.steps import Barrier, Need, Step
from bk_dynamic.stages.resolve.approvals import with_approvals
from bk_dynamic.stages.resolve.sequence import FlatFile
from bk_dynamic.syntax.globs import any_name_matches


class Elsewhere(NamedTuple):
    """The keys beyond a lane and its support files."""

    pipeline: set[str]
    other_lanes: Callable[[], Collection[str]]
    find: Callable[[str], FlatFile | None]
    lanes: Collection[str]  # `after` may name one, for all of its steps.
    outside_keys: Sequence[str]  # Wildcards for those that other jobs upload.


def lane_graph(
    files: Sequence[FlatFile], support_files: Sequence[FlatFile], elsewhere: Elsewhere, findings: Findings
) -> LaneGraph:
    own = [step for file in files for step in file.steps]
    support = dict.fromkeys(step for file in support_files for step in file.steps)
    targets = _targets([*files, *support_files], elsewhere, findings)
    links: dict[Step, Links] = {}

    def ahead(node: Node) -> list[Node]:
        if isinstance(node, Barrier):
            return node.next_ahead
        if node not in links:  # Linked when it is reached, since a key may lead into another lane's files.
            links[node] = _StepLinker(targets, elsewhere, findings).link(node)
        return links[node].ahead

    def report_cycle(cycle: list[Node]) -> None:
        steps = [node for node in cycle if isinstance(node, Step)]
        keys = " -> ".join(step.key for step in (*steps[:20], steps[0]))
        findings.error(steps[0].place, "cycle", f"these steps wait for one another: {keys}; remove one link")

    starts: list[Node] = [*support, *own]
    nodes = in_order(starts, ahead, report_cycle)
    if any(step.is_gate for step in links):
        links = with_approvals(nodes, links)
        nodes = in_order(starts, ahead, report_cycle)
    steps = [node for node in nodes if isinstance(node, Step)]
    guards = {gate for step in steps if not step.is_gate for gate in links[step].requires if gate.is_gate}
    notify = [Notify(file.path, file.notify, file in support_files) for file in (*files, *support_files) if file.notify]
    return LaneGraph(own, support, steps, nodes, links, targets, guards, notify)


def _targets(files: Sequence[FlatFile], elsewhere: Elsewhere, findings: Findings) -> dict[str, Target]:
    targets: dict[str, Target] = {}
    for key, target in (pair for file in files for pair in file.targets):
        if first := targets.get(key):
            message = f'the key "{key}" is used twice, here and at {first.place}; rename one'
            findings.error(target.place, "repeated-key", message)
        elif key in elsewhere.pipeline:
            fix = "if the step has moved here, as after `init`, remove it there; otherwise rename one"
            message = f'the key "{key}" is also in .buildkite/pipeline.yml; {fix}'
            findings.error(target.place, "repeated-key", message)
        targets.setdefault(key, target)
    return targets


@dataclass
class _StepLinker:
    """Collects the edges of one step."""

    targets: dict[str, Target]
    elsewhere: Elsewhere
    findings: Findings
    requires: dict[Step, bool] = field(default_factory=dict)
    follows: dict[Step, bool] = field(default_factory=dict)
    behind: list[Barrier] = field(default_factory=list)
    outside: dict[str, bool] = field(default_factory=dict)
    after_elsewhere: list[str] = field(default_factory=list)

    def link(self, step: Step) -> Links:
        self.behind += step.behind
        for need in (*step.needs, *(need for barrier in step.behind for need in barrier.needs)):
            self._require(need)
        for need in step.after:
            self._follow(need)
        for need in (need for each in step.unless for need in each.keys if need.key not in self.targets):
            hint = suggest(need.key, self.targets, "give one that key")
            self.findings.error(need.place, "dangling-key", f'no step of this lane has the key "{need.key}"{hint}')
        return Links(self.requires, self.follows, self.behind, self.outside, self.after_elsewhere)

    def _require(self, need: Need) -> None:
        target = self.targets.get(need.key)
        if target is None and self._is_outside(need.key):
            self.outside[need.key] = need.may_fail and self.outside.get(need.key, True)
            return
        if target is None and (file := self.elsewhere.find(need.key)):
            target = dict(file.targets).get(need.key)
        if target is None:
            self._report_dangling(need)
            return
        if target.barrier and target.barrier not in self.behind:
            self.behind.append(target.barrier)
            for inherited in target.barrier.needs:
                self._require(inherited)
        for other in target.steps:
            if target.is_group and other.mirror and other.soft_fail:
                continue
            only_waits = other.deploys or (target.is_group and bool(other.optional or other.mirror))
            edges = self.follows if only_waits else self.requires
            edges[other] = need.may_fail and edges.get(other, True)  # Named twice, the strict one holds.

    def _follow(self, need: Need) -> None:
        if target := self.targets.get(need.key):
            for other in target.steps:  # To come after a gate is to stand behind it.
                (self.requires if other.is_gate else self.follows)[other] = False
            self.behind.extend(filter(None, [target.barrier]))
        elif self._is_outside(need.key):
            self.outside[need.key] = False
        elif need.key in self.elsewhere.lanes or need.key in self.elsewhere.other_lanes():
            self.after_elsewhere.append(need.key)
        else:
            self._report_dangling(need, self.elsewhere.lanes)

    def _is_outside(self, key: str) -> bool:
        """Whether another job uploads the step of this key.

        A wildcard never hides a step of another lane, which must still be pulled in.
        """
        elsewhere = self.elsewhere
        if key in elsewhere.pipeline:
            return True
        return any_name_matches(elsewhere.outside_keys, key) and not (
            key in elsewhere.other_lanes() or key in elsewhere.lanes
        )

    def _report_dangling(self, need: Need, lanes: Collection[str] = ()) -> None:
        known = {*lanes, *self.targets, *self.elsewhere.pipeline, *self.elsewhere.other_lanes()}
        hint = suggest(need.key, known, "give a step that key, map it under `aliases`, or list it in `outside_keys`")
        self.findings.error(need.place, "dangling-key", f'no step has the key "{need.key}"{hint}')
