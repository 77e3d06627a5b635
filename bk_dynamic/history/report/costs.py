"""Adds up the minutes and the money that builds spent and saved, by week, lane, hardware and step."""

from collections import defaultdict
from datetime import datetime, timedelta, timezone

from bk_dynamic.history.report.model import Cost, Saving
from bk_dynamic.history.summary import Basis, Hardware, Summary, WhyLeftOut
from bk_dynamic.model.plan import NO_PRESET

_SAVINGS: dict[WhyLeftOut, Saving] = {"paths": "paths", "reuse": "reuse", "tests": "reuse", "deferred": "deferred"}
_Spending = tuple[str, str, Hardware, Basis]  # The step, its lane, its hardware, and where the minutes come from.


class Costs:
    """Call `add` for each build and then `finish`, since a step that was left out is priced by its other runs."""

    def __init__(self) -> None:
        self.total = Cost()
        self.by_week: dict[str, Cost] = defaultdict(Cost)
        self.by_lane: dict[str, Cost] = defaultdict(Cost)
        self.by_hardware: dict[str, Cost] = defaultdict(Cost)
        self.by_step: dict[str, Cost] = defaultdict(Cost)
        self.unpriced: set[str] = set()
        self.counts_devices = False
        self.untimed_runs = 0
        # Job-minutes and numbers of runs: by week; by week and reason; and of the passes whose length is known.
        self._spent: dict[str, dict[_Spending, float]] = defaultdict(lambda: defaultdict(float))
        self._left_out: dict[tuple[str, WhyLeftOut], dict[_Spending, list[float]]] = defaultdict(_sums)
        self._passes: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])

    def add(self, summary: Summary) -> None:
        week, hardware = _week_of(summary.build.planned), summary.hardware
        spent, is_probe = self._spent[week], summary.build.is_probe
        for run in summary.runs:
            outcome, basis, machine = run.outcome, run.basis, hardware[run.hardware]
            if outcome == "passed" or outcome == "failed" or basis == "measured":
                spent[run.step, run.lane, machine, basis] += run.minutes
                if basis == "none":
                    self.untimed_runs += 1
                elif outcome == "passed" and basis != "timeout" and not is_probe:
                    sums = self._passes[run.step, machine.name]
                    sums[0] += run.minutes - run.retry_minutes
                    sums[1] += 1
        for why, rows in summary.left_out.items():
            if why in _SAVINGS and not is_probe:
                left_out = self._left_out[week, why]
                for step, lane, index, minutes, basis in rows:
                    sums = left_out[step, lane, hardware[index], basis]
                    sums[0] += minutes
                    sums[1] += 1

    def finish(self) -> None:
        for week, spent in self._spent.items():
            for (step, lane, machine, basis), minutes in spent.items():
                for cost in self._costs_of(week, step, lane, machine, minutes):
                    cost.minutes.spent += minutes * machine.devices
                    cost.money.spent += minutes * (machine.price_per_minute or 0)
                    cost.spent_by_basis[basis] = cost.spent_by_basis.get(basis, 0) + minutes * machine.devices
        for (week, why), left_out in self._left_out.items():
            for (step, lane, machine, basis), (minutes, times) in left_out.items():
                source: str = basis
                # A timeout is far more than most steps take, so it would overstate the saving.
                if basis in ("timeout", "none") and (passes := self._passes.get((step, machine.name))):
                    minutes, source = times * passes[0] / passes[1], "other runs"
                for cost in self._costs_of(week, step, lane, machine, minutes):
                    cost.minutes.saved[_SAVINGS[why]] += minutes * machine.devices
                    cost.money.saved[_SAVINGS[why]] += minutes * (machine.price_per_minute or 0)
                    cost.saved_by_basis[source] = cost.saved_by_basis.get(source, 0) + minutes * machine.devices

    def _costs_of(self, week: str, step: str, lane: str, machine: Hardware, minutes: float) -> list[Cost]:
        self.counts_devices |= machine.name != NO_PRESET or machine.devices != 1
        if minutes and machine.price_per_minute is None:
            self.unpriced.add(machine.name)
        return [self.total, self.by_week[week], self.by_lane[lane], self.by_hardware[machine.name], self.by_step[step]]


def _sums() -> dict[_Spending, list[float]]:
    return defaultdict(lambda: [0.0, 0])


def _week_of(moment: float) -> str:
    day = datetime.fromtimestamp(moment, timezone.utc).date()
    return (day - timedelta(days=day.weekday())).isoformat()
