"""What a plain push to the default branch would run. Only that may be deferred, and only that is owed."""

import json
import re
from collections.abc import Collection
from functools import cache, cached_property
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import dig
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Inputs, Project, Request
from bk_dynamic.model.stages import Resolved, ResolvedLane, StepReader, Triggered
from bk_dynamic.model.steps import Step
from bk_dynamic.reuse.steps import why_never_reused
from bk_dynamic.stages.resolve.stage import resolve
from bk_dynamic.stages.trigger.stage import trigger
from bk_dynamic.syntax.globs import any_name_matches

_OF_THIS_BUILD_ALONE = re.compile(
    r"BUILDKITE_(PULL_REQUEST|GITHUB_|MERGE_QUEUE|TAG$|TRIGGERED_FROM|REBUILT_FROM|BUILD_AUTHOR|BUILD_CREATOR)"
)


def default_push(inputs: Inputs) -> Inputs:
    """Return the same project in a push to the default branch, without the variables that this build was given."""
    build, of_every_build = inputs.build, dig(inputs.project.pipeline, "env") or ()
    given = {
        name
        for name in build.server.values or ()
        if not (name.startswith("BUILDKITE_") or name in build.server.doubtful or name in of_every_build)
    }
    env = {name: value for name, value in build.env.items() if not (name in given or _OF_THIS_BUILD_ALONE.match(name))}
    values = {"BRANCH": build.default_branch, "PULL_REQUEST": "false", "SOURCE": "webhook", "MESSAGE": "A change"}
    env |= {f"BUILDKITE_{name}": value for name, value in values.items()}
    known = build.server.values
    server = build.server._replace(values=None if known is None else {name: env[name] for name in known if name in env})
    return Inputs(inputs.project, Build(env, server), {}, Request())


class Owable:
    """Tells which of a lane's steps the default branch can owe: those that start by themselves and are reused."""

    def __init__(self, project: Project, lane: ResolvedLane, reader: StepReader) -> None:
        self._project, self._lane, self._reader = project, lane, reader
        self._held = _held_by_a_person(lane.graph)
        self.why_not = cache(self._why_not)

    def includes(self, step: Step) -> bool:
        return not self.why_not(step)

    def _why_not(self, step: Step) -> str:
        rule = self._lane.rule
        in_groups = rule.groups is None or (step.group and any_name_matches(rule.groups, step.group.label))
        if rule.run == "none" or not in_groups or step.ruled_out or step.starts is False:
            return "it does not run in this lane"
        if step.starts is None:
            return "only Buildkite can judge its `if`"
        if step.deploys:
            return "it deploys"
        if step.optional:
            return "it is optional"
        if step in self._held:
            return "it waits for a person"
        if not step.paths:
            return "it has no paths by which to know a pass"
        return why_never_reused(self._project, self._lane.graph, step, self._reader)


def push_lanes(inputs: Inputs, resolved: Resolved) -> list[str]:
    """List those of this build's lanes that a plain push triggers too."""
    push = default_push(inputs)
    rules = trigger(push.project, push.build, inputs.request.lanes).rules
    return [name for name in resolved.lanes if name in rules and name not in inputs.project.sweeps]


class AfterTheMerge:
    """Tells which of a pull request's steps the default branch will run."""

    def __init__(self, inputs: Inputs, reader: StepReader) -> None:
        self._push, self._reader = default_push(inputs), reader

    def runs(self, step: Step) -> bool:
        if any("BUILDKITE_PULL_REQUEST" in command for command in step.commands):
            return False  # It may check the pull request itself, and do nothing in a push.
        return any(
            _same_work(step, other) and owable.includes(other) for other, owable in self._steps.get(step.key, ())
        )

    @cached_property
    def _steps(self) -> dict[str, list[tuple[Step, Owable]]]:
        """The steps of a push, by key. There are none if it could not be planned."""
        resolved = resolve(self._push, self._surely_triggered(), None)
        if any(finding.severity == "error" for finding in resolved.findings):
            return {}
        steps: dict[str, list[tuple[Step, Owable]]] = {}
        for lane in resolved.lanes.values():
            owable = Owable(self._push.project, lane, self._reader)
            for step in lane.graph.own:
                steps.setdefault(step.key, []).append((step, owable))
        return steps

    def _surely_triggered(self) -> Triggered:
        project = self._push.project
        triggered = trigger(project, self._push.build)
        in_doubt = {finding.place for finding in triggered.findings}
        lanes = {
            name: each
            for name, each in triggered.lanes.items()
            if name not in project.sweeps and project.place("lanes", name, "when") not in in_doubt
        }
        return triggered._replace(lanes=lanes)


def _held_by_a_person(graph: LaneGraph) -> Collection[Step]:
    held: set[Step] = set()
    for step in graph.steps:  # Prerequisites first.
        if step.is_gate or not held.isdisjoint(graph.links[step].requires):
            held.add(step)
    return held


def _same_work(step: Step, other: Step) -> bool:
    """Whether two steps with one key do the same for the same changes.

    A step that is written once may get another image on the default branch, by the config's variables.
    """
    fields = ["env", "matrix"] if step.place == other.place else ["env", "matrix", "plugins", "image", "agents"]
    return _work(step, fields) == _work(other, fields)


def _work(step: Step, fields: list[str]) -> tuple[Any, ...]:
    return (
        json.dumps([step.body.get(name) for name in fields], sort_keys=True),
        [*step.setup, step.working_dir, *step.commands],
        step.machine,
        step.soft_fail,
        {entry.meaning for entry in step.all_paths},
    )
