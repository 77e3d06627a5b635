"""Runs every rule, and leaves out what is silenced, in the baseline, or older than the change."""

from collections.abc import Collection

from bk_dynamic.checks.lint_report import LintReport, Subject
from bk_dynamic.checks.outline import Outline
from bk_dynamic.checks.rules import (
    commands,
    dead_path,
    early_variable,
    field_types,
    held_wait,
    idle_names,
    no_store,
    probed_steps,
    refused,
    refused_condition,
    secret_in_env,
    together,
)
from bk_dynamic.checks.silencing import Silencer
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.advice import additions_for, advise
from bk_dynamic.checks.watching.gaps import Gap, Watching
from bk_dynamic.model.checks_config import Lint
from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.syntax.validation import validate_section

RULE_NAMES = frozenset(
    "bad-condition bad-field bad-interpolation bad-key bad-path bad-pin bad-placeholder bad-value bad-yaml "
    "broken-quoting changelog-edited cycle dangling-key dead-path early-variable empty-group empty-selection "
    "encoding excluded-path held-wait hidden-prefix limit missing-file nested-group never-split new-points "
    "no-hardware refused refused-condition repeated-field repeated-key secret-in-env shard-files shard-flags "
    "uncovered-conftest uncovered-file uncovered-import uncovered-key uncovered-package uncovered-target unknown-base "
    "unknown-device unknown-field unknown-key unknown-mirror unmatched-name unreadable-package unsupported "
    "unsupported-glob unused-key shard-timeout store missed-path runs-in-probes never-reused".split()
)
_RULES = (
    together.check,
    secret_in_env.check,
    early_variable.check,
    commands.check_quoting,
    held_wait.check,
    idle_names.check_unmatched,
    commands.check_selections,
    commands.check_splitting,
    no_store.check,
    probed_steps.check,
)
_OF_ONE_BUILD = ("unjudged-condition", "exclusive-rules")


def lint_settings(project: Project, findings: Findings) -> Lint:
    return validate_section(Lint, project.written, ("lint",), findings) or Lint()


class Linted:
    """All that is wrong with one commit. With `changes`, the gates on a sweep's changelog are kept too."""

    def __init__(self, survey: Survey, changes: Changes | None = None) -> None:
        self._survey, self._outline, self._watching = survey, Outline(survey.project), Watching(survey)
        silencer = Silencer(survey, lint_settings(survey.project, survey.findings), RULE_NAMES)
        survey.lanes.check_sweeps(changes)
        for check in _RULES:
            check(survey)
        if survey.project.reuse_settings:
            from bk_dynamic.reuse.lint import check_reuse

            check_reuse(survey.project, {step.key for step in survey.steps}, survey.findings)
        refused.check(survey, self._outline)
        refused_condition.check(survey, self._outline)
        field_types.check(survey, self._outline)
        self._removals = dead_path.check(survey)
        idle_names.check_unused_keys(survey)  # Last, when every list has been resolved.
        found = [
            # A build goes on when it cannot read an `if`, but Buildkite would refuse it.
            finding._replace(severity="error") if finding.rule == "bad-condition" else finding
            for finding in survey.findings
            if finding.rule not in _OF_ONE_BUILD and not silencer.covers(finding)
        ]
        self._errors = [finding for finding in found if finding.severity == "error"]
        self._warnings = {finding: self._subject(finding) for finding in found if finding.severity != "error"}
        self._gaps = {gap: self._gap_subject(gap) for gap in self._watching.gaps() if not silencer.covers(gap.finding)}

    @property
    def subjects(self) -> set[Subject]:
        return {*self._warnings.values(), *self._gaps.values()}

    def report(self, baseline: Collection[Subject] = (), older: Collection[Subject] = ()) -> LintReport:
        """Only warnings are ever left out: an error stops a build, however old it is."""
        subjects = self.subjects
        accepted = subjects.intersection(baseline)
        shown = (subjects - accepted).difference(older)
        warnings = [finding for finding, subject in self._warnings.items() if subject in shown]
        gaps = [gap for gap, subject in self._gaps.items() if subject in shown]
        advice = list(advise(gaps, self._watching))
        return LintReport(
            findings=sorted({*self._errors, *warnings, *(each.finding for each in advice)}),
            paths={each.finding: each.entries for each in advice},
            additions=additions_for(gaps, self._survey, self._watching, self._outline),
            removals=[self._removals[finding] for finding in warnings if finding in self._removals],
            in_baseline=len(accepted),
            older=len(subjects) - len(accepted) - len(shown),
        )

    def _subject(self, finding: Finding) -> Subject:
        return Subject(finding.place.file, finding.rule, self._outline.owner(finding.place), finding.subject)

    def _gap_subject(self, gap: Gap) -> Subject:
        item = self._outline.item((gap.step.parent or gap.step).written.raw)
        return Subject(gap.place.file, gap.read.kind, item.name if item else gap.step.label, gap.read.path)
