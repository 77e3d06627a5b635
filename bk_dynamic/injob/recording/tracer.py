"""Notes each function that is entered, and for whom.

Python reports a function once and then runs it at full speed, until we ask to hear of it again. We ask
whenever the dependent changes. In a Python that a test starts the dependent never changes, so there we never ask.
"""

from __future__ import annotations

import os
from _thread import get_ident

from .calls import AFTER_RESTART, NEVER, NEXT_CALL, Calls, address
from .code import Code, Reader, absolute, code_behind, modules, names_in, reachable
from .log import AS_A_VALUE, COLLECT, FAULT, LOADED, MODULE, NAMED, PROCESS, READ, SESSION, TEST, Log, label
from .places import Places, asked_by_a_tool, is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

BETWEEN_FILES = label(SESSION, "collecting")
_MOST_RESTARTS = 12  # For one function that keeps its work, within one test.
# Above a frame of this package there is only pytest, and looking at each of its many frames would be most of our cost.
_CALLS_HOOKS = "pluggy"
# Functions of libraries whose arguments we look at, and how their files' names end.
_WATCHED = {
    "import_module": "importlib/__init__.py",
    "getlines": "linecache.py",
    "update_wrapper": "functools.py",
    "spawnv_passfds": "multiprocessing/util.py",
    "_bootstrap_inner": "threading.py",
    "getfixturevalue": "_pytest/fixtures.py",
}


