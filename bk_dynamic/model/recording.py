"""What each test of a step touched, and which of its tests a change reaches."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from bk_dynamic.model.history import PastBuild

# "marked" is skipped by a mark, and "skipped" by itself. Of a test that ran twice, the later one here counts.
RowOutcome = Literal["marked", "passed", "skipped", "unfinished", "failed"]


class RecordedTest(NamedTuple):
    command: str  # A digest of the pytest command, the same in every build.
    id: str

    @property
    def file(self) -> str:
        return self.id.partition("::")[0]


class Row(NamedTuple):
    outcome: RowOutcome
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
    settings: frozenset[str] = frozenset()  # Requirements and the like, at or above its tests.
    failed: Mapping[RecordedTest, str] = {}  # Since then, each with its build.
    doubt: str = ""  # Why no test may be left out, if so.


class Records(NamedTuple):
    """The records of a build's steps."""

    files: Collection[str]  # Of this commit.
    steps: Mapping[tuple[str, str], RecordStatus] = {}  # By lane and key.
    differences: Mapping[str, Difference] = {}  # By commit. One that this clone lacks is not here.
    fault: str = ""  # Why there are none, if that is not just for want of a first build.
    recording: str | None = None  # The build's id, if its jobs are to record.
    clock: Callable[[], float] = lambda: 0.0  # In seconds, for the deadlines of planning.

    def files_of(self, lane: str, key: str) -> frozenset[str]:
        """Return the files of a step's record that its paths miss. A listed folder ends in /."""
        status = self.steps.get((lane, key))
        return status.beyond | status.settings if status else frozenset()


class TestsLeft(NamedTuple):
    """The outcome of `reuse: tests` for one step."""

    choice: Choice
    build: int = 0  # That of the record.
    shadow: bool = False
    on_default_branch: bool = False  # Then `choice` is what a pull request would do.

    @staticmethod
    def whole(why: str) -> "TestsLeft":
        """Say that all of a step's tests run. A decision that comes with this is never narrowed."""
        return TestsLeft(Choice({}, whole=Cause(why)))

    @property
    def only_checks(self) -> bool:
        """Whether every test runs all the same, and the job just notes those that would be left out."""
        return self.shadow or self.on_default_branch

    def as_data(self) -> dict[str, object]:
        if self.choice.whole:
            return {"all": self.choice.whole.text}
        counts = {"run": len(self.choice.running), "recorded": len(self.choice.rows), "build": self.build}
        if self.on_default_branch:
            return {"all": "the default branch runs every test", "pull_request": counts}
        return counts | {"minutes_saved": round(self.choice.seconds_saved / 60, 2), "shadow": self.shadow}

    def overruled(self, why: str) -> "TestsLeft":
        return TestsLeft.whole(why)
