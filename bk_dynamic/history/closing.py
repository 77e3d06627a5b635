"""The closing job's part: find out what failed, add the build to the history, and say whose failures they are."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bk_dynamic.external import annotations, log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.annotation import Background, failures_annotation
from bk_dynamic.history.asking import Buildkite
from bk_dynamic.history.endings import Endings, failure_of, has_soft_failed
from bk_dynamic.history.flakes import FlakeKey, find_flakes
from bk_dynamic.history.in_store import HistoryFolder
from bk_dynamic.history.saving import Saved, save_closed
from bk_dynamic.history.summary import BuildFacts, Failure
from bk_dynamic.history.unclosed import peek_at_unclosed
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.store import StoreError


class TracedFailure(NamedTuple):
    """A step that failed in this build of the default branch, seen against its runs with the same variables."""

    step: str
    device_minutes: float  # Of this run.
    is_mended: bool  # A later build, which closed first, has passed it.
    is_known_flake: bool  # Each thing that failed in it has been flaky on the default branch.
    first_failure: BuildFacts  # Of those since its last pass.
    last_pass: BuildFacts | None  # With the same variables if there is one, else with any.
    tests: Sequence[str]  # Those that failed, if they are known.


class Closed(NamedTuple):
    holding: Sequence[str]  # The steps that keep the build red, until someone retries them.
    traced: Sequence[TracedFailure] = ()  # Empty in a probe, and off the default branch.
    passed: Collection[str] = ()  # The steps that passed, if there is a store.
    variables: str = ""  # The digest of the build's.


def close_history(
    stored: StoredPlan, steps: Sequence[ClosedStep], workspace: Workspace, build: Build, agent: Agent, rest: Rest
) -> Closed:
    """`steps` are those whose tests are known. Without a store, failures are only listed."""
    buildkite, tests = Buildkite(agent, rest), {step.key: step for step in steps}
    others = [key for key in stored.closes if key not in tests]
    asked = buildkite.about_this_build(build.number, build.get("BUILD_ID"), others)
    evidence = Endings({step.key: step.outcome for step in steps} | dict(asked.outcomes), asked.jobs, tests)
    saved = save_closed(stored.memory, evidence, workspace, build, buildkite) if stored.memory else None
    failures = _failures(stored, evidence, saved)
    variables = saved.summary.build.variables if saved else ""
    passed = {run.step for run in saved.summary.runs if run.outcome == "passed"} if saved else set()
    if not failures:
        return Closed([], (), passed, variables)
    soft_fail = {each.step for each in failures if has_soft_failed(each.step, evidence)}
    background = _background(saved, failures, build, buildkite) if saved else None
    style, body = failures_annotation(failures, soft_fail, build, background)
    annotations.annotate(agent, annotations.TESTS, style, body)
    holding = [each.step for each in failures if not each.passed and each.step not in soft_fail]
    return Closed(holding, _traced(background) if background else (), passed, variables)


def _failures(stored: StoredPlan, evidence: Endings, saved: Saved | None) -> list[Failure]:
    """List each failure with all of its tests, of which a summary may keep only some."""
    retried = {each.step for each in saved.summary.failures if each.passed} if saved else set()
    keys = dict.fromkeys([*stored.closes, *(each.step for each in (saved.summary.failures if saved else ()))])
    return [failure for key in keys if (failure := failure_of(key, evidence, was_retried=key in retried))]


def _background(saved: Saved, failures: Sequence[Failure], build: Build, buildkite: Buildkite) -> Background | None:
    facts, would_defer, steps = saved.summary.build, saved.summary.would_defer, {each.step for each in failures}
    if facts.is_probe:
        return None
    if saved.is_default_branch:
        results = saved.results
        return Background(facts, results, results.result_of(facts.id), find_flakes(results.builds, steps), would_defer)
    folder, failed = HistoryFolder(saved.store, default_part(build)), {each.step for each in failures if each.failing}
    try:
        loaded = folder.load_results(steps=steps)
        unclosed = list(peek_at_unclosed(folder, loaded.summaries, failed, facts.variables, buildkite))
    except StoreError as error:
        log.warning("nothing is known of the default branch's failures", cause=str(error))
        return None
    for loss in loaded.losses:
        log.warning("a part of the history is left out", cause=loss)
    results = loaded.results.with_summaries(unclosed)
    return Background(facts, results, None, find_flakes([*results.builds, *saved.results.builds], steps), would_defer)


def _traced(known: Background) -> list[TracedFailure]:
    results, variables, traced = known.default_branch, known.build.variables, []
    for step, failure in known.own.failures.items() if known.own else ():
        if not failure.passed and (breakage := results.breakage(step, variables, as_of=known.own)):
            traced.append(
                TracedFailure(
                    step,
                    failure.device_minutes,
                    is_mended=results.breakage(step, variables) is None,
                    is_known_flake=all(FlakeKey(variables, step, test) in known.flakes for test in failure.failing),
                    first_failure=breakage.first.build,
                    last_pass=breakage.last_pass.build if breakage.last_pass else None,
                    tests=[test for test in failure.failing if test],
                )
            )
    return traced
