"""What the prelude left for the plugin in this package's parent folder, and this pytest's place in the job."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import itertools
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HOME = Path(__file__).parents[1]
_held: list[int] = []  # The lock's descriptor, while this process runs one of the step's own pytest commands.


class Job:
    def __init__(self, home: Path = HOME) -> None:
        settings = dict(line.split("=", 1) for line in (home / "job").read_text(encoding="utf-8").splitlines())
        self.home, self.began = home, (home / "job").stat().st_mtime
        self.plan: dict[str, Any] = json.loads((home / "plan.json").read_text(encoding="utf-8"))
        self.build, self.id, self.records = settings["build"], settings["job"], Path(settings["records"])
        self.index, self.attempt = int(settings["index"]), int(settings["attempt"])
        self.start = os.path.realpath(settings["start"])

    def in_repository(self, path: Path) -> str | None:
        """Return the repository's name for a path, without the checkout's folder, which varies by agent."""
        for inside, outside in sorted(self.plan["container_paths"].items(), key=lambda pair: -len(pair[0])):
            if f"{path}/".startswith(inside.rstrip("/") + "/"):
                return os.path.normpath(os.path.join(outside, os.path.relpath(path, inside)))
        return self.from_start(path)

    def from_start(self, path: Path) -> str | None:
        real = os.path.join(os.path.realpath(path.parent), path.name)
        return os.path.relpath(real, self.start) if f"{real}/".startswith(self.start + "/") else None

    def command_id(self, folder: Path, arguments: Sequence[str]) -> str:
        """Return an id that is equal for the same command in any shard or attempt. A hash leaks no secret."""
        values = [f"{name}={os.environ.get(name)}" for name in self.plan["variables"]]
        text = "\0".join([sys.executable, str(folder), *arguments, *values])
        for varying in filter(None, (self.start, self.id)):
            text = text.replace(varying, "")
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def session_folder(self, number: int) -> Path:
        return self.home / f"session-{number}"

    def open_session(self, command: str) -> int:
        """Number this pytest run, from 1, and make its folder. The step's last command counts those."""
        number = next(number for number in itertools.count(1) if not self.session_folder(number).exists())
        (self.session_folder(number) / command).mkdir(parents=True)
        return number

    def runs_before(self, number: int, command: str) -> list[bool]:
        """Whether each earlier run of this command in this job passed, as in a retry loop."""
        folders = map(self.session_folder, range(1, number))
        return [(folder / "passed").exists() for folder in folders if (folder / command).exists()]

    def record_path(self, number: int, suffix: str) -> Path:
        """Return a path for a record. It holds the job's start, in case a container is not told its attempt."""
        return self.records / f"{self.plan['name']}-{self.index}-{self.attempt}-{self.began:.0f}-{number}{suffix}"


def take_turn() -> bool:
    """Take the job's lock. False if one of the step's pytest commands has it, so that a test must have started this."""
    if _held:
        return False
    descriptor = os.open(HOME / "lock", os.O_CREAT | os.O_WRONLY, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Unlike flock, a forked child does not keep it.
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            os.close(descriptor)
            return False
    _held.append(descriptor)
    return True


def end_turn() -> None:
    os.close(_held.pop())


def hide_from_children(plugin: str) -> dict[str, str]:
    """Take the plugin out of the environment, and return the variables as they were."""
    ours = [
        ("PYTEST_PLUGINS", ",", plugin),
        ("PYTEST_ADDOPTS", " ", f"-p{plugin}"),
        ("PYTHONPATH", ":", str(HOME)),
        ("PATH", ":", str(HOME / "bin")),
    ]
    before = {name: os.environ[name] for name, _, _ in ours if name in os.environ}
    for name, separator, item in ours:
        rest = separator.join(each for each in os.environ.pop(name, "").split(separator) if each != item)
        if rest:
            os.environ[name] = rest
    return before
