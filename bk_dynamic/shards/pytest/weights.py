"""How long each test that a step selects is expected to take."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from bk_dynamic.injob.ownership import may_cut
from bk_dynamic.model.steps import Step
from bk_dynamic.model.timings import Samples, Timings, groups_of, split_id, timings_key, typical
from bk_dynamic.suite.cases import Case, Marks, Test, unsure
from bk_dynamic.suite.selection import Selection
from bk_dynamic.suite.suite import Suite


class Weights(NamedTuple):
    seconds: dict[str, float]  # By test id; a file without timings stands in by its path alone.
    unknown_files: int
    unknown_seconds: float
    setup: float = 0.0  # Measured, for each job.
    shared: Mapping[str, float] = {}  # Measured, for each job that has a test of a file, class or function.
    mismatch: str = ""  # Why the timings, though there are some, say nothing of this step.

    @property
    def needed_setup(self) -> dict[str, float]:
        """The part of `shared` whose groups have a test to run."""
        groups = {group for test in self.seconds for group in groups_of(test)} if self.shared else set()
        return {group: seconds for group, seconds in self.shared.items() if group in groups}

    @property
    def total(self) -> float:
        """The seconds that the tests and their shared fixtures take in one job."""
        return sum(self.seconds.values()) + sum(self.needed_setup.values())


class SourceParts(NamedTuple):
    """What a step without timings can be split into, going by the source."""

    parts: list[tuple[str, str]]  # A file, and a function in it or empty text for all of it.
    by_function: bool
    complete: bool  # Whether there is surely nothing else.


def source_parts(
    selections: Sequence[Selection], suite: Suite, shards: int, cut_files: bool, is_tied: Callable[[str], bool]
) -> SourceParts:
    """List what a step can be split into. With few files for so many shards, that is their functions."""
    files = sorted({file for each in selections for file in each.files}) if shards > 1 else []
    by_function = cut_files and 0 < len(files) < 4 * shards
    complete = bool(files) and not any(
        each.options.unreadable or each.missing or any(target.doubt for target in each.targets) for each in selections
    )
    parts: list[tuple[str, str]] = []
    for file in files:
        reaching = [each for each in selections if file in each.files]
        if not (by_function and may_cut(file)) or is_tied(file):
            parts += [(file, "")] if any(_has_tests(each, file, suite) for each in reaching) else []
            continue
        tests = suite.tests(file)
        complete = complete and bool(tests) and not any(test.doubt for test in tests)
        taken = (t for t in tests if any(each.takes(t, case) is not False for each in reaching for case in t.cases))
        parts += dict.fromkeys((file, "::".join(test.names)) for test in taken if test.names)
    return SourceParts(parts, by_function, complete and bool(parts))


def weigh(
    step: Step, selections: Sequence[Selection], timings: Timings, suite: Suite, default: float | None
) -> Weights:
    own = timings.steps.get(timings_key(step.key, step.machine and step.machine.name))
    if own and own.tests:
        shared = {group: typical(samples) for group, samples in own.shared.items()}
        return _weigh(own.tests, True, selections, suite, default)._replace(setup=typical(own.setup), shared=shared)
    # A mirror runs on other hardware, so times that belong to no step say nothing about it.
    imported = {} if step.mirror else timings.tests
    if mismatch := _mismatch(imported, selections, suite):
        return Weights({}, 0, 0.0, mismatch=mismatch)
    return _weigh(imported, False, selections, suite, default)


def _mismatch(times: Mapping[str, Samples], selections: Sequence[Selection], suite: Suite) -> str:
    """Return a warning if the timings name none of the step's files, as when they were recorded in another folder."""
    files = sorted({file for each in selections for file in each.files})
    located = _located({test.partition("::")[0] for test in times}, selections, suite) if files else {}
    if not located or not set(files).isdisjoint(located.values()):
        return ""
    by_name = {posixpath.basename(file): file for file in files}
    strays = sorted(file for file, path in located.items() if path is None)
    twin = next((file for file in strays if posixpath.basename(file) in by_name), None)
    if twin is None and len(strays) < len(located):
        return ""  # They are other steps' timings.
    theirs, ours = (twin, by_name[posixpath.basename(twin)]) if twin else (strays[0], files[0])
    return f"the timings match no test: they name {theirs} where the repository has {ours}; record them from its root"


def _located(files: Iterable[str], selections: Sequence[Selection], suite: Suite) -> dict[str, str | None]:
    """Return the repository's name for each file. Other tools write ids from pytest's rootdir."""
    roots = list(
        dict.fromkeys(["", *(f"{folder}/" for each in selections for folder in (each.root, each.start) if folder)])
    )
    return {file: next((root + file for root in roots if suite.tree.has(root + file)), None) for file in files}


def _weigh(
    times: Mapping[str, Samples], own: bool, selections: Sequence[Selection], suite: Suite, default: float | None
) -> Weights:
    """Weigh the selected tests. Times that are the step's `own` are already summed over its commands."""
    by_file = _by_file(times, selections, suite)
    seconds: dict[str, float] = {}
    for file, tests in by_file.items():
        reaching = [selection for selection in selections if selection.reaches(file)]
        for rest, samples in tests.items():
            shares = [1 / each.workers for each in reaching if _takes(each, file, rest, suite)]
            if shares or (own and not (may_cut(file) and suite.tree.has(file))):  # Only Python files can be read.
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
    """Group the times by the repository's name for their file, and drop those of deleted files."""
    written: dict[str, dict[str, Samples]] = {}
    for test, samples in times.items():
        file, _, rest = test.partition("::")
        written.setdefault(file, {})[rest] = samples
    located = _located(written, selections, suite)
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
