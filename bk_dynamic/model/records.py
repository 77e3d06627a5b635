"""What a shard writes down for the closing step."""

from typing import Literal

from pydantic import BaseModel


class Record(BaseModel):
    """One pytest command in one attempt of one shard."""

    format: Literal["bk-dynamic-shard"]
    version: Literal[1]
    build: str
    job: str
    step: str
    count: int
    index: int
    attempt: int
    job_began: float
    began: float
    ended: float
    status: int
    collected: list[str]
    ran: dict[str, tuple[float, float, str]]  # Test -> start, seconds, outcome.
