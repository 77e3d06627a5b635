"""Which tests and steps are flaky: they failed and passed on the same commit, in one build or in two."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from bk_dynamic.history.results import BuildResult
from bk_dynamic.history.summary import BuildFacts, FailedTest, Failure


class FlakeKey(NamedTuple):
    variables: str
    step: str
    test: str | None  # None if the step's tests are unknown.


@dataclass
class Flake:
    runs: int  # Of its step, with the same variables.
    failed_in: list[BuildFacts] = field(default_factory=list)
    device_minutes: float = 0.0  # Its share of what retries and rebuilds cost.
    message: str = ""


def find_flakes(results: Sequence[BuildResult], steps: Collection[str] | None = None) -> dict[FlakeKey, Flake]:
    """Find the flakes of these steps, or of all."""
    # Two lanes may give one key to different commands, so only builds of the same lanes are compared.
    rebuilds: dict[tuple[object, ...], list[BuildResult]] = defaultdict(list)
    for result in results:
        rebuilds[result.build.commit, result.build.variables, result.build.lanes].append(result)
    flakes: dict[FlakeKey, Flake] = {}
    runs = cache(partial(_count_runs, results))
    for same_commit in rebuilds.values():
        for build, failure, tests in _flaky_failures(same_commit, steps):
            was_rebuilt = not failure.passed and failure.failing.keys() <= tests.keys()
            cost = failure.device_minutes if was_rebuilt else failure.retry_device_minutes
            for name, test in tests.items():
                key = FlakeKey(build.variables, failure.step, name)
                flake = flakes.setdefault(key, Flake(runs()[build.variables][failure.step]))
                flake.failed_in.append(build)
                flake.device_minutes += cost / len(tests)
                flake.message = flake.message or (test.message if test else "")
    return flakes


def _count_runs(results: Sequence[BuildResult]) -> dict[str, Counter[str]]:
    """Count runs by variables, and then by step."""
    runs: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        runs[result.build.variables].update([*result.passed, *result.failures])
    return runs


def _flaky_failures(
    same_commit: Sequence[BuildResult], steps: Collection[str] | None
) -> Iterator[tuple[BuildFacts, Failure, dict[str | None, FailedTest | None]]]:
    failures = [
        (result.build, failure)
        for result in same_commit
        for step, failure in result.failures.items()
        if steps is None or step in steps
    ]
    if not failures:
        return
    failed_steps = {failure.step for _, failure in failures}
    # A run that left tests out had to run only those that failed before it, so it vouches for no later build's.
    passed_up_to: dict[str, float] = defaultdict(float)
    for result in same_commit:
        recovered = (step for step, failure in result.failures.items() if not failure.failing)
        for step in failed_steps.intersection([*result.passed, *recovered]):
            number = result.build.number if step in result.left_tests_out else math.inf
            passed_up_to[step] = max(passed_up_to[step], number)
    # A run that stops at its first failure says nothing of later tests, so the number of tests that ran counts.
    endings: dict[str, set[tuple[frozenset[str | None], int]]] = defaultdict(set)
    for _, failure in failures:
        if not failure.is_partial and None not in failure.failing:
            endings[failure.step].add((frozenset(failure.failing), failure.tests_run))

    def passed_elsewhere(build: BuildFacts, failure: Failure, test: str | None) -> bool:
        return build.number < passed_up_to[failure.step] or (
            test is not None
            and any(
                test not in failing and tests_run >= failure.tests_run for failing, tests_run in endings[failure.step]
            )
        )

    for build, failure in failures:
        rebuilt = {name: test for name, test in failure.failing.items() if passed_elsewhere(build, failure, name)}
        if tests := failure.recovered | rebuilt:
            yield build, failure, tests
