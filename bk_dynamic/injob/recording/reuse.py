"""What the sharding plugin calls under `reuse: tests`. A job that only leaves tests out gets no recorder."""

from __future__ import annotations

import hashlib
import os
import platform
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..job import HOME, Job
from .skip_list import listed


class Reuse:
    """Starts recording before any conftest.py is read. After a fault there is no record, so all runs next time."""

    def __init__(self) -> None:
        self._process: Any = None
        self._touches: Any = None
        self.command = ""
        self._env = dict(
            os.environ
        )  # As the command set it: the recorder adds to PYTHONPATH, and so may a conftest.py.
        if (HOME / "touches").exists():
            from .plugin import begin

            self._process = begin()

    def attach(self, config: Any, job: Job, session: int, arguments: Sequence[str]) -> None:
        named = job.session_folder(session) / "reuse"
        if not hasattr(config, "workerinput"):
            named.write_text(_lasting_name(job, session, config.invocation_params.dir, arguments, self._env))
        self.command = command = named.read_text()
        if self._process:
            from .plugin import Recording

            with suppress(Exception):
                self._touches = Recording(self._process, config, command)
                config.pluginmanager.register(self._touches)

    def collected(self, names: Mapping[Any, str], plan: Mapping[str, Any]) -> set[str]:
        """Return the tests that the planner found no need to run."""
        if self._touches:
            self._touches.collected(names)
        same_python = plan["python"] == platform.python_version()
        return listed(plan["leave"], self.command, names.values()) if same_python else set()


def _lasting_name(job: Job, session: int, folder: Path, arguments: Sequence[str], env: Mapping[str, str]) -> str:
    """Name a pytest command in the same way in every build.

    A variable that is worked out may differ, as an image's does, and is left out. So two commands may look alike, and
    are then told apart by their order.
    """
    written = [f"{name}={env[name]}" for name, values in job.plan["literals"].items() if env.get(name) in values]
    text = "\0".join([sys.executable, str(folder), *arguments, *written])
    commit = env.get("BUILDKITE_COMMIT", "")
    for varying in filter(None, (job.start, job.id, job.build, commit if len(commit) >= 40 else "")):
        text = text.replace(varying, "")
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    earlier = (job.session_folder(number) / "reuse" for number in range(1, session))
    return f"{digest}-{sum(each.exists() and each.read_text().startswith(digest) for each in earlier)}"
