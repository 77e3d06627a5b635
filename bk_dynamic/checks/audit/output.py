"""An audit as text or JSON."""

import json
from collections import Counter
from typing import Any

from bk_dynamic.checks.audit.model import ORPHAN, RUNS, SKIPPED, UNKNOWN, Audited, AuditReport, RunningStep
from bk_dynamic.model.text import count, some
from bk_dynamic.render.terminal import Page

_LAST_FAILING_RANK = 2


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
            "unclaimed": outcome.unclaimed,
            "fails": test.fails,
            "in_baseline": test.accepted,
            "cause": outcome.cause or None,
            "steps": steps,
        }

    return {
        "tests": map(entry, report.tests),
        "findings": [finding.as_data() for finding in report.findings],
        "unreadable": [
            {"match": each.pattern, "script": each.script or None, "steps": each.steps} for each in report.unreadable
        ],
    }


def audit_text(report: AuditReport, in_full: bool, colour: bool = False) -> str:
    """Write the report. Without `in_full`, tests that simply run are only counted."""
    page = Page(colour)
    groups: dict[tuple[tuple[int, str], str, tuple[str, ...]], list[str]] = {}
    for test in report.tests:
        if in_full or report.compared or not (test.outcome.gating or test.accepted):
            file, _, name = test.id.partition("::")
            groups.setdefault((_heading(test, report.compared), file, _where(test, in_full)), []).append(name or "all")
    shown = None
    for ((rank, heading), file, where), names in sorted(groups.items()):
        if heading != shown:
            page.heading(shown := heading)
        page.line(
            f"  {file}", "red" if rank <= _LAST_FAILING_RANK else None, f": {some(names, len(names) if in_full else 5)}"
        )
        for line in where:
            page.line(f"      {line}", "dim")
    asks_about_all = not (in_full or report.compared)
    if report.unreadable and (asks_about_all or any(test.outcome.maybe for test in report.tests)):
        page.heading("Commands that cannot be read; paste this into the config, and list the tests that each runs")
        page.line("audit:")
        page.line("  commands:")
        for each in report.unreadable:
            whose = some(each.steps) + (f", through {each.script}" if each.script else "")
            page.line(
                f"    - {{match: {json.dumps(each.pattern, ensure_ascii=False)}, runs: []}}",
                None,
                f"  # {whose}",
                "dim",
            )
    if report.findings:
        page.heading("Routes and files")
        for finding in report.findings:
            page.line(f"  {finding}", "red" if finding.severity == "error" else "yellow")
    page.heading(_totals(report))
    return str(page)


def _heading(test: Audited, compared: bool) -> tuple[int, str]:
    """Choose the heading to list a test under, with its rank: the worst comes first."""
    verdict = test.outcome.verdict
    if test.accepted and (test.outcome.unclaimed or test.lost_gating):
        return (7, "Accepted in the baseline")
    if verdict == SKIPPED:
        if test.outcome.unclaimed:
            return (2, "Skipped: no step that collects these has enough devices")
        return (3, "Newly skipped") if compared else (3, "Always skipped")
    if verdict == ORPHAN:
        return (1, "New orphans: no step runs these") if compared else (1, "Orphans: no step runs these")
    if test.lost_gating:
        return (2, "No longer gating in any lane")
    if test.outcome.unclaimed:
        return (2, "No command that can be read runs these")
    if test.lost:
        return (3, "Moved between lanes") if test.gained else (3, "Lost a lane")
    if verdict == UNKNOWN or compared:
        return (4, "Unknown")
    return (6, "Gating") if test.outcome.gating else (5, "Run only in optional or soft-fail steps")


def _where(test: Audited, in_full: bool) -> tuple[str, ...]:
    outcome = test.outcome
    lines = [f"{'now' if test.before else 'in'} {_run(run)}" for run in outcome.runs]
    lines += [f"was {_run(run)}" for run in (test.before.runs if test.before else ()) if run not in outcome.runs]
    lines += [f"perhaps {_run(run)}" for run in outcome.maybe if in_full and run not in outcome.runs]
    is_in_heading = (outcome.skipped != outcome.unclaimed) and not in_full
    return (*lines, *filter(None, [] if is_in_heading else [outcome.cause]))


def _run(run: RunningStep) -> str:
    return f"{run.lane}: {run.step}{f' on {run.hardware}' if run.hardware else ''} ({run.status})"


def _totals(report: AuditReport) -> str:
    if report.compared:
        failing = sum(test.fails for test in report.tests)
        if not report.tests:
            return "No test lost a lane or its last blocking step"
        return f"{count(len(report.tests), 'test')} affected; {failing:,} left without a gate"
    if not report.tests:
        return "The audit knows pytest alone, and found no test of pytest's. Other runners' tests are not checked."
    verdicts = Counter(test.outcome.verdict for test in report.tests)
    accepted = sum(test.accepted and test.outcome.verdict == ORPHAN for test in report.tests)
    orphans = count(verdicts[ORPHAN], "orphan") + (f" ({accepted:,} in the baseline)" if accepted else "")
    unclaimed = sum(test.outcome.unclaimed and test.outcome.verdict == UNKNOWN for test in report.tests)
    unknown = f"{verdicts[UNKNOWN]:,} unknown" + (f" (no readable command runs {unclaimed:,})" if unclaimed else "")
    skipped = f"{verdicts[SKIPPED]:,} skipped, " if verdicts[SKIPPED] else ""
    return f"{count(len(report.tests), 'test')}: {verdicts[RUNS]:,} run, {orphans}, {skipped}{unknown}"
