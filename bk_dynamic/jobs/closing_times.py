"""The closing job's work on time: timings for the next plan, and an account of this build. Neither fails the job."""

import time
from collections.abc import Sequence
from typing import Any

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest, RestError
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.jobs import stored_plan
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.rest_jobs import moment
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.model.timings import Timings
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.timings.file import combined, write_timings
from bk_dynamic.shards.timings.in_store import store_timings, stored_timings
from bk_dynamic.shards.timings.learning import absurd_time_warnings, with_this_build
from bk_dynamic.shards.timings.sources import committed_timings, published_timings
from bk_dynamic.store.layout import default_part
from bk_dynamic.tracing.build_jobs import jobs_of_build, jobs_of_records, joined, with_critical_path
from bk_dynamic.tracing.build_spans import build_span, job_spans
from bk_dynamic.tracing.plan_spans import build_attributes
from bk_dynamic.tracing.time_spent import time_spent
from bk_dynamic.tracing.timed_job import JobTimes
from bk_dynamic.tracing.trace import Trace

_NO_TOKEN = (
    "timings were not published: the planning step had an API token and this step has none, so it cannot add to the "
    "earlier ones; set the token in the agent's environment hook, or under `closing` in the config"
)


def publish_timings(
    workspace: Workspace, build: Build, agent: Agent, rest: Rest, stored: StoredPlan, steps: Sequence[ClosedStep]
) -> list[str]:
    """Returns warnings. Without the earlier times nothing is published, since the next plan would lose them."""
    if not (any(step.timings_key for step in steps) and build.on_default_branch) or build.is_probe:
        return []
    memory = stored.memory if stored.memory and stored.memory.part == default_part(build) else None
    lacks_token = stored.had_token and not rest.has_token
    if lacks_token and not memory:
        return [_NO_TOKEN]
    try:
        project = load_project(workspace.tree, workspace.config) if workspace.tree.has(workspace.config) else None
        earlier = committed_timings(project, Findings()) if project else Timings()
        if rest.has_token:
            earlier = combined(earlier, published_timings(rest, agent, build.default_branch) or Timings())
        store = store_of(memory, workspace.root, build) if memory else None
        timings = with_this_build(combined(earlier, stored_timings(store, build)) if store else earlier, steps)
        stored_plan.attach(agent, meta_data.TIMINGS_ARTIFACT, write_timings(timings))
        agent.set(meta_data.TIMINGS, build.get("JOB_ID") or "-")
        if store:
            store_timings(store, build, timings)
        log.info("timings published", steps=len(timings.steps))
    except UserError as error:
        log.warning("timings were not published", cause=str(error))
    return absurd_time_warnings(steps)


def account_for_time(build: Build, rest: Rest, stored: StoredPlan, steps: Sequence[ClosedStep], trace: Trace) -> None:
    """Prints where the time went, and adds the build and its jobs to the trace."""
    described, now, own = _described(build, rest), time.time(), build.get("JOB_ID")
    planning = stored.planning_job  # A plan of an earlier release lacks it.
    estimated = list(jobs_of_records((step.shards for step in steps), planning.ended if planning else now))
    if planning:
        began = planning.began
        estimated.append(JobTimes(planning.id, "plan", began, began, planning.ended, "passed"))
    ready = min(max((job.ended for job in estimated), default=now), trace.root.start)
    estimated.append(JobTimes(own, "close", ready, trace.root.start, now, "running"))
    jobs = with_critical_path(joined(jobs_of_build(described, now), estimated))
    print(f"+++ {time_spent(jobs)}", flush=True)
    if stored.traceparent and not trace.enabled:
        log.warning("spans of shards and tests are not exported; set OTEL_* on the agent, or under `closing`")
    if trace.enabled:
        start = min(moment(described.get("created_at")) or now, jobs[0].ready)
        about = {name: value for name, value in build_attributes(build).items() if ".task." not in name}
        root = build_span(trace.root, build.get("BUILD_ID"), build.get("BUILD_NUMBER"), start, now, about)
        root.error = "a sharded step failed" if any(step.holds_the_build for step in steps) else ""
        trace.put_under_its_job([root, *job_spans(root, jobs)])


def _described(build: Build, rest: Rest) -> dict[str, Any]:
    """The API knows every job, and how long each was in its queue."""
    try:
        return rest.build(int(build.get("BUILD_NUMBER"))) if rest.has_token else {}
    except (RestError, ValueError) as error:
        log.warning("the times of jobs are estimated", cause=str(error))
        return {}
