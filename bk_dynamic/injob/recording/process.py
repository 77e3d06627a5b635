"""Starts recording in a process, and follows its files, threads and children through an audit hook."""

from __future__ import annotations

import os
import sys

from .log import BEGAN, FIXTURE, LISTED, PROCESS, READ, SPAWNED, THREAD, Log, label
from .places import Places, asked_by_a_tool
from .tracer import Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
SITE = f"{HOME}/site"  # On PYTHONPATH, with startup.py as its sitecustomize.py.
UNDER = "BK_DYNAMIC_UNDER"  # The folder in which the children of a pytest leave their process ids.
_READS = ("open", "sqlite3.connect", "ctypes.dlopen", "os.link", "os.rename")
_LISTS = ("os.listdir", "os.scandir")
_SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")
_THREADS = ("_thread.start_new_thread", "_thread.start_joinable_thread")
_PRIME = 18446744073709551557
_current: list[Process] = []


def this_process() -> Process:
    """Raises an error if nothing can be recorded."""
    if not _current:
        _current.append(Process())
    return _current[0]


class Process:
    def __init__(self) -> None:
        with open(f"{HOME}/touches", encoding="utf-8") as file:
            log, start, packages, *roots = file.read().splitlines()
        folders = {os.path.realpath(start): "", **dict(root.split("\t") for root in roots if root)}
        self.log = Log(log)
        self.tracer = Tracer(self.log, Places(folders, set(packages.split("/")) - {""}))
        self.tracer.spawned = self._spawned
        self.under = os.environ.get(UNDER, "")
        self.loose_threads: list[tuple[Any, str]] = []  # With their dependents. No wider fixture started them.
        self._counter = iter(range(1 << 62))
        self._pid, self._ppid, self._mkdir = os.getpid, os.getppid, os.mkdir  # Tests mock them.
        self._handlers: dict[str, Any] = {
            **dict.fromkeys(_READS + _LISTS, self._file),
            **dict.fromkeys(_SPAWNS, self._program),
            **dict.fromkeys(_THREADS, self._thread),
        }
        self.tracer.calls.listen()
        sys.addaudithook(self._hook())
        os.register_at_fork(after_in_child=self._forked)
        words = sys.orig_argv  # type: ignore[attr-defined,unused-ignore]
        self._announce(_command(["python", *words[1:]]), _command(words[1:]))

    def _announce(self, *commands: str) -> None:
        """With the commands that may have started it: Python's own, or that of a script."""
        self.log.write(BEGAN, str(self._pid()), str(self._ppid()), "under" if self.under else "step", *commands)
        if self.under:
            try:  # noqa: SIM105
                self._mkdir(f"{self.under}/{self._pid()}-{self.log.process}")
            except OSError:
                pass

    def _hook(self) -> Any:
        handlers, fault = self._handlers, self.tracer.fault

        def hook(event: str, arguments: tuple[Any, ...]) -> None:  # Python calls it very often.
            if event in handlers:
                try:
                    handlers[event](event, arguments, sys._getframe().f_back)
                except Exception:
                    fault()

        return hook

    def _file(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        given = "." if arguments[0] is None and event in _LISTS else arguments[0]
        if frame is None or given is None or isinstance(given, int) or given == self.log.path:
            return
        if event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY:
            return
        path = os.fsdecode(given)
        importing = frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport"))
        loading = event in _LISTS or (frame.f_back and frame.f_back.f_code.co_name == "get_code")
        if (importing and loading) or "__pycache__" in path:
            return
        if not asked_by_a_tool(frame):
            kind = LISTED if event in _LISTS else READ
            self.tracer.touch(frame, [label(kind, name) for name in self.tracer.places.names(path)])

    def _program(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "os.posix_spawn" and frame.f_code.co_filename.endswith("/subprocess.py"):
            return
        words = ["sh", "-c", arguments[0]] if event == "os.system" else arguments[1]
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        self._spawned(frame, [os.fsdecode(word) for word in words])

    def _spawned(self, frame: FrameType, words: list[str]) -> None:
        """It counts as a program that we cannot see into, unless a Python soon says that this command started it."""
        child = f"{self.log.process}-{next(self._counter)}"
        self.tracer.touch(frame, [label(PROCESS, child)])
        # A fork server goes on to work for tests that know nothing of the fixture that started it.
        shared = "multiprocessing.forkserver" in " ".join(words)
        program = label(words[0].rpartition("/")[2])
        self.log.write(SPAWNED, str(self._pid()), _command(words), child, program, "shared" * shared)

    def _thread(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        thread = getattr(arguments[0], "__self__", None)
        if hasattr(thread, "is_alive") and not self.log.at_once:
            dependent = label(THREAD, f"{self.log.process}-{next(self._counter)}")
            self.tracer.touch(frame, [dependent])
            self.tracer.starting[id(thread)] = dependent
            if not self.tracer.base.startswith(FIXTURE):
                self.loose_threads.append((thread, dependent))
            self.tracer.switch(self.tracer.base)

    def _forked(self) -> None:
        try:
            dependents = self.tracer.dependents(sys._getframe())
            self.log.begin()
            self.tracer.threads.clear()
            self.tracer.switch(label(PROCESS, self.log.process))
            for dependent in dependents:
                self.log.touch(dependent, self.tracer.base)
            if self.under:
                self._mkdir(f"{self.under}/{self._pid()}-{self.log.process}")
        except Exception:
            self.tracer.fault()


def _command(words: list[str]) -> str:
    """A digest, since arguments may be secret."""
    name = words[0].rpartition("/")[2] if words else ""
    text = "\0".join(["python" if name.startswith("python") else name, *words[1:]])
    return str(int.from_bytes(text.encode("utf-8", "replace"), "big") % _PRIME)
