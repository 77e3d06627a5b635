"""Which steps run each test.

Each command is one bit. A file has the mask of the commands that collect it and a set of marks the mask of those that
take it, so a test costs one AND however many steps there are.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from bk_dynamic.checks.audit.model import Outcome, RunningStep
from bk_dynamic.checks.audit.test_commands import TestCommand, find_test_commands
from bk_dynamic.checks.descriptions import Description
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.text import count
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.suite.cases import Case, Marks, Test
from bk_dynamic.suite.expressions import evaluate
from bk_dynamic.suite.hidden_tests import Hidden
from bk_dynamic.suite.ini import matches_path
from bk_dynamic.suite.selection import Selection
from bk_dynamic.syntax.globs import any_name_matches


class Coverage:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._settings, self.suite = survey, survey.audit, survey.suite
        self.test_commands = list(find_test_commands(survey))
        self._by_marks: dict[str, int] = defaultdict(int)  # File -> the commands for which marks alone decide.
        self._one_by_one: dict[str, list[tuple[int, Selection]]] = {}
        self._hidden: dict[str, int] = defaultdict(int)  # File or folder -> the commands that may run what is in it.
        self._guessed: dict[str, int] = defaultdict(int)  # File -> the commands that reach it only for all we know.
        for index, test_command in enumerate(self.test_commands):
            self._note(test_command, 1 << index)
        self._masks, self._runs = cache(self._masks_of), cache(self._runs_of)
        self._with_devices = cache(self._commands_with_devices)

    def _note(self, test_command: TestCommand, bit: int) -> None:
        how = test_command.how
        if isinstance(how, Hidden):
            for path in how.paths:
                self._hidden[path] |= bit
            return
        for file in how.files:
            if isinstance(how, Selection) and how.guesses_at(file):
                self._guessed[file] |= bit
            if isinstance(how, Description) or how.by_marks_alone(file):
                self._by_marks[file] |= bit
            else:
                self._one_by_one.setdefault(file, []).append((bit, how))

    def files(self) -> list[str]:
        """List the test files where the project keeps its tests, and any other there that a command surely collects."""
        suite, project = self.suite, self._survey.project
        named = set(self._by_marks)
        for file, selections in self._one_by_one.items():
            named.update(file for _, each in selections for target in each.files[file] if not target.doubt)
        usual = set(filter(self._is_test_file, suite.files))
        if self._settings.tests is not None:
            entries = self._survey.lanes.entries(self._settings.tests, project.place("audit", "tests"))
            return sorted(FileIndex(usual | named).union(entries))
        tops = tuple(posixpath.normpath(path) for path in suite.inis.nearest("").testpaths)
        if tops and "." not in tops:
            usual = {file for file in usual if any(any_name_matches(tops, path) for path in folders_up(file))}
        return sorted(usual | named)

    def outcomes(self, file: str) -> Iterator[tuple[Test, list[Outcome]]]:
        """Give each test of the file, with an outcome for each of its cases."""
        collected, others = self._by_marks.get(file, 0), self._one_by_one.get(file, ())
        guessed, hidden = self._guessed.get(file, 0) | self._hidden.get("", 0), 0
        for path in folders_up(file):
            hidden |= self._hidden.get(path, 0)
        for test in self.suite.tests(file):
            outcomes = []
            for case in test.cases:
                sure, maybe = self._masks(case.marks)
                sure, maybe = sure & collected, (maybe & collected) | hidden
                for bit, selection in others:
                    taken = selection.takes(test, case)
                    sure, maybe = sure | (bit if taken else 0), maybe | (bit if taken is None else 0)
                if test.doubt:
                    sure, maybe = 0, sure | maybe
                outcomes.append(self._outcome(test, case, sure, maybe, guessed))
            yield test, outcomes

    def _outcome(self, test: Test, case: Case, sure: int, maybe: int, guessed: int) -> Outcome:
        known, marks = sure | (maybe & ~guessed), case.marks
        if known and marks.skipped:
            return Outcome(cause="it is always skipped", skipped=True)
        able = self._with_devices(marks.devices)
        if known and not known & able:
            largest = max(self._among(known), key=lambda test_command: test_command.devices or 0)
            needs, has = count(marks.devices, "device"), f"{largest.runs[0].step} has {largest.devices}"
            return Outcome(cause=f"it needs {needs}, and {has} (num_devices)", skipped=True, unclaimed=True)
        sure, maybe = sure & able, maybe & able
        cause = self._cause(known & able or maybe, test, case) if maybe and not sure else test.doubt
        return Outcome(self._runs(sure), self._runs(maybe), cause, unclaimed=not known and not test.may_be_none)

    def _is_test_file(self, file: str) -> bool:
        folder = posixpath.dirname(file)
        ini = self.suite.inis.nearest(folder)
        return ini.is_test_file(file) and not any(matches_path(ini.norecursedirs, each) for each in folders_up(folder))

    def _masks_of(self, marks: Marks) -> tuple[int, int]:
        answers = [_takes_marks(test_command, marks) for test_command in self.test_commands]
        return _mask(answer is True for answer in answers), _mask(answer is None for answer in answers)

    def _commands_with_devices(self, needed: int) -> int:
        return _mask(
            test_command.devices is None or test_command.devices >= needed for test_command in self.test_commands
        )

    def _among(self, mask: int) -> Iterator[TestCommand]:
        bits = reversed(f"{mask:b}")
        return (each for bit, each in zip(bits, self.test_commands, strict=False) if bit == "1")

    def _runs_of(self, mask: int) -> tuple[RunningStep, ...]:
        return tuple(dict.fromkeys(run for test_command in self._among(mask) for run in test_command.runs))

    def _cause(self, mask: int, test: Test, case: Case) -> str:
        test_command = next(self._among(mask))
        if isinstance(test_command.how, Selection):
            why = test_command.how.why_unknown(test, case)
        else:
            why = test_command.how.cause if isinstance(test_command.how, Hidden) else test.doubt or case.marks.why
        return f"{test_command.runs[0].step}: {why}"


def _takes_marks(test_command: TestCommand, marks: Marks) -> bool | None:
    if isinstance(test_command.how, Description):
        return evaluate(test_command.how.marks, marks.has)
    return isinstance(test_command.how, Selection) and test_command.how.takes_marks(marks)


def _mask(bits: Iterable[bool]) -> int:
    return sum(1 << index for index, bit in enumerate(bits) if bit)
