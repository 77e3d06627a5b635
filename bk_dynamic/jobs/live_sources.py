"""The planning job's sources: git with its remote, Buildkite, and the store."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import BuildChanges
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.stages import Resolved, Selected, Triggered
from bk_dynamic.plan.planner import Sources
from bk_dynamic.shards.timings.sources import timings_for_build
from bk_dynamic.tracing.trace import Trace

if TYPE_CHECKING:
    from bk_dynamic.jobs.build_history import BuildHistory


class LiveSources(Sources):
    def __init__(
        self, workspace: Workspace, project: Project, build: Build, agent: Agent, rest: Rest, trace: Trace
    ) -> None:
        self._workspace, self._project, self._build = workspace, project, build
        self._agent, self._rest, self._trace = agent, rest, trace
        self._changes = BuildChanges(workspace.git, rest, project, build)
        self.warnings = Findings()  # Of what could not be gathered.
        location = project.config.store_under(build.env)
        self.past = self._open_history(location) if location else None
        if project.reuse and not (location or project.defer):  # `defer` has a warning of its own.
            message = "nothing is reused, since there is no store; set `store` or BK_DYNAMIC_STORE"
            self.warnings.warn(project.place("reuse"), "store", message)

    def phase(self, name: str) -> AbstractContextManager[object]:
        return self._trace.span(name)

    def before_resolving(self, inputs: Inputs, triggered: Triggered) -> Inputs:
        in_store = self.past.builds_that_planned if self.past else None
        return inputs._replace(changes=self._changes.of_sweeps(triggered, in_store))

    def before_selecting(self, inputs: Inputs, triggered: Triggered, resolved: Resolved) -> Inputs:
        with self._trace.span("diff") as span:
            inputs = inputs._replace(changes=self._changes.of_lanes(triggered, resolved))
            for lane, each in inputs.changes.items():
                span.attributes |= {f"bk_dynamic.lane.{lane}.changes": each.how}
                span.attributes |= {"vcs.ref.base.revision": each.base} if each.base else {}
        with self._trace.span("timings"):
            if self._project.shards:
                branch, past = self._build.default_branch, self.past
                timings = timings_for_build(self._project, self._rest, self._agent, branch, self.warnings, bool(past))
                inputs = inputs._replace(timings=past.with_timings(timings) if past else timings)
        return inputs

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        if self.past is None and resolved.has_deploys:
            self.past = self._open_history(None)
        if self.past:
            with self._trace.span("reuse"):
                inputs = self.past.added_to(inputs, resolved, selected)
        return inputs._replace(warnings=tuple(self.warnings))

    def _open_history(self, location: str | None) -> "BuildHistory":
        from bk_dynamic.gather.commits import FetchedCommits
        from bk_dynamic.jobs.build_history import BuildHistory, Buildkite, Checkout
        from bk_dynamic.store.store import Store

        git, build, head = self._workspace.git, self._build, self._changes.head
        checkout = Checkout(git, head, FetchedCommits(git, head, build.branch))
        store = Store(location, self._workspace.root, build.env) if location else None
        return BuildHistory(self._project, build, checkout, store, Buildkite(self._agent, self._rest), self.warnings)
