"""Reads the logs that a step's jobs wrote into one account of what each test touched."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.log import label
from bk_dynamic.model.recording import RecordedTest, Recording, Row

_OUTCOMES = ("passed", "skipped", "unfinished", "failed")  # Of a test that ran twice, the later one here counts.
_UNNAMED = (log.PROCESS, log.THREAD, log.MODULE)  # Their names mean nothing in another build, or in the repository.
_THINGS_WITH_A_PATH = (log.FUNCTION, log.CACHED, log.READ, log.LISTED, log.LOADED)
_WITH_A_PATH = (*_THINGS_WITH_A_PATH, log.COLLECT, log.IMPORT, log.KEPT, log.FILLED)
_PROBES = frozenset("uname ldconfig nvidia-smi lscpu nproc getconf hostname whoami id".split())  # Of the machine.


def read_logs(logs: Iterable[bytes], files: Collection[str], now: int) -> Recording:
    """`files` are the repository's. Raises ValueError if a log is damaged, or if a pytest did not end."""
    step = _Step(_Tree(files), now)
    for data in logs:
        try:
            _Job(step).read(data)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise ValueError(f"a job's log is damaged ({error!r})") from None
    if len(step.pythons) != 1:
        raise ValueError("its jobs ran different Pythons" if step.pythons else "its jobs need Python 3.12 or newer")
    rows = {test: row if test.file in files else Row("unfinished") for test, row in step.rows.items()}
    return Recording(min(step.pythons), sorted(step.targets), sorted(step.patterns), rows, _named_only(step.touched))


class _Tree:
    def __init__(self, files: Collection[str]) -> None:
        self.files = files

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        """The folders that hold something of each name."""
        found: dict[str, set[str]] = defaultdict(set)
        for path in self.files:
            while path:
                path, name = posixpath.split(path)
                found[name].add(path)
        return found

    def sources(self, path: str) -> list[str]:
        """An installed copy stands for every file that it may be a copy of."""
        if path.startswith(log.COPY):
            paths = self._ending_in(path.removeprefix(log.COPY))
            return [each for each in paths if each in self.files] or paths
        parts = [] if path in self.files else path.split("/")  # It may be a copy within the checkout, as in build/lib.
        ends = (self._ending_in("/".join(parts[start:])) for start in range(1, len(parts) - 1))
        return next(filter(None, ([each for each in paths if each in self.files] for paths in ends)), [path])

    def _ending_in(self, rest: str) -> list[str]:
        return [posixpath.join(folder, rest) for folder in sorted(self._folders.get(rest.partition("/")[0], ()))]

    def dependencies(self, text: str) -> list[str]:
        kind, *rest = text.split("\t")
        if kind not in _WITH_A_PATH:
            return [text]
        paths = self.sources(rest[0])
        if kind != log.FUNCTION:
            return [label(kind, path, *rest[1:]) for path in paths]
        if not any(path in self.files for path in paths):  # It is generated, so only its names can be known.
            return [label(log.NAMED, name) for name in rest[2].split()]
        return [label(kind, path, rest[1]) for path in paths]


class _Step:
    def __init__(self, tree: _Tree, now: int) -> None:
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

    programs: dict[str, str] = field(default_factory=dict)  # By the dependent that stands for the start.
    pythons: list[str] = field(default_factory=list)


class _Job:
    def __init__(self, step: _Step) -> None:
        self._step, self._touched = step, step.touched
        self._dependencies: dict[tuple[str, str], list[str]] = {}
        self._unseen: dict[tuple[str, str], _Starts] = defaultdict(_Starts)  # By process id and command.
        self._shared: set[str] = set()
        self._alive: dict[str, list[str]] = {}
        self._open: set[str] = set()

    def read(self, data: bytes) -> None:
        heading, *lines, rest = data.decode().split("\n")
        if heading != log.HEADING or rest:
            raise ValueError("a job's log is cut short, or from a newer bk-dynamic")
        rows = [line.split("\t", 3) for line in lines]
        for process, _, number, text in (row for row in rows if row[1] == log.DEFINED):
            self._dependencies[process, number] = self._step.tree.dependencies(text)  # Threads may write out of order.
        for process, letter, *fields in (line.split("\t") for line in lines):
            self._line(process, letter, fields)
        if self._open:
            raise ValueError("a pytest was killed")
        for child, program in (each for starts in self._unseen.values() for each in starts.programs.items()):
            self._touched[child].update([] if program in _PROBES else [label(log.PROGRAM, program)])
        fixtures = [dependent for dependent in self._touched if dependent.startswith(log.FIXTURE)]
        owned = set(_below(self._touched, fixtures, self._shared))  # These count for those who ask for the fixture.
        for dependent, children in self._alive.items():
            self._touched[dependent].update(child for child in children if child not in owned)

    def _line(self, process: str, letter: str, fields: list[str]) -> None:
        if letter == log.TOUCHED:
            dependencies = [each for number in fields[1].split() for each in self._dependencies[process, number]]
            for dependent in self._dependencies[process, fields[0]]:
                self._touched[dependent].update(dependencies)
        elif letter == log.SPAWNED:
            pid, command, child, program, shared = fields
            self._unseen[pid, command].programs[label(log.PROCESS, child)] = program
            self._shared.update([label(log.PROCESS, child)] if shared else [])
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
        earlier = step.rows[test].outcome if test in step.ran else "passed"
        step.rows[test] = Row(max(earlier, outcome, key=_OUTCOMES.index), round(float(seconds), 3), step.now)
        step.ran.add(test)
        self._alive.setdefault(dependent_of(test), []).extend(label(log.PROCESS, child) for child in children)


def dependent_of(test: RecordedTest) -> str:
    return label(log.TEST, *test)


def _below(touched: dict[str, set[str]], dependents: Iterable[str], but: Collection[str] = ()) -> Iterator[str]:
    """The unnamed dependents that these lead to, directly or through others that are unnamed."""
    left, seen = list(dependents), set(but)
    while left:
        for each in touched.get(left.pop(), ()):
            if each.startswith(_UNNAMED) and each not in seen:
                seen.add(each)
                left.append(each)
                yield each


def _named_only(touched: dict[str, set[str]]) -> dict[str, set[str]]:
    """The work of a process or a thread goes to each dependent that leads to it."""
    named = {}
    for dependent in touched:
        if not dependent.startswith(_UNNAMED):
            dependencies = touched[dependent].union(*(touched.get(each, ()) for each in _below(touched, [dependent])))
            named[dependent] = {each for each in dependencies if not each.startswith(_UNNAMED)}
    return named
