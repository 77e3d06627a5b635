"""Follows work that one test leaves on disk for another: whoever reads a file depends on whoever wrote it."""

from __future__ import annotations

import os
import time
from stat import S_ISREG

from .digests import digest
from .log import FILE, FIXTURE, TEST, Log, label
from .places import is_library

_OF_THE_SYSTEM = ("/dev/", "/proc/", "/sys/")
_TICK = 0.01  # A file's time may lag the clock by this many seconds.


class Disk:
    """Paths are absolute, with their links followed."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._stat, self._now = os.stat, time.time  # Tests mock them.
        self._writers: dict[str, str] = {}  # The last that this process saw, by path.
        self._turns: list[tuple[float, str]] = []  # When each dependent began, and who it is.

    def turn_of(self, dependent: str) -> None:
        self._turns.append((self._now(), dependent))

    def written(self, path: str, writer: str, afresh: bool) -> None:
        if not path.startswith(_OF_THE_SYSTEM):
            self._writers[path] = writer if afresh else ""
            self._log.touch(label(FILE, digest(path)), writer)

    def read(self, path: str, reader: str) -> list[str]:
        """Return the dependencies of a read."""
        if path.startswith(_OF_THE_SYSTEM) or is_library(path) or self._writers.get(path) == reader:
            return []
        is_unexplained = path not in self._writers and reader.startswith((TEST, FIXTURE))
        return [label(FILE, digest(path)), *(self._at_work_when_written(path) if is_unexplained else ())]

    def _at_work_when_written(self, path: str) -> list[str]:
        """Go by the file's time, for one that C code or another program wrote."""
        try:
            status = self._stat(path)
        except (OSError, ValueError):
            return []
        written, found = status.st_ctime, []
        is_new = S_ISREG(status.st_mode) and self._turns and written + _TICK >= self._turns[0][0]
        for began, dependent in reversed(self._turns) if is_new else ():
            if began <= written + _TICK and dependent.startswith((TEST, FIXTURE)):
                found.append(dependent)
            if began <= written:
                break
        return found
