"""Brings back the steps that a later one cannot do without, though reuse or the changes would leave them out."""

from collections.abc import Mapping
from functools import cache

from bk_dynamic.model.graph import LaneGraph, Node
from bk_dynamic.model.history import History, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, SKIPPED, UNTOUCHED, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane
from bk_dynamic.model.steps import Barrier, Step
from bk_dynamic.reuse.ledger import last_pass
from bk_dynamic.reuse.passes import Passes
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.stages.through_links import index_of


def ahead_of_deploys(
    resolved: Resolved, deploys: Mapping[str, list[Step]] | None = None
) -> dict[str, dict[Step, Step]]:
    """Map each lane's steps that stand ahead of these deploys, or of any, to one such deploy of any lane."""
    graphs = {name: lane.graph for name, lane in resolved.lanes.items()}
    if deploys is None:
        deploys = {name: [step for step in graph.own if step.deploys] for name, graph in graphs.items()}
    found: dict[str, dict[Step, Step]] = {name: {} for name in graphs}
    waiting = [(name, [deploy], deploy) for name, steps in deploys.items() for deploy in steps]
    while waiting:
        name, starts, deploy = waiting.pop()
        new = [step for step in graphs[name].ahead_of(starts) if step not in found[name]]
        found[name] |= dict.fromkeys(new, deploy)
        links = graphs[name].links
        for key in {key for step in (*starts, *new) for key in links[step].after_elsewhere}:
            for there, graph in graphs.items():
                named = [step for step in _named(key, there, graph) if step not in found[there]]
                found[there] |= dict.fromkeys(named, deploy)
                waiting += [(there, named, deploy)] if named else []
    return found


def _named(key: str, lane: str, graph: LaneGraph) -> list[Step]:
    if target := graph.targets.get(key):
        return [*target.steps, *(step for step, _ in (target.barrier.ahead() if target.barrier else ()))]
    return list(graph.own) if key == lane else []


