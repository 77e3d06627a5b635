"""A plan's steps as runs to remember, and their outcomes in Buildkite's words."""

from collections.abc import Sequence

from bk_dynamic.model.build import Build
from bk_dynamic.model.history import CUT_SHORT, FAILED, NOT_DUE, OPEN, PASSED, History, Outcome, PastBuild, StepRun
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Noted, Plan, held_by_a_person
from bk_dynamic.model.rest_jobs import RestJob, total_minutes
from bk_dynamic.reuse.passes import Passes

_OUTCOMES: dict[str, Outcome] = {"passed": PASSED, "hard_failed": FAILED, "soft_failed": FAILED, "errored": CUT_SHORT}


def as_past(build: Build, commit: str, now: float) -> PastBuild:
    return PastBuild(build.get("BUILD_ID"), build.number, build.get("BUILD_URL"), commit, now)


def runs_of(plan: Plan, build: PastBuild, history: History) -> list[StepRun]:
    """List the steps that run, those that are offered, and the deploys that are known not to be due."""
    passes, held = Passes(history, 0), held_by_a_person(plan.steps)
    return [
        StepRun(
            noted.step,
            step.key,
            noted.fingerprint,
            build,
            outcome=NOT_DUE if step.verdict == SKIPPED else OPEN,
            after=() if step.verdict == SKIPPED else _comes_after(noted, passes),
            shards=step.jobs if step.is_checked else 0,
            conditional=noted.conditional,
            offered=step.verdict == BLOCKED or (noted.deploys and step.key in held),
            retryable=noted.retryable,
            unverified=history.on_default_branch and history.commits.is_in_branch() is None,
            deploys=noted.deploys,
            up_to_date=step.reason.up_to_date,
            deferred=step.reason.deferral is not None,
        )
        for step in plan.steps
        if (noted := step.noted) and (step.verdict in (RUN, BLOCKED) or step.reason.up_to_date)
    ]


def _comes_after(noted: Noted, passes: Passes) -> tuple[tuple[int, Outcome], ...]:
    """List the earlier runs that will have ended before this one begins, of those whose order matters."""
    if noted.deploys:
        runs = (run for run in passes.runs_of(noted.step) if run.fingerprint.variables == noted.fingerprint.variables)
        earlier = [run for run in runs if run.outcome not in (OPEN, NOT_DUE) or _is_ahead_in_turn(run, noted)]
    else:
        earlier = passes.failures_so_far(noted.step, noted.fingerprint)
    return tuple((run.build.number, run.outcome) for run in earlier)


def _is_ahead_in_turn(run: StepRun, noted: Noted) -> bool:
    same_group = run.fingerprint.definition == noted.fingerprint.definition
    return noted.takes_turns and same_group and run.outcome == OPEN and run.deploys and not run.offered


def by_outcome(run: StepRun, answer: str) -> StepRun:
    """`answer` is what `buildkite-agent step get outcome` prints."""
    outcome = _OUTCOMES.get(answer)
    if outcome is None or (outcome == PASSED and run.conditional):  # What a step reads as once skipped is undocumented.
        return run
    return run if run.outcome == FAILED and outcome == CUT_SHORT else run._replace(outcome=outcome)


def by_jobs(run: StepRun, jobs: Sequence[RestJob]) -> StepRun:
    """`jobs` are those of the run's step."""
    own = [job for job in jobs if not (job.retried or job.was_turned_off)]  # A matrix may skip some of its jobs.
    if any(job.state in ("failed", "timed_out") or job.soft_failed for job in own):
        return run._replace(outcome=FAILED)
    if any(job.state in ("canceled", "canceling", "expired") and (job.started or not run.deploys) for job in own):
        return by_outcome(run, "errored")
    if not own or len(own) < run.shards or any(job.state != "passed" for job in own):
        return run
    minutes = total_minutes(own)
    return run._replace(outcome=PASSED, minutes=minutes and round(minutes, 2))
