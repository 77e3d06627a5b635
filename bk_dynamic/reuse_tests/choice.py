"""Which tests run: what each kind of changed file reaches, and the tests that run whatever has changed."""

import posixpath
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch, fnmatchcase
from functools import cache

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import Cause, Choice, RecordedTest
from bk_dynamic.reuse_tests.edits import Edits
from bk_dynamic.reuse_tests.installation import differs_only_for_linters, is_settings, settings_over
from bk_dynamic.reuse_tests.leftovers import Leftovers, leftovers
from bk_dynamic.reuse_tests.mentions import NEW_MODULE
from bk_dynamic.reuse_tests.propagation import Propagation
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Changed, Edit
from bk_dynamic.reuse_tests.step_code import EMPTY, StepCode, module_name

_HOOKS_OF_A_FOLDER = [f"pytest_runtest_{phase}" for phase in ("setup", "call", "teardown", "makereport")]
_NOT_PASSED = {"failed": "it failed", "skipped": "it skipped itself", "unfinished": "it has no whole record"}


@dataclass(frozen=True)
class ReuseLimits:
    watched: Collection[str]  # Of the changed files, those that select the step.
    oldest: float = 0  # A pass from before this time no longer serves.
    failed: Mapping[RecordedTest, str] = field(default_factory=dict)  # In a later build, which is named.
    ignore_programs: Collection[str] = ()
    cut_files: bool = True  # If not, a file's tests run together.
    is_late: Callable[[], bool] = field(default=lambda: False)  # Whether the time for planning is up.


class _WholeStep(Exception):
    pass


def choose(record: TestRecord, changed: Changed, limits: ReuseLimits) -> Choice:
    chooser = _Chooser(record, changed, limits)
    try:
        return chooser.choice()
    except _WholeStep as error:
        cause: Cause = error.args[0]
    except TimeoutError:
        cause = Cause("following the change took too long")
    except (SyntaxError, RecursionError) as error:
        cause = Cause(f"a module cannot be compared: {error}", chooser.last_in_record)
    except (ValueError, IndexError):
        cause = Cause("its record is damaged")
    reached_by = frozenset([*filter(chooser.in_record, changed.paths), cause.path])
    return Choice(record.rows, whole=cause, reached_by=reached_by)


