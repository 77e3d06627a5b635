"""What each test of a step touched, and which of its tests a change reaches."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bk_dynamic.model.history import PastBuild


class RecordedTest(NamedTuple):
    command: str  # A digest of the pytest command, the same in every build.
    id: str

    @property
    def file(self) -> str:
        return self.id.partition("::")[0]


class Row(NamedTuple):
    outcome: str  # Of the last time that it really ran.
    seconds: float = 0.0
    ran_at: int = 0


@dataclass(frozen=True)
class Recording:
    """A step's record as it is put together. injob/recording/log.py says what dependents and dependencies are."""

    python: str
    targets: Sequence[str]  # The files and folders that pytest was given.
    patterns: Sequence[str]  # Of the names of test modules.
    rows: Mapping[RecordedTest, Row]
    touched: Mapping[str, set[str]]  # By dependent.


class Cause(NamedTuple):
    """Why a test runs."""

    text: str
    path: str = ""  # The changed file behind it, if any.


@dataclass(frozen=True)
class Choice:
    """Which of a record's tests need not run."""

    rows: Mapping[RecordedTest, Row]
    running: Mapping[RecordedTest, Cause] = field(default_factory=dict)
    whole: Cause | None = None  # Why every test runs, if so.
    new_tests: Cause | None = None  # Why there may be tests that the record lacks.
    reached_by: frozenset[str] = frozenset()  # Changed files that reach a test; one for each, so maybe not all.
    python: str = ""  # Under any other, every test runs.

    @cached_property
    def left_out(self) -> list[RecordedTest]:
        return [] if self.whole else [test for test in self.rows if test not in self.running]

    @property
    def seconds_saved(self) -> float:
        return sum(self.rows[test].seconds for test in self.left_out)

    @property
    def nothing_to_run(self) -> bool:
        return bool(self.rows) and not (self.whole or self.running or self.new_tests)


class StoredRecord(NamedTuple):
    """One step's record as the store holds it."""

    step: str  # Its key in its file.
    definition: str
    variables: str
    build: PastBuild
    passed: bool  # If not, it may have stopped before some of its commands.
    fault: str = ""  # Why there is no record, if so.
    data: bytes = b""


class Difference(NamedTuple):
    """Between a record's commit and this one."""

    paths: Sequence[str]
    added: Collection[str]
    special: Collection[str]  # Links and submodules, on either side.
    read_old: Callable[[str], bytes | None]


class RecordStatus(NamedTuple):
    """What is known of one step's tests."""

    stored: StoredRecord
    beyond: frozenset[str] = frozenset()  # The files of its record that its paths miss; a listed folder ends in /.
    failed: Mapping[RecordedTest, str] = {}  # Since then, each with its build.
    doubt: str = ""  # Why no test may be left out, if so.


class Records(NamedTuple):
    name: str | None  # Of the store's object.
    files: Collection[str]  # Of this commit.
    steps: Mapping[tuple[str, str], RecordStatus] = {}  # By lane and key.
    differences: Mapping[str, Difference] = {}  # By commit. One that this clone lacks is not here.
    fault: str = ""  # Why there are none, if that is not just for want of a first build.


class TestsLeft(NamedTuple):
    """The outcome of `reuse: tests` for one step."""

    choice: Choice
    build: int = 0  # That of the record.
    shadow: bool = False

    def as_data(self) -> dict[str, object]:
        if self.choice.whole:
            return {"all": self.choice.whole.text}
        counts = {"run": len(self.choice.running), "recorded": len(self.choice.rows), "build": self.build}
        return counts | {"minutes_saved": round(self.choice.seconds_saved / 60, 2), "shadow": self.shadow}

    def overruled(self, why: str) -> "TestsLeft":
        return TestsLeft(Choice({}, whole=Cause(why)))
