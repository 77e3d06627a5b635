"""pytest's items as plain data."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from .job import Job
from .masking import Mask
from .ownership import Test
from .source_ties import ties_its_tests
from .ties import Collected


class Items:
    """The collected tests. Secrets are masked here, so plans, journals and retries all know a test by one id."""

    def __init__(self, job: Job, items: Sequence[Any], mask: Mask) -> None:
        self._job, self._mask = job, mask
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
        function = "::".join(self._masked_name(name, item.path) for name in function.split("::"))
        return self._files[item.path]._replace(
            function=function, case=self._mask(bracket + case), arguments=tuple(_params(item))
        )

    def _masked_name(self, name: str, file: Path) -> str:
        """Mask a generated name. One that is written in the file is no secret, as test_postgres is no password."""
        masked = self._mask(name)
        with suppress(OSError):
            if masked != name and name.encode(errors="replace") in file.read_bytes():
                return name
        return masked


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
