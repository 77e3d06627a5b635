"""Which steps run each test.

Each pytest command is one bit. A file has the mask of the commands that collect it and a set of marks the mask of
those that take it, so a test costs one AND however many steps there are.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.audit import BLOCKING, Outcome, Run
from bk_dynamic.model.checks_config import Audit
from bk_dynamic.model.documents import texts
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.steps import Step, is_skipped
from bk_dynamic.plan.conditions import never_holds
from bk_dynamic.plan.file_index import FileIndex
from bk_dynamic.suite.cases import Case, Marks, Test
from bk_dynamic.suite.hidden_tests import Hidden, hidden_tests
from bk_dynamic.suite.ini import matches_path
from bk_dynamic.suite.selection import Selection
from bk_dynamic.syntax.globs import any_name_matches
from bk_dynamic.syntax.shell.commands import Command


class _Taker(NamedTuple):
    runs: list[Run]
    how: Selection | Hidden


class Coverage:
    def __init__(self, survey: Survey, settings: Audit) -> None:
        self._survey, self._settings, self.suite = survey, settings, survey.suite
        self._takers = list(self._find_takers())
        self._by_marks: dict[str, int] = {}  # File -> the commands for which its tests' marks alone decide.
        self._one_by_one: dict[str, list[tuple[int, Selection]]] = {}
        self._hidden: dict[str, int] = {}  # File or folder -> the commands that may run what is in it.
        for index, (_, how) in enumerate(self._takers):
            bit = 1 << index
            if isinstance(how, Hidden):
                self._hidden |= {path: self._hidden.get(path, 0) | bit for path in how.paths}
                continue
            for file in how.files:
                if how.by_marks_alone(file):
                    self._by_marks[file] = self._by_marks.get(file, 0) | bit
                else:
                    self._one_by_one.setdefault(file, []).append((bit, how))
        self._masks, self._runs = cache(self._masks_of), cache(self._runs_of)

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
        hidden = 0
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
                cause = self._cause(maybe, test, case) if maybe and not sure else test.doubt
                outcomes.append(Outcome(self._runs(sure), self._runs(maybe), cause))
            yield test, outcomes

    def _find_takers(self) -> Iterator[_Taker]:
        lanes_of: dict[Step, dict[str, None]] = {}
        for lane, graph in self._survey.graphs:
            own = [step for step in graph.own if self._can_run(step, lane)]
            for step in (*own, *(support for each in own for support in graph.support_of(each))):
                lanes_of.setdefault(step, {})[lane] = None
        for step, lanes in lanes_of.items():
            commands = self._survey.commands(step)
            hidden = [
                (command, hidden_tests(command, self.suite, self._settings.runs_no_tests)) for command in commands
            ]
            if any(re.search(r"\bpytest\b", text) for text in texts(step.body.get("plugins"))):
                hidden.append((Command([], ".", {}), Hidden([""], "one of its plugins starts pytest")))
            for command, how in (*((each.command, each) for each in self._survey.selections(step)), *hidden):
                status = (
                    "optional" if step.optional else "soft-fail" if step.soft_fail or command.tolerated else BLOCKING
                )
                if how is not None:
                    yield _Taker(
                        [Run(lane, step.key, step.machine and step.machine.name, status) for lane in lanes], how
                    )

    def _can_run(self, step: Step, lane: str) -> bool:
        """In some build. An `if` or a branch filter only narrows the builds, unless it can never hold."""
        bodies = (step.body, step.group.body if step.group else {})
        if any(is_skipped(body) or never_holds(body.get("if") or "true") for body in bodies):
            return False
        rules = self._survey.project.config.lanes[lane].when
        reached = not rules or any(
            r.groups is None or (step.group and any_name_matches(r.groups, step.group.label)) for r in rules
        )
        return reached and not step.lacks_hardware

    def _is_test_file(self, file: str) -> bool:
        folder = posixpath.dirname(file)
        ini = self.suite.inis.nearest(folder)
        return ini.is_test_file(file) and not any(matches_path(ini.norecursedirs, each) for each in folders_up(folder))

    def _masks_of(self, marks: Marks) -> tuple[int, int]:
        answers = [how.takes_marks(marks) if isinstance(how, Selection) else False for _, how in self._takers]
        sure, maybe = (
            sum(1 << index for index, answer in enumerate(answers) if answer is kind) for kind in (True, None)
        )
        return sure, maybe

    def _runs_of(self, mask: int) -> tuple[Run, ...]:
        bits = bin(mask)[:1:-1]
        return tuple(
            dict.fromkeys(
                run for bit, taker in zip(bits, self._takers, strict=False) if bit == "1" for run in taker.runs
            )
        )

    def _cause(self, mask: int, test: Test, case: Case) -> str:
        runs, how = self._takers[(mask & -mask).bit_length() - 1]
        return f"{runs[0].step}: {how.cause if isinstance(how, Hidden) else how.why_unknown(test, case)}"
