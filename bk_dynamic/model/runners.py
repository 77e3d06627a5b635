"""A step whose commands say, by placeholders, which part of its tests a job runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bk_dynamic.model.paths import Entries

FILES, FOLDERS, PACKAGES, SHARD, SHARDS = "files", "folders", "packages", "shard", "shards"
LISTS = (FILES, FOLDERS, PACKAGES)
SHARD_PLACEHOLDER = r"\{\{ *(files|folders|packages|shards?) *\}\}"


class Runner(NamedTuple):
    placeholders: frozenset[str]
    files: Entries  # Its test files. A runner that splits by itself need not name them.
    reports: Sequence[str]  # Globs for its JUnit reports, from the root.

    @property
    def lists(self) -> list[str]:
        """The lists that its commands are given. With none, the runner splits by itself."""
        return [name for name in LISTS if name in self.placeholders]


@dataclass(frozen=True)
class JunitReports:
    """The reports that a step's jobs write."""

    globs: Sequence[str]  # From the root.
    files: Sequence[str] = ()  # Those that its runner is given, and that the reports must therefore name.
    start: str = ""  # The folder that its runner is started in.


class RunnerShards(NamedTuple):
    """What the closing step needs to know of such a step."""

    timings_key: str
    reports: Sequence[str]  # Empty unless this build learns from them.
