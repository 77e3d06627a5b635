"""The warnings that a project has accepted."""

import json
from collections.abc import Iterable

from bk_dynamic.checks.lint_report import Subject
from bk_dynamic.checks.stored_json import read_document
from bk_dynamic.model.findings import Finding, MistakesError, Place

_FORMAT = "bk-dynamic-lint-baseline"


def write_lint_baseline(warnings: Iterable[Subject]) -> str:
    """By file, step and rule, with a line for each warning, so that two branches' changes to it merge."""
    files: dict[str, dict[str, dict[str, list[str]]]] = {}
    for each in sorted(set(warnings)):
        files.setdefault(each.file, {}).setdefault(each.owner, {}).setdefault(each.rule, []).append(each.what)
    return json.dumps({"format": _FORMAT, "version": 1, "warnings": files}, indent=1, sort_keys=True) + "\n"


def read_lint_baseline(data: bytes, file: str) -> set[Subject]:
    maker = "`bk-dynamic lint --write-baseline`"
    document = read_document(data, file, _FORMAT, maker)
    try:
        return {
            Subject(path, rule, owner, what)
            for path, owners in document["warnings"].items()
            for owner, rules in owners.items()
            for rule, listed in rules.items()
            for what in list.copy(listed)
        }
    except (AttributeError, KeyError, TypeError):
        message = f"the baseline is damaged; write it again with {maker}"
        raise MistakesError([Finding(Place(file), "bad-value", message)]) from None
