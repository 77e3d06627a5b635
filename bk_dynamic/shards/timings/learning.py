"""What a build adds to the timings: the times in its shards' journals and in its runners' JUnit reports."""

from collections.abc import Collection, Sequence
from statistics import median_high

from bk_dynamic.model.text import some
from bk_dynamic.model.timings import WHOLE_STEP, Samples, StepTimings, Timings, groups_of
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.shards.journal import PASSED, SKIPPED, Attempt, Shards
from bk_dynamic.shards.journal_reader import is_sound, sound_results
from bk_dynamic.shards.junit.step_reports import StepReports
from bk_dynamic.shards.timings.file import extended, is_plausible


def with_this_build(earlier: Timings, steps: Sequence[ClosedStep]) -> Timings:
    """Return the times that belong to steps, with this build's added. Imported ones stay in the committed files."""
    timings = dict(earlier.steps)
    for step in steps:
        old = timings.get(step.timings_key, StepTimings())
        if step.shards:
            complete = step.passed and not step.silent and not any(each[-1].failed for each in step.shards.values())
            timings[step.timings_key] = updated(old, step.shards, complete)
        elif step.timings_key and step.reports and step.reports.seconds:
            complete = step.passed and not step.silent and not step.reports.problems
            timings[step.timings_key] = _with_reports(old, step.reports, complete)
    return Timings(timings)


def absurd_time_warnings(steps: Sequence[ClosedStep]) -> list[str]:
    absurd = ((step.key, absurd_tests(step.shards)) for step in steps)
    return [f"{key}: absurd times are left out, as from a frozen clock: {some(ids)}" for key, ids in absurd if ids]


def _with_reports(old: StepTimings, reports: StepReports, complete: bool) -> StepTimings:
    new = {test: extended(old.tests.get(test, []), [round(each, 3)]) for test, each in reports.seconds.items()}
    return StepTimings(new if complete else old.tests | new, old.setup)


def absurd_tests(shards: Shards) -> list[str]:
    runs = (run for attempts in shards.values() for attempt in attempts for run in attempt.runs)
    return sorted({test for run in runs for test, result in run.ran.items() if not is_sound(result, run)})


def updated(old: StepTimings, shards: Shards, complete: bool) -> StepTimings:
    """Add the shards' times. Only a `complete` run, in which all passed, shows which tests are gone, and the set-up."""
    measured: dict[str, float] = {}
    collected: set[str] = set()
    for attempts in shards.values():
        for attempt in attempts:
            measured |= _seconds(attempt)
            collected.update(*(run.collected or () for run in attempt.runs))
    tests = {test: samples for test, samples in old.tests.items() if not complete or test in collected}
    tests |= {test: extended(tests.get(test, []), [round(seconds, 3)]) for test, seconds in measured.items()}
    overheads = list(filter(is_plausible, (_overhead(attempts[-1]) for attempts in shards.values() if complete)))
    setup = extended(old.setup, [round(median_high(overheads), 1)] if overheads else [])
    return StepTimings(tests, setup, _with_shared_setup(old.shared, shards, tests))


def _with_shared_setup(old: dict[str, Samples], shards: Shards, tests: Collection[str]) -> dict[str, Samples]:
    """Add what each group's fixtures took in the slowest shard, and drop the groups that have no test left."""
    measured: dict[str, float] = {}
    for attempts in shards.values():
        runs = attempts[-1].deciding
        # A group whose tests ran without such fixtures counts 0, so that a fixture that was removed fades out.
        ran = {group for run in runs for test in run.ran for group in groups_of(test) if group in old}
        for group in ran.union(*(run.shared_setup for run in runs)) - {WHOLE_STEP}:
            seconds = sum(run.shared_setup.get(group, 0.0) for run in runs)
            measured[group] = max(measured.get(group, 0.0), seconds if is_plausible(seconds) else 0.0)
    groups = {group for test in tests for group in groups_of(test)}
    shared = old | {group: extended(old.get(group, []), [round(seconds, 3)]) for group, seconds in measured.items()}
    return {group: samples for group, samples in shared.items() if group in groups and any(samples)}


def _seconds(attempt: Attempt) -> dict[str, float]:
    """Return each test's time over all of the step's commands, unless it failed or never ended."""
    seconds: dict[str, float] = {}
    unsound: set[str] = set()
    for run in attempt.deciding:
        # Their time under this command would be missing from the sum.
        unsound.update(run.left_out, set(run.reused) - run.ran.keys())
        for test, result in run.ran.items():
            seconds[test] = seconds.get(test, 0.0) + max(result.seconds - result.shared_seconds, 0.0)
            if result.outcome not in (PASSED, SKIPPED) or not is_sound(result, run):
                unsound.add(test)
    return {test: total for test, total in seconds.items() if test not in unsound and is_plausible(total)}


def _overhead(attempt: Attempt) -> float:
    """Return the time from the job's first command to the end of its last pytest that went on no test."""
    testing = 0.0
    for run in attempt.runs:
        spans = [(result.start, result.start + result.seconds) for _, result in sound_results(run)]
        testing += max(end for _, end in spans) - min(spans)[0] if spans else 0.0
        testing -= run.shared_setup.get(WHOLE_STEP, 0.0)
    return max(0.0, attempt.ended - attempt.first.job_began - testing)
