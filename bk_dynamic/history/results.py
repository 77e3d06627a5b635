"""The recent results of each step, and what they tell: what is broken, since when, and which commits are suspect.

They are one object, which each closing step renews. So a build reads that, and not the summaries of all earlier ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from bk_dynamic.history.summary import BuildFacts, Count, Failure, Summary
from bk_dynamic.model.stored import Stored


class BuildResult(Stored):
    build: BuildFacts
    position: Count  # The number of the first build of its commit, so that a rebuild does not count as the newest.
    passed: list[str]  # The steps in which nothing failed.
    failures: dict[str, Failure]
    left_tests_out: tuple[str, ...] = ()  # The steps that ran only some of their tests.

    @property
    def order(self) -> tuple[int, int]:
        return self.position, self.build.number

    def has_passed(self, step: str, test: str | None = None) -> bool | None:
        """Say how a step that ran, or one of its tests, ended. None if the step failed without telling of the test."""
        failure = self.failures.get(step)
        if failure is None or test is None:
            return failure is None or failure.passed
        if test in failure.failing:
            return False
        ran_none = not (failure.passed or failure.tests_run)  # As when pytest could not collect a file.
        return None if failure.is_partial or ran_none or None in failure.failing else True


class LaneSteps(Stored):
    """The steps that some lanes had in their newest build."""

    lanes: tuple[str, ...]
    config_lanes: tuple[str, ...]
    order: tuple[Count, Count]
    steps: list[str]
    soft_fail: list[str]  # Those that had it when they last ran.


class Suspect(NamedTuple):
    commit: str
    subject: str
    touches_paths: bool


class Suspects(Stored):
    """The first-parent commits after a step's pass, up to its failure. Those that touch its paths come first."""

    step: str
    passed_at: str
    failed_at: str
    commits: list[Suspect]
    is_partial: bool = False  # There are too many to keep, or the clone was too shallow to list them.


class Breakage(NamedTuple):
    """A step or a test that has failed in every run since `first`."""

    step: str
    test: str | None
    first: BuildResult
    latest: BuildResult
    last_pass: BuildResult | None  # With the same variables if there is one, else with any.

    @property
    def span(self) -> tuple[str, str, str] | None:
        """The step, and the commits between which it broke."""
        return (self.step, self.last_pass.build.commit, self.first.build.commit) if self.last_pass else None


