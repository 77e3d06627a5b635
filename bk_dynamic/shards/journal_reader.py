"""The shards' records in each version of their format, and the times to keep from them."""

from collections.abc import Iterable, Iterator
from statistics import median_high
from typing import Any, Literal

from pydantic import ConfigDict

from bk_dynamic.injob.journal import lines_of
from bk_dynamic.model.stored import Stored
from bk_dynamic.model.timings import StepTimings
from bk_dynamic.shards.journal import FAILED, PASSED, SKIPPED, UNFINISHED, Attempt, Record, Result, Shards
from bk_dynamic.shards.timings.file import extended, is_plausible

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
    outcome: Literal["passed", "failed", "skipped", "unfinished"] = "unfinished"
    why: str = ""
    reran: bool = False
    message: str = ""
    collected: dict[str, int | None] | None = None
    left_out: list[str] = []
    reused: list[str] = []
    broken: list[str] = []
    status: int | None = None
    at: float | None = None


def read_record(data: bytes, name: str) -> Record:
    """Raises ValueError if it is damaged, or of a newer version."""
    if not name.endswith(".jsonl"):
        old = _Version1.model_validate_json(data)
        ran = {test: Result(*result) for test, result in old.ran.items()}
        return Record(
            **_heading(old), ended=old.ended, status=old.status, collected=dict.fromkeys(old.collected), ran=ran
        )
    first, *rest = lines_of(data)
    heading, lines = _Version2.model_validate(first), list(map(_Line.model_validate, rest))
    collection = next((line for line in lines if line.collected is not None), _Line())
    ran = _results(lines, heading.began)
    return Record(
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
            results[line.test] = Result(earlier.start, seconds, outcome, line.why, reran, message)
    return results


def by_shard(records: Iterable[Record]) -> Shards:
    """The records of one step."""
    jobs: dict[tuple[int, int, float], list[Record]] = {}
    for record in sorted(records, key=lambda record: record.began):
        jobs.setdefault((record.index, record.attempt, record.job_began), []).append(record)
    shards: dict[int, list[Attempt]] = {}
    for (index, _, _), runs in sorted(jobs.items()):
        shards.setdefault(index, []).append(Attempt(runs))
    return shards


def absurd_tests(shards: Shards) -> list[str]:
    runs = (run for attempts in shards.values() for attempt in attempts for run in attempt.runs)
    return sorted({test for run in runs for test, result in run.ran.items() if not _is_sound(result, run)})


def updated(old: StepTimings, shards: Shards, complete: bool) -> StepTimings:
    """Only a `complete` run, in which every shard passed, shows which tests are gone and what set-up costs."""
    measured: dict[str, float] = {}
    collected: set[str] = set()
    for attempts in shards.values():
        for attempt in attempts:
            measured |= _seconds(attempt)
            collected.update(*(run.collected or () for run in attempt.runs))
    tests = {test: samples for test, samples in old.tests.items() if not complete or test in collected}
    tests |= {test: extended(tests.get(test, []), [round(seconds, 3)]) for test, seconds in measured.items()}
    overheads = list(filter(is_plausible, (_overhead(attempts[-1]) for attempts in shards.values() if complete)))
    return StepTimings(tests, extended(old.setup, [round(median_high(overheads), 1)] if overheads else []))


def _seconds(attempt: Attempt) -> dict[str, float]:
    """Each test's time over all of the step's commands. That of a test that failed or never ended says little."""
    seconds: dict[str, float] = {}
    unsound: set[str] = set()
    for run in attempt.deciding:
        unsound.update(
            run.left_out, set(run.reused) - run.ran.keys()
        )  # Its time under this command would be missing from the sum.
        for test, result in run.ran.items():
            seconds[test] = seconds.get(test, 0.0) + result.seconds
            if result.outcome not in (PASSED, SKIPPED) or not _is_sound(result, run):
                unsound.add(test)
    return {test: total for test, total in seconds.items() if test not in unsound and is_plausible(total)}


def _is_sound(result: Result, run: Record) -> bool:
    return is_plausible(result.seconds) and result.seconds <= abs(run.ended - run.began) + _CLOCK_SLACK


def sound_results(run: Record) -> Iterator[tuple[str, Result]]:
    """Those whose times lie within the run. Version 1 took them from a clock that a test could freeze."""
    for test, result in run.ran.items():
        if _is_sound(result, run) and run.began - _CLOCK_SLACK <= result.start <= run.ended + _CLOCK_SLACK:
            yield test, result


def _overhead(attempt: Attempt) -> float:
    """From the job's first command to the end of its last pytest, less the time from first test to last in each."""
    testing = 0.0
    for run in attempt.runs:
        spans = [(result.start, result.start + result.seconds) for _, result in sound_results(run)]
        testing += max(end for _, end in spans) - min(spans)[0] if spans else 0.0
    return max(0.0, attempt.ended - attempt.first.job_began - testing)
