"""The pytest plugin that runs in the job. PYTEST_DONT_REWRITE

It is one file for Python 3.9+ and pytest 7+, since it travels inside the step. With a plan.json beside it, it keeps
this shard's tests and records what ran. With --bk-dynamic-inventory, it lists every test with its marks.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
import time
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

HOME = Path(__file__).parent


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--bk-dynamic-inventory", metavar="FILE", help="write every test and its marks, for the audit")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    if config.getoption("bk_dynamic_inventory"):
        config.option.markexpr = config.option.keyword = ""
        config.pluginmanager.register(Inventory())
    elif (HOME / "plan.json").exists():
        controls_workers = getattr(config.option, "dist", "no") != "no" and getattr(config.option, "tx", None)
        if hasattr(config, "workerinput") or not controls_workers:  # xdist starts, and may restart, workers with them.
            hide_from_children()
        if not config.option.collectonly:
            config.pluginmanager.register(Shard(config))


def hide_from_children() -> None:
    """A pytest that a test starts must run all of its own tests."""
    ours = {"PYTEST_PLUGINS": (",", __name__), "PYTHONPATH": (":", str(HOME)), "PATH": (":", str(HOME / "bin"))}
    for name, (separator, item) in {**ours, "PYTEST_ADDOPTS": (" ", f"-p{__name__}")}.items():
        rest = separator.join(each for each in os.environ.pop(name, "").split(separator) if each != item)
        if rest:
            os.environ[name] = rest


def names_within_file(item: Any) -> list[str]:
    nodes = itertools.dropwhile(lambda node: not isinstance(node, pytest.File), item.listchain())
    return [node.name for node in nodes][1:] or [item.name]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_text(json.dumps(value), encoding="utf-8")
    partial.replace(path)


def owner(plan: dict[str, Any], path: str, name: str, rest: str) -> int:
    """The one shard that runs a test. It depends on the test's own name and on nothing else that was collected."""
    function, bracket, case = rest.partition("[")
    parts = path.split("/")
    suffixes = ("/".join(parts[start:]) for start in range(len(parts)))
    entry = next((plan["files"][key] for key in (name, *suffixes) if key in plan["files"]), None)
    hashed = f"{name}::{function}" if plan["hash_functions"] or isinstance(entry, dict) else name
    if isinstance(entry, dict):
        entry = entry.get(function)
    if isinstance(entry, dict):  # Ids that are not in the plan may differ between shards, so they all go to one.
        entry = entry.get(bracket + case, entry["*"])
    return int(zlib.crc32(hashed.encode(errors="replace")) % plan["count"] if entry is None else entry)


class Shard:
    def __init__(self, config: Any) -> None:
        self.plan = json.loads((HOME / "plan.json").read_text(encoding="utf-8"))
        self.job = dict(line.split("=", 1) for line in (HOME / "job").read_text(encoding="utf-8").splitlines())
        self.index, self.start = int(self.job["index"]), os.path.realpath(self.job["start"])
        self.worker = getattr(config, "workerinput", None)
        self.number = self.worker["bk_dynamic_session"] if self.worker else self.claim_number()
        self.paths: dict[Path, tuple[str, str]] = {}
        self.names: dict[Any, str] = {}
        self.ran: dict[str, list[Any]] = {}  # Test -> start, seconds, outcome.
        self.began = time.time()

    def claim_number(self) -> int:
        for number in itertools.count(1):
            try:
                (HOME / f"session-{number}").mkdir()
                break
            except FileExistsError:
                pass
        return number

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["bk_dynamic_session"] = self.number

    def locate(self, item: Any) -> tuple[str, str]:
        """The file's path, and its name in the repository. Neither holds the checkout's folder, which varies."""
        if item.path not in self.paths:
            path = os.path.join(os.path.realpath(item.path.parent), item.path.name)
            name = item.nodeid.partition("::")[0] or item.path.name
            if path.startswith(self.start.rstrip("/") + "/") and self.start != "/":
                path = name = os.path.relpath(path, self.start)
            for inside, outside in sorted(self.plan["container_paths"].items(), key=lambda pair: len(pair[0])):
                if str(item.path).startswith(inside.rstrip("/") + "/"):
                    name = os.path.normpath(os.path.join(outside, os.path.relpath(item.path, inside)))
            self.paths[item.path] = path, name
        return self.paths[item.path]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Generator[None, Any, None]:
        yield  # After -m, -k and every other plugin.
        mine: list[Any] = []
        others: list[Any] = []
        for item in items:
            (path, name), rest = self.locate(item), "::".join(names_within_file(item))
            self.names[item] = f"{name}::{rest}"
            (mine if owner(self.plan, path, name, rest) == self.index else others).append(item)
        write_json(HOME / f"session-{self.number}" / "collected.json", sorted(set(self.names.values())))
        if others:
            config.hook.pytest_deselected(items=others)
        items[:] = mine

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            outcome.get_result().bk_dynamic_test = self.names.get(item)  # xdist carries it to the controller.

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = getattr(report, "bk_dynamic_test", None)
        if name:
            entry = self.ran.setdefault(name, [getattr(report, "start", 0) or time.time(), 0.0, "passed"])
            entry[1] = round(entry[1] + report.duration, 4)
            if report.outcome in ("failed", "skipped") and entry[2] != "failed":
                entry[2] = report.outcome

    def pytest_report_header(self) -> str:
        return f"bk-dynamic: shard {self.index + 1} of {self.plan['count']}"

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self.worker:
            return
        listing = HOME / f"session-{self.number}" / "collected.json"
        collected = json.loads(listing.read_text(encoding="utf-8")) if listing.exists() else []
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and collected:
            session.exitstatus = pytest.ExitCode.OK  # They all belong to other shards.
        elif session.exitstatus == pytest.ExitCode.OK and not listing.exists():
            print("\nbk-dynamic: the workers ran without the sharding plugin, so every test ran", file=sys.stderr)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        record = {
            "format": "bk-dynamic-shard",
            "version": 1,
            **{name: self.job[name] for name in ("build", "job")},
            **{name: self.plan[name] for name in ("step", "count")},
            "index": self.index,
            "attempt": int(self.job["attempt"]),
            "job_began": (HOME / "job").stat().st_mtime,
            "began": self.began,
            "ended": time.time(),
            "status": int(session.exitstatus),
            "collected": collected,
            "ran": self.ran,
        }
        name = f"{self.plan['name']}-{self.index}-{self.job['attempt']}-{self.number}.json"
        try:
            write_json(Path(self.job["records"]) / name, record)
        except OSError as error:
            print(f"\nbk-dynamic: this shard's times are not recorded: {error}", file=sys.stderr)


class Inventory:
    def pytest_collection_finish(self, session: Any) -> None:
        start = session.config.rootpath
        root = next((folder for folder in (start, *start.parents) if (folder / ".buildkite").is_dir()), None)
        files: dict[Path, Any] = {}
        for item in session.items:
            if item.path not in files:
                content = item.path.read_bytes().replace(b"\r\n", b"\n")
                files[item.path] = {"sha256": hashlib.sha256(content).hexdigest(), "tests": {}}
            marks = sorted({mark.name for mark in item.iter_markers()})
            files[item.path]["tests"]["::".join(names_within_file(item))] = marks
        named = {os.path.relpath(path, root) if root else str(path): entry for path, entry in files.items()}
        target = session.config.invocation_params.dir / session.config.getoption("bk_dynamic_inventory")
        write_json(target, {"format": "bk-dynamic-inventory", "version": 1, "files": named})
