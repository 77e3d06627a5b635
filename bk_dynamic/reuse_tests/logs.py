"""Reads the logs that a step's jobs wrote into one account of what each test touched."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import cast, get_args

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import RecordedTest, Recording, Row, RowOutcome
from bk_dynamic.reuse_tests.repository_names import RepositoryNames

_OF_ONE_JOB = (log.FILE, log.SOCKET)
_UNNAMED = (log.PROCESS, log.THREAD, log.MODULE, *_OF_ONE_JOB)  # Their names mean nothing in another build.


def read_logs(logs: Iterable[bytes], tree: RepositoryNames, build: str, now: int) -> Recording:
    """Read this build's logs. Raises ValueError if there is none, if one is damaged, or if a pytest did not end."""
    step, count = _Step(tree, now), 0
    for data in logs:
        heading, _, lines = data.partition(b"\n")
        if heading != f"{log.HEADING}\t{build}".encode():
            continue  # An earlier build's, from a folder that the agent does not clean.
        count += 1
        try:
            _Job(step, count).read(lines)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"a job's log is damaged ({error!r})") from None
    if not count:
        raise ValueError("its jobs uploaded no log")
    if len(step.pythons) != 1:
        raise ValueError("its jobs ran different Pythons" if step.pythons else "its jobs need Python 3.12 or newer")
    rows = {test: row if test.file in tree.files else Row("unfinished") for test, row in step.rows.items()}
    return Recording(min(step.pythons), sorted(step.targets), sorted(step.patterns), rows, _named_only(step.touched))


class _Step:
    def __init__(self, tree: RepositoryNames, now: int) -> None:
        self.tree, self.now = tree, now
        self.touched: dict[str, set[str]] = defaultdict(set)
        self.rows: dict[RecordedTest, Row] = {}
        self.ran: set[RecordedTest] = set()
        self.pythons: set[str] = set()
        self.targets: set[str] = set()
        self.patterns: set[str] = set()


@dataclass
class _Starts:
    """The times that one process started one command, since the last time that a Python had begun for each.

    The log does not say which start a Python belongs to, nor which start led to no Python that we can see.
    """

    programs: dict[str, list[str]] = field(default_factory=dict)  # Their names, by the dependent for the start.
    pythons: list[str] = field(default_factory=list)


class _Job:
    def __init__(self, step: _Step, number: int) -> None:
        self._step, self._touched, self._number = step, step.touched, number
        self._dependencies: dict[tuple[str, str], list[str]] = {}
        self._unseen: dict[tuple[str, str], _Starts] = defaultdict(_Starts)  # By process id and command.
        self._alive: dict[str, list[str]] = {}
        self._open: set[str] = set()

    def read(self, data: bytes) -> None:
        *lines, rest = data.decode().split("\n")
        if rest:
            raise ValueError("a job's log is cut short")
        rows = [line.split("\t", 3) for line in lines]
        for process, _, number, text in (row for row in rows if row[1] == log.DEFINED):
            own = f"{text}\t{self._number}" if text.startswith(_OF_ONE_JOB) else text
            self._dependencies[process, number] = self._step.tree.dependencies(own)  # Threads may write out of order.
        for process, letter, *fields in (line.split("\t") for line in lines):
            self._line(process, letter, fields)
        if self._open:
            raise ValueError("a pytest was killed")
        for child, names in (each for starts in self._unseen.values() for each in starts.programs.items()):
            self._touched[child].update([label(log.PROGRAM, *names)] if names else [])
        for socket in {
            each for labels in self._dependencies.values() for each in labels if each.startswith(log.SOCKET)
        }:
            if socket not in self._touched[socket]:  # One that a recorded process bound touches itself.
                self._touched[socket].add(log.SERVER)
        fixtures = [dependent for dependent in self._touched if dependent.startswith(log.FIXTURE)]
        owned = set(_below(self._touched, fixtures))  # These count for those who ask for the fixture.
        for dependent, children in self._alive.items():
            self._touched[dependent].update(child for child in children if child not in owned)

    def _line(self, process: str, letter: str, fields: list[str]) -> None:
        if letter == log.TOUCHED:
            dependencies = [each for number in fields[1].split() for each in self._dependencies[process, number]]
            for dependent in self._dependencies[process, fields[0]]:
                self._touched[dependent].update(dependencies)
        elif letter == log.SPAWNED:
            pid, command, child, *names = fields
            self._unseen[pid, command].programs[label(log.PROCESS, child)] = names
        elif letter == log.BEGAN:
            self._began(label(log.PROCESS, process), *fields)
        elif letter == log.COLLECTED:
            self._collected(process, *fields)
        elif letter == log.RAN:
            self._ran(*fields)
        elif letter == log.ENDED:
            self._open.discard(process)
        elif letter != log.DEFINED:
            raise ValueError("a job's log is damaged")

    def _began(self, dependent: str, pid: str, parent: str, started_by: str, *commands: str) -> None:
        if key := next((key for key in product((parent, pid), commands) if key in self._unseen), None):
            starts = self._unseen[key]
            starts.pythons.append(dependent)
            self._touched[next(reversed(starts.programs))].add(dependent)
            if len(starts.pythons) == len(starts.programs):
                for child in self._unseen.pop(key).programs:
                    self._touched[child].update(starts.pythons)
        elif started_by == "step":  # By one of the step's own commands, so it may serve any test.
            self._touched[log.SESSION].add(dependent)

    def _collected(self, process: str, command: str, text: str) -> None:
        step, given = self._step, json.loads(text)
        self._open.add(process)
        step.pythons.update([given["python"]] if "python" in given else [])
        step.targets.update(path for target in given.get("targets", ()) for path in step.tree.sources(target))
        step.patterns.update(given.get("patterns", ()))
        for test in given.get("tests", ()):
            step.rows.setdefault(RecordedTest(command, test), Row("unfinished"))

    def _ran(self, command: str, name: str, outcome: str, seconds: str, *children: str) -> None:
        step, test = self._step, RecordedTest(command, name)
        earlier: RowOutcome = step.rows[test].outcome if test in step.ran else "marked"
        worse = max(earlier, cast(RowOutcome, outcome), key=get_args(RowOutcome).index)
        step.rows[test] = Row(worse, round(float(seconds), 3), step.now)
        step.ran.add(test)
        self._alive.setdefault(dependent_of(test), []).extend(label(log.PROCESS, child) for child in children)


def dependent_of(test: RecordedTest) -> str:
    return label(log.TEST, *test)


def _below(touched: dict[str, set[str]], dependents: Iterable[str]) -> Iterator[str]:
    """Yield the unnamed dependents that these lead to, directly or through others that are unnamed."""
    left, seen = list(dependents), set[str]()
    while left:
        for each in touched.get(left.pop(), ()):
            if each.startswith(_UNNAMED) and each not in seen:
                seen.add(each)
                left.append(each)
                yield each


def _named_only(touched: dict[str, set[str]]) -> dict[str, set[str]]:
    """Give the work of a process or a thread to each dependent that leads to it."""
    named = {}
    for dependent in touched:
        if not dependent.startswith(_UNNAMED):
            dependencies = touched[dependent].union(*(touched.get(each, ()) for each in _below(touched, [dependent])))
            named[dependent] = {each for each in dependencies if not each.startswith(_UNNAMED)} - {dependent}
    return named
