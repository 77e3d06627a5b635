"""An audit as text or JSON."""

from collections import Counter
from typing import Any

from bk_dynamic.model.audit import ORPHAN, RUNS, UNKNOWN, Audited, AuditReport, Run
from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import Page


def audit_data(report: AuditReport) -> dict[str, Any]:
    shared: dict[int, tuple[list[dict[str, Any]], list[str], bool]] = {}  # Most tests run where others do.

    def entry(test: Audited) -> dict[str, Any]:
        outcome = test.outcome
        if id(outcome.runs) not in shared:
            shared[id(outcome.runs)] = [run._asdict() for run in outcome.runs], outcome.lanes, outcome.gating
        steps, lanes, gating = shared[id(outcome.runs)]
        return {
            "id": test.id,
            "verdict": outcome.verdict,
            "lanes": lanes,
            "lost": test.lost,
            "gained": test.gained,
            "gating": gating,
            "lost_gating": test.lost_gating,
            "in_baseline": test.accepted,
            "cause": outcome.cause or None,
            "steps": steps,
        }

    return {"tests": map(entry, report.tests), "findings": [finding.as_data() for finding in report.findings]}


def audit_text(report: AuditReport, in_full: bool, colour: bool = False) -> str:
    """Without `in_full`, tests that simply run are only counted."""
    page = Page(colour)
    groups: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for test in report.tests:
        if in_full or report.compared or not (test.outcome.gating or test.accepted):
            file, _, name = test.id.partition("::")
            groups.setdefault((_heading(test, report.compared), file, _where(test, in_full)), []).append(name or "all")
    shown = None
    for (heading, file, where), names in sorted(groups.items()):
        if heading != shown:
            page.heading((shown := heading)[2:])
        page.line(f"  {file}", "red" if heading < "3" else None, f": {some(names, len(names) if in_full else 5)}")
        for line in where:
            page.line(f"      {line}", "dim")
    if report.findings:
        page.heading("Routes and files")
        for finding in report.findings:
            page.line(f"  {finding}", "red" if finding.severity == "error" else "yellow")
    page.heading(_totals(report))
    return str(page)


def _heading(test: Audited, compared: bool) -> str:
    """Numbered, so that the worst sorts first."""
    verdict = test.outcome.verdict
    if test.accepted and (verdict == ORPHAN or test.lost_gating):
        return "7 Accepted in the baseline"
    if verdict == ORPHAN:
        return f"1 {'New orphans' if compared else 'Orphans'}: no step runs these"
    if test.lost_gating:
        return "2 No longer gating in any lane"
    if test.lost:
        return "3 Moved between lanes" if test.gained else "3 Lost a lane"
    if verdict == UNKNOWN or compared:
        return "4 Unknown"
    return "6 Gating" if test.outcome.gating else "5 Run only in optional or soft-fail steps"


def _where(test: Audited, in_full: bool) -> tuple[str, ...]:
    outcome = test.outcome
    lines = [f"{'now' if test.before else 'in'} {_run(run)}" for run in outcome.runs]
    lines += [f"was {_run(run)}" for run in (test.before.runs if test.before else ()) if run not in outcome.runs]
    lines += [f"perhaps {_run(run)}" for run in outcome.maybe if in_full and run not in outcome.runs]
    return (*lines, *filter(None, [outcome.cause]))


def _run(run: Run) -> str:
    return f"{run.lane}: {run.step}{f' on {run.hardware}' if run.hardware else ''} ({run.status})"


def _totals(report: AuditReport) -> str:
    if report.compared:
        failing = sum(test.fails for test in report.tests)
        if not report.tests:
            return "No test lost a lane or its last blocking step"
        return f"{count(len(report.tests), 'test')} affected; {failing:,} left without a gate"
    verdicts = Counter(test.outcome.verdict for test in report.tests)
    accepted = sum(test.accepted and test.outcome.verdict == ORPHAN for test in report.tests)
    orphans = count(verdicts[ORPHAN], "orphan") + (f" ({accepted:,} in the baseline)" if accepted else "")
    return f"{count(len(report.tests), 'test')}: {verdicts[RUNS]:,} run, {orphans}, {verdicts[UNKNOWN]:,} unknown"
