"""Lint's report as text or JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bk_dynamic.checks.lint_report import FixCost, Fixed, LintReport
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import Page

_SHOWN_ALIKE, _MOST_ALIKE = 5, 10  # Of one rule's warnings in one file.


class Line(NamedTuple):
    text: str
    style: str | None = None


def lint_data(report: LintReport, fixed: Fixed | None) -> dict[str, Any]:
    findings = [
        {**finding.as_data(), **({"paths": report.paths[finding]} if finding in report.paths else {})}
        for finding in report.findings
    ]
    data = {"findings": findings, "in_baseline": report.in_baseline, "older": report.older}
    if fixed is None:
        return data
    drafted = fixed.drafted._asdict() if fixed.drafted else None
    return data | {"fixed": fixed._asdict() | {"cost": _cost_data(fixed.cost), "drafted": drafted}}


def lint_text(report: LintReport, fixed: Fixed | None, in_full: bool, colour: bool) -> str:
    page = Page(colour)
    for line in finding_lines(report, in_full):
        page.line(*line)
    totals = [f"{count(report.errors, 'error')}, {count(len(report.findings) - report.errors, 'warning')}"]
    if report.in_baseline:
        totals.append(f"{report.in_baseline:,} more in the baseline")
    if report.older:
        totals.append(f"{report.older:,} more from before the change")
    if fixed is None and (report.additions or report.removals):
        totals.append("`bk-dynamic lint --fix` adds missing paths and removes dead ones")
    page.heading("; ".join(totals))
    for text in _about_fix(fixed) if fixed else ():
        page.line(text)
    return str(page)


def finding_lines(report: LintReport, in_full: bool) -> Iterator[Line]:
    """The findings as lines.

    Without `in_full`, a long run of one warning in one file is cut short. Errors never are.
    """
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in report.findings:
        if finding.severity != "error":
            alike.setdefault((finding.place.file, finding.rule), []).append(finding)
    cut = [] if in_full else [run[_SHOWN_ALIKE:] for run in alike.values() if len(run) > _MOST_ALIKE]
    rest_from, hidden = {run[0]: run for run in cut}, {finding for run in cut for finding in run}
    for finding in report.findings:
        if run := rest_from.get(finding):
            lines = some(list(dict.fromkeys(str(each.place.line) for each in run)), 8)
            yield Line(
                f"{finding.place.file}: {len(run):,} more at lines {lines}; --all lists them [{finding.rule}]", "dim"
            )
        elif finding not in hidden:
            yield Line(str(finding), "red" if finding.severity == "error" else None)
            if in_full and len(report.paths.get(finding, ())) > 3:
                yield from (Line(f"    - {path}", "dim") for path in report.paths[finding])


def _about_fix(fixed: Fixed) -> Iterator[str]:
    drafted = fixed.drafted
    if drafted:
        yield from (f'"{label}" got no paths: {why}' for label, why in drafted.left.items())
    if drafted and drafted.steps:
        yield f"Drafted the paths of {count(len(drafted.steps), 'step')}: {some(list(drafted.steps))}"
    if fixed.files:
        done = f"Added {count(fixed.added, 'path')}, removed {fixed.removed:,} and corrected {fixed.corrected:,}"
        yield f"{done} in {some(list(fixed.files))}"
        if fixed.keys:
            yield f"What many steps lacked is in {count(len(fixed.keys), 'new registry key')}: {some(list(fixed.keys))}"
        yield _cost_text(fixed.cost)
    elif not fixed.left:
        yield "Nothing to fix"
    if drafted and drafted.steps and drafted.ignores_unwatched:
        yield (
            "Read the drafts: commands do not show every file that tests use. "
            "With `unwatched: run_all` in the config, a file that no step watches runs them all"
        )
    yield from (f"{file} was not fixed: {why}" for file, why in fixed.left.items())


def _cost_text(cost: FixCost | str) -> str:
    if isinstance(cost, str):
        return f"Its cost cannot be replayed: {cost}"
    before, after = cost.before, cost.after
    parts = [_change(before.step_runs, after.step_runs, "step runs")]
    if before.device_minutes or after.device_minutes:
        unit = "device-minutes" if cost.has_devices else "minutes"
        if cost.by_timeouts:
            unit += ", counting timeouts where there are no timings"
        parts.append(_change(before.device_minutes, after.device_minutes, unit))
    return f"Cost by replay of the last {count(cost.commits, 'commit')} in {', '.join(cost.lanes)}: {'; '.join(parts)}"


def _change(before: float, after: float, unit: str) -> str:
    return f"{before:,.0f} -> {after:,.0f}{f' ({after / before - 1:+.1%})' if before else ''} {unit}"


def _cost_data(cost: FixCost | str) -> dict[str, Any] | None:
    if isinstance(cost, str):
        return None
    return cost._asdict() | {"before": cost.before._asdict(), "after": cost.after._asdict()}
