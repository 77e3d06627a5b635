"""Times the fixtures that several tests share, since each shard that has one of them pays. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import Any

import pytest

from .journal import Clock
from .ownership import Test


class SharedSetup:
    """Keeps the seconds by group: the function, class or file that holds all of a fixture's tests.

    If they are in several files, the group is empty text, and every shard is planned with the time.
    """

    def __init__(self, clock: Clock, tests: Mapping[Any, Test]) -> None:
        """`tests` are all that were collected, also those of other shards."""
        self._clock, self._tests = clock, tests
        self._below: dict[Any, list[Any]] = {}
        for item in tests:
            for node in item.listchain()[:-1]:
                self._below.setdefault(node, []).append(item)
        self._seconds: dict[str, float] = {}
        self._depth = 0  # A fixture may ask for another while it is set up.
        self._teardowns: dict[Any, tuple[str, float]] = {}

    def take(self) -> dict[str, float]:
        """Return the seconds since the last call."""
        taken, self._seconds = self._seconds, {}
        return {group: round(seconds, 4) for group, seconds in taken.items() if seconds >= 0.001}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        group = None if fixturedef.scope == "function" or self._depth else self._group(fixturedef.argname, request)
        start = self._clock.now()
        self._depth += group is not None
        yield
        if group is not None:
            self._depth -= 1
            self._add(group, start)
            # Finalizers run last first, so this one runs before the fixture's own.
            fixturedef.addfinalizer(lambda: self._teardowns.update({fixturedef: (group, self._clock.now())}))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._teardowns:
            self._add(*self._teardowns.pop(fixturedef))

    def _add(self, group: str, start: float) -> None:
        self._seconds[group] = self._seconds.get(group, 0.0) + self._clock.now() - start

    def _group(self, fixture: str, request: Any) -> str | None:
        """Return None if at most one test uses this value of the fixture, so that the time is that test's own."""
        index = getattr(request, "param_index", 0)
        users = [
            self._tests[item]
            for item in self._below.get(request.node, ())
            if fixture in getattr(item, "fixturenames", ()) and _index_of(item, fixture, index) == index
        ]
        if len(users) < 2:
            return None
        paths = {(test.file, *test.function.split("::")) for test in users}
        first, last = min(paths), max(paths)
        common = next((n for n, (one, other) in enumerate(zip(first, last)) if one != other), len(first))
        return "::".join(first[:common])


def _index_of(item: Any, fixture: str, default: int) -> int:
    """Return which of a parametrized fixture's values a test takes."""
    return int(item.callspec.indices.get(fixture, default)) if hasattr(item, "callspec") else default
