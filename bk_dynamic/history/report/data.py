"""The report as JSON."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Any

from bk_dynamic.history.report.model import Amounts, Broken, Cost, Flaky, Report, StepTotals
from bk_dynamic.history.summary import BuildFacts


def report_data(report: Report) -> dict[str, Any]:
    period, total = report.period, report.total
    bases = {"spent": _rounded(total.spent_by_basis), "saved": _rounded(total.saved_by_basis)}
    money = _amounts_by(report, lambda cost: cost.money) | {"unpriced": report.unpriced}
    return {
        "format": "bk-dynamic-report",
        "version": 1,
        "pipeline": period.pipeline,
        "made_up": period.is_made_up,
        "from": _time(period.start),
        "to": _time(period.end),
        "builds": report.builds,
        "unsettled_builds": report.unsettled_builds,
        "probes": report.probes,
        "minutes": _amounts_by(report, lambda cost: cost.minutes)
        | {"basis": bases, "untimed_runs": report.untimed_runs},
        "money": money if report.has_prices else None,
        "steps": [_step(step, report.has_prices) for step in report.steps],
        "flaky": [_flaky(each) for each in report.flaky],
        "broken": [_broken(each) for each in report.broken],
        "culprits": [
            {
                "step": each.step,
                "cause": each.cause,
                "commit": each.commit,
                "missed": each.missed,
                "revert": each.revert,
            }
            for each in report.culprits
        ],
        "deferred": [
            {"step": each.step, "builds": each.builds, "minutes": round(each.minutes, 2), "reason": each.reason}
            for each in report.deferred
        ],
        "defer_shadow": {
            "runs": report.shadowed_runs,
            "late_failures": [{"step": each.step, **_build(each.build)} for each in report.late_failures],
        },
        "advice": [asdict(each) for each in report.advice],
        "warnings": report.warnings,
    }


def _amounts_by(report: Report, part: Callable[[Cost], Amounts]) -> dict[str, Any]:
    def amounts(cost: Cost) -> dict[str, Any]:
        return {"spent": round(part(cost).spent, 2), "saved": _rounded(part(cost).saved)}

    groups = {"by_week": report.by_week, "by_lane": report.by_lane, "by_hardware": report.by_hardware}
    return amounts(report.total) | {
        title: {name: amounts(cost) for name, cost in costs.items()} for title, costs in groups.items()
    }


def _step(step: StepTotals, has_prices: bool) -> dict[str, Any]:
    return {
        "key": step.key,
        "hardware": step.hardware,
        "runs": step.runs,
        "failures": step.failures,
        "flaky_runs": step.flaky_runs,
        "minutes": round(step.cost.minutes.spent, 2),
        "estimated": step.cost.is_estimated,
        "saved": _rounded(step.cost.minutes.saved),
        "money": round(step.cost.money.spent, 2) if has_prices else None,
        "slowest": [run._asdict() for run in sorted(step.slowest, reverse=True)],
        "queue_minutes": step.mean_queue and round(step.mean_queue, 2),
    }


def _flaky(flaky: Flaky) -> dict[str, Any]:
    return {
        "step": flaky.step,
        "test": flaky.test,
        "variables": list(flaky.latest.variable_names),
        "failures": flaky.failures,
        "runs": flaky.runs,
        "retry_minutes": round(flaky.minutes, 2),
        "message": flaky.message,
        "latest": _build(flaky.latest),
    }


def _broken(broken: Broken) -> dict[str, Any]:
    return {
        "step": broken.step,
        "test": broken.test,
        "variables": list(broken.latest.variable_names),
        "message": broken.message,
        "since": _build(broken.since),
        "latest": _build(broken.latest),
        "last_pass": _build(broken.last_pass) if broken.last_pass else None,
        "suspects": [each.commit for each in broken.suspects.commits] if broken.suspects else [],
        "more_suspects": broken.suspects is None or broken.suspects.is_partial,
    }


def _build(build: BuildFacts) -> dict[str, Any]:
    return {"build": build.number, "url": build.url, "commit": build.commit, "time": _time(build.planned)}


def _rounded(amounts: Mapping[Any, float]) -> dict[str, float]:
    return {name: round(amount, 2) for name, amount in amounts.items()}


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="seconds")
