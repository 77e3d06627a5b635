"""Keeps the recent results small, however many builds there have been."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from bk_dynamic.history.results import Breakage, BuildResult, Results, new_results
from bk_dynamic.history.summary import FailedTest, Failure

RUNS_KEPT = 50  # Of each step, with each set of variables.
_FEWER_RUNS_KEPT, _FEWER_AFTER_BUILDS = 20, 200  # A step that seldom runs would otherwise keep many builds.
_MOST_BUILDS, _MOST_RUNS, _MOST_TESTS, _MOST_LANE_SETS = 1500, 100_000, 10_000, 50
_MOST_SECONDS = 180 * 86400


def pruned(results: Results, broken: Iterable[Breakage], now: float) -> Results:
    """Keep each step's newest runs, and those that tell since when something in `broken` has been."""
    needed: dict[str, set[str]] = defaultdict(set)  # Steps, by build.
    for breakage in broken:
        if now - breakage.latest.build.planned < _MOST_SECONDS:
            for result in filter(None, [breakage.last_pass, breakage.first, breakage.latest]):
                needed[result.build.id].add(breakage.step)
    builds_seen: Counter[str] = Counter()
    runs_seen: dict[str, Counter[str]] = defaultdict(Counter)
    runs_left, tests_left = _MOST_RUNS, _MOST_TESTS
    kept: list[BuildResult] = []
    for result in reversed(results.builds):
        variables, needs = result.build.variables, needed[result.build.id]
        builds_seen[variables] += 1
        most = RUNS_KEPT if builds_seen[variables] <= _FEWER_AFTER_BUILDS else _FEWER_RUNS_KEPT
        if runs_left <= 0 or len(kept) >= _MOST_BUILDS or now - result.build.planned >= _MOST_SECONDS:
            most = 0
        seen = runs_seen[variables]
        passed = [step for step in result.passed if seen[step] < most or step in needs]
        failures = {
            step: failure if step in needs else _shortened(failure, keeps_tests=tests_left > 0)
            for step, failure in result.failures.items()
            if seen[step] < most or step in needs
        }
        # A build in which nothing ran still tells where its commit stands, should that be built again.
        if passed or failures or (most and len(kept) < _FEWER_AFTER_BUILDS and not (result.passed or result.failures)):
            is_whole = len(passed) == len(result.passed) and failures == result.failures
            kept.append(result if is_whole else result.model_copy(update={"passed": passed, "failures": failures}))
            seen.update([*passed, *failures])
            runs_left -= len(passed) + len(failures)
            tests_left -= sum(len(failure.tests) for failure in failures.values())
    lanes = sorted(results.lanes, key=lambda each: each.order)[-_MOST_LANE_SETS:]
    return new_results(results.covers, kept[::-1], lanes, results.suspects)


def _shortened(failure: Failure, keeps_tests: bool) -> Failure:
    """Drop the messages, which the build's summary still has."""
    if not failure.tests or (keeps_tests and not any(test.message for test in failure.tests)):
        return failure
    tests = tuple(FailedTest(test.name, test.passed) for test in failure.tests) if keeps_tests else ()
    return failure.with_tests(tests, is_partial=failure.is_partial or not keeps_tests)
