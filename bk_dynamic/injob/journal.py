"""A shard's record, written a line at a time so that a job that is killed keeps what it measured.

Each line is a JSON object: first the job and the command; then `collected`; then a line as each test starts and
another as it ends; last `status`. xdist's workers append to the same file.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT, VERSION = "bk-dynamic-shard", 2
_MESSAGE_LINES, _MESSAGE_CHARACTERS = 5, 500


class Clock:
    """Real time, even while a test freezes it: freezegun replaces the attributes of modules, but not of objects."""

    def __init__(self) -> None:
        self._counter = time.perf_counter
        self._offset = time.time() - self._counter()

    def now(self) -> float:
        return round(self._offset + self._counter(), 4)


class Journal:
    """Appends lines to a shard's journal. A fault in writing changes no test's result."""

    def __init__(self, path: Path) -> None:
        self._encode = json.JSONEncoder().encode  # Taken now, since a test may mock json or open.
        self._file = None
        try:
            path.parent.mkdir(exist_ok=True)  # The prelude made it, but a command may have cleaned the checkout.
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            print(f"bk-dynamic: this shard's tests are not recorded: {error}", file=sys.stderr)
        with suppress(OSError):
            os.chmod(path, 0o644)  # The agent that uploads it may be another user.

    def write(self, **fields: Any) -> None:
        if self._file:
            with suppress(OSError):
                self._file.write(self._encode(fields).encode() + b"\n")

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()


def first_lines(message: str) -> str:
    """Return as much of a failure's message as is kept."""
    return "\n".join(message.strip()[:_MESSAGE_CHARACTERS].splitlines()[:_MESSAGE_LINES])


def lines_of(data: bytes) -> Iterator[dict[str, Any]]:
    """Yield a journal's lines, less any that is damaged, as the last is if the job was killed while writing it."""
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(line), dict):
                yield fields
