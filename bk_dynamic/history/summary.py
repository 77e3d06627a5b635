"""A build's summary, as it is stored. A report reads hundreds of thousands of steps, so those are tuples."""

from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from types import GenericAlias
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, GetPydanticSchema, model_validator

from bk_dynamic.model.stored import Stored

Amount = Annotated[float, Field(ge=0, le=1e12)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Basis = Literal["measured", "timings", "timeout", "none"]  # Where a figure of minutes comes from.
Outcome = Literal["open", "passed", "failed", "cut-short", "not-run"]
# "tests" stands for those that a running step left out. "other" saves nothing: no pipeline would have run the step.
WhyLeftOut = Literal["paths", "reuse", "tests", "deferred", "other"]
# The planning job writes the first. The closing step writes the last, or else a later build asks Buildkite.
Stage = Literal["planned", "asked", "closed"]


class BuildFacts(Stored):
    id: str
    number: Count
    url: str = ""
    commit: str
    planned: Annotated[float, Field(ge=0, le=1e11)]  # Seconds since the epoch.
    lanes: tuple[str, ...]
    variables: str = ""  # A digest of the build's own variables, or empty if it has none.
    variable_names: tuple[str, ...] = ()
    is_probe: bool = False
    rebuilt_from: Count = 0  # The number of that build, which may have been skipped and so left no summary.


class Hardware(NamedTuple):
    name: str
    devices: Count
    price_per_minute: Amount | None  # Of one job.


class Run(NamedTuple):
    """A step that the build was to run. Its minutes are those of jobs, whatever their devices."""

    step: str
    lane: str  # The first that has it.
    hardware: Count  # An index into the summary's list.
    outcome: Outcome
    minutes: Amount  # Of all its jobs and attempts together.
    basis: Basis
    jobs: Count = 1
    soft_fail: bool = False
    timeout: Amount | None = None
    target: Amount | None = None  # What sharding aims to keep each job under.
    longest: Amount | None = None  # Its slowest job.
    queued: Amount | None = None  # The longest that one of its jobs waited for an agent.
    attempts: Count = 1
    retry_minutes: Amount = 0  # The part of `minutes` that went to attempts which were then retried.


class LeftOut(NamedTuple):
    """A step that did not run, with the minutes that it was expected to take."""

    step: str
    lane: str
    hardware: Count
    minutes: Amount
    basis: Basis


class SlowTest(NamedTuple):
    step: str
    test: str
    minutes: Amount


class FailedTest(NamedTuple):
    name: str
    passed: bool  # In the end, on a retry.
    message: str = ""
    job: str = ""  # The last one in which it failed.


class Failure(Stored):
    """A run of a step in which anything failed, even if it passed in the end."""

    step: str
    passed: bool = False
    errored: bool = False  # It timed out, lost its agent or was cancelled.
    job: str = ""
    tests: tuple[FailedTest, ...] = ()
    is_partial: bool = False  # More tests failed than are kept.
    crashed: bool = False  # A job failed that names no failed test, though another job does.
    tests_run: Count = 0
    device_minutes: Amount = 0
    retry_device_minutes: Amount = 0

    @cached_property
    def failing(self) -> dict[str | None, FailedTest | None]:
        """What had failed in the end, by name. None stands for the step, if no test accounts for a job's failure."""
        tests: dict[str | None, FailedTest | None] = {test.name: test for test in self.tests if not test.passed}
        return tests | {None: None} if self.crashed or not (tests or self.passed) else tests

    @property
    def recovered(self) -> dict[str | None, FailedTest | None]:
        """What failed and then passed, in the same form."""
        if self.passed and not self.tests:
            return {None: None}
        return {test.name: test for test in self.tests if test.passed}

    def with_tests(self, tests: tuple[FailedTest, ...], is_partial: bool) -> "Failure":
        return Failure.model_validate(dict(self) | {"tests": tests, "is_partial": is_partial})


def _rows(row: type[tuple[Any, ...]]) -> GetPydanticSchema:
    """Validate a list of named tuples as plain ones, which takes half the time."""
    plain = GenericAlias(list, GenericAlias(tuple, tuple(row.__annotations__.values())))

    def named(rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        return list(map(tuple.__new__, repeat(row), rows))

    return GetPydanticSchema(lambda _, handler: handler.generate_schema(Annotated[plain, AfterValidator(named)]))


class Summary(Stored):
    format: Literal["bk-dynamic-summary"]
    version: Literal[1]
    stage: Stage
    build: BuildFacts
    config_lanes: tuple[str, ...] = ()  # All that the config has, which tells when one has been removed.
    hardware: list[Hardware]
    runs: Annotated[list[Run], _rows(Run)]
    left_out: dict[WhyLeftOut, Annotated[list[LeftOut], _rows(LeftOut)]] = {}
    deferrals: dict[str, str] = {}  # Why each deferred step is, and when it will run.
    would_defer: list[str] = []  # Steps that ran only because of `defer.shadow`.
    failures: list[Failure] = []
    slow_tests: list[SlowTest] = []

    @model_validator(mode="after")
    def _names_only_its_own_hardware(self) -> "Summary":
        rows = chain(self.runs, *self.left_out.values())
        if max(map(attrgetter("hardware"), rows), default=-1) >= len(self.hardware):
            raise ValueError("a step names hardware that is not listed")
        return self

    @property
    def steps(self) -> set[str]:
        """Every command step of its lanes."""
        return {run.step for run in self.runs} | {row.step for rows in self.left_out.values() for row in rows}
