"""How long each test that a step selects is expected to take."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from bk_dynamic.model.steps import Step
from bk_dynamic.model.timings import Samples, Timings, timings_key, typical
from bk_dynamic.shards.packing import split_id
from bk_dynamic.suite.cases import Case, Marks, Test, unsure
from bk_dynamic.suite.selection import Selection
from bk_dynamic.suite.suite import Suite


class Weights(NamedTuple):
    seconds: dict[str, float]  # By test id; a file without timings stands in by its path alone.
    unknown_files: int
    unknown_seconds: float
    setup: float = 0.0  # Measured, for each job.


def weigh(
    step: Step, selections: Sequence[Selection], timings: Timings, suite: Suite, default: float | None
) -> Weights:
    own = timings.steps.get(timings_key(step.key, step.machine and step.machine.name))
    if own and own.tests:
        return _weigh(own.tests, True, selections, suite, default)._replace(setup=typical(own.setup))
    # A mirror runs on other hardware, so times that belong to no step say nothing about it.
    return _weigh({} if step.mirror else timings.tests, False, selections, suite, default)


def _weigh(
    times: Mapping[str, Samples], own: bool, selections: Sequence[Selection], suite: Suite, default: float | None
) -> Weights:
    """With `own`, the times were recorded by this step, and each is already the sum over its commands."""
    by_file = _by_file(times, selections, suite)
    seconds: dict[str, float] = {}
    for file, tests in by_file.items():
        takers = [selection for selection in selections if selection.reaches(file)]
        for rest, samples in tests.items():
            shares = [1 / each.workers for each in takers if _takes(each, file, rest, suite)]
            if shares or (own and not suite.tree.has(file)):
                seconds[f"{file}::{rest}"] = typical(samples) * (max(shares, default=1) if own else sum(shares))
    if not seconds:
        return Weights({}, 0, 0.0)
    totals: dict[str, float] = {}
    for test, each in seconds.items():
        totals[split_id(test)[0]] = totals.get(split_id(test)[0], 0.0) + each
    default = median(totals.values()) if default is None else default
    unknown = {
        file for each in selections for file in each.files if file not in by_file and _has_tests(each, file, suite)
    }
    return Weights(seconds | dict.fromkeys(sorted(unknown), default), len(unknown), default)


def _by_file(
    times: Mapping[str, Samples], selections: Sequence[Selection], suite: Suite
) -> dict[str, dict[str, Samples]]:
    """Under the repository's names: other tools write ids from pytest's rootdir. Deleted files are dropped."""
    written: dict[str, dict[str, Samples]] = {}
    for test, samples in times.items():
        file, _, rest = test.partition("::")
        written.setdefault(file, {})[rest] = samples
    roots = list(
        dict.fromkeys(["", *(f"{folder}/" for each in selections for folder in (each.root, each.start) if folder)])
    )
    located = {file: next((root + file for root in roots if suite.tree.has(root + file)), None) for file in written}
    if not any(located.values()):  # The tests live in the image alone, so the timings are all that is known.
        return written
    return {path: written[file] for file, path in located.items() if path}


def _takes(selection: Selection, file: str, rest: str, suite: Suite) -> bool:
    if not selection.filters(file):
        return True
    _, function, case = split_id(f"::{rest}")
    names, case_id = tuple(function.split("::")), case[1:-1]
    known = next((test for test in suite.tests(file) if test.names == names), None) if suite.tree.has(file) else None
    cases = [each for each in known.cases if each.id in (case_id, None)] if known else []
    marks = {each.marks for each in cases} or {unsure("") if selection.options.last("-m") else Marks()}
    return any(selection.takes(Test(file, names, ()), Case(case_id, each)) is not False for each in marks)


def _has_tests(selection: Selection, file: str, suite: Suite) -> bool:
    if all(target.doubt for target in selection.files[file]):
        return False
    return not selection.filters(file) or any(selection.takes(t, case) for t in suite.tests(file) for case in t.cases)
