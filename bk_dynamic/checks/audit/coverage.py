"""Which steps run each test.

Each command is one bit. A file has the mask of the commands that collect it and a set of marks the mask of those that
take it, so a test costs one AND however many steps there are.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from bk_dynamic.checks.audit.model import Outcome, Run
from bk_dynamic.checks.audit.test_commands import Taker, find_takers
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
        self.takers = list(find_takers(survey))
        self._by_marks: dict[str, int] = defaultdict(int)  # File -> the commands for which marks alone decide.
        self._one_by_one: dict[str, list[tuple[int, Selection]]] = {}
        self._hidden: dict[str, int] = defaultdict(int)  # File or folder -> the commands that may run what is in it.
        self._guessed: dict[str, int] = defaultdict(int)  # File -> the commands that reach it only for all we know.
        for index, taker in enumerate(self.takers):
            self._note(taker, 1 << index)
        self._masks, self._runs = cache(self._masks_of), cache(self._runs_of)
        self._with_devices = cache(self._takers_with_devices)

    def _note(self, taker: Taker, bit: int) -> None:
        how = taker.how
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
        """The test files where the project keeps its tests, and any other there that a command surely collects."""
        suite, project = self.suite, self._survey.project
        named = set(self._by_marks)
        for file, takers in self._one_by_one.items():
            named.update(file for _, each in takers for target in each.files[file] if not target.doubt)
        usual = set(filter(self._is_test_file, suite.files))
        if self._settings.tests is not None:
            entries = self._survey.lanes.entries(self._settings.tests, project.place("audit", "tests"))
            return sorted(FileIndex(usual | named).union(entries))
        tops = tuple(posixpath.normpath(path) for path in suite.inis.nearest("").testpaths)
        if tops and "." not in tops:
            usual = {file for file in usual if any(any_name_matches(tops, path) for path in folders_up(file))}
        return sorted(usual | named)

    def outcomes(self, file: str) -> Iterator[tuple[Test, list[Outcome]]]:
        """For each test, one outcome for each case."""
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
            largest = max(self._among(known), key=lambda taker: taker.devices or 0)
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
        answers = [_takes_marks(taker, marks) for taker in self.takers]
        return _mask(answer is True for answer in answers), _mask(answer is None for answer in answers)

    def _takers_with_devices(self, needed: int) -> int:
        return _mask(taker.devices is None or taker.devices >= needed for taker in self.takers)

    def _among(self, mask: int) -> Iterator[Taker]:
        return (taker for bit, taker in zip(bin(mask)[:1:-1], self.takers, strict=False) if bit == "1")

    def _runs_of(self, mask: int) -> tuple[Run, ...]:
        return tuple(dict.fromkeys(run for taker in self._among(mask) for run in taker.runs))

    def _cause(self, mask: int, test: Test, case: Case) -> str:
        taker = self.takers[(mask & -mask).bit_length() - 1]
        if isinstance(taker.how, Selection):
            why = taker.how.why_unknown(test, case)
        else:
            why = taker.how.cause if isinstance(taker.how, Hidden) else test.doubt or case.marks.why
        return f"{taker.runs[0].step}: {why}"


def _takes_marks(taker: Taker, marks: Marks) -> bool | None:
    if isinstance(taker.how, Description):
        return evaluate(taker.how.marks, marks.has)
    return isinstance(taker.how, Selection) and taker.how.takes_marks(marks)


def _mask(bits: Iterable[bool]) -> int:
    return sum(1 << index for index, bit in enumerate(bits) if bit)
