"""What `lint`, `audit` and the planning step's checks do, from a project to a report."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from bk_dynamic.checks.audit.model import AuditReport
from bk_dynamic.checks.audit.output import audit_text
from bk_dynamic.checks.audit.report import Progress, audit
from bk_dynamic.checks.audit.stored import read_baseline, read_inventory, write_baseline
from bk_dynamic.checks.lint import Linted, lint_settings
from bk_dynamic.checks.lint_baseline import read_lint_baseline, write_lint_baseline
from bk_dynamic.checks.lint_output import finding_lines
from bk_dynamic.checks.lint_report import Fixed, LintReport, Subject
from bk_dynamic.checks.survey import Survey
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.gather.local_changes import project_and_changes
from bk_dynamic.gather.overlay import with_todays_config
from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings, MistakesError, UserError
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.text import count


class LintRequest(NamedTuple):
    spec: str | None = None  # Of --diff.
    baseline: str | None = None  # A file other than the config's.
    everything: bool = False  # No baseline applies.
    fix: bool = False
    draft: bool = False  # The fix also gives paths to steps that have none.


class AuditRequest(NamedTuple):
    spec: str | None = None
    baseline: str | None = None
    paths: Sequence[str] = ()
    inventories: Sequence[str] = ()


def run_lint(workspace: Workspace, request: LintRequest) -> tuple[LintReport, Fixed | None]:
    try:
        project, changes = project_and_changes(workspace, request.spec)
        if request.fix and project.tree is not workspace.tree:
            raise UserError("--fix edits the files on disk, so the range must end at HEAD")
        given = workspace.given(request.baseline) if request.baseline else None
        accepted = set() if request.everything else _lint_baseline(project, given)
        survey = Survey(project)
        report_on = _reporter(survey, changes, accepted, base_survey(project, changes) if changes else None)
        if not request.fix:
            return report_on(survey), None
        from bk_dynamic.checks.fixing import fix

        return fix(workspace, survey, report_on, request.draft)
    except MistakesError as error:
        return LintReport(error.findings), None


def accept_warnings(workspace: Workspace, baseline: str | None) -> str:
    """Writes lint's baseline, and says what it wrote."""
    survey = Survey(load_project(workspace.tree, workspace.config))
    linted = Linted(survey)
    if errors := [finding for finding in linted.report().findings if finding.severity == "error"]:
        raise MistakesError(errors)
    name = lint_settings(survey.project, Findings()).baseline
    path = workspace.given(baseline) if baseline else workspace.root / name
    write_file(path, write_lint_baseline(linted.subjects))
    return f"Wrote {count(len(linted.subjects), 'warning')} to {path}"


def run_audit(workspace: Workspace, request: AuditRequest, progress: Progress) -> AuditReport:
    survey, changes, notes = _to_audit(workspace, request)
    accepted = _audit_baseline(survey, workspace.given(request.baseline) if request.baseline else None)
    base = base_survey(survey.project, changes) if changes else None
    report = audit(survey, base, accepted, (changes and changes.files) or (), request.paths, progress)
    return report._replace(findings=[*report.findings, *notes])


def accept_orphans(workspace: Workspace, request: AuditRequest, progress: Progress) -> str:
    """Writes the audit's baseline, and says what it wrote."""
    survey, _, _ = _to_audit(workspace, request)
    orphans = [test.id for test in audit(survey, None, (), progress=progress).tests if test.outcome.unclaimed]
    path = workspace.given(request.baseline) if request.baseline else workspace.root / survey.audit.baseline
    write_file(path, write_baseline(orphans))
    return f"Wrote {count(len(orphans), 'orphan')} to {path}"


def run_checks(project: Project, changes: Changes | None) -> tuple[Sequence[str], bool]:
    """What there is to say, and whether a gate would close. With a base, only what the change does is reported."""
    linted, base = Survey(project), base_survey(project, changes) if changes else None
    report = _reporter(linted, changes, _lint_baseline(project, None), base)(linted)
    lines = [line.text for line in finding_lines(report, False)]
    head = Survey(project, suite=linted.suite)  # Its own findings, but no test file is parsed again.
    if not head.findings.errors:
        audited = audit(head, base, _audit_baseline(head, None), (changes and changes.files) or ())
        if audited.failed or audited.findings or (audited.compared and audited.tests):
            lines += audit_text(audited, False).split("\n")
        if audited.failed:
            return lines, True
    return lines, report.errors > 0


def base_survey(project: Project, changes: Changes) -> Survey:
    """Survey the base. If it has no usable config, as when the change adopts the plugin, today's is used."""
    if changes.base_tree is None:
        raise UserError("the checks compare two commits; give --diff a git range")
    try:
        survey = Survey(load_project(changes.base_tree, project.written.file))
        if not survey.findings.errors or survey.steps:
            return survey
    except UserError:
        pass
    return Survey(with_todays_config(changes.base_tree, project))


def _reporter(
    head: Survey, changes: Changes | None, accepted: Collection[Subject], base: Survey | None
) -> Callable[[Survey], LintReport]:
    """Makes the function that reports on the head, also after its lists of paths are edited."""
    first, older = Linted(head, changes), set[Subject]()
    if base and first.subjects.difference(accepted):
        base.suite.learn_from(head.suite)
        older = Linted(base).subjects
    return lambda survey: (first if survey is head else Linted(survey, changes)).report(accepted, older)


def _to_audit(workspace: Workspace, request: AuditRequest) -> tuple[Survey, Changes | None, Findings]:
    (project, changes), notes = project_and_changes(workspace, request.spec), Findings()
    inventory = {
        file: tests
        for name in request.inventories
        for file, tests in read_inventory(read_file(workspace.given(name)), name, project, notes).items()
    }
    return Survey(project, inventory), changes, notes


def _lint_baseline(project: Project, given: Path | None) -> set[Subject]:
    name = lint_settings(project, Findings()).baseline
    data = read_file(given) if given else project.tree.read(name)
    return set() if data is None else read_lint_baseline(data, str(given or name))


def _audit_baseline(survey: Survey, given: Path | None) -> set[str]:
    data = read_file(given) if given else survey.project.tree.read(survey.audit.baseline)
    return set() if data is None else read_baseline(data, str(given or survey.audit.baseline))
