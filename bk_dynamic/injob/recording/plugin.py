"""Tells the tracer which test, fixture or file pytest is busy with. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import platform
import posixpath
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import pytest

from ..recorder import result_of
from . import log
from .log import label
from .process import HOME, SITE, UNDER, Process, this_process
from .tracer import BETWEEN_FILES


def begin() -> Process | None:
    """Start to tell tests apart. None if this Python cannot record."""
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
        """Log all of the command's tests, also those that other shards run."""
        self._names = names
        collectors = self._config.pluginmanager.hook.pytest_collect_file.get_hookimpls()
        any_module = any(not str(each.function.__module__).startswith("_pytest.") for each in collectors)
        found = {"tests": list(names.values()), "patterns": ["*.py"] if any_module else []}
        self._log.write(log.COLLECTED, self._command, json.dumps(found))
        measurer = getattr(sys.modules.get("coverage"), "Coverage", None)
        if measurer and measurer.current():
            self._log.touch(log.SESSION, log.COVERAGE)

    def _settings(self) -> dict[str, Any]:
        config, folder = self._config, self._config.invocation_params.dir
        for name in self._places(config.inipath) if config.inipath else ():
            self._log.touch(log.SESSION, label(log.SETTINGS, name))
        targets = [name for word in config.args for name in self._places(folder / str(word).partition("::")[0])]
        patterns = [*config.getini("python_files"), *(["*.py"] if config.getoption("doctestmodules", False) else [])]
        targets = ["."] if config.getoption("pyargs", False) else list(map(self._log.hide, targets))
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

    @contextmanager
    def _adopting_children(self, dependent: str) -> Iterator[None]:
        """Give a dependent the Pythons that begin meanwhile. One that a fork server makes is no child of ours."""
        before = set(self._listdir(self._process.under))
        yield
        for name in set(self._listdir(self._process.under)) - before:
            self._log.touch(dependent, label(log.PROCESS, name.partition("-")[2]))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        with self._working_for(BETWEEN_FILES):
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        files = self._places(collector.path) if collector.getparent(pytest.File) else []
        dependent = label(log.COLLECT, files[0]) if files else BETWEEN_FILES
        is_imported = files and files[0].endswith(".py") and collector.getparent(pytest.Module)
        with self._working_for(dependent), self._adopting_children(dependent) if files else nullcontext():
            for file in files:
                self._log.touch(dependent, label(log.IMPORT if is_imported else log.READ, file))
                while file := posixpath.dirname(file):
                    self._log.touch(dependent, label(log.IMPORT, f"{file}/conftest.py"))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        dependent = label(log.FIXTURE, fixturedef.baseid, fixturedef.argname)
        self._fixtures.setdefault(fixturedef.argname, set()).add(fixturedef.baseid)
        self._log.touch(self._tracer.base, dependent)
        with self._working_for(dependent), self._adopting_children(dependent):
            result = yield
        with suppress(Exception):
            if result.excinfo is None and self._tracer.files.get(fixturedef.func.__globals__["__file__"]):
                self._tracer.shared.hold(dependent, {"": result.get_result()}, "")
        # The last finalizer to be added is the first to run.
        fixturedef.addfinalizer(lambda: self._before.setdefault(fixturedef, self._tracer.switch(dependent)))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._before:
            self._tracer.shared.release(self._tracer.base)
            self._tracer.switch(self._before.pop(fixturedef))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name = label(self._names.get(item) or self._log.hide(item.nodeid))
        dependent, self._outcome, start = label(log.TEST, self._command, name), "", self._clock()
        threads = self._process.loose_threads
        threads[:] = [(thread, its) for thread, its in threads if thread.is_alive()]
        with self._working_for(dependent):
            self._note_what_earlier_tests_left(dependent)
            result = yield
            if self._outcome == "skipped" and _is_marked_to_skip(item):
                self._outcome = "marked"
        with suppress(Exception):  # Without its last line, the test has no row.
            self._link(item, dependent)
            outcome = self._outcome if result.excinfo is None and self._tracer.calls.listening else ""
            seconds = f"{self._clock() - start:.4f}"
            self._log.write(log.RAN, self._command, name, outcome or "unfinished", seconds, *self._children())
            self._log.forget()

    def _note_what_earlier_tests_left(self, test: str) -> None:
        try:
            self._tracer.shared.look()
            for socket in self._process.sockets.still_connected():
                self._log.touch(test, socket)
        except Exception:
            self._tracer.fault()

    def pytest_runtest_logreport(self, report: Any) -> None:
        failed_as_expected = report.when == "call" and report.skipped and hasattr(report, "wasxfail")
        result = {} if failed_as_expected else result_of(report, self._outcome)
        if self._outcome != "failed":  # A test that passes only when it is run again has not earned a rest.
            passed = "passed" if report.when == "call" and not self._outcome else self._outcome
            self._outcome = "failed" if result.get("reran") else result.get("outcome", passed)

    def _link(self, item: Any, dependent: str) -> None:
        for each in [label(log.COLLECT, file) for file in self._places(item.path)[:1]] or [log.FAULT]:
            self._log.touch(dependent, each)
        for _, thread in self._process.loose_threads:
            self._log.touch(dependent, thread)
        requested, self._tracer.libraries.requested = self._tracer.libraries.requested, []
        for asker, name in [*requested, *((dependent, name) for name in getattr(item, "fixturenames", ()))]:
            for place in self._fixtures.get(name, ()):
                if item.nodeid.startswith(place) or place == ".":
                    self._log.touch(asker, label(log.FIXTURE, place, name))

    def _children(self) -> list[str]:
        """List the Pythons that lived during this test, whichever test started them."""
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


def _is_marked_to_skip(item: Any) -> bool:
    """Say whether a mark or unittest's decorator skips a test. One that skips itself may not do so the next time."""
    try:
        owners = (getattr(item, "obj", None), getattr(item, "cls", None))
        if item.get_closest_marker("skip") or any(getattr(each, "__unittest_skip__", False) for each in owners):
            return True
        conditions = (c for mark in item.iter_markers("skipif") for c in mark.args or [mark.kwargs.get("condition")])
        space = {"os": os, "sys": sys, "platform": platform, "config": item.config, **vars(item.module)}
        return any(eval(each, space) if isinstance(each, str) else each for each in conditions)  # As pytest did.
    except Exception:
        return False
