"""Notes each function that is entered, and for whom.

Python reports a function once and then runs it at full speed, until we ask to hear of it again. We ask
whenever the dependent changes. In a Python that a test starts the dependent never changes, so there we never ask.
"""

from __future__ import annotations

from _thread import get_ident

from .calls import AFTER_RESTART, NEXT_CALL, Calls, address, variables_of
from .code import Code, Reader, module, modules, names_in, reachable
from .disk import Disk
from .libraries import Libraries
from .log import COLLECT, FAULT, FIXTURE, PROCESS, READ, SESSION, TEST, Log, label
from .places import Places, is_library
from .shared_objects import SharedObjects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

BETWEEN_FILES = label(SESSION, "collecting")
_MOST_CALLS = 12  # That we hear of within one test, of a function that keeps its work or changes an object.
# Above a frame of this package there is only pytest, and looking at each of its many frames would be most of our cost.
_CALLS_HOOKS = "pluggy"


class Tracer:
    def __init__(self, log: Log, places: Places) -> None:
        self.log, self.places = log, places
        self.base = label(PROCESS, log.process)  # The test, or whatever else pytest is busy with.
        self.threads: dict[int, str] = {}  # The dependent of each thread's work.
        self.reader: Reader | None = None  # Only where tests run.
        self.modules: set[str] = set()  # The names of the repository's that have been imported.
        self.files: dict[str, str | None] = {}  # The repository's name; empty for a library; None for other code.
        self._sources: dict[str, list[str]] = {}  # The template, the script or the link that code came from.
        self._codes: dict[int, Code] = {}
        self._holding: dict[int, set[int | None]] = {}  # By a module's globals, the lines of code that has a dependent.
        self._cached: dict[int, CodeType] = {}
        self._heard: dict[int, int] = {}  # How many calls of each code, since the dependent changed.
        self._busy: list[Code] = []  # Those that keep their work, and that we no longer hear of.
        self._lately: dict[int, Code] = {}  # Entered since the dependent changed.
        self.calls = Calls(self._entered, self.fault)
        self.disk, self.libraries = Disk(log), Libraries(self)
        self.shared = SharedObjects(self.modules.__contains__)

    def listen(self) -> None:
        self.calls.listen()
        self.calls.report_imports(self.libraries.imported_by_name)

    def tell_tests_apart(self) -> None:
        self.calls.expect_restarts()
        self.reader, self._codes, self.log.at_once = Reader(), {}, False

    def switch(self, base: str) -> str:
        """Work for another dependent from now on, and return the one before it."""
        for code in self._busy:  # We stopped telling what runs under it, so its names have to say.
            for each in reachable(code, list(self._lately.values())):
                self.log.touch(code.dependent, each)
        if self.reader:
            self.disk.turn_of(base)
        before, self.base, self._heard, self._busy, self._lately = self.base, base, {}, [], {}
        self.calls.restart()
        return before

    def dependents(self, frame: FrameType | None) -> list[str]:
        """List those for whom the code in this frame works. The first is the nearest."""
        found = [self.threads[get_ident()], self.base] if get_ident() in self.threads else [self.base]
        while frame is not None and self.reader:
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
        """Note that we lost track, so that whoever was at work runs again."""
        try:  # noqa: SIM105
            self.log.touch(self.base, FAULT)
        except Exception:
            pass

    def is_cached(self, raw: CodeType) -> None:
        self._cached[address(raw)] = raw
        self._codes.pop(address(raw), None)

    def work_for(self, dependent: str, raw: CodeType, frame: FrameType) -> None:
        """Give the work under a library's module to this dependent, as that under one of ours goes to its import."""
        code = self._codes[address(raw)] = Code(raw, "")
        code.dependent = dependent
        code.note(None, cached=False)
        self._holding.setdefault(address(frame.f_globals), set()).update(code.lines)
        self.touch(frame.f_back, [dependent])
        self.calls.restart()

    def _entered(self, raw: CodeType, frame: FrameType, resumed: bool) -> int:
        """Return when we must hear of it next."""
        path = raw.co_filename
        if path not in self.files:
            names = [] if path.startswith("<") else self.places.names(path)
            self._sources[path] = [label(READ, name) for name in names[path.endswith(".py") :]]
            if names:
                self.files[path] = names[0] if path.endswith(".py") else None
            else:
                self.files[path] = "" if is_library(path) else None
        if "__import__" in raw.co_names and not path.startswith("<frozen importlib"):
            self.calls.watch(raw)
        file = self.files[path]
        if file == "":
            return self.libraries.entered(raw, path, frame)
        if sources := self._sources[path]:
            self.touch(frame, sources)
        if file is None:
            self._in_no_file(raw, frame)
            return AFTER_RESTART
        return NEXT_CALL if self._note(raw, file, frame, resumed) else AFTER_RESTART

    def _in_no_file(self, raw: CodeType, frame: FrameType) -> None:
        space = frame.f_globals
        if not is_library(str(space.get("__file__"))):  # Or it is like the methods that dataclasses writes for one.
            imports = self.reader.imports(raw, space.get("__package__") or "") if self.reader else ()
            self.touch(frame, [*names_in(raw), *imports])

    def _note(self, raw: CodeType, file: str, frame: FrameType, resumed: bool) -> bool:
        """Note a call of the repository's code, and return whether we must hear of its next call too."""
        package = frame.f_globals.get("__package__") or ""
        code = self._codes.get(address(raw)) or self._learn(raw, file, package)
        if code.lines:
            self._holding.setdefault(address(frame.f_globals), set()).update(code.lines)
        if code.is_module:
            self._importing(code, frame, package)
            return True
        if code.name == "__getattr__" and any(type(v) is str and v == "__path__" for v in variables_of(frame).values()):
            return True  # The import system asks this of a module at every `from`.
        self.touch(frame, code.dependencies)
        if not self.reader:
            return False
        self._lately[address(raw)] = code
        if not resumed:
            code.begun_by = self.base
        elif code.begun_by != self.base and code.begun_by.startswith(TEST):
            self.touch(frame, [code.begun_by])
        if code.fills:
            self._filling(code, frame)
        may_change_more = bool(code.changes) and self._changing(code, frame)
        if not (code.dependent or may_change_more):
            return False
        self._heard[address(raw)] = count = self._heard.get(address(raw), 0) + 1
        if code.dependent:
            self._keeping(code, frame, count)
        return count <= _MOST_CALLS

    def _learn(self, raw: CodeType, file: str, package: str) -> Code:
        code = Code(raw, file)
        if self.reader:
            code.dependencies += self.reader.imports(raw, package)
            code.note(self.reader.side_effects(raw), address(raw) in self._cached)
        self._codes[address(raw)] = code
        return code

    def _importing(self, code: Code, frame: FrameType, package: str) -> None:
        name = str(frame.f_globals.get("__name__"))
        self.modules.add(name)
        # pytest reads a folder's conftest.py between collectors; plugin.py gives it to the tests below it.
        if not (self.reader and code.file.endswith("/conftest.py") and self.base == BETWEEN_FILES):
            self.touch(frame.f_back, [code.dependent])
        self.log.touch(module(name), code.dependent)
        for each in (*code.dependencies, *modules(package)):
            self.log.touch(code.dependent, each)
        if self.reader:
            self.shared.look_later(code.file, frame.f_globals)
            self.calls.restart()
        elif frame.f_back:  # Without a reader, a library's import statements are seen only when they load a module.
            self.libraries.loaded(name, frame.f_back)

    def _keeping(self, code: Code, frame: FrameType, count: int) -> None:
        self.touch(frame.f_back, [code.dependent])
        if code.sets:
            self.shared.look_later(code.file, frame.f_globals, code.sets)
        if count > _MOST_CALLS:
            self._busy.append(code)
        else:
            self.calls.restart()

    def _changing(self, code: Code, frame: FrameType) -> bool:
        """Note a change to an object that outlives the test, and return whether a later call may be given one."""
        if not self.base.startswith((TEST, FIXTURE)):
            return False
        variables = variables_of(frame)
        given = [variables.get(name) for name in code.changes]
        for holder in (holder for each in given for holder in self.shared.holders(each)):
            self.log.touch(holder, self.dependents(frame)[0])
        return any(address(type(each)) in self.shared.classes for each in given)

    def _filling(self, code: Code, frame: FrameType) -> None:
        """Note what an import puts in a registry, which serves tests that never import that module."""
        above: FrameType | None = frame
        while above is not None and above.f_globals.get("__package__") != _CALLS_HOOKS:
            importing = self._codes.get(address(above.f_code))
            if importing and importing.is_module:
                if code.fills_a_global or self.base != label(COLLECT, importing.file):
                    self.log.touch(code.fills, importing.dependent)
                return
            above = above.f_back
