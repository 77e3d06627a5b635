"""Tells the tracer which test, fixture or file pytest is busy with. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import platform
import posixpath
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pytest

from ..recorder import result_of
from . import log
from .log import label
from .process import HOME, SITE, UNDER, Process, this_process
from .tracer import BETWEEN_FILES


def begin() -> Process | None:
    """None if this Python cannot record."""
    try:
        process = this_process()
        process.tracer.tell_tests_apart()
        process.log.touch(log.SESSION, process.tracer.switch(log.SESSION))
        process.log.touch(log.SESSION, BETWEEN_FILES)
        process.under = os.environ[UNDER] = f"{HOME}/under-{process.log.process}"
        os.mkdir(process.under)
        if SITE not in (paths := os.environ.get("PYTHONPATH", "")).split(":"):
            os.environ["PYTHONPATH"] = f"{paths}:{SITE}" if paths else SITE
        for module in list(sys.modules.values()):  # We did not see what these did when they were imported.
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                for name in process.tracer.places.names(file):
                    process.log.touch(log.SESSION, label(log.READ, name))
    except Exception:
        return None
    return process


class Recording:
    def __init__(self, process: Process, config: Any, command: str) -> None:
        self._process, self._tracer, self._log = process, process.tracer, process.log
        self._config, self._command = config, command
        self._names: Mapping[Any, str] = {}
        self._fixtures: dict[str, set[str]] = {}  # The name of each wider fixture, and where it is defined.
        self._before: dict[Any, str] = {}  # The dependents that were at work when these fixtures began to end.
        self._outcome = "passed"
        # Taken now, since a test may mock them.
        self._clock, self._listdir, self._rmdir, self._kill = time.perf_counter, os.listdir, os.rmdir, os.kill
        self._log.write(log.COLLECTED, command, json.dumps(self._settings()))

    def collected(self, names: Mapping[Any, str]) -> None:
        """All of the command's tests, also those that other shards run or that are left out."""
        self._names = names
        self._log.write(log.COLLECTED, self._command, json.dumps({"tests": list(names.values())}))

    def _settings(self) -> dict[str, Any]:
        config, folder = self._config, self._config.invocation_params.dir
        for name in self._places(config.inipath) if config.inipath else ():
            self._log.touch(log.SESSION, label(log.READ, name))
        targets = [name for word in config.args for name in self._places(folder / str(word).partition("::")[0])]
        patterns = [*config.getini("python_files"), *(["*.py"] if config.getoption("doctestmodules", False) else [])]
        targets = ["."] if config.getoption("pyargs", False) else targets
        return {"python": platform.python_version(), "targets": targets, "patterns": patterns}

    def _places(self, path: Any) -> list[str]:
        return self._tracer.places.names(str(path))

    @contextmanager
    def _working_for(self, dependent: str) -> Iterator[None]:
        before = self._tracer.switch(dependent)
        try:
            yield
        finally:
            self._tracer.switch(before)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        with self._working_for(BETWEEN_FILES):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        files = self._places(collector.path) if collector.getparent(pytest.File) else []
        with self._working_for(label(log.COLLECT, files[0]) if files else BETWEEN_FILES):
            for file in files:
                self._log.touch(self._tracer.base, label(log.IMPORT if file.endswith(".py") else log.READ, file))
                while file := posixpath.dirname(file):
                    self._log.touch(self._tracer.base, label(log.IMPORT, f"{file}/conftest.py"))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        dependent = label(log.FIXTURE, fixturedef.baseid, fixturedef.argname)
        self._fixtures.setdefault(fixturedef.argname, set()).add(fixturedef.baseid)
        self._log.touch(self._tracer.base, dependent)
        with self._working_for(dependent):
            yield
        # The last finalizer to be added is the first to run.
        fixturedef.addfinalizer(lambda: self._before.setdefault(fixturedef, self._tracer.switch(dependent)))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._before:
            self._tracer.switch(self._before.pop(fixturedef))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name = label(self._names.get(item, item.nodeid))
        dependent, self._outcome, start = label(log.TEST, self._command, name), "", self._clock()
        threads = self._process.loose_threads
        threads[:] = [(thread, its) for thread, its in threads if thread.is_alive()]
        with self._working_for(dependent):
            result = yield
        with suppress(Exception):  # Without its last line, the test has no row.
            self._link(item, dependent)
            outcome = self._outcome if result.excinfo is None and self._tracer.calls.listening else ""
            seconds = f"{self._clock() - start:.4f}"
            self._log.write(log.RAN, self._command, name, outcome or "unfinished", seconds, *self._children())
            self._log.forget()

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = result_of(report, self._outcome)
        if self._outcome != "failed":  # A test that passes only when it is run again has not earned a rest.
            passed = "passed" if report.when == "call" and not self._outcome else self._outcome
            self._outcome = "failed" if result.get("reran") else result.get("outcome", passed)

    def _link(self, item: Any, dependent: str) -> None:
        for each in [label(log.COLLECT, file) for file in self._places(item.path)[:1]] or [log.FAULT]:
            self._log.touch(dependent, each)
        for _, thread in self._process.loose_threads:
            self._log.touch(dependent, thread)
        requested, self._tracer.requested = self._tracer.requested, []
        for asker, name in [*requested, *((dependent, name) for name in getattr(item, "fixturenames", ()))]:
            for place in self._fixtures.get(name, ()):
                if item.nodeid.startswith(place) or place == ".":
                    self._log.touch(asker, label(log.FIXTURE, place, name))

    def _children(self) -> list[str]:
        """The Pythons that lived during this test, whichever test started them."""
        found = []
        for name in self._listdir(self._process.under):
            pid, _, process = name.partition("-")
            found.append(process)
            try:
                self._kill(int(pid), 0)
            except ProcessLookupError:
                self._rmdir(f"{self._process.under}/{name}")
            except PermissionError:
                pass
        return found

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, None]:
        yield
        self._log.at_once = True  # For what runs from here to the end, after xdist may have stopped waiting.
        self._log.write(log.ENDED)
