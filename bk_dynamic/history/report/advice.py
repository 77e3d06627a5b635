"""What a pipeline's maintainers might change, going by its builds."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from statistics import median

from bk_dynamic.history.report.model import Advice, StepTotals
from bk_dynamic.history.results import Results
from bk_dynamic.model.text import count

_STEADY_RUNS = 20
_UNSTEADY_SHARE, _NEAR_SHARE, _SLOWER_RUNS = 0.05, 0.8, 0.9  # The last is a quantile.


def advise(steps: Sequence[StepTotals], default_branch: Results, lanes: Sequence[str], unit: str) -> list[Advice]:
    """List the advice. The rules take turns, so that the first few show each kind. `lanes` are the config's."""
    steps = [step for step in steps if not _is_gone(step, default_branch)]
    by_rule = [
        (_unsteady_gate(step, unit) for step in sorted(steps, key=lambda step: -step.flaky_minutes)),
        (_near_timeout(step) for step in steps),
        (_slow_test(step, lanes, unit) for step in steps),
        (_ready_to_gate(step, default_branch) for step in steps),
    ]
    turns = zip_longest(*(filter(None, found) for found in by_rule))
    return [advice for turn in turns for advice in turn if advice]


def _is_gone(step: StepTotals, results: Results) -> bool:
    """Whether the default branch has since built the step's lane without it."""
    last_runs = [by_step[step.key][-1] for by_step in results.runs.values() if step.key in by_step]
    last = max(last_runs, key=lambda run: run.order, default=None)
    return last is not None and step.latest.lane in last.build.lanes and results.is_removed(step.key, last)


def _ready_to_gate(step: StepTotals, results: Results) -> Advice | None:
    with_each_variables = [by_step[step.key] for by_step in results.runs.values() if step.key in by_step]
    runs = sorted((run for runs in with_each_variables for run in runs), key=lambda run: run.order)[-_STEADY_RUNS:]
    if len(runs) < _STEADY_RUNS or any(step.key in run.failures for run in runs):
        return None
    may_fail = any(each.lanes == runs[-1].build.lanes and step.key in each.soft_fail for each in results.lanes)
    if not may_fail or any(step.key in each[-1].failures for each in with_each_variables):
        return None
    text = f"It has passed its last {_STEADY_RUNS} runs on the default branch, so it may gate: remove its soft_fail."
    return Advice("ready-to-gate", step.key, text)


def _unsteady_gate(step: StepTotals, unit: str) -> Advice | None:
    if step.latest.soft_fail or step.flaky_runs <= _UNSTEADY_SHARE * step.runs:
        return None
    text = f"It gates, and was flaky in {step.flaky_runs:,} of {count(step.runs, 'run')}"
    text += f" ({step.flaky_runs / step.runs:.0%})."
    if step.flaky_minutes >= 1:
        text += f" Retries and rebuilds cost {'about ' * step.cost.is_estimated}{step.flaky_minutes:,.0f} {unit}."
    else:
        text += " Each time, a build waited for a retry or a rebuild."
    return Advice("unsteady-gate", step.key, f"{text} Mend it, or give it soft_fail until it is steady.")


def _near_timeout(step: StepTotals) -> Advice | None:
    timeout, jobs = step.latest.timeout, max(step.latest.jobs, 1)
    if not (timeout and step.recent):
        return None
    slower = sorted(step.recent)[math.ceil(len(step.recent) * _SLOWER_RUNS) - 1]
    if slower <= _NEAR_SHARE * timeout:
        return None
    text = f"Its slower runs take {_minutes(slower, step)} of the {timeout:,g} that its timeout allows."
    tests = _slow_tests(step)[:3]
    named = ", ".join(f"{test} ({minutes:,.1f} min)" for test, minutes in tests)
    if tests and tests[0][1] > _NEAR_SHARE * timeout:
        return Advice("near-timeout", step.key, f"{text} Shards cannot split one test, so move its slowest: {named}.")
    shards = max(math.ceil(slower * jobs / min(step.latest.target or timeout, timeout / 2)), jobs + 1)
    text += f" Split it into {shards:,} shards with automatic_shard" + f", from {jobs:,} now" * (jobs > 1)
    return Advice("near-timeout", step.key, f"{text}, or move its slowest tests: {named}." if tests else f"{text}.")


def _slow_test(step: StepTotals, lanes: Sequence[str], unit: str) -> Advice | None:
    target = step.latest.target
    if not (target and step.recent) or (usual := median(step.recent)) <= target:
        return None
    for test, minutes in _slow_tests(step):
        # Among several jobs, only a test that fills most of one can be what keeps it long.
        is_the_excess = usual - minutes <= target and (step.latest.jobs == 1 or minutes >= usual / 2)
        if test not in step.failed_tests and (minutes > target or is_the_excess):
            text = (
                f"{test} takes {minutes:,.1f} minutes, which keeps the step over its target of {target:,g}, and it has "
                f"not failed in this period. {_how_to_move(test, lanes)} In this period it took "
                f"{step.slow_test_minutes[test]:,.0f} {unit}, and the move would save most of them."
            )
            return Advice("slow-test", step.key, text)
    return None


def _how_to_move(test: str, lanes: Sequence[str]) -> str:
    lane = next((f"the {name} lane" for name in ("weekly", "nightly") if name in lanes), "a weekly lane")
    if not test.partition("::")[0].endswith(".py"):
        return f"Move it to a step of {lane}."
    return (
        f'Mark it slow, run -m "not slow" here and -m slow in {lane}; bk-dynamic audit then shows that it still runs.'
    )


def _slow_tests(step: StepTotals) -> list[tuple[str, float]]:
    return sorted(((test, median(minutes)) for test, minutes in step.slow_tests.items()), key=lambda pair: -pair[1])


def _minutes(minutes: float, step: StepTotals) -> str:
    return f"{'about ' * (step.latest.basis != 'measured')}{round(minutes, 1):,g} minutes"
