"""The planning job: plan the build, store the plan, upload it, and say why."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import BuildChanges
from bk_dynamic.gather.plugin_options import PluginOptions, planning_job
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.this_build import this_build, with_pipeline
from bk_dynamic.gather.timings import timings_for_build
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs import annotations, stored_plan, uploads
from bk_dynamic.jobs.tracing import Trace
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Changes, Inputs, Project, Request
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.plan import planner
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.render.data import uploads_yaml
from bk_dynamic.render.job_log import plan_log
from bk_dynamic.render.plan_page import plan_page
from bk_dynamic.render.spans import verdict_spans


def plan_build(
    workspace: Workspace, env: Mapping[str, str], request: Request, options: PluginOptions, colour: bool
) -> None:
    build = this_build(env)
    agent = Agent(str(workspace.root), build.env)
    with Trace("bk-dynamic plan", build, build.env.get("TRACEPARENT")).running() as trace:
        try:
            _PlanningJob(workspace, build, request, options, agent, Rest(env), trace, colour).run()
        except uploads.SecondPlannerError:
            raise  # The annotation is the first planner's.
        except UserError as error:
            body = report_annotation("planning failed", str(error).split("\n"))
            annotations.annotate(agent, annotations.PLAN, "error", body)
            raise


@dataclass
class _PlanningJob:
    workspace: Workspace
    build: Build
    request: Request
    options: PluginOptions
    agent: Agent
    rest: Rest
    trace: Trace
    colour: bool

    def run(self) -> None:
        if self.options.dry_run:
            self._dry_run()
            return
        uploads.claim(self.agent, self.build)
        earlier = stored_plan.load(self.agent)
        if earlier:
            log.info("an earlier attempt planned this build; sending what it did not")
        stored = earlier or self._plan_and_store()
        uploads.send(self.agent, stored, self.trace, resuming=earlier is not None)
        if stored.traceparent:
            with suppress(ProcessError):  # Tracing never fails a build.
                self.agent.set(meta_data.TRACEPARENT, stored.traceparent)
        annotations.annotate(self.agent, annotations.PLAN, stored.annotation.style, stored.annotation.body)

    def _dry_run(self) -> None:
        stored = StoredPlan.model_validate(self._document(self._plan()))
        print(f"\n# A dry run: this is not uploaded.\n{uploads_yaml(stored.uploads)}", end="")
        body = f"<p><strong>Dry run: nothing was uploaded.</strong></p>\n\n{stored.annotation.body}"
        annotations.annotate(self.agent, annotations.PLAN, stored.annotation.style, body)

    def _plan_and_store(self) -> StoredPlan:
        made = self._plan()
        document = self._document(made)
        for pipeline in document["uploads"]:  # A refusal half way would leave the earlier uploads running.
            self.agent.check_pipeline(pipeline)
        uploads.claim(self.agent, self.build)
        stored_plan.store(self.agent, document, plan_page(made), self.build.get("JOB_ID"))
        return StoredPlan.model_validate(document)

    def _document(self, made: Plan) -> dict[str, Any]:
        traceparent = self.trace.root.traceparent if self.trace.enabled else None
        document = stored_plan.document_of(made, traceparent, self.rest.has_token, has_page=not self.options.dry_run)
        document["planning_job"] = {
            "id": self.build.get("JOB_ID"),
            "began": self.trace.root.start,
            "ended": time.time(),
        }
        if traceparent and not self.trace.inherited and (made.closing or self.rest.has_token):
            self.trace.put_under_its_job()  # The closing step, or `bk-dynamic trace`, sends the build and its jobs.
        print(plan_log(made, self.colour), flush=True)
        return document

    def _plan(self) -> Plan:
        """Stages take turns with gathering, since what to gather depends on the lanes and then on their steps."""
        rest, trace, warnings = self.rest, self.trace, Findings()
        with trace.span("load"):
            project = load_project(self.workspace.tree, self.workspace.config)
            build = with_pipeline(self.build, project.pipeline)
            triggered = planner.trigger(project, build, self.request.lanes)
            finder = BuildChanges(self.workspace.git, rest, project, build)
            job = planning_job(build.env)._replace(step_env=trace.for_steps())
            inputs = Inputs(project, build, finder.of_sweeps(triggered), self.request, planner=job)
            resolved = planner.resolve(inputs, triggered)
        with trace.span("diff") as span:
            changes = finder.of_lanes(triggered, resolved)
            for lane, each in changes.items():
                span.attributes |= {f"bk_dynamic.lane.{lane}.changes": each.how}
                span.attributes |= {"vcs.ref.base.revision": each.base} if each.base else {}
        with trace.span("timings"):
            timings = (
                timings_for_build(project, rest, self.agent, build.default_branch, warnings) if project.shards else None
            )
        inputs = inputs._replace(changes=changes, timings=timings, warnings=tuple(warnings))
        made = planner.decide(inputs, triggered, resolved, trace.span).plan
        if trace.enabled:
            trace.spans += verdict_spans(next(span for span in trace.spans if span.name == "select"), made.steps)
        if self.options.checks != "off":
            with trace.span("checks"):
                self._check(project, changes, gate=self.options.checks == "gate")
        return made

    def _check(self, project: Project, changes: Mapping[str, Changes], gate: bool) -> None:
        from bk_dynamic.jobs.checks import run_checks

        lines, failed = run_checks(project, next((each for each in changes.values() if each.base_tree), None))
        if lines:
            style = "error" if failed and gate else "warning"
            annotations.annotate(self.agent, annotations.CHECKS, style, report_annotation("lint and audit", lines))
        if failed and gate:
            raise UserError("\n".join([*lines, "the checks failed, so nothing was uploaded"]))
        for line in lines:
            log.warning(line)