class Tracer:
    def __init__(self, log: Log, places: Places) -> None:
        self.log, self.places = log, places
        self.base = label(PROCESS, log.process)  # The test, or whatever else pytest is busy with.
        self.threads: dict[int, str] = {}  # The dependent of each thread's work.
        self.starting: dict[int, str] = {}  # The same, by the id of a Thread that has not begun yet.
        self.requested: list[tuple[str, str]] = []  # Holders, each with a fixture that it asked for by name.
        self.spawned: Any = None  # Is told the arguments of a Python that multiprocessing starts.
        self._reader: Reader | None = None  # Only where tests run.
        self._files: dict[str, str | None] = {}  # Empty for a library; None for code from elsewhere.
        self._sources: dict[str, list[str]] = {}  # The template, the script or the link that code came from.
        self._codes: dict[int, Code] = {}
        self._holding: dict[int, set[int | None]] = {}  # By a module's globals, the lines of code that has a dependent.
        self._cached: dict[int, CodeType] = {}
        self._restarts: dict[str, int] = {}
        self._busy: list[Code] = []  # Those that used up their restarts.
        self._lately: dict[int, Code] = {}  # Entered since the dependent changed.
        self.calls = Calls(self._entered, self.fault)

    def tell_tests_apart(self) -> None:
        self.calls.expect_restarts()
        self._reader, self._codes, self.log.at_once = Reader(), {}, False

    def switch(self, base: str) -> str:
        """Returns the dependent before it."""
        for code in self._busy:  # We stopped telling what runs under it, so its names have to say.
            for each in reachable(code, list(self._lately.values())):
                self.log.touch(code.dependent, each)
        before, self.base, self._restarts, self._busy, self._lately = self.base, base, {}, [], {}
        self.calls.restart()
        return before

    def dependents(self, frame: FrameType | None) -> list[str]:
        """Those for whom the code in this frame works. The first is the nearest."""
        found = [self.threads[get_ident()], self.base] if get_ident() in self.threads else [self.base]
        while frame is not None and self._reader:
            # Reading `f_code` calls the audit hook, so a frame is first judged by its module and its line.
            space = frame.f_globals
            lines, calls_hooks = self._holding.get(address(space)), space.get("__package__") == _CALLS_HOOKS
            if calls_hooks or (lines and frame.f_lineno in lines):
                code = self._codes.get(address(frame.f_code))
                if code is None and calls_hooks:
                    break
                if code and code.dependent:
                    return [code.dependent] if code.is_module else [code.dependent, *found]
            frame = frame.f_back
        return found

    def touch(self, frame: FrameType | None, dependencies: list[str]) -> None:
        for dependent in self.dependents(frame) if dependencies else ():
            for each in dependencies:
                self.log.touch(dependent, each)

    def fault(self) -> None:
        """Whoever was at work will run again."""
        try:  # noqa: SIM105
            self.log.touch(self.base, FAULT)
        except Exception:
            pass

    def _entered(self, raw: CodeType, frame: FrameType, resumed: bool) -> int:
        """Returns when we must hear of it next."""
        path = raw.co_filename
        if path not in self._files:
            names = [] if path.startswith("<") else self.places.names(path)
            self._sources[path] = [label(READ, name) for name in names[path.endswith(".py") :]]
            self._files[path] = (
                names[0] if names and path.endswith(".py") else "" if is_library(path) and not names else None
            )
        file = self._files[path]
        if file != "":
            return NEXT_CALL if self._note(raw, file, frame, resumed) else AFTER_RESTART
        if not path.endswith(_WATCHED.get(raw.co_name, "\0")):
            return NEVER
        self._look(raw.co_name, frame)
        return NEXT_CALL

    def _note(self, raw: CodeType, file: str | None, frame: FrameType, resumed: bool) -> bool:
        """Returns whether we must hear of its next call too."""
        if sources := self._sources[raw.co_filename]:
            self.touch(frame, sources)
        package = frame.f_globals.get("__package__") or ""
        if file is None:
            if is_library(str(frame.f_globals.get("__file__"))):  # As the methods that dataclasses writes for it.
                return False
            self.touch(frame, [*names_in(raw), *(self._reader.imports(raw, package) if self._reader else ())])
            return False
        code = self._codes.get(address(raw)) or self._learn(raw, file, package)
        if code.lines:
            self._holding.setdefault(address(frame.f_globals), set()).update(code.lines)
        if code.is_module:
            return self._importing(code, frame, package)
        if code.name == "__getattr__" and _is_asked_for_its_path(frame):
            return True  # The import system asks this of a module at every `from`.
        self.touch(frame, code.dependencies)
        if not self._reader:
            return False
        self._lately[address(raw)] = code
        if not resumed:
            code.begun_by = self.base
        elif code.begun_by != self.base and code.begun_by.startswith(TEST):
            self.touch(frame, [code.begun_by])
        if code.fills:
            self._filling(code, frame)
        return bool(code.dependent) and self._side_effects(code, frame)

    def _learn(self, raw: CodeType, file: str, package: str) -> Code:
        code = Code(raw, file)
        if self._reader:
            code.dependencies += self._reader.imports(raw, package)
            code.note(self._reader.side_effects(raw), address(raw) in self._cached)
        self._codes[address(raw)] = code
        return code

    def _importing(self, code: Code, frame: FrameType, package: str) -> bool:
        # pytest reads a folder's conftest.py between collectors; plugin.py gives it to the tests below it.
        if not (self._reader and code.file.endswith("/conftest.py") and self.base == BETWEEN_FILES):
            self.touch(frame.f_back, [code.dependent])
        if not self.base.startswith((COLLECT, SESSION)):
            self.log.touch(self.base, label(LOADED, code.file))
        self.log.touch(label(MODULE, str(frame.f_globals.get("__name__"))), code.dependent)
        for each in (*code.dependencies, *modules(package)):
            self.log.touch(code.dependent, each)
        if self._reader:
            self.calls.restart()
        return True

    def _side_effects(self, code: Code, frame: FrameType) -> bool:
        self.touch(frame.f_back, [code.dependent])
        self._restarts[code.dependent] = count = self._restarts.get(code.dependent, 0) + 1
        if count > _MOST_RESTARTS:
            self._busy.append(code)
            return False
        self.calls.restart()
        return True

    def _filling(self, code: Code, frame: FrameType) -> None:
        """What an import puts in a registry serves tests that never import that module."""
        above: FrameType | None = frame
        while above is not None and above.f_globals.get("__package__") != _CALLS_HOOKS:
            importing = self._codes.get(address(above.f_code))
            if importing and importing.is_module:
                if code.fills_a_global or self.base != label(COLLECT, importing.file):
                    self.log.touch(code.fills, importing.dependent)
                return
            above = above.f_back

    def _look(self, name: str, frame: FrameType) -> None:
        given = frame.f_locals
        if name == "import_module":
            bare = given["name"].lstrip(".")
            self.touch(frame, modules(absolute(bare, given["package"] or "", len(given["name"]) - len(bare))))
            if not asked_by_a_tool(frame):  # The caller now holds the module, without ever having named it.
                self.touch(frame, [label(NAMED, bare.rpartition(".")[2] + AS_A_VALUE)])
        elif name == "getlines":  # It opens a file only for the first test that reads its source.
            if isinstance(given["filename"], str) and given["filename"][:1] != "<" and not asked_by_a_tool(frame):
                self.touch(frame, [label(READ, each) for each in self.places.names(given["filename"])])
        elif name == "update_wrapper":
            if type(given["wrapper"]).__name__ == "_lru_cache_wrapper" and (cached := code_behind(given["wrapped"])):
                self._cached[address(cached)] = cached
                self._codes.pop(address(cached), None)
        elif name == "spawnv_passfds":
            self.spawned(frame, [os.fsdecode(word) for word in given["args"]])
        elif name == "_bootstrap_inner":
            self.threads[get_ident()] = self.starting.pop(id(given["self"]), self.base)
        elif self._reader:
            self.requested.append((self.base, given["argname"]))


def _is_asked_for_its_path(frame: FrameType) -> bool:
    variables = frame.f_locals
    asked = any(type(each) is str and each == "__path__" for each in variables.values())
    if type(variables) is dict:  # Python 3.12 keeps this copy, and would hand it to a test's own `__import__`.
        variables.clear()
    return asked
