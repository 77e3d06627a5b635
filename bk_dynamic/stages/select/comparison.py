"""One lane in two versions of the CI files, step by step and field by field."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.review import ADDED, CHANGED, REMOVED, FieldEdit, StepEdit
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.select.causes import Causes, Difference
from bk_dynamic.stages.select.fields import Fields, fields_of
from bk_dynamic.stages.select.uploaded import Uploaded, UploadedDefinitions
from bk_dynamic.stages.trigger.stage import trigger

Variables = Mapping[str, Mapping[str, Any]]  # Each running lane's, from its rule.


class LaneVersion:
    def __init__(self, project: Project, build: Build, lane: str, graph: LaneGraph, variables: Variables) -> None:
        self.project, self.graph = project, graph
        self._build, self._lane, self._variables = build, lane, variables
        self.steps = {step.key: step for step in (*graph.steps, *graph.own)}
        self.uploaded = cache(UploadedDefinitions(project, build, lane, graph).of)

    def alone(self, step: Step) -> Uploaded:
        """Less its support steps, which are compared by themselves."""
        return self.uploaded(step)._replace(support=frozenset())

    def fields(self, step: Step) -> Fields:
        return fields_of(step, self.uploaded(step), self.graph)

    def in_project(self, project: Project) -> "LaneVersion | None":
        return version_of(project, self._build, self._lane, self._variables)


def version_of(project: Project, build: Build, lane: str, variables: Variables) -> LaneVersion | None:
    """The lane as these files would plan it for this build, unless they have mistakes."""
    triggered = trigger(project, build)
    findings = Findings([*project.findings, *triggered.findings])
    if (own := triggered.lanes.get(lane)) and (own.rule or lane not in variables):
        ours = {**variables, lane: (own.rule or own.if_asked).env}
    else:
        ours = dict(variables)
    definitions = Definitions(project, build, findings)
    graph = definitions.graph(lane, ours)
    unused = project.documents.keys() - definitions.drawn_on
    if any(error.place.file not in unused for error in findings.errors):
        return None
    return LaneVersion(project, build, lane, graph, variables)


class Comparison:
    def __init__(self, now: LaneVersion, before: LaneVersion) -> None:
        self._now, self._before = now, before
        self._causes = Causes(now.project, before.project, self._fields_in)
        self.of_step = cache(self._of_step)

    def steps(self) -> Iterator[StepEdit]:
        """The edits to the steps of the lane's own files and of the support files."""
        now, before = self._now, self._before
        new, old = ([*each.graph.own, *each.graph.support] for each in (now, before))
        # A step without a key is known by one made from its label and position, so it may be the same under another.
        was, still = set(map(before.alone, old)), set(map(now.alone, new))
        had, has = {step.key for step in old}, {step.key for step in new}
        for step in (step for step in new if now.alone(step) not in was):
            if edit := self.of_step(step) if step.key in had else self.whole(ADDED, step):
                yield edit
        yield from (
            self.whole(REMOVED, step) for step in old if step.key not in has and before.alone(step) not in still
        )

    def whole(self, change: str, step: Step) -> StepEdit:
        place = self._causes.of_presence(step)
        if change == ADDED:
            fields = [FieldEdit(name, None, value, place) for name, value in self._now.fields(step).items()]
        else:
            fields = [FieldEdit(name, value, None, place) for name, value in self._before.fields(step).items()]
        return StepEdit(change, step.key, step.label, place, fields)

    def _of_step(self, step: Step) -> StepEdit | None:
        """The edit to a step, or None if its own fields are as they were."""
        old = self._before.steps.get(step.key)
        if old is None:
            return self.whole(ADDED, step)
        after, before = self._now.fields(step), self._before.fields(old)
        pairs = (Difference(name, before.get(name), after.get(name)) for name in after | before)
        fields = [
            FieldEdit(*each, self._causes.of_field(step, old, each))
            for each in pairs
            if repr(each.before) != repr(each.after)  # To Python, 1 equals true.
        ]
        differs = fields or self._now.uploaded(step).definition != self._before.uploaded(old).definition
        return StepEdit(CHANGED, step.key, step.label, step.place, fields) if differs else None

    def _fields_in(self, project: Project) -> dict[str, Fields]:
        version = self._now.in_project(project)
        return {key: version.fields(step) for key, step in version.steps.items()} if version else {}
