"""Adds up the minutes and the money that builds spent and saved, by week, lane, hardware and step."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from bk_dynamic.history.report.model import Cost, Saving
from bk_dynamic.history.summary import Basis, Hardware, Summary, WhyLeftOut
from bk_dynamic.model.plan import NO_PRESET

_SAVINGS: dict[WhyLeftOut, Saving] = {"paths": "paths", "reuse": "reuse", "tests": "reuse", "deferred": "deferred"}
_Row = tuple[str, str, Basis]  # The step, its lane, and where its minutes come from.


@dataclass(slots=True)
class _Sum:
    minutes: float = 0.0  # Of jobs, whatever their devices.
    times: int = 0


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
        self._spent: dict[tuple[str, Hardware], dict[_Row, float]] = defaultdict(lambda: defaultdict(float))  # By week.
        self._left_out: dict[tuple[str, WhyLeftOut, Hardware], dict[_Row, _Sum]] = defaultdict(
            lambda: defaultdict(_Sum)
        )
        self._passes: dict[str, dict[str, _Sum]] = defaultdict(lambda: defaultdict(_Sum))  # By hardware, then step.

    def add(self, summary: Summary) -> None:
        week, is_probe = _week_of(summary.build.planned), summary.build.is_probe
        spent = [self._spent[week, machine] for machine in summary.hardware]
        passes = [self._passes[machine.name] for machine in summary.hardware]
        for run in summary.runs:
            outcome, basis = run.outcome, run.basis
            if outcome == "passed" or outcome == "failed" or basis == "measured":
                spent[run.hardware][run.step, run.lane, basis] += run.minutes
                if basis == "none":
                    self.untimed_runs += 1
                elif outcome == "passed" and basis != "timeout" and not is_probe:
                    timed = passes[run.hardware][run.step]
                    timed.minutes += run.minutes - run.retry_minutes
                    timed.times += 1
        for why, rows in summary.left_out.items():
            if why in _SAVINGS and not is_probe:
                left_out = [self._left_out[week, why, machine] for machine in summary.hardware]
                for step, lane, hardware, minutes, basis in rows:
                    saved = left_out[hardware][step, lane, basis]
                    saved.minutes += minutes
                    saved.times += 1

    def finish(self) -> None:
        for (week, machine), spent in self._spent.items():
            for (step, lane, basis), minutes in spent.items():
                for cost in self._costs_of(week, step, lane, machine, minutes):
                    cost.minutes.spent += minutes * machine.devices
                    cost.money.spent += minutes * (machine.price_per_minute or 0)
                    cost.spent_by_basis[basis] = cost.spent_by_basis.get(basis, 0) + minutes * machine.devices
        for (week, why, machine), left_out in self._left_out.items():
            for (step, lane, basis), saved in left_out.items():
                minutes, source = saved.minutes, str(basis)
                # A timeout is far more than most steps take, so it would overstate the saving.
                if basis in ("timeout", "none") and (timed := self._passes[machine.name].get(step)):
                    minutes, source = saved.times * timed.minutes / timed.times, "other runs"
                for cost in self._costs_of(week, step, lane, machine, minutes):
                    cost.minutes.saved[_SAVINGS[why]] += minutes * machine.devices
                    cost.money.saved[_SAVINGS[why]] += minutes * (machine.price_per_minute or 0)
                    cost.saved_by_basis[source] = cost.saved_by_basis.get(source, 0) + minutes * machine.devices

    def _costs_of(self, week: str, step: str, lane: str, machine: Hardware, minutes: float) -> list[Cost]:
        self.counts_devices |= machine.name != NO_PRESET or machine.devices != 1
        if minutes and machine.price_per_minute is None:
            self.unpriced.add(machine.name)
        return [self.total, self.by_week[week], self.by_lane[lane], self.by_hardware[machine.name], self.by_step[step]]


def _week_of(moment: float) -> str:
    day = datetime.fromtimestamp(moment, timezone.utc).date()
    return (day - timedelta(days=day.weekday())).isoformat()
