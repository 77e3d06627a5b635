"""The audit of one commit, or of the difference between two."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from bk_dynamic.checks.audit.coverage import Coverage
from bk_dynamic.checks.audit.routes import Results, check_routes
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.audit import ORPHAN, RUNS, UNKNOWN, Audited, AuditReport, Outcome
from bk_dynamic.model.findings import UserError, suggest
from bk_dynamic.plan.commands import audit_settings
from bk_dynamic.suite.cases import Test

Progress = Callable[[Sequence[str]], Iterable[str]]


def audit(
    head: Survey, base: Survey | None, baseline: Collection[str], paths: Sequence[str] = (), progress: Progress = iter
) -> AuditReport:
    """Raises MistakesError if the step files have errors, since the steps that run a test would then be a guess."""
    head.findings.raise_errors()
    known = set(head.findings)
    now = _results(head, paths, progress)
    if not paths:
        check_routes(audit_settings(head.project, head.findings).routes, now, head)
    before = _results(base, (), progress) if base else {}
    gone: dict[tuple[str, ...], list[str]] = {}  # So that a test keeps its past when its file is moved.
    for name, (test, _) in before.items():
        if name not in now:
            gone.setdefault(test.names, []).append(name)
    tests = []
    for name, (test, outcomes) in now.items():
        moved = gone.get(test.names, ())
        past = before.get(name) or (before[moved[0]] if len(moved) == 1 else None)
        for audited in _folded(test, outcomes, past):
            if (not base or _affected(audited)) and _asked_for(audited.id, paths):
                tests.append(audited._replace(accepted=audited.id in baseline or name in baseline))
    if paths and not tests and not base:
        raise UserError(
            f"there is no test at {', '.join(paths)}{suggest(paths[0], now or head.suite.files, 'check the path')}"
        )
    return AuditReport(tests, sorted(set(head.findings) - known), base is not None)


def _results(survey: Survey, paths: Sequence[str], progress: Progress) -> Results:
    coverage = Coverage(survey, audit_settings(survey.project, survey.findings))
    files, wanted = coverage.files(), [path.partition("::")[0] for path in paths]
    if wanted:
        named = [path for path in wanted if path.endswith(".py") and survey.project.tree.has(path)]
        files = sorted({*named, *(file for file in files if _asked_for(file, wanted))})
    return {test.id: (test, outcomes) for file in progress(files) for test, outcomes in coverage.outcomes(file)}


def _asked_for(test: str, paths: Sequence[str]) -> bool:
    return not paths or any(
        not path or test in (path, path.partition("[")[0]) or test.startswith((f"{path}/", f"{path}::", f"{path}["))
        for path in paths
    )


def _folded(test: Test, outcomes: list[Outcome], past: tuple[Test, list[Outcome]] | None) -> Iterator[Audited]:
    """One line for the function if all its cases fare alike, now and before."""
    earlier: list[Outcome | None] = [None] * len(outcomes)
    if past:
        by_case = {past[0].case_id(index).removeprefix(past[0].id): outcome for index, outcome in enumerate(past[1])}
        usual = past[1][0] if all(outcome == past[1][0] for outcome in past[1]) else None
        earlier = [by_case.get(test.case_id(index).removeprefix(test.id), usual) for index in range(len(outcomes))]
    pairs = list(zip(outcomes, earlier, strict=True))
    if all(pair == pairs[0] for pair in pairs[1:]):
        yield Audited(test.id, *pairs[0])
    else:
        yield from (Audited(test.case_id(index), *pair) for index, pair in enumerate(pairs))


def _affected(test: Audited) -> bool:
    was, now = test.before.verdict if test.before else None, test.outcome.verdict
    return bool(test.lost) or test.lost_gating or (now == ORPHAN and was != ORPHAN) or (was, now) == (RUNS, UNKNOWN)
