"""What the sharding plugin calls under `reuse: tests`. A job that only leaves tests out gets no recorder."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..job import HOME
from .leaving import listed


class Reuse:
    """It is made before any conftest.py is read. After a fault nothing is recorded, so everything runs next time."""

    def __init__(self) -> None:
        self._process: Any = None
        self._touches: Any = None
        self._command = ""
        if (HOME / "touches").exists():
            from .plugin import begin

            self._process = begin()

    def attach(self, config: Any, command: str) -> None:
        self._command = command
        if self._process:
            from .plugin import Touches

            with suppress(Exception):
                self._touches = Touches(self._process, config, command)
                config.pluginmanager.register(self._touches)

    def collected(self, names: Mapping[Any, str], plan: Mapping[str, Any]) -> set[str]:
        """Returns those that the planner found no need to run."""
        if self._touches:
            self._touches.collected(names)
        same_python = plan["python"] == platform.python_version()
        return listed(plan["leave"], self._command, names.values()) if same_python else set()
