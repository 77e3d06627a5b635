"""Runs every rule, and drops what the project has silenced."""

import re
from functools import cache

from bk_dynamic.checks.rules import (
    broken_quoting,
    dead_path,
    early_variable,
    empty_selection,
    held_wait,
    refused,
    together,
    uncovered_import,
    uncovered_target,
    unmatched_name,
    unused_key,
)
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model import limits
from bk_dynamic.model.checks_config import Lint
from bk_dynamic.model.findings import Finding, suggest
from bk_dynamic.model.inputs import Changes
from bk_dynamic.plan.file_index import FileIndex
from bk_dynamic.syntax.text import decode
from bk_dynamic.syntax.validation import validate_section

RULE_NAMES = frozenset(
    "bad-condition bad-field bad-interpolation bad-key bad-path bad-pin bad-placeholder bad-value bad-yaml "
    "broken-quoting changelog-edited cycle dangling-key dead-path early-variable empty-group empty-selection encoding "
    "held-wait hidden-prefix limit missing-file nested-group new-points no-hardware refused repeated-field "
    "repeated-key shard-flags uncovered-import uncovered-key uncovered-target unknown-base unknown-device "
    "unknown-field unknown-key unknown-mirror unmatched-name unsupported unused-key".split()
)
_RULES = (together, refused, dead_path, early_variable, broken_quoting, held_wait, unmatched_name)
_RULES_ON_TESTS = (empty_selection, uncovered_target, uncovered_import)
_OF_ONE_BUILD = ("unjudged-condition", "exclusive-rules")
_COMMENT = re.compile(r"#.*\bbk-dynamic: *ignore\[([\w, -]+)\]")


def lint(survey: Survey, changes: Changes | None) -> list[Finding]:
    """With `changes`, the gates on a sweep's changelog are kept too."""
    survey.lanes.check_sweeps(changes)
    for rule in (*_RULES, *_RULES_ON_TESTS, unused_key):
        rule.check(survey)
    silenced = _Silencer(survey)
    found = [
        # A build goes on when it cannot read an `if`, but Buildkite would refuse it.
        finding._replace(severity="error") if finding.rule == "bad-condition" else finding
        for finding in survey.findings
        if finding.rule not in _OF_ONE_BUILD and not silenced.covers(finding)
    ]
    return sorted(found)


class _Silencer:
    def __init__(self, survey: Survey) -> None:
        project, self._tree = survey.project, survey.project.tree
        settings = validate_section(Lint, project.written, ("lint",), survey.findings)
        self._entries = []
        self._lines = cache(self._read)
        for index, entry in enumerate(settings.ignore if settings else ()):
            place = project.place("lint", "ignore", index)
            for name in set(entry.rule) - RULE_NAMES:
                survey.findings.error(place, "bad-value", f'there is no rule "{name}"{suggest(name, RULE_NAMES)}')
            self._entries.append((entry, survey.lanes.entries(entry.files, place)))

    def covers(self, finding: Finding) -> bool:
        file, line = finding.place
        for entry, paths in self._entries:
            named = finding.rule in entry.rule and (entry.text or "") in finding.message
            if named and entry.line in (None, line) and (entry.files is None or FileIndex([file]).first(paths)):
                return True
        lines = self._lines(file)
        near = [
            *lines[line - 1 : line],
            *(text for text in lines[max(line - 2, 0) : line - 1] if text.lstrip()[:1] == "#"),
        ]
        return any(finding.rule in re.split("[, ]+", names) for text in near for names in _COMMENT.findall(text))

    def _read(self, file: str) -> list[str]:
        return decode((self._tree.read(file) or b"")[: limits.FILE_BYTES], file, limits.FILE_BYTES, "replace").split(
            "\n"
        )
