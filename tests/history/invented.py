"""Summaries, written briefly."""

from bk_dynamic.history.report.model import Period
from bk_dynamic.history.report.totals import make_report
from bk_dynamic.history.results import new_results
from bk_dynamic.history.summary import BuildFacts, FailedTest, Failure, Hardware, Run, Summary

NOW = 1_800_000_000.0
GPU = Hardware("gpu", 2, 0.5)


def run(step, outcome="passed", minutes=10, basis="measured", **fields):
    return Run(step, "merge", 0, outcome, minutes, basis, **fields)


def failure(step, *tests, passed=False, **fields):
    """A test whose name ends in ? passed on a retry."""
    failed = tuple(FailedTest(name.rstrip("?"), name.endswith("?"), f"{name} is off") for name in tests)
    return Failure(step=step, passed=passed, tests=failed, **{"tests_run": 10} | fields)


def summary(number, *steps, commit=None, variables="", lanes=("merge",), planned=None, probe=False, **fields):
    """Each step is a Run, a Failure, or the key of one that passed."""
    failures = [each for each in steps if isinstance(each, Failure)]
    runs = [run(each) if isinstance(each, str) else each for each in steps if not isinstance(each, Failure)]
    given = {each.step for each in runs}
    runs += [run(each.step, "passed" if each.passed else "failed") for each in failures if each.step not in given]
    build = BuildFacts(
        id=f"id-{number}",
        number=number,
        url=f"https://ci.example/{number}",
        commit=commit or f"commit-{number}",
        planned=NOW - 10_000 + number if planned is None else planned,
        lanes=lanes,
        variables=variables,
        is_probe=probe,
    )
    usual = {"stage": "closed", "config_lanes": ("ready", "merge", "nightly"), "hardware": [GPU]}
    return Summary(format="bk-dynamic-summary", version=1, build=build, runs=runs, failures=failures, **usual | fields)


def results(*summaries):
    return new_results().with_summaries(summaries)


def report(*summaries, culprits=()):
    """Of builds of the default branch, given oldest first."""
    return make_report(Period("acme/ci", 30, NOW), reversed(summaries), results(*summaries), culprits)
