"""One file for all the processes of a job, which says what touched what.

A line's fields are parted by tabs: the process, one of the letters below, and the rest. history/touch_logs.py reads it.
A *dependent* is a test, or work that is done once for many tests. A *thing* is what it touches, or another dependent.
"""

from __future__ import annotations

import os

HEADING = "bk-dynamic-touches\t1"
# Lines.
BEGAN, DEFINED, TOUCHED, SPAWNED, COLLECTED, RAN, ENDED = "B", "D", "T", "S", "C", "R", "E"
# Things. A function is followed by its file and its name; the others by a path or a name.
FUNCTION, READ, LISTED, NAMED, PROGRAM, FAULT = "function", "read", "listed", "named", "program", "fault"
CACHED = "cached"  # A function that is under functools.cache, whether or not its source shows that.
LOADED = "loaded"  # A module whose statements ran for this dependent, as they do in a Python that a test starts.
AS_A_VALUE = "!"  # After the name of a module that is passed on whole, so that any name in it may be read.
# Holders.
TEST, SESSION, COLLECT, FIXTURE, IMPORT = "test", "session", "collect", "fixture", "import"
KEPT, FILLED, MODULE, PROCESS, THREAD = "kept", "filled", "module", "process", "thread"
COPY = "~/"  # Before the path of a file outside the checkout, from the name of its package on.


def label(*parts: str) -> str:
    return "\t".join(part.replace("\t", " ").replace("\n", " ") for part in parts)


class Log:
    def __init__(self, path: str) -> None:
        self.path = path
        self._open, self._write, self._close, self._unlink = os.open, os.write, os.close, os.unlink  # Tests mock them.
        self._random = os.urandom
        self.begin()

    def begin(self) -> None:
        """Also in a forked child, which must not write what its parent will."""
        self.process = self._random(6).hex()
        self.at_once = True  # A child may be killed at any moment.
        self._known: set[tuple[str, str]] = set()
        self._numbers: dict[str, str] = {}
        self._counter = iter(range(1 << 62))
        self._waiting: list[tuple[str, str]] = []

    def touch(self, dependent: str, touched: str) -> None:
        pair = (dependent, touched)
        if pair not in self._known:
            self._known.add(pair)
            self._waiting.append(pair)
            if self.at_once:
                self.write()

    def forget(self) -> None:
        """Only saves memory: a pair that is written twice counts once."""
        self._known = set()

    def write(self, *fields: str) -> None:
        """What is waiting, and then this line, if any."""
        lines: list[str] = []
        touched: dict[str, list[str]] = {}
        while self._waiting:
            try:
                dependent, each = self._waiting.pop()
            except IndexError:  # Another thread took it.
                break
            touched.setdefault(self._number(dependent, lines), []).append(self._number(each, lines))
        lines += [f"{TOUCHED}\t{dependent}\t{' '.join(numbers)}" for dependent, numbers in touched.items()]
        lines += ["\t".join(fields)] if fields else []
        if lines:
            self._append("".join(f"{self.process}\t{line}\n" for line in lines).encode("utf-8", "replace"))

    def _number(self, text: str, lines: list[str]) -> str:
        number = self._numbers.get(text)
        if number is None:
            number = self._numbers[text] = str(next(self._counter))
            lines.append(f"{DEFINED}\t{number}\t{text}")
        return number

    def _append(self, data: bytes) -> None:
        """The file is opened each time, since a test may close every descriptor and give ours to another file."""
        try:
            descriptor = self._open(self.path, os.O_WRONLY | os.O_APPEND)
            try:
                whole = self._write(descriptor, data) == len(data)
            finally:
                self._close(descriptor)
        except OSError:
            whole = False
        if not whole:  # A log with a hole in it would say that a test touched less than it did.
            try:  # noqa: SIM105
                self._unlink(self.path)
            except OSError:
                pass
