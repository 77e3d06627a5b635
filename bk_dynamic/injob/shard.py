"""The pytest plugin of a sharded job: it keeps this shard's tests, and records them. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .items import Items, file_name
from .job import HOME, Job, end_turn, hide_from_children, take_turn
from .journal import FORMAT, VERSION, Clock, Journal, first_lines
from .laptop import laptop_command
from .masking import Mask
from .recorder import Recorder
from .retries import earlier_runs, left_out, passed_before
from .shared_setup import SharedSetup
from .ties import bundles

_START = pytest.StashKey["Start"]()


class Start:
    """What has to happen before any conftest.py is read, since one may copy the environment or stop the clock."""

    def __init__(self, config: Any, parser: Any) -> None:
        self.parser, self.clock, self.mask = parser, Clock(), Mask(os.environ)
        self.time, self.armed = self.clock.now(), hide_from_children(__name__)
        self.outermost = take_turn()
        if self.outermost:
            config.add_cleanup(end_turn)
        self.reuse = None
        if (HOME / "places").exists() and (self.outermost or _is_worker()):  # Only `reuse: tests` writes it.
            from .recording.reuse import Reuse

            self.reuse = Reuse()


def _is_worker() -> bool:
    """Whether this is xdist's worker. A pytest that a test starts inherits xdist's variable, but not its command."""
    return "PYTEST_XDIST_WORKER" in os.environ and "sys.stdin.readline()" in getattr(sys, "orig_argv", [""])[-1]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, parser: Any) -> None:
    early_config.stash[_START] = Start(early_config, parser)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    start, worker = config.stash[_START], getattr(config, "workerinput", None)
    ours = start.outermost if worker is None else "bk_dynamic_session" in worker
    if ours and not config.option.collectonly:  # A pytest that a test starts runs all of its own tests.
        config.pluginmanager.register(Shard(config, Job(), start))


class Shard:
    """One of the step's pytest commands. Under xdist, the controller opens and ends it, and the workers do the rest."""

    def __init__(self, config: Any, job: Job, start: Start) -> None:
        self.config, self.job, self.start = config, job, start
        self.worker = getattr(config, "workerinput", None)
        self.arguments = [str(word) for word in config.invocation_params.args]
        if self.worker:
            self.number, self.command = self.worker["bk_dynamic_session"]
        else:
            self.command = job.command_id(config.invocation_params.dir, self.arguments)
            self.number = job.open_session(self.command)
        self.folder, self.after = job.session_folder(self.number), job.runs_before(self.number, self.command)
        self.journal = Journal(job.record_path(self.number, ".jsonl"))
        config.add_cleanup(self.journal.close)
        self.broken: dict[str, str] = {}  # Each file that could not be collected, and why.
        self.announced = False
        if start.reuse:
            start.reuse.attach(config, job, self.number, self.arguments)
        if not self.worker:
            self._begin()

    def _begin(self) -> None:
        job, option = self.job, self.config.option
        self.journal.write(
            format=FORMAT, version=VERSION, build=job.build, job=job.id, step=job.plan["step"],
            count=job.plan["count"], index=job.index, attempt=job.attempt, job_began=job.began,
            command=self.command, after=self.after, began=self.start.time,
            **({"reuse_as": self.start.reuse.command} if self.start.reuse else {}),
        )  # fmt: skip
        if getattr(option, "dist", "no") != "no" and getattr(option, "tx", None):
            os.environ.update(self.start.armed)  # xdist starts, and may restart, its workers with these.

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput.update(bk_dynamic_session=[self.number, self.command], bk_dynamic_arguments=self.arguments)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and outcome.get_result().failed:
            text = self.start.mask(outcome.get_result().longreprtext)
            errors = "\n".join(line[1:].strip() for line in text.splitlines() if line.startswith("E "))
            self.broken[file_name(self.job, collector)] = first_lines(errors or text)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        yield  # After -m, -k and every other plugin.
        job, read = self.job, Items(self.job, items, self.start.mask)
        tests = {item: each.test for item, each in read.found.items()}
        everyone = bundles(job.plan, list(read.found.values()), read.source_ties)
        shards = {test.id: bundle.shard for bundle in everyone for test in bundle.tests}
        passed = passed_before(earlier_runs(job), job.attempt, self.command, self.after)
        mine = [bundle for bundle in everyone if bundle.shard == job.index]
        done = left_out(mine, passed, job.plan["positional"], read.source_ties)
        reused: set[str] = set()
        if self.start.reuse:
            spared = self.start.reuse.collected({item: test.id for item, test in tests.items()}, job.plan["reuse"])
            reused = left_out(mine, spared, job.plan["positional"], read.source_ties) - done
        resting = done if job.plan.get("reuse", {}).get("shadow") else done | reused
        kept = {item: t.id for item, t in tests.items() if shards[t.id] == job.index and t.id not in resting}
        if others := [item for item in items if item not in kept]:
            self.config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item in kept]
        shared = SharedSetup(self.start.clock, tests)
        self.config.pluginmanager.register(shared)
        self.config.pluginmanager.register(Recorder(self.journal, self.start.clock, self.start.mask, kept, shared))
        if self._is_first_to_collect():
            collected = {test.id: shards[test.id] for test in tests.values()}  # In the order in which they would run.
            self.journal.write(
                collected=collected, left_out=sorted(done), broken=list(self.broken), why_broken=self.broken,
                at=self.start.clock.now(), **({"reused": sorted(reused)} if reused else {}),
            )  # fmt: skip
            line = self._describe([tests[item] for item in kept], [tests[item] for item in others], done, resting)
            (self.folder / "collected" / "line").write_text(line, encoding="utf-8", errors="replace")

    def _is_first_to_collect(self) -> bool:
        try:
            (self.folder / "collected").mkdir()
        except FileExistsError:
            return False
        return True

    def _describe(self, mine: list[Any], others: list[Any], done: set[str], resting: set[str]) -> str:
        """Return the line for the job's log, or empty text if the command selects no test at all."""
        job, total = self.job, len(mine) + len(others)
        line = f"bk-dynamic: shard {job.index + 1} of {job.plan['count']} runs {len(mine)} of {total} tests"
        line += f"; {len(done)} passed in an earlier attempt" if done else ""
        line += f"; nothing that {len(resting - done)} touched has changed" if resting - done else ""
        line += f"; other shards run {len(others) - len(resting)}" if len(others) > len(resting) else ""
        if mine:
            listing = job.record_path(self.number, ".txt")
            line += ". On a laptop: " + laptop_command(job, self.config, self.start.parser, mine, others, listing)
        return line if total else ""

    def _line(self) -> str | None:
        path = self.folder / "collected" / "line"
        return path.read_text(encoding="utf-8") if path.exists() else None

    def pytest_collection_finish(self) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and not (self.worker or self.announced) and (line := self._line()):
            self.announced = True
            terminal.write_line(line)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self.pytest_collection_finish()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self.worker:
            return
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._line():
            session.exitstatus = pytest.ExitCode.OK  # They all belong to other shards.
        elif session.exitstatus == pytest.ExitCode.OK and self._line() is None:
            print("\nbk-dynamic: the workers ran without the sharding plugin, so every test ran", file=sys.stderr)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if session.exitstatus == pytest.ExitCode.OK:
            (self.folder / "passed").touch()
        self.journal.write(status=int(session.exitstatus), at=self.start.clock.now())
