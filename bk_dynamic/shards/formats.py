"""Reads a timing file of any kind: pytest-split's `.test_durations`, JUnit XML or our own."""

import json
import re

from bk_dynamic.history.timings import (
    FORMAT,
    as_mapping,
    as_seconds,
    check_size,
    mistake,
    read_json,
    timings_from,
    without_absurd,
)
from bk_dynamic.model.timings import Samples, Timings

_XML = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*<")  # After any byte order mark.


def read_timings(data: bytes, file: str) -> Timings:
    """The format is told from the content. Raises MistakesError."""
    if _XML.match(data):
        return without_absurd(Timings(tests=_junit(data, file), source=file))
    document = read_json(data, file)
    if isinstance(document, dict) and document.get("format") == FORMAT:
        return timings_from(document, file)
    if isinstance(document, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in document):
        document = {str(test): seconds for test, seconds in document}  # As pytest-split wrote it before 0.3.
    tests = {_id(test): [as_seconds(value, test, file)] for test, value in as_mapping(document, file).items()}
    return without_absurd(Timings(tests=tests, source=file))


def _junit(data: bytes, file: str) -> dict[str, Samples]:
    from xml.etree import ElementTree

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
    seconds: dict[str, float] = {}
    for case in root.iter("testcase"):
        test = _junit_id(case.get("classname", ""), case.get("name", ""), case.get("file"))
        written = case.get("time") or "0"
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", written):  # Maven groups thousands.
            written = written.replace(",", "")
        elif not re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):  # That one could be either, so it is refused below.
            written = written.replace(",", ".")
        seconds[test] = seconds.get(test, 0.0) + as_seconds(written, test, file)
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
