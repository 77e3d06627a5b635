"""Reads the shards' journals, in each version of their format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import ConfigDict

from bk_dynamic.injob.journal import lines_of
from bk_dynamic.model.stored import Stored, read_stored
from bk_dynamic.shards.journal import (
    FAILED,
    UNFINISHED,
    Attempt,
    Outcome,
    Result,
    ShardJournal,
    Shards,
)
from bk_dynamic.shards.timings.file import is_plausible

_CLOCK_SLACK = 60.0  # Seconds by which a test may seem longer than the run that holds it.


class _Heading(Stored):
    model_config = ConfigDict(allow_inf_nan=True)  # One absurd time must not cost the whole record.
    format: Literal["bk-dynamic-shard"]
    build: str
    job: str
    step: str
    count: int
    index: int
    attempt: int
    job_began: float
    began: float


class _Version1(_Heading):
    """One JSON object, written when pytest ended."""

    version: Literal[1]
    ended: float
    status: int
    collected: list[str]
    ran: dict[str, tuple[float, float, Literal["passed", "failed", "skipped"]]]  # Test -> start, seconds, outcome.


class _Version2(_Heading):
    """The first line of a journal; injob/journal.py describes the others."""

    version: Literal[2]
    command: str
    reuse_as: str = ""


class _Line(Stored):
    model_config = ConfigDict(allow_inf_nan=True)
    test: str | None = None
    start: float | None = None
    seconds: float = 0.0
    outcome: Outcome = UNFINISHED
    why: str = ""
    reran: bool = False
    message: str = ""
    shared: dict[str, float] = {}
    process: int = 0
    collected: dict[str, int | None] | None = None
    left_out: list[str] = []
    reused: list[str] = []
    broken: list[str] = []
    why_broken: dict[str, str] = {}
    status: int | None = None
    at: float | None = None


def read_journal(data: bytes, name: str) -> ShardJournal:
    """Read a journal. Raises ValueError if it is damaged, or of a newer version."""
    if not name.endswith(".jsonl"):
        old = read_stored(_Version1, data)
        ran = {test: Result(*result) for test, result in old.ran.items()}
        return ShardJournal(
            **_heading(old), ended=old.ended, status=old.status, collected=dict.fromkeys(old.collected), ran=ran
        )
    first, *rest = lines_of(data)
    heading, lines = _Version2.model_validate(first), list(map(_Line.model_validate, rest))
    collection = next((line for line in lines if line.collected is not None), _Line())
    ran = _results(lines, heading.began)
    return ShardJournal(
        **_heading(heading),
        ended=max([heading.began, *(line.at or 0.0 for line in lines), *(r.start + r.seconds for r in ran.values())]),
        status=next((line.status for line in lines if line.status is not None), None),
        collected=collection.collected,
        ran=ran,
        collected_at=collection.at,
        command=heading.command,
        reuse_as=heading.reuse_as,
        left_out=collection.left_out,
        reused=collection.reused,
        broken=collection.broken,
        why_broken=collection.why_broken,
        shared_setup=_shared_setup(lines),
    )


def _heading(heading: _Heading) -> dict[str, Any]:
    return {name: getattr(heading, name) for name in _Heading.model_fields if name != "format"}


def _results(lines: Iterable[_Line], began: float) -> dict[str, Result]:
    results: dict[str, Result] = {}
    for line in lines:
        if line.test is not None:
            earlier = results.get(line.test, Result(line.start or began, 0.0, UNFINISHED))
            outcome = FAILED if earlier.outcome == FAILED else line.outcome  # Under --keep-duplicates it runs twice.
            seconds, reran = earlier.seconds + line.seconds, earlier.reran or line.reran
            message = earlier.message or line.message
            shared = earlier.shared_seconds + sum(line.shared.values())
            results[line.test] = Result(earlier.start, seconds, outcome, line.why, reran, message, shared)
    return results


def _shared_setup(lines: Iterable[_Line]) -> dict[str, float]:
    """Sum each group's seconds. xdist's workers all pay them side by side, so the slowest counts."""
    by_process: defaultdict[tuple[str, int], float] = defaultdict(float)
    for line in lines:
        for group, seconds in line.shared.items():
            by_process[group, line.process] += seconds
    return {group: seconds for (group, _), seconds in sorted(by_process.items(), key=lambda pair: pair[1])}


def by_shard(records: Iterable[ShardJournal]) -> Shards:
    """Group one step's journals by shard and attempt."""
    jobs: dict[tuple[int, int, float], list[ShardJournal]] = {}
    for record in sorted(records, key=lambda record: record.began):
        jobs.setdefault((record.index, record.attempt, record.job_began), []).append(record)
    shards: dict[int, list[Attempt]] = {}
    for (index, _, _), runs in sorted(jobs.items()):
        shards.setdefault(index, []).append(Attempt(runs))
    return shards


def is_sound(result: Result, run: ShardJournal) -> bool:
    return is_plausible(result.seconds) and result.seconds <= abs(run.ended - run.began) + _CLOCK_SLACK


def sound_results(run: ShardJournal) -> Iterator[tuple[str, Result]]:
    """Yield the results whose times lie within the run. Version 1 took them from a clock that a test could freeze."""
    for test, result in run.ran.items():
        if is_sound(result, run) and run.began - _CLOCK_SLACK <= result.start <= run.ended + _CLOCK_SLACK:
            yield test, result
