"""Reads a JUnit report. Each test keeps the name that its runner knows it by."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element, ParseError, XMLParser, fromstring

from bk_dynamic.injob.journal import first_lines
from bk_dynamic.injob.masking import MASKED
from bk_dynamic.shards.journal import FAILED, PASSED, SKIPPED, Outcome, Result
from bk_dynamic.shards.timings.file import as_seconds, check_size, is_plausible, mistake

OUTSIDE_TESTS = "(outside its tests)"  # Stands for a test, and holds the rest of a suite's time.
_LEAST_OUTSIDE = 0.5  # Seconds. Less is not worth a line in the timings.
_GO_TEST = re.compile(r"(Test|Example|Fuzz|Benchmark)\S*")
_PYTHON_TEST = re.compile(r"test.*|\w+(\[.*)?", re.DOTALL)
_OTHER_SOURCE = re.compile(r".*\.([cm]?[jt]sx?|rb|php|exs|bats|sh|feature|dart|lua)")
_FAILURES = ("failure", "error")
_EARLIER_FAILURES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")  # Surefire's, which others copy.
_NOISE = re.compile(r"\x1b\[[\d;]*m|^=== (RUN|PAUSE|CONT|NAME) .*\n", re.MULTILINE)  # Colours, and Go's progress.


@dataclass(frozen=True)
class Report:
    results: dict[str, Result]  # By test id. A test that is listed twice, and failed once, is `reran`.
    seconds: dict[str, float]  # By test id, adding up to the time that each suite took.
    names: list[set[tuple[str, ...]]]  # For each suite, what may name its file and each test's, the likeliest first.
    names_files: bool  # Whether the runner writes paths, so that a file that is not named has not run.
    elapsed: float  # Seconds. Less than its tests' together if the runner had several workers.


@dataclass(frozen=True)
class _Suite:
    """An element that holds test cases."""

    name: str = ""
    file: str = ""
    seconds: float = math.nan  # Less those of the suites within it.
    cases: Sequence[Element] = ()

    @property
    def path(self) -> str:
        """Its file, or its name if that is a file's."""
        return self.file or (plain_path(self.name) if _is_path(self.name) else "")


def read_junit(data: bytes, file: str, mask: Callable[[str], str] = str) -> Report:
    """Read a report, and `mask` the names and messages of its tests. Raises MistakesError."""
    results: dict[str, Result] = {}
    seconds: dict[str, float] = {}
    names: list[set[tuple[str, ...]]] = []
    has_file_attribute, all_are_paths = False, True
    root = _parsed(data, file)
    for suite in _suites(root):
        times: dict[str, float] = {}
        go_tests = set()
        names.append({(suite.path,)})
        for case in suite.cases:
            classname, name = case.get("classname", ""), mask(case.get("name", ""))
            source = plain_path(case.get("file", "")) or suite.file
            if package := _go_package(classname, name, source, suite):
                go_tests.add(test := f"{package}::{name}")
            else:
                test = _test_id(classname if _is_path(classname) else mask(classname), name, source, suite)
            result = _result(case, as_seconds(_number(case.get("time") or "0"), test, file), mask)
            results[test] = _repeated(results[test], result, suite, test in go_tests) if test in results else result
            times[test] = times.get(test, 0.0) + result.seconds
            names[-1].add((test.partition("::")[0], source, plain_path(classname), plain_path(suite.name)))
            has_file_attribute = has_file_attribute or bool(source)
            all_are_paths = all_are_paths and (_is_path(classname) or _is_path(suite.name))
        for test, each in _fitted(_without_subtests(times, go_tests), suite).items():
            seconds[test] = seconds.get(test, 0.0) + each
    totals = (_seconds_of(root), sum(map(_seconds_of, root.findall("testsuite"))), sum(seconds.values()))
    elapsed = next((total for total in totals if total > 0 and is_plausible(total)), 0.0)
    return Report(results, seconds, names, has_file_attribute or (all_are_paths and bool(results)), elapsed)


def _is_path(name: str) -> bool:
    return _OTHER_SOURCE.fullmatch(name) is not None


def _result(case: Element, seconds: float, mask: Callable[[str], str]) -> Result:
    failures = [child for child in case if child.tag in _FAILURES]
    earlier = [child for child in case if child.tag in _EARLIER_FAILURES]
    outcome: Outcome = FAILED if failures else PASSED if case.find("skipped") is None else SKIPPED
    message = first_lines(mask(_message([*failures, *earlier][0]))) if failures or earlier else ""
    return Result(0.0, seconds, outcome, reran=bool(earlier) and not failures, message=message)


def _message(failure: Element) -> str:
    """Return a failure's summary, or its text if the summary says nothing, as Go's "Failed" does."""
    summary = failure.get("message", "")
    text = "".join(failure.itertext()) if summary.lower() in ("", "failed") else ""
    return _NOISE.sub("", text).strip() or _NOISE.sub("", summary)


def _repeated(first: Result, again: Result, suite: _Suite, is_go: bool) -> Result:
    """Join two entries of one name. Outside Go they may be two tests named alike, which only the job's status tells."""
    outcomes = {first.outcome, again.outcome}
    # pytest's report has an empty entry for each run that pytest-rerunfailures discarded, whatever the last one did.
    reran = again.outcome == PASSED if suite.name == "pytest" else outcomes == {FAILED, PASSED}
    outcome: Outcome = FAILED if FAILED in outcomes else PASSED if PASSED in outcomes else SKIPPED
    if is_go and reran:
        outcome = PASSED
    seconds, message = first.seconds + again.seconds, first.message or again.message
    return Result(0.0, seconds, outcome, reran=reran or first.reran or again.reran, message=message)


