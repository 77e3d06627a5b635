"""pytest's items as plain data."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from .job import Job
from .ownership import Test
from .sources import ties_its_tests
from .ties import Collected


class Items:
    def __init__(self, job: Job, items: Sequence[Any]) -> None:
        self._job = job
        self._files: dict[Path, Test] = {}
        self.found = {
            item: Collected(self._test(item), list(item.iter_markers()), _generated(item), list(_params(item).values()))
            for item in items
        }
        self._paths = {test.file: path for path, test in self._files.items()}

    def source_ties(self, file: str) -> bool:
        try:
            return ties_its_tests(self._paths[file].read_bytes())
        except OSError:
            return True

    def _test(self, item: Any) -> Test:
        if item.path not in self._files:
            path = self._job.from_start(item.path) or str(item.path)
            self._files[item.path] = Test(path, file_name(self._job, item), "")
        nodes = list(itertools.dropwhile(lambda node: not isinstance(node, pytest.File), item.listchain()))[1:]
        function, bracket, case = "::".join(node.name for node in nodes or [item]).partition("[")
        return self._files[item.path]._replace(function=function, case=bracket + case, arguments=tuple(_params(item)))


def file_name(job: Job, node: Any) -> str:
    return job.in_repository(node.path) or str(node.nodeid.partition("::")[0] or node.path.name)


def _params(item: Any) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def _generated(item: Any) -> bool:
    """Whether the function has another name than the one in its `def`."""
    name = getattr(item, "originalname", "")
    if not name[-1:].isdigit():
        return False
    code = getattr(inspect.unwrap(item.function), "__code__", None)
    return code is None or bool(code.co_name != name)
