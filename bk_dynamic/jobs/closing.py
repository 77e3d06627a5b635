"""What the closing job does, from top to bottom."""

from collections.abc import Mapping, Sequence

from bk_dynamic.external import annotations, log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.closing import Closed, close_history
from bk_dynamic.jobs import stored_plan
from bk_dynamic.jobs.closing_times import account_for_time, publish_timings
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.plan import CLOSING_KEY, EARLY_CLOSING_KEY
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.reuse.saving import save_outcomes
from bk_dynamic.shards import wording as words
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.closing import closed_steps
from bk_dynamic.tracing.trace import Trace

_AGAIN_KEY = f"{CLOSING_KEY}-again"


def close(workspace: Workspace, env: Mapping[str, str]) -> None:
    """Raises UserError if the shards did not run each test once, or if that cannot be told."""
    build, agent, rest = Build(env), Agent(str(workspace.root), env), Rest(env, 60)
    stored = stored_plan.load(agent)
    if stored is None:
        raise UserError("this build has no stored plan; the planning step adds the closing step by itself")
    if build.get("STEP_KEY").startswith(EARLY_CLOSING_KEY):
        _bisect(stored, None, workspace, build, agent)
        return
    with Trace("bk-dynamic close", build, stored.traceparent or build.env.get("TRACEPARENT")).running() as trace:
        steps = closed_steps(agent, build, stored)
        # A step that may fail cannot turn the build red when it is one job, so it does not when it is several.
        faults = [line for step in steps if step.outcome != "soft_failed" for line in words.faults(step)]
        doubts = [line for step in steps if step.outcome == "soft_failed" for line in words.faults(step)]
        doubts += [line for step in steps for line in words.doubts(step)]
        complete = {step.key for step in steps if step.ran_each_test}
        save_outcomes(stored, lambda run: run.key in complete, workspace.root, build, agent, rest)
        closed = close_history(stored, steps, workspace, build, agent, rest)
        faults += _check_again_after_retries(agent, build, stored, steps, closed.holding)
        _bisect(stored, closed, workspace, build, agent)
        doubts += publish_timings(workspace, build, agent, rest, stored, steps)
        doubts += _for_reuse(workspace, build, agent, stored, steps)
        _annotate(agent, build, steps, faults, doubts)
        if steps:
            print(words.shards_log(steps, doubts), flush=True)
        account_for_time(build, rest, stored, steps, trace)
        if faults:
            raise UserError("\n".join(faults))


def _bisect(stored: StoredPlan, closed: Closed | None, workspace: Workspace, build: Build, agent: Agent) -> None:
    if stored.memory and stored.memory.bisection:
        from bk_dynamic.jobs.bisecting import bisect

        bisect(stored, closed, workspace, build, agent)


def _for_reuse(
    workspace: Workspace, build: Build, agent: Agent, stored: StoredPlan, steps: Sequence[ClosedStep]
) -> list[str]:
    """Returns warnings."""
    warnings = []
    if any(step.tests for step in stored.steps) or (stored.memory and stored.memory.recording):
        from bk_dynamic.reuse_tests.closing import close_records

        warnings += close_records(stored, steps, workspace, build, agent)
    if stored.memory and stored.memory.shadow is not None:
        from bk_dynamic.reuse.shadow.closing import report_shadow

        warnings += report_shadow(stored.memory, stored.closes, steps, workspace.root, build, agent)
    if stored.memory and stored.memory.would_defer:
        from bk_dynamic.defer.shadow import report_late_failures

        report_late_failures(stored.memory.would_defer, agent)
    return warnings


def _check_again_after_retries(
    agent: Agent, build: Build, stored: StoredPlan, steps: Sequence[ClosedStep], holding: Sequence[str]
) -> list[str]:
    """Retrying a failed job does not run this step again. So a copy of it waits for the failed steps to pass.

    Returns a fault if there is no such copy, and a retry could therefore turn the build green unchecked.
    """
    failed = [step for step in steps if step.holds_the_build]
    if build.get("STEP_KEY") == _AGAIN_KEY:  # They have passed, though Buildkite would not say so.
        return [f"{step.key}: a shard left no full record" for step in failed if step.faults.unchecked]
    waits = list(dict.fromkeys([*(step.key for step in failed), *holding]))
    if not waits or (_is_a_retry(build) and agent.step_attribute(_AGAIN_KEY, "key")):
        return []
    own = next(step for upload in stored.uploads for step in upload["steps"] if step.get("key") == CLOSING_KEY)
    again = {"key": _AGAIN_KEY, "label": f"{own['label']} (after a retry)", "depends_on": waits}
    try:
        agent.upload_pipeline({"steps": [own | again]})
    except ProcessError as error:
        log.warning("no step was added to check retried shards", cause=str(error))
        advice = "it failed before all of its tests could be checked; retry it, and then this step"
        return [f"{step.key}: {advice}" for step in failed if step.faults.unchecked or step.silent]
    return []


def _is_a_retry(build: Build) -> bool:
    return build.get("RETRY_COUNT") not in ("", "0")


def _annotate(agent: Agent, build: Build, steps: Sequence[ClosedStep], faults: list[str], doubts: list[str]) -> None:
    if faults or doubts:
        title = "the shards did not run each test once" if faults else "the closing step has warnings"
        style = "error" if faults else "warning"
        annotations.annotate(agent, annotations.SHARDS, style, report_annotation(title, faults + doubts))
    elif steps and (build.get("STEP_KEY") == _AGAIN_KEY or _is_a_retry(build)):
        # In place of what an earlier run of this step may have said.
        body = report_annotation("the shards are checked", list(map(words.summary, steps)))
        annotations.annotate(agent, annotations.SHARDS, "success", body)
