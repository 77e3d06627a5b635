"""The dependents of a record that a change has reached, and what is still to be followed."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from bk_dynamic.injob.recording import log
from bk_dynamic.model.recording import Cause
from bk_dynamic.reuse_tests.records import TestRecord

BEFORE_THE_TESTS = (log.IMPORT, log.COLLECT, log.SESSION, log.FILLED)


class AtRunTime(Cause):
    """The cause of a change that no import can notice, such as a value that a test sets later.

    Statements still hand its names on, but a package that merely registers a class is not imported any differently.
    """


class Reach:
    def __init__(
        self, record: TestRecord, on_reaching: Callable[[str, Cause], None], is_late: Callable[[], bool]
    ) -> None:
        """`on_reaching` is given each dependent's label. Once `is_late`, following more raises TimeoutError."""
        self._record, self._on_reaching, self._is_late = record, on_reaching, is_late
        self.reached: dict[int, Cause] = {}  # By the dependent's number.
        self._tests_reached = 0
        self._followed: set[tuple[int, type]] = set()
        self._waiting: deque[Callable[[], object]] = deque()
        self._done: set[tuple[object, ...]] = set()

    @property
    def whole(self) -> Cause | None:
        return self.reached.get(self._record.numbers.get(log.SESSION, -1))

    @property
    def reaches_every_test(self) -> bool:
        return 0 < len(self._record.tests) == self._tests_reached

    def settle(self) -> None:
        """Follow all that is noted, or as much as it takes to reach every test."""
        while self._waiting and not self.whole and not self.reaches_every_test:
            self.check_deadline()
            self._waiting.popleft()()

    def check_deadline(self) -> None:
        if self._is_late():
            raise TimeoutError

    def later(self, method: Callable[..., object], cause: Cause, *what: object) -> None:
        """Have `settle` call a method, unless it has been asked to with these arguments before."""
        if (task := (method.__name__, type(cause), *what)) not in self._done:
            self._done.add(task)
            # What the record alone says comes first, since it may reach every test before any module is parsed.
            add = self._waiting.appendleft if method == self._group else self._waiting.append
            add(partial(method, *what, cause))

    def group(self, group: int, cause: Cause) -> None:
        self.later(self._group, cause, group)

    def dependency(self, text: str, cause: Cause) -> None:
        """Reach all who touched it, and the dependency itself if it is a dependent."""
        if text in self._record.numbers:
            self.dependents([self._record.numbers[text]], cause)
        elif text in self._record.dependencies:
            self.group(self._record.dependencies[text], cause)

    def _group(self, group: int, cause: Cause) -> None:
        self.dependents(self._record.members(group), cause)

    def dependents(self, numbers: Iterable[int], cause: Cause) -> None:
        record = self._record
        for number in numbers:
            is_over = isinstance(cause, AtRunTime) and record.dependents[number].startswith(BEFORE_THE_TESTS)
            if not is_over and (number, type(cause)) not in self._followed:
                self._followed.add((number, type(cause)))
                self._tests_reached += number < len(record.tests) and number not in self.reached
                self.reached.setdefault(number, Cause(*cause))
                if record.dependents[number] in record.dependencies:
                    self.group(record.dependencies[record.dependents[number]], cause)
                self._on_reaching(record.dependents[number], cause)
