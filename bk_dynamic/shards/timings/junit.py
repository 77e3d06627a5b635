"""Reads a JUnit report. Each test keeps the name that its runner knows it by."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from bk_dynamic.shards.timings.file import as_seconds, check_size, mistake

_GO_TEST = re.compile(r"(Test|Example|Fuzz|Benchmark)\S*")
_PYTHON_TEST = re.compile(r"test.*|\w+(\[.*)?", re.DOTALL)
_OTHER_SOURCE = re.compile(r".*\.([cm]?[jt]sx?|rb|php|exs|bats|sh|feature|dart|lua)")


class Report(NamedTuple):
    seconds: dict[str, float]  # By test id. Tests of one name are summed.
    failed: set[str]


class _Suite(NamedTuple):
    name: str = ""
    file: str = ""


def read_junit(data: bytes, file: str) -> Report:
    """Raises MistakesError."""
    seconds: dict[str, float] = {}
    failed, of_go = set(), set()
    for case, suite in _cases(_parsed(data, file)):
        classname, name = case.get("classname", ""), case.get("name", "")
        source = plain_path(case.get("file") or suite.file)
        if package := _go_package(classname, name, source, suite):
            of_go.add(test := f"{package}::{name}")
        else:
            test = _test_id(classname, name, source, suite)
        seconds[test] = seconds.get(test, 0.0) + as_seconds(_number(case.get("time") or "0"), test, file)
        if case.find("failure") is not None or case.find("error") is not None:
            failed.add(test)
    return Report(_without_subtests(seconds, of_go), failed)


def plain_path(file: str) -> str:
    return file.replace("\\", "/").removeprefix("./")


def _parsed(data: bytes, file: str) -> ElementTree.Element:
    check_size(data, file)
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise mistake(file, "the XML defines entities, which no JUnit report needs; remove them")
    # A shell that saves a report as UTF-16 leaves its declaration saying UTF-8.
    saved_as = "utf-16" if json.detect_encoding(data).startswith("utf-16") else None
    try:
        root = ElementTree.fromstring(data.lstrip(), ElementTree.XMLParser(encoding=saved_as))
    except ElementTree.ParseError as error:
        raise mistake(
            file, f"the XML is broken, or not in the encoding it declares: {error}", error.position[0]
        ) from None
    except (LookupError, ValueError) as error:
        raise mistake(file, f"the XML's encoding cannot be read ({error}); save it as UTF-8") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise mistake(file, f"the XML starts with <{root.tag}>; a JUnit report starts with <testsuites> or <testsuite>")
    return root


def _cases(root: ElementTree.Element) -> Iterator[tuple[ElementTree.Element, _Suite]]:
    """In the report's order. Some runners name the file only on a suite around the case."""
    waiting = [(root, _Suite())]
    while waiting:
        element, suite = waiting.pop()
        if element.tag == "testcase":
            yield element, suite
            continue
        if element.tag == "testsuite":
            suite = _Suite(element.get("name", ""), element.get("file") or element.get("filepath") or suite.file)
        waiting += [(child, suite) for child in reversed(element)]


def _number(written: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", written):  # Maven groups thousands.
        return written.replace(",", "")
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2},\d{3}", written)  # Left as it is, to be refused.
    return written if is_ambiguous else written.replace(",", ".")


def _go_package(classname: str, name: str, file: str, suite: _Suite) -> str | None:
    """Go's reporters name the suite for the package, and the class for all of it or for its end."""
    if not _GO_TEST.fullmatch(name) or suite.name == "pytest" or (file and not file.endswith(".go")):
        return None
    if classname and f"/{suite.name}".endswith(f"/{classname}"):
        return file or suite.name
    return file or (plain_path(classname) if "/" in classname else None)


def _without_subtests(seconds: dict[str, float], of_go: set[str]) -> dict[str, float]:
    """A Go test's time includes that of its subtests, except for those that run in parallel."""
    kept = dict(seconds)
    for test in of_go:
        package, _, name = test.partition("::")
        parent = f"{package}::{name.partition('/')[0]}"
        if parent != test and parent in kept:
            kept[parent] = max(kept[parent], kept.pop(test))
    return kept


def _test_id(classname: str, name: str, file: str, suite: _Suite) -> str:
    """Without a file, the class stands in for one."""
    if file and not file.endswith(".py"):
        return f"{file}::{name}"
    may_be_python = (
        re.fullmatch(r"[\w.-]+", classname) and _PYTHON_TEST.fullmatch(name) and not _OTHER_SOURCE.fullmatch(classname)
    )
    if file or suite.name == "pytest" or may_be_python:
        return _python_id(classname, name, file)
    return f"{classname.removeprefix('./')}::{name}"


def _python_id(classname: str, name: str, file: str) -> str:
    """pytest writes tests/a/test_b.py::TestC as tests.a.test_b.TestC. An inherited test's `file` is its base's."""
    parts, module = classname.split("."), file.removesuffix(".py").replace("/", ".")
    if file and f"{classname}.".startswith(f"{module}."):
        return "::".join([file, *parts[module.count(".") + 1 :], name])
    length = max((index for index, part in enumerate(parts, 1) if not part[:1].isupper()), default=0)
    if file and (not classname or not length or f".{module}".endswith("." + ".".join(parts[:length]))):
        return "::".join(filter(None, [file, *parts[length:], name]))
    if not classname or not length or not (length == len(parts) or re.search("^test|_tests?$", parts[length - 1])):
        return f"{classname}::{name}"
    return "::".join(["/".join(parts[:length]) + ".py", *parts[length:], name])
