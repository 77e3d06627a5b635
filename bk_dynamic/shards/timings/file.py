"""Our own timings format, and how new times join old ones."""

import json
import math
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationError

from bk_dynamic.model import limits
from bk_dynamic.model.findings import Finding, MistakesError, Place
from bk_dynamic.model.stored import Stored
from bk_dynamic.model.text import count
from bk_dynamic.model.timings import Samples, StepTimings, Timings

FORMAT, VERSION = "bk-dynamic-timings", 1
_KEPT_SAMPLES = 5
_A_WEEK = 7 * 86400
_NO_MAPPING = "expected a JSON object of test ids and seconds"


def _seconds(value: Any) -> float:
    """Read a number, which may be in quotes. Raises ValueError with the value as its argument."""
    try:
        if not isinstance(value, bool):
            return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        pass
    raise ValueError(value)


def _samples(values: Any) -> Samples:
    return list(map(_seconds, values if isinstance(values, list) else [values]))


_StoredSamples = Annotated[Samples, PlainValidator(_samples)]


class _StoredStep(Stored):
    tests: dict[str, _StoredSamples] = {}
    setup: _StoredSamples = []
    shared: dict[str, _StoredSamples] = {}


class _StoredTimings(Stored):
    tests: dict[str, _StoredSamples] = {}
    steps: dict[str, _StoredStep] = {}


def is_plausible(seconds: float) -> bool:
    """Whether a test can take so long. One that freezes the clock seems to take years, or less than no time."""
    return 0 <= seconds < _A_WEEK


def extended(samples: Samples, more: Samples) -> Samples:
    return [*samples, *more][-_KEPT_SAMPLES:]


def combined(old: Timings, new: Timings) -> Timings:
    """Join two timings. A step's new times replace its old ones; imported times become further samples."""
    tests = old.tests | {test: extended(old.tests.get(test, []), samples) for test, samples in new.tests.items()}
    source = ", ".join(filter(None, (old.source, new.source)))
    return Timings(old.steps | new.steps, tests, source, old.warnings + new.warnings)


def write_timings(timings: Timings) -> str:
    """Return the file's text: one test a line, sorted, so that a committed file diffs well."""

    def tests(samples: dict[str, Samples]) -> str:
        lines = (f"{json.dumps(test)}: {json.dumps(samples[test])}" for test in sorted(samples))
        return "{\n" + ",\n".join(lines) + "\n}"

    def step(own: StepTimings) -> str:
        shared = f'"shared": {tests(own.shared)}, ' if own.shared else ""
        return f'{{"setup": {json.dumps(own.setup)}, {shared}"tests": {tests(own.tests)}}}'

    steps = ",\n".join(f"{json.dumps(key)}: {step(own)}" for key, own in sorted(timings.steps.items()))
    return (
        f'{{"format": "{FORMAT}", "version": {VERSION},\n"tests": {tests(timings.tests)},\n"steps": {{\n{steps}\n}}}}\n'
    )


def timings_from(document: Any, file: str) -> Timings:
    """Read what `read_json` gives for a file of our format. Raises MistakesError."""
    if as_mapping(document, file).get("format") != FORMAT:
        raise mistake(file, "this is not a bk-dynamic timings file")
    if str(document.get("version")).removesuffix(".0") != str(VERSION):
        raise mistake(file, f"this is version {document.get('version')} of the timings format; upgrade bk-dynamic")
    try:
        stored = _StoredTimings.model_validate(document)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
        if problem["type"] != "value_error":
            raise mistake(file, _NO_MAPPING) from None
        raise _no_seconds(problem["ctx"]["error"].args[0], str(problem["loc"][-1]), file) from None
    steps = {key: StepTimings(step.tests, step.setup, step.shared) for key, step in stored.steps.items()}
    return without_absurd(Timings(steps, stored.tests, file))


def without_absurd(timings: Timings) -> Timings:
    """Drop the times that no test can take, with a warning. Raises MistakesError if no other time is left."""
    dropped: list[str] = []

    def sound(samples: Samples, name: str) -> Samples:
        dropped.extend(f"the time of {name[:200]} is {each:g}" for each in samples if not is_plausible(each))
        return list(filter(is_plausible, samples))

    def sound_tests(tests: dict[str, Samples]) -> dict[str, Samples]:
        return {test: kept for test, samples in tests.items() if (kept := sound(samples, test)) or not samples}

    steps = {
        key: StepTimings(sound_tests(step.tests), sound(step.setup, key), sound_tests(step.shared))
        for key, step in timings.steps.items()
    }
    kept = Timings(steps, sound_tests(timings.tests), timings.source)
    if dropped and not (kept.tests or any(step.tests for step in steps.values())):
        raise mistake(timings.source, f"{dropped[0]}; expected seconds, such as 1.5")
    if dropped:
        message = f"{count(len(dropped), 'absurd time')} left out, as from a frozen clock: {dropped[0]}"
        kept.warnings.append(Finding(Place(timings.source), "bad-timings", message, "warning"))
    return kept


def check_size(data: bytes, file: str) -> None:
    if len(data) > limits.BULK_BYTES:
        message = f"the file is larger than {limits.BULK_BYTES // 2**20} MiB; split it"
        raise MistakesError([Finding(Place(file), "limit", message)])


def read_json(data: bytes, file: str) -> Any:
    check_size(data, file)
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cause = f"this is neither JUnit XML nor strict JSON, which has no comments or trailing commas ({error.msg})"
        empty = "the file is empty; record timings first"
        raise mistake(file, cause if error.doc.strip() else empty, error.lineno) from None
    except UnicodeDecodeError as error:
        message = (
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; save the file as UTF-8"
        )
        raise MistakesError(
            [Finding(Place(file, data.count(b"\n", 0, error.start) + 1), "encoding", message)]
        ) from None
    except (RecursionError, ValueError):
        raise mistake(file, "the JSON nests too deeply or holds an absurd number") from None


def as_mapping(value: Any, file: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise mistake(file, _NO_MAPPING)
    return value


def as_seconds(value: Any, test: str, file: str) -> float:
    try:
        return _seconds(value)
    except ValueError:
        raise _no_seconds(value, test, file) from None


def _no_seconds(value: Any, test: str, file: str) -> MistakesError:
    return mistake(file, f"the time of {test[:200]} is {str(value)[:40]}; expected seconds, such as 1.5")


def mistake(file: str, message: str, line: int = 1) -> MistakesError:
    return MistakesError([Finding(Place(file, line), "bad-timings", message)])
