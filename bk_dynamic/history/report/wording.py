"""The report's sentences and figures, which the text, the Markdown and the page all show."""

from collections.abc import Mapping
from datetime import datetime, timezone

from bk_dynamic.history.report.model import SAVINGS, Cost, Report, Saving
from bk_dynamic.model.text import count, some
from bk_dynamic.render.wording import percent

SAVED_BY: dict[Saving, str] = {"paths": "Saved by paths", "reuse": "Saved by reuse", "deferred": "Deferred"}
MADE_UP = "This month is made up: no such builds ever ran."
ESTIMATED = "A figure with ~ is estimated, at least in part."
_BASES = {
    "measured": "measured",
    "timings": "from the tests' timings",
    "timeout": "from timeouts, which overstate them",
    "other runs": "from the same steps' other runs",
}


def title(report: Report) -> str:
    return f"CI of {report.period.pipeline}" + " (made up)" * report.period.is_made_up


def subtitle(report: Report) -> str:
    period, probes = report.period, f" and {count(report.probes, 'probe')}" if report.probes else ""
    start, end = date(period.start, with_year=True), date(period.end, with_year=True)
    return f"{count(report.builds, 'build')}{probes} from {start} to {end}"


def headline(report: Report) -> list[str]:
    total, minutes = report.total, report.total.minutes
    costs = [f", which cost {total.money.spent:,.2f}", f", worth {total.money.all_saved:,.2f}"]
    spent, saved = costs if report.has_prices else ("", "")
    parts = ", ".join(f"{minutes.saved[each]:,.0f} by {each.replace('deferred', 'deferring')}" for each in SAVINGS)
    return [
        f"Spent {'about ' * total.is_estimated}{minutes.spent:,.0f} {report.unit}{spent}.",
        f"Saved about {minutes.all_saved:,.0f}{saved}, or {saved_share(total)} of running every step: {parts}.",
    ]


def method(report: Report) -> list[str]:
    """Say where the figures come from, and what they leave out."""
    total, notes = (
        report.total,
        ["A device-minute is one minute of one device. A step without a preset has one device."]
        * report.counts_devices,
    )
    if total.minutes.spent:
        advice = " An API token lets the closing step measure every job." if total.is_estimated else ""
        notes.append(f"Minutes spent are {_shares(total.spent_by_basis)}.{advice}")
    if total.minutes.all_saved:
        notes.append(
            f"Savings are estimates of what the steps left out would have taken: {_shares(total.saved_by_basis)}."
        )
    if total.minutes.saved["deferred"]:
        notes.append("A deferred step runs later, and that run counts as spent.")
    if report.has_prices:
        unpriced = f" It leaves out {some(list(report.unpriced))}, for want of one." if report.unpriced else ""
        notes.append(f"Money is at each preset's price_per_minute.{unpriced}")
    if report.untimed_runs:
        notes.append(
            f"Not counted, for want of timings or a timeout: the minutes of {count(report.untimed_runs, 'run')}."
        )
    if report.unsettled_builds:
        notes.append(
            f"Not counted, since it is not known how they ended: the runs of {count(report.unsettled_builds, 'build')}."
        )
    return notes


def savings_in(report: Report) -> list[Saving]:
    return [each for each in SAVINGS if each == "paths" or report.total.minutes.saved[each]]


def spent(cost: Cost) -> str:
    return f"{'~' * cost.is_estimated}{cost.minutes.spent:,.0f}"


def estimate(minutes: float) -> str:
    return f"~{minutes:,.0f}" if minutes else "0"


def saved_share(cost: Cost) -> str:
    return f"{cost.minutes.all_saved / (cost.minutes.unfiltered or 1):.0%}"


def date(moment: float, with_year: bool = False) -> str:
    day = datetime.fromtimestamp(moment, timezone.utc)
    return f"{day.day} {day:%b}" + f" {day.year}" * with_year


def _shares(by_basis: Mapping[str, float]) -> str:
    whole = sum(by_basis.values())
    shares = ((by_basis[basis] / whole, words) for basis, words in _BASES.items() if by_basis.get(basis))
    return "; ".join(f"{percent(share)} {words}" for share, words in shares)
