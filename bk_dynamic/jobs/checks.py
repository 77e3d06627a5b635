"""Wiring that `lint`, `audit` and the planning step's checks share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bk_dynamic.checks.audit.report import audit
from bk_dynamic.checks.audit.stored import read_baseline
from bk_dynamic.checks.lint import lint
from bk_dynamic.checks.survey import Survey
from bk_dynamic.external.files import read_file
from bk_dynamic.gather.project import load_project
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.plan.commands import audit_settings
from bk_dynamic.render.audit import audit_text


def run_checks(project: Project, changes: Changes | None) -> tuple[Sequence[str], bool]:
    """What there is to say, and whether a gate would close. With a base, only what the change does is audited."""
    linted = Survey(project)
    findings = lint(linted, changes)
    lines = list(map(str, findings))
    head = Survey(project, linted.suite.tests_read)  # Its own findings, but no test file is parsed again.
    if not head.findings.errors:
        base = base_survey(project, changes) if changes else None
        report = audit(head, base, baseline_of(project, None), (changes and changes.files) or ())
        if report.failed or report.findings or (report.compared and report.tests):
            lines += audit_text(report, False).split("\n")
        if report.failed:
            return lines, True
    return lines, any(finding.severity == "error" for finding in findings)


def base_survey(project: Project, changes: Changes) -> Survey:
    """A base with no usable config, as when the change adopts the plugin, is read with today's step files."""
    if changes.base_tree is None:
        raise UserError("the audit compares two commits; give --diff a git range")
    try:
        survey = Survey(load_project(changes.base_tree, project.written.file))
        if not survey.findings.errors or survey.steps:
            return survey
    except UserError:
        pass
    return Survey(replace(project, tree=changes.base_tree))


def baseline_of(project: Project, given: Path | None) -> set[str]:
    name = audit_settings(project, Findings()).baseline
    data = read_file(given) if given else project.tree.read(name)
    return set() if data is None else read_baseline(data, str(given or name))
