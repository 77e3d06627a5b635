"""One file for all the processes of a job, which says what touched what.

A line's fields are parted by tabs: the process, one of the letters below, and the rest. reuse_tests/logs.py reads it.
A *dependent* is a test, or work that is done once for many tests. A *dependency* is what it touches, which may be
another dependent. Both are written as labels: a kind, and then its fields.
"""

from __future__ import annotations

import os

from .digests import Secrets, digest

HEADING = "bk-dynamic-touches\t2"  # The build's id follows.
BEGAN, DEFINED, TOUCHED, SPAWNED, COLLECTED, RAN, ENDED = "B", "D", "T", "S", "C", "R", "E"

# Dependencies with a file and a function's name.
FUNCTION = "function"  # It was entered.
CACHED = "cached"  # It is under functools.cache, whether or not its source shows that.
SOURCE = "source"  # Its source or its bytecode was read, as by a compiler. This may be a class, too.
INSPECTED = "inspected"  # Its signature was read.
# Dependencies with a path.
READ, LISTED = "read", "listed"
SETTINGS = "settings"  # pytest's own.
# Other dependencies.
NAMED = "named"  # With the digest of a name that code outside the repository's files uses.
PROGRAM = "program"  # With its name; for a shell, also with that of the program that it was given.
SERVER = "server"  # One that no recorded process owns.
COVERAGE = "coverage"  # It is being measured.
FAULT = "fault"

# Dependents.
TEST, SESSION, COLLECT, FIXTURE, IMPORT = "test", "session", "collect", "fixture", "import"
KEPT = "kept"  # The work under a function that keeps its result.
FILLED = "filled"  # The imports that called a function which adds to a registry.
SHARED = "shared"  # With a file and a name: the work that changed the object of that name.
# Dependents that only lead to others, and are not stored.
MODULE, PROCESS, THREAD, FILE, SOCKET = "module", "process", "thread", "file", "socket"

AS_A_VALUE = "!"  # After the name of a module that is passed on whole, so that any name in it may be read.
SOUGHT = ".__spec__"  # After the name of a module that was looked for, and may not exist.
DOCSTRING = ".__doc__"  # After the name of a function, a class or a module whose docstring was read.
COPY = "~/"  # Before the path of a file outside the checkout, from the name of its package on.

_digests: dict[str, str] = {}


def label(*parts: str) -> str:
    text = "\t".join(parts)
    if "\n" in text or text.count("\t") >= len(parts):
        return "\t".join(part.replace("\t", " ").replace("\n", " ") for part in parts)
    return text


def name_digest(name: str) -> str:
    if name not in _digests:
        _digests[name] = digest(name)
    return _digests[name]


def named(name: str) -> str:
    """Return the label of a name. Text from outside the repository may be a secret, so it holds only a digest."""
    return f"{NAMED}\t{name_digest(name)}"


class Log:
    def __init__(self, path: str) -> None:
        self.path = path
        self._open, self._write, self._close, self._unlink = os.open, os.write, os.close, os.unlink  # Tests mock them.
        self._random, self.hide = os.urandom, Secrets(os.environ).hide
        self.begin()

    def begin(self) -> None:
        """Start afresh. A forked child does so too, since it must not write what its parent will."""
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
        """Free the memory of what has been written. A pair that is written twice counts once."""
        self._known = set()

    def write(self, *fields: str) -> None:
        """Write what is waiting, and then this line, if any."""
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
            kind, tab, fields = text.partition("\t")
            shown = fields if kind in (TEST, NAMED) else self.hide(fields)  # A test's id is masked already.
            lines.append(f"{DEFINED}\t{number}\t{kind}{tab}{shown}")
        return number

    def _append(self, data: bytes) -> None:
        """Open the file each time, since a test may close every descriptor and give ours to another file."""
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
