"""What one run of a step costs, in device-minutes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property

from bk_dynamic.defer.step_tests import StepTests
from bk_dynamic.model.history import PASSED, Ledger
from bk_dynamic.model.steps import Step, count_jobs
from bk_dynamic.model.timings import Timings, split_id, timings_key, typical

Price = Callable[[Step], float]  # It gives 0 if nothing tells the step's minutes.


def devices_of(step: Step) -> int:
    """A step without a preset has one device, unless it says otherwise."""
    if step.kind != "command":
        return 0
    if step.machine:
        return step.machine.devices
    return 1 if step.written.fields.num_devices is None else step.written.fields.num_devices


def measured_minutes(ledger: Ledger) -> dict[str, float]:
    """Map each step's key to the minutes of its typical pass, where Buildkite's API has told them."""
    samples: dict[str, list[float]] = {}
    for run in ledger.runs:
        if run.outcome == PASSED and run.minutes:
            samples.setdefault(run.step, []).append(run.minutes)
    return {key: typical(minutes) for key, minutes in samples.items()}


class Prices:
    """Goes by the minutes of real jobs, else by the timings of the step's tests, else by its timeout."""

    def __init__(self, timings: Timings | None, tests: StepTests) -> None:
        self._timings, self._tests = timings or Timings(), tests
        self._estimate = cache(lambda step: self._by_timings(step) or _by_timeout(step))

    def given(self, measured: Mapping[str, float]) -> Price:
        """`measured` holds the minutes of real jobs, by their steps' keys or labels."""
        return lambda step: (
            devices_of(step) * (measured.get(step.key) or measured.get(step.label) or self._estimate(step))
        )

    def _by_timings(self, step: Step) -> float:
        own = self._timings.steps.get(timings_key(step.key, step.machine and step.machine.name))
        if own and own.tests:
            seconds = sum(map(typical, own.tests.values()))
        else:
            seconds = sum(self._seconds.get(file, 0) for file in self._tests.files(step)) if self._seconds else 0
        return seconds / 60 * (count_jobs(step.body) if step.body.get("matrix") else 1)

    @cached_property
    def _seconds(self) -> Mapping[str, float]:
        """Each test file's seconds, by the timings that belong to no step in particular."""
        seconds: dict[str, float] = defaultdict(float)
        for test, samples in self._timings.tests.items():
            seconds[split_id(test)[0]] += typical(samples)
        return seconds


def _by_timeout(step: Step) -> float:
    timeout = str(step.body.get("timeout_in_minutes"))
    return float(timeout) * count_jobs(step.body) if timeout.replace(".", "", 1).isdecimal() else 0.0