def _fitted(times: dict[str, float], suite: _Suite) -> dict[str, float]:
    """Make the tests' times add up to their suite's, which has its hooks and TestMain, and may run tests at once."""
    whole, sources = suite.seconds, sorted({test.partition("::")[0] for test in times} or {suite.path} - {""})
    # pytest counts set-up within its tests, and what is left is the collection, which every shard pays.
    if not (sources and is_plausible(whole)) or any(source.endswith(".py") for source in sources):
        return times
    total = sum(times.values())
    if len(sources) == 1 and 0 < max(times.values(), default=0) <= whole < total - _LEAST_OUTSIDE:
        return {test: each * whole / total for test, each in times.items()}
    if whole - total < _LEAST_OUTSIDE:
        return times
    return times | {f"{source}::{OUTSIDE_TESTS}": (whole - total) / len(sources) for source in sources}


def plain_path(file: str) -> str:
    return file.replace("\\", "/").removeprefix("./")


def _parsed(data: bytes, file: str) -> Element:
    check_size(data, file)
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise mistake(file, "the XML defines entities, which no JUnit report needs; remove them")
    # A shell that saves a report as UTF-16 leaves its declaration saying UTF-8.
    saved_as = "utf-16" if json.detect_encoding(data).startswith("utf-16") else None
    try:
        root = fromstring(data.lstrip(), XMLParser(encoding=saved_as))
    except ParseError as error:
        raise mistake(
            file, f"the XML is broken, or not in the encoding it declares: {error}", error.position[0]
        ) from None
    except (LookupError, ValueError) as error:
        raise mistake(file, f"the XML's encoding cannot be read ({error}); save it as UTF-8") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise mistake(file, f"the XML starts with <{root.tag}>; a JUnit report starts with <testsuites> or <testsuite>")
    return root


def _suites(root: Element) -> Iterator[_Suite]:
    """Yield the suites in the report's order, each with the file that it or a suite around it names."""
    waiting = [(root, _Suite())]
    while waiting:
        element, outer = waiting.pop()
        cases = [child for child in element if child.tag == "testcase"]
        inner = [child for child in element if child.tag != "testcase" and (len(child) or child.tag == "testsuite")]
        suite = replace(outer, seconds=math.nan, cases=cases)
        if element.tag == "testsuite":
            seconds = _seconds_of(element) - sum(map(_seconds_of, element.findall("testsuite")))
            suite = _Suite(element.get("name", ""), _file_of(element) or outer.file, seconds, cases)
        yield suite
        named = []
        for child in inner:
            # Cypress names the file on an empty first suite alone.
            if _file_of(child) and child.find(".//testcase") is None:
                suite = replace(suite, file=_file_of(child))
            named.append((child, suite))
        waiting += reversed(named)


def _seconds_of(suite: Element) -> float:
    """Return the time of a suite's tests and hooks. An empty one has none: it may stand for those after it."""
    try:
        return 0.0 if suite.find(".//testcase") is None else float(_number(suite.get("time", "")))
    except ValueError:
        return math.nan


def _file_of(suite: Element) -> str:
    return plain_path(suite.get("file") or suite.get("filepath") or "")


def _number(written: str) -> str:
    written = re.sub(MASKED, "0", written)  # The password may be 123456.
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", written):  # Maven groups thousands.
        return written.replace(",", "")
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2},\d{3}", written)  # Left as it is, to be refused.
    return written if is_ambiguous else written.replace(",", ".")


def _go_package(classname: str, name: str, file: str, suite: _Suite) -> str | None:
    """Return a Go test's package. The suite is named for it, and the class for all of it or for its end."""
    if not _GO_TEST.fullmatch(name) or suite.name == "pytest" or (file and not file.endswith(".go")):
        return None
    if classname and f"/{suite.name}".endswith(f"/{classname}"):
        return file or suite.name
    return file or (plain_path(classname) if "/" in classname else None)


def _without_subtests(seconds: dict[str, float], of_go: set[str]) -> dict[str, float]:
    """Count each Go subtest within its test, whose time includes it unless it ran in parallel."""
    kept = dict(seconds)
    for test in of_go:
        package, _, name = test.partition("::")
        parent = f"{package}::{name.partition('/')[0]}"
        if parent != test and parent in kept:
            kept[parent] = max(kept[parent], kept.pop(test))
    return kept


def _test_id(classname: str, name: str, file: str, suite: _Suite) -> str:
    """Return `file::name`. Without a file, the class stands in for one."""
    if file and not file.endswith(".py"):
        return f"{file}::{name}"
    if _is_path(suite.name) and not _is_path(classname):
        return f"{plain_path(suite.name)}::{name}"
    may_be_python = (
        re.fullmatch(r"[\w.-]+", classname) and _PYTHON_TEST.fullmatch(name) and not _OTHER_SOURCE.fullmatch(classname)
    )
    if file or suite.name == "pytest" or may_be_python:
        return _python_id(classname, name, file)
    return f"{classname.removeprefix('./')}::{name}"


def _python_id(classname: str, name: str, file: str) -> str:
    """Return tests/a/test_b.py::TestC for tests.a.test_b.TestC. An inherited test's `file` is its base class's."""
    parts, module = classname.split("."), file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return "::".join([file, *parts[module.count(".") + 1 :], name])
    length = max((index for index, part in enumerate(parts, 1) if not part[:1].isupper()), default=0)
    if file and (not classname or not length or f".{module}".endswith("." + ".".join(parts[:length]))):
        return "::".join(filter(None, [file, *parts[length:], name]))
    if not classname or not length or not (length == len(parts) or re.search("^test|_tests?$", parts[length - 1])):
        return f"{classname}::{name}"
    return "::".join(["/".join(parts[:length]) + ".py", *parts[length:], name])
