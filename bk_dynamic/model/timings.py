"""How long tests took."""

from dataclasses import dataclass, field

from bk_dynamic.model.findings import Finding

Samples = list[float]  # Seconds, oldest first.
WHOLE_STEP = ""  # The group of tests of several files.


@dataclass
class StepTimings:
    tests: dict[str, Samples] = field(default_factory=dict)
    setup: Samples = field(default_factory=list)  # What a shard spent outside tests.
    # What each shard spends that has a test of a file, class or function: their shared fixtures, by that group's id.
    shared: dict[str, Samples] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """What the tests and their shared fixtures take in one job."""
        return sum(map(typical, [*self.tests.values(), *self.shared.values()]))


@dataclass
class Timings:
    steps: dict[str, StepTimings] = field(default_factory=dict)  # By timings_key.
    tests: dict[str, Samples] = field(default_factory=dict)  # Imported, and of no step in particular.
    source: str = ""
    warnings: list[Finding] = field(default_factory=list)  # Of the samples that reading dropped.


def timings_key(step_key: str, hardware: str | None) -> str:
    """Return the name of a step's times. Those from one kind of hardware say little about another."""
    return f"{step_key}@{hardware}" if hardware else step_key


def split_id(test: str) -> tuple[str, str, str]:
    """Return the file, the function with its classes, and the case with its brackets."""
    file, _, rest = test.partition("::")
    function, bracket, case = rest.partition("[")
    return file, function, bracket + case


def groups_of(test: str) -> list[str]:
    """Return the ids of a test's file, classes and function."""
    file, function, _ = split_id(test)
    parts = [file, *filter(None, function.split("::"))]
    return ["::".join(parts[: length + 1]) for length in range(len(parts))]


def typical(samples: Samples) -> float:
    """Return the lower median, which one slow run cannot move."""
    return sorted(samples)[(len(samples) - 1) // 2] if samples else 0.0
