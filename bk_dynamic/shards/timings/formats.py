"""Reads a timing file of any kind: pytest-split's `.test_durations`, JUnit XML or our own."""

import re

from bk_dynamic.model.timings import Timings
from bk_dynamic.shards.timings.file import FORMAT, as_mapping, as_seconds, read_json, timings_from, without_absurd

_XML = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*<")  # After any byte order mark.


def read_timings(data: bytes, file: str) -> Timings:
    """Read a timing file, whose format is told from its content. Raises MistakesError."""
    if _XML.match(data):
        from bk_dynamic.shards.junit.reader import read_junit

        seconds = read_junit(data, file).seconds
        return without_absurd(Timings(tests={test: [each] for test, each in seconds.items()}, source=file))
    document = read_json(data, file)
    if isinstance(document, dict) and document.get("format") == FORMAT:
        return timings_from(document, file)
    if isinstance(document, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in document):
        document = {str(test): seconds for test, seconds in document}  # As pytest-split wrote it before 0.3.
    tests = {_id(test): [as_seconds(value, test, file)] for test, value in as_mapping(document, file).items()}
    return without_absurd(Timings(tests=tests, source=file))


def _id(test: str) -> str:
    file, separator, rest = test.partition("::")
    return file.replace("\\", "/").removeprefix("./") + separator + rest
