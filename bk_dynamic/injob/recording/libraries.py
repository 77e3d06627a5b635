"""Notes what libraries do with the repository's code: import it, look into it, cache it, or run it elsewhere."""

from __future__ import annotations

import os
import sys
from _thread import get_ident

from .calls import AFTER_RESTART, NEVER, NEXT_CALL, variables_of
from .code import absolute, code_behind, module, modules, unit_name
from .log import AS_A_VALUE, DOCSTRING, INSPECTED, READ, SOUGHT, SOURCE, label, named
from .places import is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any

    from .tracer import Tracer

_FUNCTION, _MODULE = type(lambda: 0), type(os)


class Libraries:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._places = tracer, tracer.places
        self.starting: dict[int, str] = {}  # The dependent of each Thread that has not begun yet, by its id.
        self.requested: list[tuple[str, str]] = []  # Dependents, each with a fixture that it asked for by name.
        self.spawned: Any = None  # Is told the arguments of a Python that multiprocessing starts.
        # The functions whose arguments we look at, and how their files' names end.
        self._watched: dict[str, tuple[str | tuple[str, ...], Callable[[FrameType, Any], None]]] = {
            "import_module": ("importlib/__init__.py", self._import_module),
            "find_spec": (("importlib.util>", "importlib/util.py"), self._find_spec),
            "getlines": ("linecache.py", self._getlines),
            "get_type_hints": ("typing.py", self._get_annotations),
            "get_annotations": (("inspect.py", "annotationlib.py"), self._get_annotations),
            "getdoc": ("inspect.py", self._getdoc),
            "update_wrapper": ("functools.py", self._update_wrapper),
            "spawnv_passfds": ("multiprocessing/util.py", self._spawnv_passfds),
            "_bootstrap_inner": ("threading.py", self._bootstrap_inner),
            "getfixturevalue": ("_pytest/fixtures.py", self._getfixturevalue),
        }

    def entered(self, raw: CodeType, path: str, frame: FrameType) -> int:
        """Note a call of a library's code, and return when we must hear of it next."""
        name, names = raw.co_name, raw.co_names
        if name in self._watched and path.endswith(self._watched[name][0]):
            self._watched[name][1](frame, frame.f_locals)
            return NEXT_CALL
        if "modules" in names and "sys" in names and name != "<module>" and not is_standard(path):
            return self._looks_modules_up(raw, frame)
        return self._may_import_ours(raw, path, frame)

    def _looks_modules_up(self, raw: CodeType, frame: FrameType) -> int:
        """Note each module of ours whose name is given to a function that uses `sys.modules`."""
        given = [each for each in variables_of(frame).values() if type(each) is str and each in sys.modules]
        for name in self._tracer.modules.intersection(given):
            self.imported_by_name(name, frame)
        self._may_import_ours(raw, raw.co_filename, frame)
        return NEXT_CALL if given else AFTER_RESTART

    def _may_import_ours(self, raw: CodeType, path: str, frame: FrameType) -> int:
        tracer, name, names = self._tracer, raw.co_name, raw.co_names
        if not tracer.reader:
            return NEVER
        if name == "<module>":
            names = tuple(each.partition(".")[0] for each in names)
        if (self._places.packages.isdisjoint(names) and tracer.modules.isdisjoint(names)) or is_standard(path):
            return NEVER
        dependencies = list(self._imports_of_ours(raw, frame))
        if dependencies and name == "<module>":
            tracer.work_for(_library_of(frame), raw, frame)
        tracer.touch(frame, dependencies)
        return AFTER_RESTART if dependencies else NEVER

    def _imports_of_ours(self, raw: CodeType, frame: FrameType) -> Iterator[str]:
        tracer, package = self._tracer, frame.f_globals.get("__package__") or ""
        for name, taken in tracer.reader.import_statements(raw, package) if tracer.reader else ():
            if name in tracer.modules or name.partition(".")[0] in self._places.packages:
                yield from (*modules(name), *(module(f"{name}.{each}") for each in taken))
                yield from (*map(named, taken), *(_held(f"{name}.{each}") for each in taken))
                yield from [_held(name)] if not taken or "*" in taken else []

    def imported_by_name(self, name: str, frame: FrameType) -> None:
        """Note an import whose caller holds the module without ever having named it.

        A library may keep it, as it does a project's settings. So it then counts for all who import that library.
        """
        above = frame.f_back
        is_an_entry_point = above and "/importlib/metadata/" in above.f_code.co_filename
        asker = self._places.asker(above.f_back if above and above.f_back and is_an_entry_point else frame)
        dependencies = [*modules(name), _held(name)] if asker else modules(name)
        self._tracer.touch(frame, dependencies)
        is_ours = name in self._tracer.modules or name.partition(".")[0] in self._places.packages
        for each in dependencies if asker and is_ours and self._is_a_library(asker) else ():
            self._tracer.log.touch(_library_of(asker or frame), each)

    def loaded(self, name: str, importer: FrameType) -> None:
        if (asker := self._places.asker(importer)) and self._is_a_library(asker):
            self._tracer.touch(importer, [_held(name)])

    def looked_into(self, function: Any, attribute: str, frame: FrameType) -> None:
        """Note a look at a function's code or defaults. A compiler runs such code without entering it."""
        if type(function) is not _FUNCTION or frame.f_globals.get("__package__") == __package__:
            return
        if frame.f_code.co_name == "_has_code_flag":  # It asks only for the function's kind.
            return
        if self._tracer.files.get(function.__globals__.get("__file__", "")) and (asker := self._places.asker(frame)):
            kind = SOURCE if asker is frame and attribute == "__code__" else INSPECTED
            self._tracer.touch(frame, self._about(kind, function.__code__))

    def _about(self, kind: str, code: CodeType) -> list[str]:
        file = self._tracer.files.get(code.co_filename)
        return [label(kind, file, unit_name(code.co_qualname))] if file else []  # type: ignore[attr-defined,unused-ignore]

    def _is_a_library(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        return not (file.startswith("<") or is_standard(file) or self._places.is_ours(file))

    def _import_module(self, frame: FrameType, given: Any) -> None:
        bare = given["name"].lstrip(".")
        self.imported_by_name(absolute(bare, given["package"] or "", len(given["name"]) - len(bare)), frame)

    def _find_spec(self, frame: FrameType, given: Any) -> None:
        bare = given["name"].lstrip(".")
        name = absolute(bare, given["package"] or "", len(given["name"]) - len(bare))
        self._tracer.touch(frame, [named(name.rpartition(".")[2] + SOUGHT)])

    def _getlines(self, frame: FrameType, given: Any) -> None:
        """Note a read of source. linecache opens a file only for the first test that reads it."""
        path = given["filename"]
        if not (isinstance(path, str) and self._places.is_ours(path) and (asker := self._places.asker(frame))):
            return
        names, above = self._places.names(path), frame
        while above is not asker and above.f_back:
            code = above.f_code
            if code.co_filename.endswith("/traceback.py") or code.co_name == "getframeinfo":
                return  # These lines are of code that is running, and so was entered.
            if code.co_name == "getsourcelines" and (name := _qualified_name(above.f_locals.get("object"))):
                self._tracer.touch(frame, [label(SOURCE, names[0], name)])
                return
            above = above.f_back
        self._tracer.touch(frame, [label(READ, name) for name in names])

    def _getdoc(self, frame: FrameType, given: Any) -> None:
        read = given["object"]
        name = read.__name__ if type(read) is _MODULE else _qualified_name(read) or _qualified_name(type(read))
        if self._places.asker(frame):
            self._tracer.touch(frame, [named(name.rpartition(".")[2] + DOCSTRING)])

    def _get_annotations(self, frame: FrameType, given: Any) -> None:
        read = given["obj"]
        if not issubclass(type(read), type) and (code := code_behind(read)) and self._places.asker(frame):
            self._tracer.touch(frame, self._about(INSPECTED, code))

    def _update_wrapper(self, _: FrameType, given: Any) -> None:
        if type(given["wrapper"]).__name__ == "_lru_cache_wrapper" and (cached := code_behind(given["wrapped"])):
            self._tracer.is_cached(cached)

    def _spawnv_passfds(self, frame: FrameType, given: Any) -> None:
        self.spawned(frame, [os.fsdecode(word) for word in given["args"]])

    def _bootstrap_inner(self, _: FrameType, given: Any) -> None:
        self._tracer.threads[get_ident()] = self.starting.pop(id(given["self"]), self._tracer.base)

    def _getfixturevalue(self, _: FrameType, given: Any) -> None:
        if self._tracer.reader:
            self.requested.append((self._tracer.base, given["argname"]))


def _held(name: str) -> str:
    """Label a module that is held whole, by the end of its name: the planner cannot know where its path begins."""
    return named(".".join(name.split(".")[-2:]) + AS_A_VALUE)


def _library_of(frame: FrameType) -> str:
    return module(str(frame.f_globals.get("__name__")).partition(".")[0])


def _qualified_name(value: Any) -> str:
    """Name a class, a function, a method or code as its source does. Empty for a lambda, or anything else."""
    if issubclass(type(value), type):
        return str(type.__getattribute__(value, "__qualname__"))
    code = value if type(value).__name__ == "code" else code_behind(value)
    return "" if code is None or code.co_name.startswith("<") else str(code.co_qualname)  # type: ignore[union-attr,unused-ignore]
