"""How long tests took."""

from dataclasses import dataclass, field

from bk_dynamic.model.findings import Finding

Samples = list[float]  # Seconds, oldest first.


@dataclass
class StepTimings:
    tests: dict[str, Samples] = field(default_factory=dict)
    setup: Samples = field(default_factory=list)  # What a shard spent outside tests.


@dataclass
class Timings:
    steps: dict[str, StepTimings] = field(default_factory=dict)  # By timings_key.
    tests: dict[str, Samples] = field(default_factory=dict)  # Imported, and of no step in particular.
    source: str = ""
    warnings: list[Finding] = field(default_factory=list)  # Of the samples that reading dropped.


def timings_key(step_key: str, hardware: str | None) -> str:
    """Times from one kind of hardware say little about another."""
    return f"{step_key}@{hardware}" if hardware else step_key


def split_id(test: str) -> tuple[str, str, str]:
    """The file, the function with its classes, and the case with its brackets."""
    file, _, rest = test.partition("::")
    function, bracket, case = rest.partition("[")
    return file, function, bracket + case


def typical(samples: Samples) -> float:
    """The lower median, which one slow run cannot move."""
    return sorted(samples)[(len(samples) - 1) // 2] if samples else 0.0
