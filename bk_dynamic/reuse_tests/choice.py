"""Which tests run: what each kind of changed file reaches, and the tests that run whatever has changed."""

import posixpath
from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from functools import cache
from typing import NamedTuple

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import Cause, Choice, RecordedTest
from bk_dynamic.reuse_tests.mentions import NEW_MODULE
from bk_dynamic.reuse_tests.propagation import Propagation
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Changed, Edit
from bk_dynamic.reuse_tests.step_code import StepCode, module_name

# A test may read one of these, but a compiler or an installer does too, where we do not see it.
_BUILT = tuple(".c .cc .cpp .cxx .h .hh .hpp .cu .cuh .hip .pyx .pxd .pxi .rs .go .f90 .proto .cmake .so .lock".split())
_SETTINGS = "pytest.ini .pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini setup.py CMakeLists.txt".split()
_HOOKS_OF_A_FOLDER = [f"pytest_runtest_{phase}" for phase in ("setup", "call", "teardown", "makereport")]
_NOT_PASSED = {"failed": "it failed", "skipped": "it was skipped"}


class ReuseLimits(NamedTuple):
    watched: Collection[str]  # Of the changed files, those that select the step.
    oldest: float = 0  # A pass from before this time no longer serves.
    failed: Mapping[RecordedTest, str] = {}  # In a later build, which is named.


class _WholeStep(Exception):
    pass


def choose(record: TestRecord, changed: Changed, limits: ReuseLimits) -> Choice:
    chooser = _Chooser(record, changed, limits)
    try:
        return chooser.choice()
    except _WholeStep as error:
        cause: Cause = error.args[0]
    except (SyntaxError, RecursionError) as error:
        cause = Cause(f"a module cannot be compared: {error}", chooser.last_in_record)
    except (ValueError, IndexError):
        cause = Cause("its record is damaged")
    return Choice(record.rows, whole=cause, reached_by=frozenset(filter(chooser.in_record, changed.paths)))


