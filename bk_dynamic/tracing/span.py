"""Spans as plain data, so that recording them costs nothing when no collector is set."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Span:
    name: str
    trace: int
    id: int
    parent: int | None
    start: float  # Seconds since the epoch.
    end: float = 0.0
    attributes: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    sampled: bool = True
    sent_later: bool = False  # By another job or command. It stands here so that the sampler decides for its children.

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace:032x}-{self.id:016x}-{self.sampled:02x}"