class StepsAhead:
    def __init__(self, inputs: Inputs, history: History, resolved: Resolved, passes: Passes) -> None:
        self._inputs, self._history, self._resolved, self._passes = inputs, history, resolved, passes
        self._watched = WatchedFiles(inputs, resolved)
        self._index_of = cache(
            lambda commit: index_of(history.commits.touched_since(commit) or (), inputs.project.tree)
        )

    def brought_back(
        self, selected: Mapping[str, SelectedLane], remaining: Mapping[str, SelectedLane]
    ) -> dict[str, SelectedLane]:
        """`remaining` is `selected` less the steps that are reused or deferred, and with the deploys decided."""
        ahead = self.of_deploys(remaining)
        decisions = {name: dict(lane.decisions) for name, lane in remaining.items()}
        for name, lane in remaining.items():
            for step, deploy in ahead[name].items():
                if step in lane.decisions and (back := self._for_a_deploy(name, step, deploy, selected[name], lane)):
                    decisions[name][step] = back
        needed: set[Step] = set()
        while True:  # A step of one lane may need one that stands behind a wait in another.
            known = len(needed)
            for name in remaining:
                _before_waits(self._resolved.lanes[name].graph, selected[name], decisions[name], needed)
            if len(remaining) == 1 or len(needed) == known:
                return {name: lane._replace(decisions=decisions[name]) for name, lane in remaining.items()}

    def of_deploys(self, lanes: Mapping[str, SelectedLane]) -> dict[str, dict[Step, Step]]:
        """Find the steps that stand ahead of a deploy which runs or is offered."""
        deploys = {
            name: [
                step
                for step, each in lane.decisions.items()
                if step.deploys and each.verdict != SKIPPED and not step.passed_over
            ]
            for name, lane in lanes.items()
            if self._resolved.lanes[name].rule.run != "none" and not self._inputs.request.only
        }
        return ahead_of_deploys(self._resolved, deploys)

    def worth_asking(self) -> list[StepRun]:
        """List the earlier runs that tell whether a step ahead of any deploy has been tested."""
        return [
            run
            for lane, steps in ahead_of_deploys(self._resolved).items()
            for step in steps
            if not step.deploys and (fingerprint := self._history.fingerprint_of([lane], step.key))
            for run in self._passes.worth_asking(step.key, fingerprint)
        ]

    def _for_a_deploy(
        self, lane: str, step: Step, deploy: Step, selected: SelectedLane, remaining: SelectedLane
    ) -> Decision | None:
        was, now = selected.decisions[step], remaining.decisions[step]
        if now.verdict == RUN or step.deploys or step.is_gate or step.passed_over:
            return None
        if was.verdict == RUN and not now.reason.reused:
            return _again(was, f"the deploy {deploy.key} comes after it")
        if now.reason.reused:
            why = self._why_stale(lane, step, deploy)
            return _again(was, f"the deploy {deploy.key} comes after it, and {why}") if why else None
        if now.reason.code not in UNTOUCHED or not self._knows_earlier_builds():
            return None
        why = self._why_untested(lane, step, deploy) or self._why_stale(lane, step, deploy)
        text = f"the deploy {deploy.key} comes after it, and {why}"
        return Decision(RUN, Reason("before-deploy", text)) if why else None

    def _knows_earlier_builds(self) -> bool:
        history = self._history
        return self._inputs.build.is_of_a_branch and (history.has_store or history.unreadable or bool(history.own.runs))

    def _why_stale(self, lane: str, step: Step, deploy: Step) -> str:
        """A deploy behind a wait may use what the step last made, such as an image."""
        fingerprint = self._history.fingerprint_of([lane], step.key)
        is_stale = deploy.behind and fingerprint and self._passes.last_ran_on_other_files(step.key, fingerprint)
        return "what it last made came from other files" if is_stale else ""

    def _why_untested(self, lane: str, step: Step, deploy: Step) -> str:
        if self._history.unreadable or self._history.unwritable:
            return "earlier builds cannot say whether it has passed"
        fingerprint = self._history.fingerprint_of([lane], step.key)
        if fingerprint is None:
            return "it has no paths by which to know a pass" if step.undeclared else ""
        has_run = self._passes.has_run(step.key)
        if has_run and (why := self._passes.why_untested(step.key, fingerprint)):
            return why
        if self._inputs.build.on_default_branch and self._inputs.project.config.default_branch_base != "parent":
            return ""  # Nothing of it has changed since the last green build.
        if not has_run:
            return self._why_changed(step, deploy)
        if not self._resolved.own_files.uploads_steps(step):
            return ""
        is_vouched_for = last_pass(self._passes.runs_of(deploy.key)) and not self._why_changed(step, deploy)
        return "" if is_vouched_for else "the steps that it uploaded may have failed"

    def _why_changed(self, step: Step, deploy: Step) -> str:
        """Say what of the step has changed since the deploy last passed, or else since it was first noted."""
        runs = self._passes.runs_of(deploy.key)
        if not runs:
            return ""
        since = (last_pass(runs) or runs[-1]).build
        if self._history.commits.touched_since(since.commit) is None:
            return f"no run of it is known, and this commit does not descend from that of build {since.number}"
        hit = self._index_of(since.commit).first(self._watched.of(step))
        return f"no run of it is known since {hit.file} changed, after build {since.number}" if hit else ""


def _before_waits(graph: LaneGraph, selected: SelectedLane, decisions: dict[Step, Decision], needed: set[Step]) -> None:
    """Run each selected step that a running one follows through a wait, since that may use what it makes.

    `needed` holds the prerequisites of running steps, and gains this lane's.
    """
    follower: dict[Node, Step] = {}
    for node in reversed(graph.nodes):  # Each comes before all that is ahead of it.
        if isinstance(node, Barrier):
            if node in follower:
                follower |= dict.fromkeys(node.next_ahead, follower[node])
            continue
        was, now = selected.decisions.get(node), decisions.get(node)
        is_left_out = now is not None and now.verdict != RUN and not node.deploys
        if node in follower and is_left_out and was and was.verdict == RUN:
            now = decisions[node] = _again(was, f"{follower[node].key} follows it through a wait")
        runs = now is not None and now.verdict == RUN and not node.is_gate
        if (runs or node in needed) and not node.passed_over:
            needed.update(graph.links[node].requires)
            follower |= dict.fromkeys(graph.links[node].behind, node)


def _again(selected: Decision, why: str) -> Decision:
    return selected._replace(reason=selected.reason._replace(not_reused=why))
