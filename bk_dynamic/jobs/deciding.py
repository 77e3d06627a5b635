"""The planning job's decision. Stages take turns with gathering, since each tells what to gather for the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from bk_dynamic.external import annotations, log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import BuildChanges
from bk_dynamic.gather.plugin_options import PluginOptions, planning_job
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.this_build import with_pipeline
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Changes, Inputs, Project, Request
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.plan import planner
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.shards.timings.sources import timings_for_build
from bk_dynamic.tracing.plan_spans import verdict_spans
from bk_dynamic.tracing.trace import Trace

if TYPE_CHECKING:
    from bk_dynamic.jobs.remembering import Remembering


class Decided(NamedTuple):
    plan: Plan
    memory: StoredMemory | None = None  # Where its steps are noted, if there is a store.


@dataclass
class Deciding:
    workspace: Workspace
    build: Build
    request: Request
    options: PluginOptions
    agent: Agent
    rest: Rest
    trace: Trace
    warnings: Findings = field(default_factory=Findings)  # Of what could not be gathered.

    def decide(self) -> Decided:
        trace = self.trace
        with trace.span("load"):
            project = load_project(self.workspace.tree, self.workspace.config)
            build = with_pipeline(self.build, project.pipeline)
            triggered = planner.trigger(project, build, self.request.lanes)
            finder = BuildChanges(self.workspace.git, self.rest, project, build)
            past = self._remembering(project, build, finder)
            of_sweeps = finder.of_sweeps(triggered, past.memory.builds_that_planned if past else None)
            job = planning_job(build.env)._replace(step_env=trace.for_steps())
            inputs = Inputs(project, build, of_sweeps, self.request, planner=job)
            resolved = planner.resolve(inputs, triggered)
        with trace.span("diff") as span:
            inputs = inputs._replace(changes=finder.of_lanes(triggered, resolved))
            for lane, each in inputs.changes.items():
                span.attributes |= {f"bk_dynamic.lane.{lane}.changes": each.how}
                span.attributes |= {"vcs.ref.base.revision": each.base} if each.base else {}
        with trace.span("timings"):
            if project.shards:
                timings = timings_for_build(
                    project, self.rest, self.agent, build.default_branch, self.warnings, past is not None
                )
                inputs = inputs._replace(timings=past.with_timings(timings) if past else timings)
        with trace.span("select") as selecting:
            outline = planner.outline(inputs, triggered, resolved)
        if past:
            with trace.span("reuse"):
                inputs = inputs._replace(history=past.recall(inputs, outline))
        with trace.span("shard"):
            made = self._finish(inputs, outline)
        if self.options.checks != "off":
            with trace.span("checks"):
                self._check(project, inputs.changes)
        decided = self._noted(made, inputs, outline, past) if past and not self.options.dry_run else Decided(made)
        if past:
            trace.root.attributes |= past.attributes(decided.plan)
        if trace.enabled:
            trace.spans += verdict_spans(selecting, decided.plan.steps)
        return decided

    def _finish(self, inputs: Inputs, outline: planner.Outline) -> Plan:
        return planner.finish(inputs._replace(warnings=tuple(self.warnings)), outline).plan

    def _remembering(self, project: Project, build: Build, finder: BuildChanges) -> "Remembering | None":
        if not (project.config.store or build.env.get("BK_DYNAMIC_STORE")):
            if project.reuse:
                message = "nothing is reused, since there is no store; set `store` or BK_DYNAMIC_STORE"
                self.warnings.warn(project.place("reuse"), "store", message)
            return None
        from bk_dynamic.jobs.remembering import Remembering

        return Remembering(self.workspace, project, build, finder, self.agent, self.rest, self.warnings)

    def _noted(self, made: Plan, inputs: Inputs, outline: planner.Outline, past: "Remembering") -> Decided:
        """A build whose failures cannot be noted must not lean on passes that earlier failures should have voided."""
        if memory := past.note(made, inputs):
            return Decided(made, memory)
        return Decided(self._finish(inputs._replace(history=None), outline))

    def _check(self, project: Project, changes: Mapping[str, Changes]) -> None:
        from bk_dynamic.checks.running import run_checks

        lines, failed = run_checks(project, next((each for each in changes.values() if each.base_tree), None))
        closed = failed and self.options.checks == "gate"
        if lines:
            body = report_annotation("lint and audit", lines)
            annotations.annotate(self.agent, annotations.CHECKS, "error" if closed else "warning", body)
        if closed:
            raise UserError("\n".join([*lines, "the checks failed, so nothing was uploaded"]))
        for line in lines:
            log.warning(line)
