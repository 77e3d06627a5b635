"""Starts recording in a process, and follows its files, sockets, threads and children through an audit hook."""

from __future__ import annotations

import os
import sys

from .code import modules
from .digests import digest
from .log import BEGAN, FIXTURE, LISTED, PROCESS, READ, SPAWNED, THREAD, Log, label, named
from .places import Places
from .programs import program_names
from .servers import Sockets, owner_of
from .tracer import Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
SITE = f"{HOME}/site"  # On PYTHONPATH, with startup.py as its sitecustomize.py.
UNDER = "BK_DYNAMIC_UNDER"  # The folder in which the children of a pytest leave their process ids.
_OPENS = ("open", "sqlite3.connect", "ctypes.dlopen")
_MOVES = ("os.link", "os.rename")
_LISTS = ("os.listdir", "os.scandir")
_SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")
_THREADS = ("_thread.start_new_thread", "_thread.start_joinable_thread")
_LOOKS = "object.__getattr__"
_OF_A_FUNCTION = frozenset(["__code__", "__defaults__", "__kwdefaults__"])
_current: list[Process] = []


def this_process() -> Process:
    """Start recording, unless that has been done. Raises an error if nothing can be recorded."""
    if not _current:
        _current.append(Process())
    return _current[0]


class Process:
    def __init__(self) -> None:
        with open(f"{HOME}/touches", encoding="utf-8") as file:
            log, start, packages, *roots = file.read().splitlines()
        folders = {os.path.realpath(start): "", **dict(root.split("\t") for root in roots if root)}
        self.log, self._places = Log(log), Places(folders, set(packages.split("/")) - {""})
        self.tracer, self.sockets = Tracer(self.log, self._places), Sockets()
        self.tracer.libraries.spawned = self._spawned
        self.under = os.environ.get(UNDER, "")
        self.loose_threads: list[tuple[Any, str]] = []  # With their dependents. No wider fixture started them.
        self._counter = iter(range(1 << 62))
        self._pid, self._ppid, self._mkdir = os.getpid, os.getppid, os.mkdir  # Tests mock them.
        words = sys.orig_argv  # type: ignore[attr-defined,unused-ignore]
        self._is_a_fork_server = any("from multiprocessing.forkserver import" in word for word in words)
        # An installer reads every file of a package and starts compilers. Only the code that it runs counts.
        self._handlers = self._all_handlers() if self.under or not _is_an_installer(words) else {}
        self.tracer.listen()
        sys.addaudithook(self._hook())
        os.register_at_fork(after_in_child=self._forked)
        self._announce(_command(["python", *words[1:]]), _command(words[1:]))

    def _all_handlers(self) -> dict[str, Any]:
        return {
            **dict.fromkeys(_OPENS, self._opened),
            **dict.fromkeys(_MOVES, self._moved),
            **dict.fromkeys(_LISTS, self._listed),
            **dict.fromkeys(_SPAWNS, self._program),
            **dict.fromkeys(_THREADS, self._thread),
            **dict.fromkeys(("socket.connect", "socket.sendto"), self._connecting),
            "socket.bind": self._binding,
            "pickle.find_class": self._unpickling,
            _LOOKS: self._looking,
        }

    def _announce(self, *commands: str) -> None:
        """Log this process, with the commands that may have started it: Python's own, or that of a script."""
        self.log.write(BEGAN, str(self._pid()), str(self._ppid()), "under" if self.under else "step", *commands)
        if self.under:
            try:  # noqa: SIM105
                self._mkdir(f"{self.under}/{self._pid()}-{self.log.process}")
            except OSError:
                pass

    def _hook(self) -> Any:
        handlers, fault = self._handlers, self.tracer.fault

        def hook(event: str, arguments: tuple[Any, ...]) -> None:  # Python calls it very often.
            if event in handlers and (event != _LOOKS or arguments[1] in _OF_A_FUNCTION):
                try:
                    if frame := sys._getframe().f_back:
                        handlers[event](event, arguments, frame)
                except RecursionError:  # The test is about to get its own.
                    pass
                except Exception:
                    fault()

        return hook

    def _path(self, given: Any, frame: FrameType) -> str | None:
        """Return the path that an event names, or None if the event is no test's business."""
        if given is None or isinstance(given, int) or frame.f_globals.get("__package__") == __package__:
            return None
        path = os.fsdecode(given)
        return path if "__pycache__" not in path and self._places.asker(frame) else None

    def _opened(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if _reads_code(frame) or not (path := self._path(arguments[0], frame)):
            return
        flags = arguments[2] if event == "open" else os.O_RDWR if event == "sqlite3.connect" else os.O_RDONLY
        afresh = bool(flags & (os.O_TRUNC | os.O_EXCL))
        if flags & os.O_ACCMODE != os.O_WRONLY and not afresh:
            self._read(path, frame)
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self.tracer.disk.written(self._places.real(path), self.tracer.dependents(frame)[-1], afresh)

    def _moved(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if (old := self._path(arguments[0], frame)) and (new := self._path(arguments[1], frame)):
            self._read(old, frame)
            self.tracer.disk.written(self._places.real(new), self.tracer.dependents(frame)[-1], afresh=True)

    def _read(self, path: str, frame: FrameType) -> None:
        left = self.tracer.disk.read(self._places.real(path), self.tracer.dependents(frame)[-1])
        self.tracer.touch(frame, [*left, *(label(READ, name) for name in self._places.names(path))])

    def _listed(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if not _is_importing(frame) and (path := self._path("." if arguments[0] is None else arguments[0], frame)):
            self.tracer.touch(frame, [label(LISTED, name) for name in self._places.names(path)])

    def _looking(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        self.tracer.libraries.looked_into(arguments[0], arguments[1], frame)

    def _unpickling(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        self.tracer.touch(frame, [*modules(arguments[0]), *map(named, arguments[1].split("."))])

    def _binding(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Mark a socket as ours, by its touching itself. Its clients depend on the process or fixture behind it."""
        own, *port = self.sockets.bound(*arguments)
        for each in (own, *port):
            self.log.touch(each, each)
        if self.tracer.base.startswith((PROCESS, FIXTURE)):
            self.log.touch(owner_of(own), self.tracer.base)

    def _connecting(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if self._places.asker(frame):
            reached = self.sockets.connecting(*arguments)
            self.tracer.touch(frame, [*reached, *map(owner_of, reached)])

    def _program(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "os.posix_spawn" and frame.f_code.co_filename.endswith("/subprocess.py"):
            return
        words = ["sh", "-c", arguments[0]] if event == "os.system" else arguments[1]
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        self._spawned(frame, [os.fsdecode(word) for word in words])

    def _spawned(self, frame: FrameType, words: list[str]) -> None:
        """Note a program that we cannot see into, unless a Python soon says that this command started it."""
        child = f"{self.log.process}-{next(self._counter)}"
        self.tracer.touch(frame, [label(PROCESS, child)])
        names = (label(self.log.hide(name)) for name in program_names(words, self._places))
        self.log.write(SPAWNED, str(self._pid()), _command(words), child, *names)

    def _thread(self, _: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        thread = getattr(arguments[0], "__self__", None)
        if hasattr(thread, "is_alive") and not self.log.at_once:
            dependent = label(THREAD, f"{self.log.process}-{next(self._counter)}")
            self.tracer.touch(frame, [dependent])
            self.tracer.libraries.starting[id(thread)] = dependent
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
                if self._is_a_fork_server:  # It outlives the test that started it, and forks for whoever asks.
                    self.log.touch(self.tracer.base, dependent)
                else:
                    self.log.touch(dependent, self.tracer.base)
            self._is_a_fork_server = False
            if self.under:
                self._mkdir(f"{self.under}/{self._pid()}-{self.log.process}")
        except Exception:
            self.tracer.fault()


def _is_importing(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport"))


def _reads_code(frame: FrameType) -> bool:
    """Say whether a file is opened to be imported, or for linecache. Both are noted in other ways."""
    caller = frame.f_back.f_code.co_name if frame.f_back else ""
    return (caller == "get_code" and _is_importing(frame)) or caller == "updatecache"


def _is_an_installer(words: list[str]) -> bool:
    names = {word.rpartition("/")[2] for word in words[:3]}
    by_name = not names.isdisjoint(["pip", "pip3", "setup.py", "build", "_in_process.py"])
    return by_name or "PIP_BUILD_TRACKER" in os.environ or "build_meta" in " ".join(words)


def _command(words: list[str]) -> str:
    """Return a digest of a command, since its arguments may be secret."""
    name = words[0].rpartition("/")[2] if words else ""
    return digest("\0".join(["python" if name.startswith("python") else name, *words[1:]]))
