"""An invented month of the demo project's builds, so that the report can be seen without a store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from bk_dynamic.history.report.model import Culprit, Period, Report
from bk_dynamic.history.report.totals import make_report
from bk_dynamic.history.results import Suspect, Suspects, new_results
from bk_dynamic.history.summary import (
    BuildFacts,
    FailedTest,
    Failure,
    Hardware,
    LeftOut,
    Run,
    SlowTest,
    Summary,
    WhyLeftOut,
)

_HARDWARE = [Hardware("cpu", 1, 0.004), Hardware("small-gpu", 1, 0.02), Hardware("large-gpu-x4", 4, 0.27)]
_HARDWARE.append(Hardware("other-gpu", 1, 0.05))
_DAY = 86400
_SUBJECTS = ("Cache tiles between frames", "Reword the install guide", "Raise the batcher's queue limit")


@dataclass(frozen=True)
class MadeUpStep:
    key: str
    hardware: int
    minutes: float  # Of each job.
    selected: float  # The share of changes that select it.
    jobs: int = 1
    timeout: float = 45
    soft_fail: bool = False
    flaky: tuple[float, str, str] = (0.002, "", "")  # How often, the test and its message.
    slow_test: str = ""
    broken_test: str = ""  # In the last three nights.


STEPS = (
    MadeUpStep("lint", 0, 2, 1),
    MadeUpStep("unit", 0, 7, 0.8),
    MadeUpStep("image", 0, 9, 0.7),
    MadeUpStep(
        "kernels", 1, 12, 0.45, 3, flaky=(0.02, "tests/kernels/test_blur.py::test_edges[fp16]", "0.0031 > 0.003")
    ),
    MadeUpStep("kernels-other-gpu", 3, 17, 0.45, 2, soft_fail=True, flaky=(0, "", "")),
    MadeUpStep("models", 1, 27, 0.35, slow_test="tests/models/test_upscale.py::test_8k_image"),
    MadeUpStep("serving", 1, 14, 0.4, flaky=(0.11, "tests/serving/test_batcher.py::test_flush", "no answer in 5 s")),
    MadeUpStep("distributed", 2, 17, 0.25, timeout=22),
    MadeUpStep("accuracy", 2, 19, 0.2, 2, broken_test="tests/accuracy/test_denoise.py::test_psnr"),
)


def made_up_report(days: int, now: float) -> Report:
    period = Period("glowworm/ci", min(days, 30), now, is_made_up=True)
    summaries = list(made_up_builds(STEPS, 600, now))
    results = new_results().with_summaries(each for each in summaries if each.build.lanes != ("ready",))
    suspects, culprits = [], []
    for breakage in results.broken():
        if span := breakage.span:
            commits = [Suspect(_commit(-n), subject, n == 1) for n, subject in enumerate(_SUBJECTS, 1)]
            suspects.append(Suspects(step=span[0], passed_at=span[1], failed_at=span[2], commits=commits))
            culprits.append(Culprit(breakage.step, "commit", commits[0].commit, "budget"))
    results = new_results((), results.builds, results.lanes, suspects)
    recent = (each for each in reversed(summaries) if each.build.planned >= period.start)
    return make_report(period, recent, results, culprits)


def made_up_builds(steps: Sequence[MadeUpStep], builds: int, now: float) -> Iterator[Summary]:
    """Invent the builds of the 30 days up to `now`, oldest first. The last of each day is a nightly."""
    chance = Random(1)
    for number in range(1, builds + 1):
        planned = now - 30 * _DAY * (builds - number + 0.5) / builds
        is_nightly = number * 30 // builds != (number - 1) * 30 // builds
        lane = "nightly" if is_nightly else "merge" if chance.random() < 0.25 else "ready"
        variables = {"variables": "nightly", "variable_names": ("NIGHTLY",)} if is_nightly else {}
        facts = {"id": str(number), "number": number, "commit": _commit(number), "planned": planned, "lanes": (lane,)}
        yield _summary(BuildFacts.model_validate(facts | variables), steps, (now - planned) / _DAY, chance)


def _summary(build: BuildFacts, steps: Sequence[MadeUpStep], days_ago: float, chance: Random) -> Summary:
    (lane,), runs, failures, slow_tests = build.lanes, [], [], []
    left_out: dict[WhyLeftOut, list[LeftOut]] = defaultdict(list)
    for step in steps:
        if why := _why_left_out(step, lane, days_ago, chance):
            left_out[why].append(LeftOut(step.key, lane, step.hardware, step.timeout * step.jobs, "timeout"))
            continue
        longest, queued = (
            round(step.minutes * chance.uniform(0.85, 1.15), 2),
            round(chance.uniform(0, 5) * step.hardware, 2),
        )
        failure = _failure(step, lane, days_ago, longest, chance)
        retried = longest if failure and failure.passed else 0
        minutes, limits = round(longest * step.jobs + retried, 2), (step.timeout, 20.0)
        run = Run(step.key, lane, step.hardware, "passed", minutes, "measured", step.jobs, step.soft_fail, *limits)
        run = run._replace(longest=longest, queued=queued, attempts=1 + bool(retried), retry_minutes=retried)
        runs.append(run._replace(outcome="failed") if failure and not failure.passed else run)
        failures += [failure] if failure else []
        slow_tests += [SlowTest(step.key, step.slow_test, round(longest / 2, 2))] if step.slow_test else []
    reason = "over the budget; it runs on main after the merge"
    return Summary(
        format="bk-dynamic-summary",
        version=1,
        stage="closed",
        build=build,
        config_lanes=("ready", "merge", "nightly"),
        hardware=_HARDWARE,
        runs=runs,
        left_out=left_out,
        deferrals={row.step: reason for row in left_out.get("deferred", ())},
        failures=failures,
        slow_tests=slow_tests,
    )


def _why_left_out(step: MadeUpStep, lane: str, days_ago: float, chance: Random) -> WhyLeftOut | None:
    """The team turned on reuse three weeks ago, and a budget ten days ago."""
    if lane == "nightly":
        return None
    if chance.random() >= step.selected:
        return "paths"
    if lane == "ready" and days_ago < 21 and chance.random() < 0.35:
        return "reuse"
    return "deferred" if lane == "ready" and days_ago < 10 and step.hardware == 2 and chance.random() < 0.7 else None


def _failure(step: MadeUpStep, lane: str, days_ago: float, minutes: float, chance: Random) -> Failure | None:
    how_often, test, message = step.flaky
    if lane == "nightly" and step.broken_test and days_ago < 3:
        return Failure(step=step.key, tests=(FailedTest(step.broken_test, False, "PSNR is 29.4 dB, under 31"),))
    if chance.random() < how_often:
        tests, lost = (FailedTest(test, True, message),) if test else (), minutes * _HARDWARE[step.hardware].devices
        return Failure(step=step.key, passed=True, tests=tests, retry_device_minutes=lost)
    return Failure(step=step.key) if lane == "ready" and chance.random() < 0.04 else None


def _commit(number: int) -> str:
    return Random(str(number)).randbytes(20).hex()