class Results(Stored):
    format: Literal["bk-dynamic-results"]
    version: Literal[1]
    covers: list[str] = []  # The names of the newest summaries that have been added.
    builds: list[BuildResult] = []  # Oldest first.
    lanes: list[LaneSteps] = []
    suspects: list[Suspects] = []

    @cached_property
    def runs(self) -> dict[str, dict[str, list[BuildResult]]]:
        """The builds in which each step ran, by variables and then by step, oldest first."""
        runs: dict[str, dict[str, list[BuildResult]]] = defaultdict(lambda: defaultdict(list))
        for result in self.builds:
            by_step = runs[result.build.variables]
            for step in (*result.passed, *result.failures):
                by_step[step].append(result)
        return dict(runs)

    def result_of(self, build_id: str) -> BuildResult | None:
        return next((result for result in self.builds if result.build.id == build_id), None)

    def breakage(
        self, step: str, variables: str, test: str | None = None, as_of: BuildResult | None = None
    ) -> Breakage | None:
        """Return how long a step or a test has been failing, now or as of one build. None if it is not failing."""
        failed: list[BuildResult] = []
        last_pass = None
        for result in reversed(self.runs.get(variables, {}).get(step, [])):
            has_passed = None if as_of and result.order > as_of.order else result.has_passed(step, test)
            if has_passed:
                last_pass = result
                break
            if has_passed is False:
                failed.append(result)
        if not failed or (as_of is None and self.is_removed(step, failed[0])):
            return None
        return Breakage(step, test, failed[-1], failed[0], last_pass or self._any_pass(step, test, failed[-1]))

    def broken(self) -> Iterator[Breakage]:
        """List what is failing now: each test, or the step where its tests are unknown."""
        for variables, by_step in self.runs.items():
            for step, runs in by_step.items():
                for test in runs[-1].failures[step].failing if step in runs[-1].failures else ():
                    if found := self.breakage(step, variables, test):
                        yield found

    def suspects_of(self, breakage: Breakage) -> Suspects | None:
        return self._suspects_by_span.get(breakage.span)

    def is_removed(self, step: str, last_run: BuildResult) -> bool:
        """Whether a later build lacked the step, and had each of that run's lanes which the config still has."""
        return any(
            later.order > last_run.order
            and set(last_run.build.lanes).intersection(later.config_lanes) <= set(later.lanes)
            and step not in later.steps
            for later in self.lanes
        )

    def failure_counts(self) -> dict[str, tuple[int, int]]:
        """Count each step's recent runs that failed in the end, and all of its recent runs."""
        counts: dict[str, tuple[int, int]] = {}
        for by_step in self.runs.values():
            for step, runs in by_step.items():
                failed, total = counts.get(step, (0, 0))
                counts[step] = failed + sum(not run.has_passed(step) for run in runs), total + len(runs)
        return counts

    def with_summaries(self, summaries: Iterable[Summary]) -> "Results":
        """Add builds, in any order. A build that is here already is replaced."""
        builds = {result.build.id: result for result in self.builds}
        lanes = {each.lanes: each for each in self.lanes}
        positions = {result.build.commit: result.position for result in self.builds}
        for summary in sorted(summaries, key=lambda summary: summary.build.number):
            build = summary.build
            if not build.is_probe:
                position = positions.setdefault(build.commit, build.rebuilt_from or build.number)
                builds[build.id] = result = result_of(summary, position)
                if build.lanes not in lanes or lanes[build.lanes].order <= result.order:
                    lanes[build.lanes] = _lane_steps(summary, result, lanes.get(build.lanes))
        ordered = sorted(builds.values(), key=lambda result: result.order)
        return new_results(self.covers, ordered, list(lanes.values()), self.suspects)

    @cached_property
    def _suspects_by_span(self) -> dict[tuple[str, str, str] | None, Suspects]:
        return {(each.step, each.passed_at, each.failed_at): each for each in self.suspects}

    def _any_pass(self, step: str, test: str | None, before: BuildResult) -> BuildResult | None:
        runs = (run for by_step in self.runs.values() for run in by_step.get(step, []))
        passes = (run for run in runs if run.order < before.order and run.has_passed(step, test))
        return max(passes, key=lambda run: run.order, default=None)


def new_results(
    covers: Sequence[str] = (),
    builds: Sequence[BuildResult] = (),
    lanes: Sequence[LaneSteps] = (),
    suspects: Sequence[Suspects] = (),
) -> Results:
    return Results(
        format="bk-dynamic-results",
        version=1,
        covers=list(covers),
        builds=list(builds),
        lanes=list(lanes),
        suspects=list(suspects),
    )


def result_of(summary: Summary, position: int) -> BuildResult:
    failures = {failure.step: failure for failure in summary.failures}
    passed = [run.step for run in summary.runs if run.outcome == "passed" and run.step not in failures]
    partial = tuple(row.step for row in summary.left_out.get("tests", ()))
    return BuildResult(build=summary.build, position=position, passed=passed, failures=failures, left_tests_out=partial)


def _lane_steps(summary: Summary, result: BuildResult, earlier: LaneSteps | None) -> LaneSteps:
    steps = summary.steps
    not_run = steps.difference(run.step for run in summary.runs)
    soft_fail = {run.step for run in summary.runs if run.soft_fail}
    soft_fail |= not_run.intersection(earlier.soft_fail if earlier else ())
    return LaneSteps(
        lanes=summary.build.lanes,
        config_lanes=summary.config_lanes,
        order=result.order,
        steps=sorted(steps),
        soft_fail=sorted(soft_fail),
    )
