"""The warnings that a project has accepted."""

import json
import re
from collections.abc import Iterable
from typing import Literal

from bk_dynamic.checks.lint_report import Subject
from bk_dynamic.checks.stored_json import read_json_file
from bk_dynamic.model.stored import Stored

# Version 1 held the first half of each message. These find the subject in the words of that time, so they never
# follow a rewording. The subject of any other warning of that time is its step.
_SUBJECT_IN_VERSION_1 = {
    "dead-path": r'"(.*)" matches no tracked file',
    "early-variable": r"\$(\w+) is replaced at upload",
    "empty-selection": r"`.*` names (.*), which is not in the repository|`(.*)` selects no test",
    "excluded-path": r'all that "(.*)" matches is excluded by',
    "secret-in-env": r"(.*) (?:would hold the value of|is named like a secret)",
    "uncovered-conftest": r"(.*)",
    "uncovered-file": r"(.*)",
    "uncovered-import": r"(.*)",
    "uncovered-target": r"(.*)",
    "unknown-field": r'unknown field "(.*)" is |nothing reads "(.*)"|`(.*)` is no field',
    "unknown-mirror": r'the mirror "(.*)" is not configured',
    "unmatched-name": r'"(.*)" in `(?:always|groups)` matches no',
    "unsupported-glob": r'"(.*)" has (?:an extended glob|a range|\[!|a sequence|a space)',
    "unused-key": r'no step names the registry key "(.*)"',
}


class LintBaseline(Stored):
    format: Literal["bk-dynamic-lint-baseline"]
    version: Literal[1, 2]
    warnings: dict[str, dict[str, dict[str, list[str]]]]  # File -> step or registry key -> rule -> subjects.


def write_lint_baseline(warnings: Iterable[Subject]) -> str:
    """Write a line for each warning, in order, so that two branches' changes to the file merge."""
    files: dict[str, dict[str, dict[str, list[str]]]] = {}
    for each in sorted(set(warnings)):
        files.setdefault(each.file, {}).setdefault(each.owner, {}).setdefault(each.rule, []).append(each.what)
    baseline = LintBaseline(format="bk-dynamic-lint-baseline", version=2, warnings=files)
    return json.dumps(baseline.model_dump(), indent=1, sort_keys=True) + "\n"


def read_lint_baseline(data: bytes, file: str) -> set[Subject]:
    baseline = read_json_file(LintBaseline, data, file, "bk-dynamic lint --write-baseline")
    return {
        Subject(path, rule, owner, _subject_in_message(rule, what) if baseline.version == 1 else what)
        for path, owners in baseline.warnings.items()
        for owner, rules in owners.items()
        for rule, listed in rules.items()
        for what in listed
    }


def _subject_in_message(rule: str, message: str) -> str:
    match = re.match(_SUBJECT_IN_VERSION_1.get(rule, ""), message, re.DOTALL)
    return "".join(match.groups("")) if match else ""
