"""Timing files: our own, pytest-split's `.test_durations` and JUnit XML."""

import json
import math
import re
from typing import Any

from bk_dynamic.model import limits
from bk_dynamic.model.findings import Finding, MistakesError, Place
from bk_dynamic.model.timings import Samples, StepTimings, Timings
from bk_dynamic.syntax.text import decode

FORMAT, VERSION = "bk-dynamic-timings", 1
_KEPT_SAMPLES = 5
_A_YEAR = 365 * 86400


def read_timings(data: bytes, file: str) -> Timings:
    """The format is told from the content. Raises MistakesError."""
    text = decode(data, file, limits.BULK_BYTES)
    if text.lstrip().startswith("<"):
        return Timings(tests=_junit(text.lstrip(), file), source=file)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"this is neither JUnit XML nor strict JSON, which has no comments or trailing commas ({error.msg})"
        raise _mistake(
            file, cause if text.strip() else "the file is empty; record timings first", error.lineno
        ) from None
    except (RecursionError, ValueError):
        raise _mistake(file, "the JSON nests too deeply or holds an absurd number") from None
    if isinstance(document, dict) and document.get("format") == FORMAT:
        return _ours(document, file)
    if isinstance(document, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in document):
        document = {str(test): seconds for test, seconds in document}  # As pytest-split wrote it before 0.3.
    tests = _mapping(document, file).items()
    return Timings(tests={_id(test): [_seconds(value, test, file)] for test, value in tests}, source=file)


def write_timings(timings: Timings) -> str:
    """One test a line, sorted, so that a committed file diffs well."""

    def tests(samples: dict[str, Samples]) -> str:
        lines = (f"{json.dumps(test)}: {json.dumps(samples[test])}" for test in sorted(samples))
        return "{\n" + ",\n".join(lines) + "\n}"

    steps = ",\n".join(
        f'{json.dumps(key)}: {{"setup": {json.dumps(step.setup)}, "tests": {tests(step.tests)}}}'
        for key, step in sorted(timings.steps.items())
    )
    return (
        f'{{"format": "{FORMAT}", "version": {VERSION},\n"tests": {tests(timings.tests)},\n"steps": {{\n{steps}\n}}}}\n'
    )


def extended(samples: Samples, more: Samples) -> Samples:
    return [*samples, *more][-_KEPT_SAMPLES:]


def combined(old: Timings, new: Timings) -> Timings:
    """A step's times replace that step's; imported times become further samples."""
    tests = old.tests | {test: extended(old.tests.get(test, []), samples) for test, samples in new.tests.items()}
    return Timings(old.steps | new.steps, tests, ", ".join(filter(None, (old.source, new.source))))


def _ours(document: dict[str, Any], file: str) -> Timings:
    if str(document.get("version")) != str(VERSION):
        raise _mistake(file, f"this is version {document.get('version')} of the timings format; upgrade bk-dynamic")

    def samples(values: Any, name: str) -> Samples:
        return [_seconds(value, name, file) for value in (values if isinstance(values, list) else [values])]

    def tests(holder: Any) -> dict[str, Samples]:
        listed = _mapping(_mapping(holder, file).get("tests", {}), file)
        return {test: samples(values, test) for test, values in listed.items()}

    steps = _mapping(document.get("steps", {}), file).items()
    by_step = {key: StepTimings(tests(step), samples(step.get("setup", []), key)) for key, step in steps}
    return Timings(by_step, tests(document), file)


def _junit(text: str, file: str) -> dict[str, Samples]:
    from xml.etree import ElementTree

    if "<!ENTITY" in text:
        raise _mistake(file, "the XML defines entities, which no JUnit report needs; remove them")
    try:
        root = ElementTree.fromstring(re.sub(r"\A<\?xml[^>]*>", "", text))
    except ElementTree.ParseError as error:
        raise _mistake(file, f"the XML is broken: {error}", error.position[0]) from None
    if root.tag not in ("testsuites", "testsuite"):
        raise _mistake(
            file, f"the XML starts with <{root.tag}>; a JUnit report starts with <testsuites> or <testsuite>"
        )
    seconds: dict[str, float] = {}
    for case in root.iter("testcase"):
        test = _junit_id(case.get("classname", ""), case.get("name", ""), case.get("file"))
        written = case.get("time") or "0"
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", written):  # Maven groups thousands.
            written = written.replace(",", "")
        elif not re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):  # That one could be either, so it is refused below.
            written = written.replace(",", ".")
        seconds[test] = seconds.get(test, 0.0) + _seconds(written, test, file)
    return {test: [total] for test, total in seconds.items()}


def _junit_id(classname: str, name: str, file: str | None) -> str:
    """pytest writes tests/a/test_b.py::TestC as tests.a.test_b.TestC. Other runners' classes stand in for files."""
    parts = classname.split(".")
    if file and f"{classname}.".startswith(_id(file).removesuffix(".py").replace("/", ".") + "."):
        length = _id(file).count("/") + 1
    else:
        length = max((index for index, part in enumerate(parts, 1) if not part[:1].isupper()), default=0)
        if not classname or not length or not (length == len(parts) or re.search("^test|_tests?$", parts[length - 1])):
            return f"{classname}::{name}"
    return "::".join(["/".join(parts[:length]) + ".py", *parts[length:], name])


def _id(test: str) -> str:
    file, separator, rest = test.partition("::")
    return file.replace("\\", "/").removeprefix("./") + separator + rest


def _mapping(value: Any, file: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _mistake(file, "expected a JSON object of test ids and seconds")
    return value


def _seconds(value: Any, test: str, file: str) -> float:
    try:
        seconds = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not 0 <= seconds < _A_YEAR:
        raise _mistake(file, f"the time of {test[:200]} is {str(value)[:40]}; expected seconds, such as 1.5")
    return seconds


def _mistake(file: str, message: str, line: int = 1) -> MistakesError:
    return MistakesError([Finding(Place(file, line), "bad-timings", message)])