class _Chooser:
    def __init__(self, record: TestRecord, changed: Changed, limits: ReuseLimits) -> None:
        self._record, self._changed, self._limits = record, changed, limits
        self._code = StepCode(record, changed.code)
        self._propagation = Propagation(record, self._code, limits.is_late)
        self._reach, self._edits = self._propagation.reach, Edits(record, self._code, self._propagation)
        self._new_tests: Cause | None = None
        self.last_in_record = ""
        # The top folder of each module that was imported, and of the namespace package that it may be.
        folders = {posixpath.dirname(file) for file in record.code_files}
        self._packages = set(map(changed.code.modules.package, folders)) - {""}

    def choice(self) -> Choice:
        record = self._record
        if log.COVERAGE in record.dependencies:
            raise _WholeStep(Cause("it measures coverage, which takes every test"))
        modules = [path for path in self._changed.paths if path.endswith(".py") and not is_settings(path)]
        self._other_inputs(sorted(set(self._changed.paths) - set(modules)))
        for path in modules:
            if not self._reach.reaches_every_test:
                self._python_file(path)
                self._settle()
        self._import_each_once()
        reached_by = frozenset(cause.path for cause in self._reach.reached.values())
        self._unseen_work(may_have_changed=bool(self._limits.watched or self.last_in_record))
        self._settle()
        collected = (cause for n, cause in self._reach.reached.items() if _may_collect(record.dependents[n]))
        causes = ((test, self._reach.reached.get(n) or self._unproven(test)) for n, test in enumerate(record.tests))
        running = self._with_their_company({test: cause for test, cause in causes if cause})
        return Choice(record.rows, running, None, self._new_tests or next(collected, None), reached_by, record.python)

    def in_record(self, path: str) -> bool:
        reads = (label(kind, path) in self._record.dependencies for kind in (log.READ, log.SETTINGS))
        return path in self._record.code_files or any(reads)

    def _settle(self) -> None:
        self._reach.settle()
        if cause := self._reach.whole:
            raise _WholeStep(Cause(f"pytest's own start or end is reached: {cause.text}", cause.path))

    def _other_inputs(self, paths: list[str]) -> None:
        """Run the whole step for any input that is not Python: tests check for files, and open them from C."""
        settings = settings_over((test.file for test in self._record.tests), paths)
        for path in paths:
            is_listed = any(
                label(log.LISTED, each) in self._record.dependencies for each in self._changed.folders(path)
            )
            if not (path in self._limits.watched or path in settings or self.in_record(path) or is_listed):
                continue
            is_read = label(log.READ, path) in self._record.dependencies
            if not is_settings(path):
                raise _WholeStep(Cause(f"{path} changed, and is not Python", path))
            if is_read or not differs_only_for_linters(
                path, self._changed.read_old(path), self._changed.code.read(path)
            ):
                raise _WholeStep(Cause(f"{path} changed, and says how the tests are installed or run", path))

    def _unseen_work(self, may_have_changed: bool) -> None:
        for program in self._record.paths(log.PROGRAM) if may_have_changed else ():
            names = program.split("\t")
            if not any(fnmatchcase(name, pattern) for name in names for pattern in self._limits.ignore_programs):
                cause = Cause(f"it starts `{names[-1]}`, which we cannot see into")
                self._propagation.dependency(label(log.PROGRAM, *names), cause)
        self._propagation.dependency(log.SERVER, Cause("it talks to a server that no recorded process owns"))
        self._propagation.dependency(log.FAULT, Cause("the recorder lost track of it"))

    def _unproven(self, test: RecordedTest) -> Cause | None:
        row = self._record.rows[test]
        if row.outcome in _NOT_PASSED:
            return Cause(_NOT_PASSED[row.outcome])
        if test in self._limits.failed:
            return Cause(f"it failed in {self._limits.failed[test]}")
        return Cause("its pass is older than max_age_days") if row.ran_at < self._limits.oldest else None

    def _with_their_company(self, running: dict[RecordedTest, Cause]) -> dict[RecordedTest, Cause]:
        """Add the tests whose work a running test uses and, without `cut_files`, the rest of its file."""
        left, in_file = list(running), dict[str, list[RecordedTest]]()
        for test in () if self._limits.cut_files else self._record.tests:
            in_file.setdefault(test.file, []).append(test)
        while left:
            test = left.pop()
            company = dict.fromkeys(in_file.pop(test.file, ()), f"{test.id} runs, and cut_files is false")
            company |= dict.fromkeys(self._record.needs.get(test, ()), f"{test.id} uses what it leaves behind")
            for other in (other for other in company if other not in running):
                running[other] = Cause(company[other], running[test].path)
                left.append(other)
        return running

    def _python_file(self, path: str) -> None:
        self.last_in_record = path if self.in_record(path) else self.last_in_record
        self._propagation.dependency(label(log.READ, path), Cause(f"it reads {path}", path))
        for folder in self._changed.folders(path):
            cause = Cause(f"it lists {folder}, where {path} came or went", path)
            self._propagation.dependency(label(log.LISTED, folder), cause)
        self._reach.check_deadline()
        try:
            if path in self._record.code_files:
                self._module(path)
            else:
                self._unused_module(path)
        except SyntaxError as error:
            raise _WholeStep(Cause(f"{path} cannot be compared: {error}", path)) from None

    def _unused_module(self, path: str) -> None:
        """Follow a module that no test imported."""
        record, (folder, name) = self._record, posixpath.split(path)
        is_new, exists = path in self._changed.added, path in self._changed.code.files
        in_targets = any(_within(path, target) for target in record.targets)
        if name in ("conftest.py", "__init__.py") and (in_targets or any(_within(t, folder) for t in record.targets)):
            raise _WholeStep(Cause(f"{path} changes how pytest collects", path))
        is_tests = path in record.targets or _is_a_test_module(path, tuple(record.patterns))
        is_watched = path in self._limits.watched
        # The shell may have made the targets from a pattern, which a new file beside one of them could match.
        beside = is_new and any(posixpath.dirname(each) == folder for each in record.targets)
        in_a_package = self._is_in_a_package(path, is_tests)
        if (in_targets and is_tests and exists) or (is_new and is_watched and is_tests) or (beside and in_a_package):
            self._new_tests = Cause(f"{path} may hold new tests", path)
            self._leftovers(path)
        elif is_watched and not in_a_package:
            raise _WholeStep(Cause(f"{path} changed, and lies outside every package that the tests import", path))
        if is_new:
            self._propagation.module_came_or_went(
                module_name(path), Cause(f"{path} is new", path), self._changed.is_new
            )
            if not _is_a_test_module(path, tuple(set(record.patterns) - {"*.py"})):
                self._propagation.token(NEW_MODULE, Cause(f"{path} is new", path))
        elif is_watched and exists:
            self._changed.check(path)  # An installer compiles it, though no test imports it.

    def _is_in_a_package(self, path: str, is_tests: bool) -> bool:
        """Say whether we would have seen a test import it. Below src/, it may be installed under any name."""
        above = (package for package in self._packages if _within(path, package))
        return any(is_tests or "src" not in path.removeprefix(package).split("/") for package in above)

    def _module(self, path: str) -> None:
        propagation = self._propagation
        if path not in self._changed.code.files:
            propagation.module(path, Cause(f"it imports {path}, which is gone", path))
            propagation.module_came_or_went(module_name(path), Cause(f"{path} is gone", path), lambda *_: False)
            for name in self._changed.old_outline(path).bound:
                propagation.dependency(log.named(name), Cause(f"{name} in {path} is gone", path))
            return
        edit = self._changed.edit(path)
        for name in self._record.sources(path):
            if self._changed.old_outline(path).source_of(name) != self._code.outline(path).source_of(name):
                cause = Cause(f"it reads the source of {name} in {path}, which changed", path)
                propagation.dependency(label(log.SOURCE, path, name), cause)
        if edit and self._code.is_pytests(path):
            self._module_of_pytests(path, edit)
        if edit:
            self._edits.follow(path, edit)

    def _module_of_pytests(self, path: str, edit: Edit) -> None:
        if edit.is_only_docstrings:
            return
        if posixpath.basename(path) == "conftest.py" and (hooks := _hooks(edit)):
            raise _WholeStep(Cause(f"{hooks[0]} in {path} changed, and may act on any test", path))
        self._propagation.module(path, Cause(f"{path} changed", path))
        self._leftovers(path)

    def _leftovers(self, path: str) -> None:
        """Follow what new or edited tests may leave behind, and the modules that they are the first to import."""
        cause, seen = Cause(f"{path} may leave state behind", path), {path}
        waiting = list(leftovers(self._changed.old_outline(path), self._code.outline(path)))
        while waiting:
            self._follow_leftovers(left := waiting.pop(), cause)
            for module in self._code.never_imported(left.imported) - seen:
                seen.add(module)
                waiting += leftovers(EMPTY, self._code.outline(module))

    def _follow_leftovers(self, left: Leftovers, cause: Cause) -> None:
        unknown = [name for name in left.setters if not any(self._code.definitions(name.rpartition(".")[2]))]
        if what := sorted([*left.changed, *unknown]):
            raise _WholeStep(Cause(f"{cause.path} uses {what[0]} to change what later tests find", cause.path))
        for name in left.called:
            for file, function in self._code.definitions(name):
                self._propagation.called_anew(file, function, cause)
        changing = {fixture for fixture, method in left.methods if self._code.changes_its_object(method)}
        for fixture in self._record.fixtures(left.fixtures | changing):
            self._propagation.dependency(fixture, cause)

    def _import_each_once(self) -> None:
        """Run one importer of each module with a changed statement, which can fail alone, as `SIZE = 1 / 0` does."""
        record, propagation = self._record, self._propagation
        for file, cause in propagation.restated.items():
            tests = [number for number in self._code.importers(file) if number < len(record.tests)]
            if tests and self._reach.reached.keys().isdisjoint(tests):
                quickest = min(tests, key=lambda number: (record.rows[record.tests[number]].seconds, number))
                self._reach.reached[quickest] = Cause(f"one test has to import {file}: {cause.text}", cause.path)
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
