"""One lane's steps and the edges between them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.steps import Barrier, Need, Step
from bk_dynamic.plan.ordering import in_order
from bk_dynamic.plan.resolve.sequence import FlatFile, Target


class Links(NamedTuple):
    requires: dict[Step, bool]  # Pulled in with the step -> whether it may fail.
    follows: dict[Step, bool]  # Only waited for, if they run anyway.
    behind: list[Barrier]
    outside: dict[str, bool]  # Keys of pipeline.yml.
    after_elsewhere: list[str]  # Keys of other lanes.


class Elsewhere(NamedTuple):
    """The keys beyond a lane and its support files."""

    pipeline: set[str]
    other_lanes: Callable[[], Collection[str]]
    find: Callable[[str], FlatFile | None]


class LaneGraph:
    def __init__(
        self, files: Sequence[FlatFile], support: Sequence[FlatFile], elsewhere: Elsewhere, findings: Findings
    ) -> None:
        self._elsewhere, self._findings = elsewhere, findings
        self.files, self.support_files = files, support
        self.own = [step for file in files for step in file.steps]
        self.support = {step: None for file in support for step in file.steps}
        self.targets: dict[str, Target] = {}
        for file in (*files, *support):
            for key, target in file.targets:
                self._add(key, target)
        self.links: dict[Step, Links] = {}
        self._definitions: dict[Step, tuple[Any, ...]] = {}
        starts: list[Step | Barrier] = [*self.support, *self.own]
        self._through: dict[Step, list[Step]] = {}  # Prerequisites that are not pulled in.
        self.nodes = in_order(starts, self._before, self._report_cycle)
        if self._bridge_absent_steps() | self._inherit_gates():
            self.nodes = in_order(starts, self._before, self._report_cycle)
        self.steps = [node for node in self.nodes if isinstance(node, Step)]
        # A block or input with work behind it is there for that work. One with none is a step like any other.
        self.guards = {
            gate for step in self.steps if not step.is_gate for gate in self.links[step].requires if gate.is_gate
        }

    def support_of(self, step: Step) -> list[Step]:
        def supporting(current: Step) -> list[Step]:
            return [other for other in self.links[current].requires if other in self.support]

        return in_order(supporting(step), supporting, lambda _: None)

    def definition(self, step: Step) -> tuple[Any, ...]:
        if step not in self._definitions:
            self._definitions[step] = step.definition()
        return self._definitions[step]

    def full_definition(self, step: Step) -> tuple[Any, ...]:
        return self.definition(step), frozenset(map(self.definition, self.support_of(step)))

    def _add(self, key: str, target: Target) -> None:
        if first := self.targets.get(key):
            message = f'the key "{key}" is used twice, here and at {first.place}; rename one'
            self._findings.error(target.place, "repeated-key", message)
        elif key in self._elsewhere.pipeline:
            message = f'the key "{key}" is also in .buildkite/pipeline.yml; rename or remove one'
            self._findings.error(target.place, "repeated-key", message)
        self.targets.setdefault(key, target)

    def _before(self, node: Step | Barrier) -> Iterator[Step | Barrier]:
        if isinstance(node, Barrier):
            yield from [node.earlier] if node.earlier else []
            yield from node.steps
        else:
            links = self.links[node] = self.links.get(node) or self._link(node)
            yield from links.behind
            yield from (*links.requires, *links.follows)

    def _bridge_absent_steps(self) -> bool:
        """What stood before a prerequisite that does not run is still waited for. True if that adds an edge."""
        for step in (node for node in self.nodes if isinstance(node, Step)):
            links = self.links[step]
            for absent in (self.links[other] for other in self._through.get(step, ())):
                links.behind.extend(barrier for barrier in absent.behind if barrier not in links.behind)
                for other, may_fail in (*absent.requires.items(), *absent.follows.items()):
                    links.follows.setdefault(other, may_fail)
        return bool(self._through)

    def _inherit_gates(self) -> bool:
        """An approval holds even if the steps between it and another are not selected. True if there is any."""
        if not any(step.is_gate for step in self.links):
            return False
        gates: dict[Step | Barrier, dict[Step, bool]] = {}  # All that stand ahead, however far back.

        def ahead_of(nodes: Iterable[Step | Barrier]) -> dict[Step, bool]:
            found: dict[Step, bool] = {}
            for node in nodes:
                found |= gates.get(node, {}) | ({node: False} if isinstance(node, Step) and node.is_gate else {})
            return found

        for node in self.nodes:
            if isinstance(node, Barrier):
                gates[node] = ahead_of(self._before(node))
                continue
            links = self.links[node]
            unsure: list[Step | Barrier] = [*links.behind, *self._through.get(node, ())]
            links.requires.update(ahead_of(unsure) | links.requires)
            gates[node] = ahead_of(links.requires)
        for step, links in self.links.items():  # A mirror has its own prerequisites, but the same approvals.
            links.requires.update(gates.get(step.parent, {}) if step.parent else {})
        return True

    def _link(self, step: Step) -> Links:
        links = Links({}, {}, list(step.behind), {}, [])
        for need in (*step.needs, *(need for barrier in step.behind for need in barrier.needs)):
            self._require(step, need, links)
        for need in step.after:
            if target := self.targets.get(need.key):
                for other in target.steps:  # To come after a gate is to stand behind it.
                    (links.requires if other.is_gate else links.follows)[other] = False
                links.behind.extend(filter(None, [target.barrier]))
            elif need.key in self._elsewhere.pipeline:
                links.outside[need.key] = False
            elif need.key in self._elsewhere.other_lanes():
                links.after_elsewhere.append(need.key)
            else:
                self._report_dangling(need)
        return links

    def _require(self, step: Step, need: Need, links: Links) -> None:
        target = self.targets.get(need.key)
        if target is None and need.key in self._elsewhere.pipeline:
            links.outside[need.key] = need.may_fail
            return
        if target is None and (file := self._elsewhere.find(need.key)):
            target = dict(file.targets).get(need.key)
        if target is None:
            self._report_dangling(need)
            return
        if target.barrier and target.barrier not in links.behind:
            links.behind.append(target.barrier)
            for inherited in target.barrier.needs:
                self._require(step, inherited, links)
        for other in target.steps:
            if target.is_group and other.mirror and other.soft_fail:
                continue
            only_waits = target.is_group and bool(other.optional or other.mirror)
            if only_waits or other.ruled_out or other.passed_over:
                self._through.setdefault(step, []).append(other)
            edges = links.follows if only_waits else links.requires
            edges[other] = need.may_fail and edges.get(other, True)

    def _report_dangling(self, need: Need) -> None:
        known = {*self.targets, *self._elsewhere.pipeline, *self._elsewhere.other_lanes()}
        hint = suggest(need.key, known, "give a step that key, or map it under `aliases`")
        self._findings.error(need.place, "dangling-key", f'no step has the key "{need.key}"{hint}')

    def _report_cycle(self, cycle: list[Step | Barrier]) -> None:
        steps = [node for node in cycle if isinstance(node, Step)]
        keys = " -> ".join(step.key for step in (*steps[:20], steps[0]))
        self._findings.error(steps[0].place, "cycle", f"these steps wait for one another: {keys}; remove one link")
