"""Which shard runs a test. The planner uses the same functions, so that both sides agree."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

_NUMBERED = re.compile(r"(?<=[\[-])([^-\[]*[^-\[\d])(\d+)(?=[\]-])")  # dtype3 in [a-dtype3-8].


class Test(NamedTuple):
    path: str  # Of its file, from the job's first folder if it lies below that.
    file: str  # The file's name in the repository.
    function: str  # With its classes.
    case: str = ""  # With its brackets.
    arguments: tuple[str, ...] = ()  # The names of its parameters.

    @property
    def id(self) -> str:
        return f"{self.file}::{self.function}{self.case}"


def owner(plan: Mapping[str, Any], test: Test, whole_file: bool = False) -> int:
    """Return a test's shard. That depends on the test's own name, and on nothing else that was collected."""
    parts = test.path.split("/")
    names = [test.file, *("/".join(parts[start:]) for start in range(len(parts)))]
    entry = next((plan["files"][name] for name in names if name in plan["files"]), None)
    if isinstance(entry, int):
        return entry
    if whole_file or not may_cut(test.file) or (entry is None and not plan["hash_functions"]):
        return _by_hash(test.file, plan)
    entry = (entry or {}).get(test.function)
    if isinstance(entry, dict):  # Ids that are not in the plan may differ between shards, so they all go to one.
        entry = entry.get(without_positions(test.case, [*plan["positional"], *test.arguments]), entry["*"])
    return _by_hash(f"{test.file}::{test.function}", plan) if entry is None else int(entry)


def may_cut(file: str) -> bool:
    """Whether a file's tests may be parted. Those of a notebook, say, are often steps of one run."""
    return file.endswith(".py")


def positional_names(cases: Iterable[str]) -> set[str]:
    """Return `dtype` if a case is called `[dtype0]`: pytest numbers the values that it cannot name."""
    return {name for case in cases for name, number in _NUMBERED.findall(case) if number == "0"}


def without_positions(case: str, names: Collection[str]) -> str:
    """Return `[dtype#-8]` for `[dtype3-8]`. A position may mean another value in each process."""

    def blanked(match: re.Match[str]) -> str:  # The name itself may end in digits, as x1 does in x10.
        return f"{match[1]}#" if any(match[1] + match[2][:n] in names for n in range(len(match[2]))) else match[0]

    return _NUMBERED.sub(blanked, case) if names else case


def _by_hash(name: str, plan: Mapping[str, Any]) -> int:
    return int(zlib.crc32(name.encode(errors="replace")) % plan["count"])
