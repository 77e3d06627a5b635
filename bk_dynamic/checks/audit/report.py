"""The audit of one commit, or of the difference between two."""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from posixpath import basename

from bk_dynamic.checks.audit.coverage import Coverage
from bk_dynamic.checks.audit.model import ORPHAN, RUNS, SKIPPED, UNKNOWN, Audited, AuditReport, Outcome
from bk_dynamic.checks.audit.routes import Results, check_routes
from bk_dynamic.checks.audit.test_commands import unreadable_among
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.findings import UserError, suggest
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.modules import Scope

Progress = Callable[[Sequence[str]], Iterable[str]]


def audit(
    head: Survey,
    base: Survey | None,
    baseline: Collection[str],
    changed: Sequence[str] = (),
    paths: Sequence[str] = (),
    progress: Progress = iter,
) -> AuditReport:
    """Find where each test runs or, with a base, what has changed about that.

    Raises MistakesError if the step files have errors, since the steps that run a test would then be a guess.
    """
    head.findings.raise_errors()
    known = set(head.findings)
    coverage = Coverage(head)
    now, before = _results(coverage, _files(coverage, paths), progress), {}
    if base:
        base.suite.learn_from(head.suite)
        earlier = Coverage(base)
        before = _results(earlier, earlier.files(), progress)
        homes = _former_homes(before, changed, head) - {test.file for test, _ in now.values()}
        now |= _results(coverage, sorted(homes), iter)
    if not paths:
        check_routes(head.audit.routes, now, head)
    if base and base.project.documents is head.project.documents:
        # The base borrows today's steps. One that names a script or a folder of a later day leaves all else in doubt.
        before |= {
            name: (test, _without_doubt(outcomes)) for name, (test, outcomes) in before.items() if _is_orphan(now, name)
        }
    gone: dict[tuple[str, ...], list[Test]] = {}  # So that a test keeps its past when its file is moved.
    for name, (test, _) in before.items():
        if name not in now and _is_still_written(test, head):
            now[name] = test, [Outcome(unclaimed=True)] * len(test.cases)
        elif name not in now:
            gone.setdefault(test.names, []).append(test)
    tests = []
    for name, (test, outcomes) in now.items():
        moved = sorted(gone.get(test.names, ()), key=lambda old: basename(old.file) != basename(test.file))
        past = before.get(name) or (before[moved[0].id] if moved else None)
        for audited in _folded(test, outcomes, past):
            audited = audited._replace(compared=base is not None)
            if (not base or _affected(audited)) and _asked_for(audited.id, paths):
                tests.append(audited._replace(accepted=audited.id in baseline or name in baseline))
    if paths and not tests and not base:
        raise UserError(
            f"there is no test at {', '.join(paths)}{suggest(paths[0], now or head.suite.files, 'check the path')}"
        )
    return AuditReport(
        tests, sorted(set(head.findings) - known), base is not None, unreadable_among(coverage.test_commands)
    )


def _is_orphan(results: Results, name: str) -> bool:
    return name in results and any(outcome.verdict == ORPHAN for outcome in results[name][1])


def _without_doubt(outcomes: list[Outcome]) -> list[Outcome]:
    return [Outcome(unclaimed=True) if outcome.verdict == UNKNOWN else outcome for outcome in outcomes]


def _files(coverage: Coverage, paths: Sequence[str]) -> list[str]:
    files, wanted = coverage.files(), [path.partition("::")[0] for path in paths]
    if wanted:
        named = [path for path in wanted if path.endswith(".py") and coverage.suite.tree.has(path)]
        files = sorted({*named, *(file for file in files if _asked_for(file, wanted))})
    return files


def _results(coverage: Coverage, files: Sequence[str], progress: Progress) -> dict[str, tuple[Test, list[Outcome]]]:
    return {test.id: (test, outcomes) for file in progress(files) for test, outcomes in coverage.outcomes(file)}


def _former_homes(before: Results, changed: Sequence[str], head: Survey) -> set[str]:
    """Find the files that held tests at the base or got them since, which no step or setting may reach any more."""
    homes, tree = {test.file for test, _ in before.values()}, head.project.tree
    homeless = {test.names for test, _ in before.values() if not tree.has(test.file)}
    new = [file for file in changed if homeless and file.endswith(".py") and file not in homes and tree.has(file)]
    new_homes = {file for file in new if any(test.names in homeless for test in head.suite.tests(file))}
    return set(filter(tree.has, homes)) | new_homes


def _is_still_written(test: Test, head: Survey) -> bool:
    """Whether a test that pytest passes by is still in its file, as when its class gains an `__init__`."""
    scope = head.suite.modules.scope(test.file) if test.names and head.project.tree.has(test.file) else None
    for name in test.names:
        node = scope.names.get(name) if scope else None
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            return False
        scope = Scope(test.file, node.body)
    return scope is not None


def _asked_for(test: str, paths: Sequence[str]) -> bool:
    return not paths or any(
        not path or test in (path, path.partition("[")[0]) or test.startswith((f"{path}/", f"{path}::", f"{path}["))
        for path in paths
    )


def _folded(test: Test, outcomes: list[Outcome], past: tuple[Test, list[Outcome]] | None) -> Iterator[Audited]:
    """Give one line for the function if all its cases fare alike, now and before; else one for each case."""
    earlier: list[Outcome | None] = [None] * len(outcomes)
    if past:
        by_case = {past[0].case_id(index).removeprefix(past[0].id): outcome for index, outcome in enumerate(past[1])}
        usual = past[1][0] if all(outcome == past[1][0] for outcome in past[1]) else None
        if usual is None and not any(outcome.gating for outcome in outcomes):
            usual = next((outcome for outcome in past[1] if outcome.gating), None)
        earlier = [by_case.get(test.case_id(index).removeprefix(test.id), usual) for index in range(len(outcomes))]
    pairs = list(zip(outcomes, earlier, strict=True))
    if all(pair == pairs[0] for pair in pairs[1:]):
        yield Audited(test.id, *pairs[0])
    else:
        yield from (Audited(test.case_id(index), *pair) for index, pair in enumerate(pairs))


def _affected(test: Audited) -> bool:
    was, now = test.before.verdict if test.before else None, test.outcome.verdict
    in_doubt = test.before is not None and test.before.gating and not test.outcome.gating
    return (
        bool(test.lost)
        or test.lost_gating
        or in_doubt
        or test.newly_unclaimed
        or (now in (ORPHAN, SKIPPED) and was != now)
        or (now == UNKNOWN and was in (RUNS, None))
    )
