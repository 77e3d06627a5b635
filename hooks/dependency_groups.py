"""The cache of installed dependencies: one folder for each group, Python and set of pins.

A folder is filled under a temporary name and renamed when it is whole, so a job that is killed leaves nothing that a
later job would use. It holds a list of its files, and is installed again if a cleaner or a person has removed one.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from dependency_installers import NotInstalledError, install

HOOKS = Path(__file__).parent
CORE = "core"
# The top-level module that asks for each group. .ci/pin says which packages a group holds.
GROUP_OF_MODULE = {
    **dict.fromkeys(("click", "markupsafe", "pydantic", "pydantic_core", "structlog", "yaml"), CORE),
    **dict.fromkeys(("tomli", "typing_extensions"), CORE),
    "pybuildkite": "rest",
    "opentelemetry": "otlp",
    "grpc": "grpc",
    "obstore": "bucket",
}
_CONTENTS = "contents.json"
_A_DAY = 24 * 3600
LOCK_SECONDS = 60


class InstallOnImport:
    """The last of Python's finders, so it is asked only for a module that is not there yet."""

    def __init__(self) -> None:
        self._failures: dict[str, NotInstalledError] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        group = GROUP_OF_MODULE.get(name)
        if group is None:
            return None
        if group not in self._failures:
            try:
                sys.path.append(str(installed(group)))
                return PathFinder.find_spec(name)
            except NotInstalledError as error:
                self._failures[group] = error
            except OSError as error:
                self._failures[group] = NotInstalledError(f"its dependencies could not be installed: {error}")
        raise self._failures[group]


def pins_of(group: str) -> Path:
    return HOOKS / ("requirements.txt" if group == CORE else f"requirements-{group}.txt")


def installed(group: str) -> Path:
    python = f"{sys.version} {os.path.realpath(sys.executable)} {sys.platform} {os.uname().machine}"
    digest = hashlib.sha256(os.fsencode(python) + pins_of(group).read_bytes()).hexdigest()
    folder = cache_folder() / f"{group}-{digest[:20]}"
    if not _is_whole(folder):
        with _locked(folder.parent):
            if not _is_whole(folder):  # The job that held the lock may have installed it.
                _say(f"installing its {group} dependencies in {folder}")
                _fill(folder, group)
    return folder


def cache_folder() -> Path:
    if given := os.environ.get("BK_DYNAMIC_CACHE"):
        Path(given).mkdir(parents=True, exist_ok=True)
        return Path(given).resolve()
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "bk-dynamic")
    for folder in (usual, Path(tempfile.gettempdir(), f"bk-dynamic-{os.getuid()}")):
        # Within the checkout a pull request could bring its own, and in /tmp another user could.
        if folder.resolve().is_relative_to(Path.cwd()) and Path(".git").exists():
            continue
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder.resolve()
    raise NotInstalledError("there is no folder to keep its dependencies in; set BK_DYNAMIC_CACHE to a writable one")


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _CONTENTS).read_bytes())
        return all(os.stat(f"{folder}/{name}").st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def _locked(cache: Path) -> Iterator[None]:
    """Wait for a turn to install, but not for ever. The lock ends with its process.

    It only saves work: without it, as on a file system that has no locks, two jobs install and the first is kept.
    """
    descriptor = os.open(cache, os.O_RDONLY)
    try:
        if _is_held_by_another(descriptor):
            _say(f"waiting up to {LOCK_SECONDS:g} s for another job that is installing in {cache}")
            ends = time.monotonic() + LOCK_SECONDS
            while _is_held_by_another(descriptor):
                if time.monotonic() > ends:
                    _say("that job still holds the lock, so this one goes on without it")
                    break
                time.sleep(0.1)
        yield
    finally:
        os.close(descriptor)


def _is_held_by_another(descriptor: int) -> bool:
    """Take the lock if it is free."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _say(text: str) -> None:
    print(f"bk-dynamic: {text}", file=sys.stderr, flush=True)


def _fill(folder: Path, group: str) -> None:
    for leftover in folder.parent.glob("building-*"):
        with contextlib.suppress(OSError):
            if time.time() - leftover.stat().st_mtime > _A_DAY:
                shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix="building-", dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        # A build can do without any other group, so it does not wait as long for one.
        new = install(pins_of(group), Path(scratch), seconds=900 if group == CORE else 120)
        sizes = {str(path.relative_to(new)): path.stat().st_size for path in new.rglob("*") if path.is_file()}
        (new / _CONTENTS).write_text(json.dumps(sizes))
        try:
            if folder.exists() and not _is_whole(folder):
                folder.rename(Path(scratch, "damaged"))
            new.rename(folder)
        except OSError:
            if not _is_whole(folder):
                raise
