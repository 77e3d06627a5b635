"""The audit's files: the baseline of accepted orphans, and inventories from a real collection."""

import hashlib
import json
from collections.abc import Iterable, Sequence

from bk_dynamic.checks.stored_json import read_document
from bk_dynamic.model.findings import Finding, Findings, MistakesError, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.stages.commands import suite_of
from bk_dynamic.suite.cases import NO_MARKS, Case, Marks, Test
from bk_dynamic.suite.suite import Suite

_BASELINE, _INVENTORY = "bk-dynamic-audit-baseline", "bk-dynamic-inventory"


def write_baseline(orphans: Iterable[str]) -> str:
    return json.dumps({"format": _BASELINE, "version": 1, "orphans": sorted(orphans)}, indent=2) + "\n"


def read_baseline(data: bytes, file: str) -> set[str]:
    orphans = read_document(data, file, _BASELINE, "`bk-dynamic audit --write-baseline`").get("orphans")
    if not isinstance(orphans, list) or not all(isinstance(test, str) for test in orphans):
        raise MistakesError([Finding(Place(file), "bad-value", "`orphans` must be a list of test ids")])
    return set(orphans)


def read_inventory(data: bytes, file: str, project: Project, findings: Findings) -> dict[str, list[Test]]:
    """By file, leaving out those that have changed since: an old inventory would hide a new test."""
    files = read_document(data, file, _INVENTORY, "`pytest --bk-dynamic-inventory`").get("files")
    paths, inventory, stale = suite_of(project, Findings()), {}, 0
    try:
        for written, entry in files.items():  # type: ignore[union-attr]
            path = paths.locate(".", written) or written
            content = (project.tree.read(path) or b"").replace(b"\r\n", b"\n")
            if hashlib.sha256(content).hexdigest() == entry["sha256"]:
                inventory[path] = _with_skips(_tests(path, entry["tests"]), path, paths)
            else:
                stale += 1
    except (AttributeError, KeyError, TypeError):
        raise MistakesError([Finding(Place(file), "bad-value", "the inventory is damaged; write it again")]) from None
    if stale:
        message = f"{stale:,} of its files have changed or are not here, so they are read instead; write it again"
        findings.warn(Place(file), "stale-inventory", message)
    return inventory


def _tests(path: str, listed: dict[str, list[str]]) -> list[Test]:
    cases: dict[str, list[Case]] = {}
    for name, marks in listed.items():
        function, _, case = name.partition("[")
        cases.setdefault(function, []).append(Case(case[:-1], Marks(frozenset(map(str, marks)))))
    return [Test(path, tuple(function.split("::")), tuple(each)) for function, each in cases.items()]


def _with_skips(tests: list[Test], path: str, suite: Suite) -> list[Test]:
    """A collection does not say whether a skip holds in CI, so that is still read from the source."""
    if b"skip" not in (suite.tree.read(path) or b"").lower() and not any(
        "skipif" in case.marks.sure for test in tests for case in test.cases
    ):
        return tests
    read = {test.names: test.cases for test in suite.tests(path)}

    def with_skip(case: Case, written: Sequence[Case]) -> Case:
        alike = [each.marks for each in written if each.id in (case.id, None)] or [NO_MARKS]
        skip = Marks(skipped=all(each.skipped for each in alike), devices=min(each.devices for each in alike))
        return Case(case.id, case.marks.plus(skip))

    return [
        test._replace(cases=tuple(with_skip(case, read.get(test.names, ())) for case in test.cases)) for test in tests
    ]
