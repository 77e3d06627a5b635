"""A pytest plugin that lists every test with its marks, for the audit: --bk-dynamic-inventory. PYTEST_DONT_REWRITE

It is one file for Python 3.9+ and pytest 7+, so that it can be copied into an image that lacks bk-dynamic.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--bk-dynamic-inventory", metavar="FILE", help="write every test and its marks, for the audit")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    if config.getoption("bk_dynamic_inventory"):
        config.option.markexpr = config.option.keyword = ""
        config.pluginmanager.register(Inventory())


def names_within_file(item: Any) -> list[str]:
    nodes = itertools.dropwhile(lambda node: not isinstance(node, pytest.File), item.listchain())
    return [node.name for node in nodes][1:] or [item.name]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_text(json.dumps(value), encoding="utf-8")
    partial.replace(path)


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
