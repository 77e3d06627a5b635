import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

import click

from bk_dynamic.cli.options import in_workspace, use_colour
from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import changes_of_build
from bk_dynamic.gather.plugin_options import PluginOptions, planning_job, plugin_options
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.timings import timings_for_build
from bk_dynamic.gather.workspace import Workspace, find_workspace
from bk_dynamic.jobs import annotations, stored_plan, uploads
from bk_dynamic.jobs.tracing import Trace
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Changes, Inputs, Project, Request, only_keys
from bk_dynamic.model.plan import Plan
from bk_dynamic.plan.decide import Decider
from bk_dynamic.plan.planner import plan
from bk_dynamic.plan.trigger.lanes import trigger_lanes
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.render.data import uploads_yaml
from bk_dynamic.render.spans import verdict_spans
from bk_dynamic.render.text import plan_text


@click.command()
@click.option("--lane", "lanes", multiple=True, metavar="NAME", help="Run these lanes alone, whatever their rules.")
@click.option("--only", multiple=True, metavar="KEYS", help="Run just these steps and what they need.")
@click.option("--dry-run", is_flag=True, help="Print the steps instead of uploading them.")
@click.option("--checks", type=click.Choice(["off", "annotate", "gate"]), help="Also run lint and audit.")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="Of the lines on stderr.")
@in_workspace
def upload(
    workspace: Workspace,
    lanes: Sequence[str],
    only: Sequence[str],
    dry_run: bool,
    checks: str | None,
    log_format: str | None,
) -> None:
    """Plan this build and upload its steps. The plugin's hook runs this."""
    os.environ.update({"BK_DYNAMIC_LOG_FORMAT": log_format} if log_format else {})
    build, options = Build(os.environ), plugin_options(os.environ)
    if options.config and not workspace.config_given:
        workspace = find_workspace(workspace.start, options.config)
    if options.closing:
        from bk_dynamic.cli.close import close_build

        close_build(workspace)
        return
    flags = {"lanes": list(lanes), "dry_run": dry_run, "checks": checks}
    options = options.model_copy(update={name: value for name, value in flags.items() if value})
    request = Request(options.lanes, only_keys(only or [build.env.get("BK_DYNAMIC_ONLY", "")]))
    agent = Agent(str(workspace.root), build.env)
    with Trace("bk-dynamic plan", build, build.env.get("TRACEPARENT")).running() as trace:
        try:
            _PlanningJob(workspace, build, agent, trace).run(request, options)
        except uploads.SecondPlannerError:
            raise  # The annotation is the first planner's.
        except UserError as error:
            annotations.annotate(
                agent, annotations.PLAN, "error", report_annotation("planning failed", str(error).split("\n"))
            )
            raise


class _PlanningJob:
    def __init__(self, workspace: Workspace, build: Build, agent: Agent, trace: Trace) -> None:
        self.workspace, self.build, self.agent, self.trace = workspace, build, agent, trace
        self.rest = Rest(build.env)

    def run(self, request: Request, options: PluginOptions) -> None:
        agent, build, trace = self.agent, self.build, self.trace
        stored = None
        if not options.dry_run:
            uploads.claim(agent, build)
            stored = stored_plan.load(agent)
        if resuming := stored is not None:
            log.info("an earlier attempt planned this build; sending what it did not")
        if stored is None:
            made = self.plan(request, options)
            stored = stored_plan.stored_form(
                made, trace.root.traceparent if trace.enabled else None, self.rest.has_token
            )
            print(plan_text(made, use_colour()), flush=True)
        if options.dry_run:
            print(f"\n# A dry run: this is not uploaded.\n{uploads_yaml(stored['uploads'])}", end="")
            stored["annotation"]["body"] = (
                "<p><strong>Dry run: nothing was uploaded.</strong></p>\n\n" + stored["annotation"]["body"]
            )
        else:
            if not resuming:
                uploads.claim(agent, build)
                stored_plan.store(agent, stored, build.get("JOB_ID"))
            uploads.send(agent, stored, trace, resuming)
            if stored["traceparent"]:
                with suppress(ProcessError):  # Tracing never fails a build.
                    agent.set(meta_data.TRACEPARENT, stored["traceparent"])
        annotations.annotate(agent, annotations.PLAN, **stored["annotation"])

    def plan(self, request: Request, options: PluginOptions) -> Plan:
        workspace, build, trace, rest = self.workspace, self.build, self.trace, self.rest
        with trace.span("load"):
            project = load_project(workspace.tree, workspace.config)
            triggers = trigger_lanes(project, build, request.lanes, Findings())  # `plan` reports their mistakes.
        with trace.span("diff") as span:
            filtered = [lane for lane, (rule, _) in triggers.items() if rule and rule.run != "all"]
            decider = cache(lambda: Decider(project, build, request))  # Only last green needs the steps this early.
            changes = changes_of_build(
                workspace.git, rest, project, build, filtered, lambda lane: decider().reach(lane)
            )
            for lane, each in changes.items():
                span.attributes |= {f"bk_dynamic.lane.{lane}.changes": each.how}
                span.attributes |= {"vcs.ref.base.revision": each.base} if each.base else {}
        with trace.span("timings"):
            timings = timings_for_build(project, rest, self.agent, build.default_branch) if project.shards else None
        planner = planning_job(build.env)._replace(step_env=trace.for_steps())
        made = plan(Inputs(project, build, changes, request, timings, planner), trace.span)
        if trace.enabled:
            trace.spans += verdict_spans(next(span for span in trace.spans if span.name == "select"), made.steps)
        if options.checks != "off":
            with trace.span("checks"):
                self.check(project, changes, gate=options.checks == "gate")
        return made

    def check(self, project: Project, changes: Mapping[str, Changes], gate: bool) -> None:
        from bk_dynamic.jobs.checks import run_checks

        lines, failed = run_checks(project, next((each for each in changes.values() if each.base_tree), None))
        if lines:
            style = "error" if failed and gate else "warning"
            annotations.annotate(self.agent, annotations.CHECKS, style, report_annotation("lint and audit", lines))
        if failed and gate:
            raise UserError("\n".join([*lines, "the checks failed, so nothing was uploaded"]))
        for line in lines:
            log.warning(line)
