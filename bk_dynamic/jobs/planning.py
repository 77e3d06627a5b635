"""The planning job: plan the build, store the plan, upload it, and say why."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bk_dynamic.external import annotations, log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.plugin_options import PluginOptions, planning_job
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.this_build import as_first_started, this_build, with_pipeline
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs import stored_plan, uploads
from bk_dynamic.jobs.live_sources import LiveSources
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import PROBE_LANE, Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Inputs, Request
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stored_plan import StoredMemory, StoredPlan
from bk_dynamic.plan.planner import Decided, decide
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.render.data import uploads_yaml
from bk_dynamic.render.job_log import plan_log
from bk_dynamic.render.plan_page import plan_page
from bk_dynamic.tracing.plan_spans import reuse_attributes, verdict_spans
from bk_dynamic.tracing.trace import Trace


def plan_build(
    workspace: Workspace, env: Mapping[str, str], request: Request, options: PluginOptions, colour: bool
) -> None:
    build = as_first_started(this_build(env))
    if build.is_probe and build.env.get(PROBE_LANE):
        request = request._replace(lanes=[build.env[PROBE_LANE]])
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
        if stored.memory:
            from bk_dynamic.reuse.saving import save_sweeps

            save_sweeps(stored.memory, self.workspace.root, self.build)
        if stored.traceparent:
            with suppress(ProcessError):  # Tracing never fails a build.
                self.agent.set(meta_data.TRACEPARENT, stored.traceparent)
        annotations.annotate(self.agent, annotations.PLAN, stored.annotation.style, stored.annotation.body)
        if stored.memory:
            self._add_to_history(stored.memory)

    def _add_to_history(self, memory: StoredMemory) -> None:
        from bk_dynamic.history.summary_folder import save_planned, stored_summary

        summary = stored_summary(memory)
        if summary and summary.stage == "closed":
            from bk_dynamic.history.saving import save_without_closing

            save_without_closing(memory, self.workspace, self.build, self.agent, self.rest)
        elif summary:
            save_planned(summary, memory, self.workspace.root, self.build)

    def _dry_run(self) -> None:
        stored = StoredPlan.model_validate(self._document(*self._decide()))
        print(f"\n# A dry run: this is not uploaded.\n{uploads_yaml(stored.uploads)}", end="")
        body = f"<p><strong>Dry run: nothing was uploaded.</strong></p>\n\n{stored.annotation.body}"
        annotations.annotate(self.agent, annotations.PLAN, stored.annotation.style, body)

    def _plan_and_store(self) -> StoredPlan:
        made, memory = self._decide()
        document = self._document(made, memory)
        for pipeline in document["uploads"]:  # A refusal half way would leave the earlier uploads running.
            self.agent.check_pipeline(pipeline)
        uploads.claim(self.agent, self.build)
        stored_plan.store(self.agent, document, plan_page(made), self.build.get("JOB_ID"))
        return StoredPlan.model_validate(document)

    def _decide(self) -> tuple[Plan, StoredMemory | None]:
        """Return the plan, and where its steps are noted if there is a store."""
        trace = self.trace
        with trace.span("load"):
            project = load_project(self.workspace.tree, self.workspace.config)
            build = with_pipeline(self.build, project.pipeline)
            sources = LiveSources(self.workspace, project, build, self.agent, self.rest, trace)
        job = planning_job(build.env)._replace(step_env=trace.for_steps())
        decided = decide(Inputs(project, build, {}, self.request, planner=job), sources)
        with trace.span("shard"):
            made = decided.plan
        if self.options.checks != "off" and not build.is_probe:  # A closed gate would leave its search waiting.
            with trace.span("checks"):
                self._check(decided.inputs)
        past, memory = sources.past, None
        if past and not self.options.dry_run:
            from bk_dynamic.jobs.build_notes import BuildNotes

            notes = BuildNotes(past, decided)
            if not notes.save(self.agent):
                notes = BuildNotes(past, _without_the_store(decided, sources.warnings))
            made, memory = notes.decided.plan, notes.for_later_jobs()
            if past.searches and build.on_default_branch:
                from bk_dynamic.defer.bisection.annotation import announce

                announce(self.agent, past.searches)
        if past and past.store:
            trace.root.attributes |= reuse_attributes(made) | {"bk_dynamic.store.calls": past.store.calls}
        if trace.enabled:
            trace.spans += verdict_spans(next(span for span in trace.spans if span.name == "select"), made.steps)
        return made, memory

    def _check(self, inputs: Inputs) -> None:
        from bk_dynamic.checks.running import run_checks

        changes = next((each for each in inputs.changes.values() if each.base_tree), None)
        lines, failed = run_checks(inputs.project, changes)
        closed = failed and self.options.checks == "gate"
        if lines:
            body = report_annotation("lint and audit", lines)
            annotations.annotate(self.agent, annotations.CHECKS, "error" if closed else "warning", body)
        if closed:
            raise UserError("\n".join([*lines, "the checks failed, so nothing was uploaded"]))
        for line in lines:
            log.warning(line)

    def _document(self, made: Plan, memory: StoredMemory | None) -> dict[str, Any]:
        traceparent = self.trace.root.traceparent if self.trace.enabled else None
        document = stored_plan.document_of(made, traceparent, self.rest.has_token, has_page=not self.options.dry_run)
        document |= {"memory": memory.model_dump()} if memory else {}
        document["planning_job"] = {
            "id": self.build.get("JOB_ID"),
            "began": self.trace.root.start,
            "ended": time.time(),
        }
        if traceparent and not self.trace.inherited and (made.closing or self.rest.has_token):
            self.trace.put_under_its_job()  # The closing step, or `bk-dynamic trace`, sends the build and its jobs.
        print(plan_log(made, self.colour), flush=True)
        return document


def _without_the_store(decided: Decided, warnings: Findings) -> Decided:
    """Decide again without reuse. If this build cannot be noted, earlier failures may be missing too."""
    history = decided.inputs.history
    history = history and history._replace(off=history.off or "the store cannot be written", unwritable=True)
    return decide(decided.inputs._replace(history=history, warnings=tuple(warnings)), prepared=decided.prepared)
