"""Makes the report from a period's summaries. It takes them one at a time, and keeps little of each."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bk_dynamic.history.flakes import find_flakes
from bk_dynamic.history.report.advice import advise
from bk_dynamic.history.report.costs import Costs
from bk_dynamic.history.report.model import (
    Broken,
    Cost,
    Culprit,
    Deferred,
    Flaky,
    LateFailure,
    Period,
    Report,
    StepTotals,
    TimedRun,
    unit_of,
)
from bk_dynamic.history.results import BuildResult, Results, result_of
from bk_dynamic.history.summary import Summary

_SLOWEST, _RECENT_RUNS = 3, 50
_STILL_THERE_RUNS = 5  # A slow test that none of so many newest runs had has been moved, or made faster.


def make_report(
    period: Period,
    summaries: Iterable[Summary],
    default_branch: Results,
    culprits: Sequence[Culprit] = (),
    warnings: Sequence[str] = (),
) -> Report:
    """`summaries` come newest first. `warnings` is read once they have all been taken."""
    costs, builds = Costs(), _Builds()
    for summary in summaries:
        costs.add(summary)
        builds.add(summary)
    costs.finish()
    flaky = builds.flaky()
    for key, step in builds.steps.items():
        step.cost = costs.by_step[key]
    for key, deferred in builds.deferred.items():
        deferred.minutes = costs.by_step[key].minutes.saved["deferred"]
    steps = sorted(builds.steps.values(), key=lambda step: (-step.cost.minutes.spent, -step.runs, step.key))
    return Report(
        period=period,
        builds=len(builds.results),
        probes=builds.probes,
        unsettled_builds=builds.unsettled,
        untimed_runs=costs.untimed_runs,
        total=costs.total,
        by_week=dict(sorted(costs.by_week.items())),
        by_lane=_costliest_first(costs.by_lane),
        by_hardware=_costliest_first(costs.by_hardware),
        counts_devices=costs.counts_devices,
        unpriced=sorted(costs.unpriced),
        steps=steps,
        flaky=flaky,
        broken=_broken(default_branch, period),
        culprits=culprits,
        deferred=sorted(builds.deferred.values(), key=lambda each: (-each.minutes, each.step)),
        shadowed_runs=builds.shadowed_runs,
        late_failures=builds.late_failures,
        advice=advise(steps, default_branch, builds.config_lanes, unit_of(costs.counts_devices)),
        warnings=warnings,
    )


class _Builds:
    """All that is counted beside minutes."""

    def __init__(self) -> None:
        self.results: list[BuildResult] = []
        self.steps: dict[str, StepTotals] = {}
        self.deferred: dict[str, Deferred] = {}
        self.late_failures: list[LateFailure] = []
        self.probes = self.unsettled = self.shadowed_runs = 0
        self.config_lanes: Sequence[str] = ()

    def add(self, summary: Summary) -> None:
        if summary.build.is_probe:
            self.probes += 1
            return
        self.results.append(result_of(summary, summary.build.number))
        self.unsettled += bool(summary.runs) and all(run.outcome == "open" for run in summary.runs)
        self.config_lanes = self.config_lanes or summary.config_lanes
        self._add_runs(summary)
        self._add_tests(summary)
        self._add_deferrals(summary)

    def flaky(self) -> list[Flaky]:
        """List what is flaky, the costliest first, and count it for its step."""
        flaky, flaky_builds = [], defaultdict[str, set[str]](set)
        for (_, step, test), flake in find_flakes(self.results).items():
            latest = max(flake.failed_in, key=lambda build: build.planned)
            flaky.append(
                Flaky(step, test, len(flake.failed_in), flake.runs, flake.device_minutes, flake.message, latest)
            )
            flaky_builds[step].update(build.id for build in flake.failed_in)
            if totals := self.steps.get(step):
                totals.flaky_minutes += flake.device_minutes
                totals.flaky_runs = len(flaky_builds[step])
        return sorted(flaky, key=lambda each: (-each.minutes, -each.failures, each.step, each.test or ""))

    def _add_runs(self, summary: Summary) -> None:
        steps, build = self.steps, summary.build
        for run in summary.runs:
            outcome, longest = run.outcome, run.longest
            if outcome != "passed" and outcome != "failed":
                continue
            totals = steps.get(run.step)
            if totals is None:
                totals = steps[run.step] = StepTotals(run.step, run, summary.hardware[run.hardware].name)
            totals.runs += 1
            totals.failures += outcome == "failed"
            if run.queued is not None:
                totals.queued_minutes += run.queued
                totals.queued_runs += 1
            if longest is not None:
                if totals.runs <= _RECENT_RUNS:
                    totals.recent.append(longest)
                if len(totals.slowest) < _SLOWEST:
                    heapq.heappush(totals.slowest, TimedRun(longest, build.number, build.url))
                elif longest > totals.slowest[0].minutes:
                    heapq.heapreplace(totals.slowest, TimedRun(longest, build.number, build.url))

    def _add_tests(self, summary: Summary) -> None:
        for failure in summary.failures:
            if totals := self.steps.get(failure.step):
                totals.failed_tests.update(test.name for test in failure.tests)
        devices = (
            {run.step: summary.hardware[run.hardware].devices for run in summary.runs} if summary.slow_tests else {}
        )
        for step, test, minutes in summary.slow_tests:
            if totals := self.steps.get(step):
                totals.slow_test_minutes[test] += minutes * devices.get(step, 0)
                if totals.runs <= _STILL_THERE_RUNS:
                    totals.slow_tests.setdefault(test, []).append(minutes)

    def _add_deferrals(self, summary: Summary) -> None:
        for row in summary.left_out.get("deferred", ()):
            if row.step not in self.deferred:
                self.deferred[row.step] = Deferred(row.step, summary.deferrals.get(row.step, ""), summary.build)
            self.deferred[row.step].builds += 1
        self.shadowed_runs += len(summary.would_defer)
        failed = (each.step for each in summary.failures if not each.passed)
        self.late_failures += [LateFailure(step, summary.build) for step in failed if step in summary.would_defer]


def _broken(results: Results, period: Period) -> list[Broken]:
    """List what is failing, the longest first, except with variables that no build has had in the period."""
    in_use = {result.build.variables for result in results.builds if result.build.planned >= period.start} | {""}
    broken = []
    for each in results.broken():
        if each.latest.build.variables in in_use:
            test = each.latest.failures[each.step].failing[each.test]
            last_pass = each.last_pass.build if each.last_pass else None
            message, suspects = test.message if test else "", results.suspects_of(each)
            broken.append(
                Broken(each.step, each.test, message, each.first.build, each.latest.build, last_pass, suspects)
            )
    return sorted(broken, key=lambda each: (each.since.number, each.step, each.test or ""))


def _costliest_first(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    return dict(sorted(costs.items(), key=lambda pair: (-pair[1].minutes.spent, pair[0])))
