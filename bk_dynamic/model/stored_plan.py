"""What later jobs read from a plan artifact. It also holds all that `simulate --format json` prints, for people."""

from typing import Any, Literal

from bk_dynamic.model.stored import Stored


class StoredRunner(Stored):
    timings_key: str
    reports: list[str]


class StoredShards(Stored):
    timings_key: str | None = None
    runner: StoredRunner | None = None


class StoredTests(Stored):
    """How many of a record's tests are to run. Without `recorded`, all are."""

    run: int = 0
    recorded: int = 0
    shadow: bool = False


class StoredStep(Stored):
    key: str
    shards: int
    sharding: StoredShards | None = None
    tests: StoredTests | None = None  # Under `reuse: tests`.


class StoredReports(Stored):
    globs: list[str]
    files: list[str] = []
    start: str = ""


class StoredAnnotation(Stored):
    style: str
    body: str


class StoredJob(Stored):
    id: str
    began: float
    ended: float


class StoredBisection(Stored):
    variables: list[str]  # The names of those that the build was started with.
    searchable: dict[str, tuple[str, str]] = {}  # The key in its file and the lane of each step that can be probed.
    probed: list[str] = []  # In a probe, the step that it is for.
    needed: list[str] = []  # In a probe, the steps whose failure keeps that one from running.


class StoredMemory(Stored):
    """Where the planner noted this build, for the jobs that add to that."""

    store: str
    part: str
    ledger: dict[str, Any]  # This build's runs and sweeps alone.
    history: dict[str, Any] | None = None  # Its summary so far, which history/ reads.
    bisection: StoredBisection | None = None
    recording: list[str] = []  # The steps whose jobs record what their tests touch.
    shadow: dict[str, float | None] | None = None  # Under `shadow`, the minutes of each step that would be reused.
    would_defer: dict[str, float] = {}  # Under `defer.shadow`, the device-minutes of each step that would wait.


class StoredPlan(Stored):
    format: Literal["bk-dynamic-plan"]
    version: Literal[1]
    steps: list[StoredStep]
    uploads: list[dict[str, Any]]
    annotation: StoredAnnotation
    proofs: dict[str, str]  # By lane.
    closes: list[str]  # The steps that the closing step waits for.
    traceparent: str | None
    junit: dict[str, StoredReports] = {}  # By step.
    had_token: bool = False
    planning_job: StoredJob | None = None
    memory: StoredMemory | None = None