class _Chooser:
    def __init__(self, record: TestRecord, changed: Changed, limits: ReuseLimits) -> None:
        self._record, self._changed, self._limits = record, changed, limits
        self._code = StepCode(record, changed.code)
        self._propagation = Propagation(record, self._code)
        self._new_tests: Cause | None = None
        self.last_in_record = ""
        # The top folder of each module that was imported, and of the namespace package that it may be.
        self._packages = {
            changed.code.modules.package(folder) for folder in {file.rpartition("/")[0] for file in record.code_files}
        } - {""}

    def choice(self) -> Choice:
        record, propagation = self._record, self._propagation
        for path in self._changed.paths:
            self._file(path)
        for folder, path in self._changed.entries.items():
            propagation.dependency(
                label(log.LISTED, folder), Cause(f"it lists {folder}, where {path} came or went", path)
            )
        self._settle()
        self._import_each_once()
        reached_by = frozenset(cause.path for cause in propagation.reached.values())
        for program in record.paths(log.PROGRAM) if self._limits.watched or self.last_in_record else ():
            propagation.dependency(
                label(log.PROGRAM, program), Cause(f"it starts `{program}`, which we cannot see into")
            )
        propagation.dependency(log.FAULT, Cause("the recorder lost track of it"))
        self._settle()
        collected = (cause for n, cause in propagation.reached.items() if _may_collect(record.dependents[n]))
        causes = ((test, propagation.reached.get(n) or self._unproven(test)) for n, test in enumerate(record.tests))
        running = {test: cause for test, cause in causes if cause}
        return Choice(record.rows, running, None, self._new_tests or next(collected, None), reached_by, record.python)

    def _settle(self) -> None:
        self._propagation.settle()
        if cause := self._propagation.whole:
            raise _WholeStep(Cause(f"pytest's own start or end is reached: {cause.text}", cause.path))

    def _unproven(self, test: RecordedTest) -> Cause | None:
        row = self._record.rows[test]
        if row.outcome != "passed":
            return Cause(_NOT_PASSED.get(row.outcome, "it has no whole record"))
        if test in self._limits.failed:
            return Cause(f"it failed in {self._limits.failed[test]}")
        return Cause("its pass is older than max_age_days") if row.ran_at < self._limits.oldest else None

    def in_record(self, path: str) -> bool:
        return path in self._record.code_files or label(log.READ, path) in self._record.dependencies

    def _file(self, path: str) -> None:
        record, name = self._record, posixpath.basename(path)
        self.last_in_record = path if self.in_record(path) else self.last_in_record
        self._propagation.dependency(label(log.READ, path), Cause(f"it reads {path}", path))
        in_targets = any(_within(path, target) for target in record.targets)
        in_a_package = any(_within(path, package) for package in self._packages)
        inside = in_targets or in_a_package
        if name in _SETTINGS or name.endswith(_BUILT) or fnmatch(name, "*requirements*.txt"):
            self._whole_if_watched(path, "it is built, installed or read by pytest itself")
        elif path in record.code_files:
            self._module(path)
        elif path.endswith(".py"):
            self._unused_module(path, in_targets, in_a_package)
        elif not (inside and (self.in_record(path) or self._is_listed(path))):
            self._whole_if_watched(
                path, "no test read it" if inside else "it lies outside the tests and their packages"
            )
        elif path in self._changed.added and in_targets:  # A plugin may make tests of it.
            self._new_tests = Cause(f"{path} is new", path)

    def _is_listed(self, path: str) -> bool:
        listed = label(log.LISTED, posixpath.dirname(path) or ".") in self._record.dependencies
        return listed and path in self._changed.added

    def _whole_if_watched(self, path: str, why: str) -> None:
        if path in self._limits.watched:
            raise _WholeStep(Cause(f"{path} changed, and {why}", path))

    def _unused_module(self, path: str, in_targets: bool, in_a_package: bool) -> None:
        """No test imported it."""
        name, record = posixpath.basename(path), self._record
        cause, above = Cause(f"{path} is new", path), posixpath.dirname(path)
        if name in ("conftest.py", "__init__.py") and (in_targets or any(_within(t, above) for t in record.targets)):
            raise _WholeStep(Cause(f"{path} changes how pytest collects", path))
        is_tests = path in record.targets or _is_a_test_module(path, tuple(record.patterns))
        # The shell may have made the targets from a pattern, which a new file beside one of them could match.
        beside = path in self._changed.added and any(posixpath.dirname(each) == above for each in record.targets)
        by_pattern = path in self._changed.added and path in self._limits.watched and is_tests
        if (in_targets and is_tests and path in self._changed.code.files) or by_pattern or (beside and in_a_package):
            self._new_tests = Cause(f"{path} may hold new tests", path)
        elif not in_a_package:
            self._whole_if_watched(path, "it lies outside every package that the tests import")
        if path in self._changed.added:
            self._propagation.module_gone(module_name(path), cause)
            self._propagation.token(NEW_MODULE, cause) if not is_tests else None
        if path in self._limits.watched and path in self._changed.code.files and path not in self._changed.added:
            self._changed.edit(path)  # An installer compiles it, though no test imports it.

    def _module(self, path: str) -> None:
        propagation = self._propagation
        if path not in self._changed.code.files:
            propagation.module(path, Cause(f"it imports {path}, which is gone", path))
            return propagation.module_gone(module_name(path), Cause(f"{path} is gone", path))
        try:
            edit = self._changed.edit(path)
        except SyntaxError as error:
            raise _WholeStep(Cause(f"{path} cannot be compared: {error}", path)) from None
        if not edit:
            return None
        if posixpath.basename(path) == "conftest.py" and (hooks := _hooks(edit)):
            raise _WholeStep(Cause(f"{hooks[0]} in {path} changed, and may act on any test", path))
        if posixpath.basename(path) == "conftest.py" or label(log.COLLECT, path) in self._record.numbers:
            propagation.module(path, Cause(f"{path} changed", path))
        if edit.reordered:
            propagation.module(path, Cause(f"it imports {path}, whose statements are in another order", path))
        return self._edit(path, edit)

    def _edit(self, path: str, edit: Edit) -> None:
        propagation, entered = self._propagation, self._record.functions(path)
        strays = [name for name in entered if name not in edit.known and name not in ("", "<lambda>")]
        for name in (*edit.bodies, *strays):
            cause = Cause(f"{name.replace('.<locals>', '')} in {path} changed", path)
            propagation.function(path, name, cause)
            if name == "__getattr__":  # Every import from the module enters it, which is not recorded.
                propagation.module(path, cause)
            elif name not in entered:
                self._never_entered(path, name.partition(".<locals>")[0], cause)
        for statement in edit.statements:
            what = statement.function or ".".join(dict.fromkeys([*statement.classes, *sorted(statement.binds)[:1]]))
            propagation.statement(path, statement, Cause(f"{what or 'a statement'} in {path} changed", path))
        for name in sorted(edit.gone):
            propagation.name_gone(path, name, Cause(f"{name} in {path} is gone", path))

    def _never_entered(self, path: str, name: str, cause: Cause) -> None:
        """A compiler that is handed a function may run it without Python ever entering it."""
        outline, short = self._changed.code.outline(path), name.rpartition(".")[2]
        handed = any(not isinstance(user, str) and user.acts for user in outline.mentioning.get(short, ()))
        if handed or any(each.function == name and each.acts for each in outline.statements):
            self._propagation.name(path, short, cause)

    def _import_each_once(self) -> None:
        """A statement can fail by itself, as `SIZE = 1 / 0` does, though no test uses its name."""
        record, propagation = self._record, self._propagation
        for file, cause in propagation.restated.items():
            tests = [number for number in self._code.importers(file) if number < len(record.tests)]
            if tests and propagation.reached.keys().isdisjoint(tests):
                quickest = min(tests, key=lambda number: (record.rows[record.tests[number]].seconds, number))
                propagation.reached[quickest] = Cause(f"one test has to import {file}: {cause.text}", cause.path)
            elif not tests and self._code.importers(file):
                self._new_tests = self._new_tests or cause


def _hooks(edit: Edit) -> list[str]:
    names = [*edit.bodies, *(name for each in edit.statements for name in each.binds)]
    names += [given for each in edit.statements for _, given in each.takes]
    return [name for name in names if name.startswith("pytest_") and name not in _HOOKS_OF_A_FOLDER]


@cache
def _is_a_test_module(path: str, patterns: tuple[str, ...]) -> bool:
    name = posixpath.basename(path)
    return any(fnmatch(f"/{path}", f"*/{each}") if "/" in each else fnmatch(name, each) for each in patterns)


def _may_collect(dependent: str) -> bool:
    return dependent.startswith(log.COLLECT) or (dependent.startswith(log.IMPORT) and dependent.endswith("conftest.py"))


def _within(path: str, folder: str) -> bool:
    return folder in (".", "") or f"{path}/".startswith(f"{folder}/")
