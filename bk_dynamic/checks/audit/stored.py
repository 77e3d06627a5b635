"""The audit's files: the baseline of accepted orphans, and inventories from a real collection."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Literal

from bk_dynamic.checks.stored_json import read_json_file
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.stored import Stored
from bk_dynamic.stages.commands import suite_of
from bk_dynamic.suite.cases import NO_MARKS, Case, Marks, Test
from bk_dynamic.suite.suite import Suite


class AuditBaseline(Stored):
    format: Literal["bk-dynamic-audit-baseline"]
    version: Literal[1]
    orphans: list[str]


class CollectedFile(Stored):
    sha256: str
    tests: dict[str, list[str]]  # A test's name within the file -> its marks.


class Inventory(Stored):
    """What `shards/pytest_plugin.py` writes."""

    format: Literal["bk-dynamic-inventory"]
    version: Literal[1]
    files: dict[str, CollectedFile]


def write_baseline(orphans: Iterable[str]) -> str:
    baseline = AuditBaseline(format="bk-dynamic-audit-baseline", version=1, orphans=sorted(orphans))
    return json.dumps(baseline.model_dump(), indent=2) + "\n"


def read_baseline(data: bytes, file: str) -> set[str]:
    return set(read_json_file(AuditBaseline, data, file, "bk-dynamic audit --write-baseline").orphans)


def read_inventory(data: bytes, file: str, project: Project, findings: Findings) -> dict[str, list[Test]]:
    """Read the tests of each file, but for files that have changed since: an old inventory would hide a new test."""
    files = read_json_file(Inventory, data, file, "pytest --bk-dynamic-inventory").files
    suite, inventory, stale = suite_of(project, Findings()), {}, 0
    for written, collected in files.items():
        path = suite.locate(".", written) or written
        content = (project.tree.read(path) or b"").replace(b"\r\n", b"\n")
        if hashlib.sha256(content).hexdigest() == collected.sha256:
            inventory[path] = _with_skips(_tests(path, collected.tests), path, suite)
        else:
            stale += 1
    if stale:
        message = f"{stale:,} of its files have changed or are not here, so they are read instead; write it again"
        findings.warn(Place(file), "stale-inventory", message)
    return inventory


def _tests(path: str, listed: dict[str, list[str]]) -> list[Test]:
    cases: dict[str, list[Case]] = {}
    for name, marks in listed.items():
        function, _, case = name.partition("[")
        cases.setdefault(function, []).append(Case(case[:-1], Marks(frozenset(marks))))
    return [Test(path, tuple(function.split("::")), tuple(each)) for function, each in cases.items()]


def _with_skips(tests: list[Test], path: str, suite: Suite) -> list[Test]:
    """Add the skips that the source shows, since a collection does not say whether one holds in CI."""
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
