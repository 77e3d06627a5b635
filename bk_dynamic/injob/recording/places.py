"""The repository's names for the paths that a process uses."""

from __future__ import annotations

import os

from .log import COPY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_LIBRARIES = ("/site-packages/", "/dist-packages/")
_STANDARD = os.path.dirname(os.__file__) + "/"
_OURS = os.path.dirname(os.path.dirname(__file__)) + "/"
# Packages and modules whose reads are no test's. Hypothesis scans every module for constants to try.
_TOOLS = (
    "_pytest.",
    "pluggy.",
    "iniconfig.",
    "xdist.",
    "execnet.",
    "coverage.",
    "pytest_cov.",
    "hypothesis.internal.constants_ast.",
)
_ON_BEHALF = ("/_pytest/cacheprovider.py", "/_pytest/_py/path.py", "/_pytest/_py/error.py")  # Of whoever calls them.
_MOST_LINKS = 40


class Places:
    def __init__(self, roots: dict[str, str], packages: set[str]) -> None:
        """`roots` gives the repository's name for folders of this machine. `packages` may be installed elsewhere."""
        self._roots = sorted(((root.rstrip("/") + "/", name) for root, name in roots.items()), reverse=True)
        self.packages = packages
        self._ours: dict[str, bool] = {}
        self._getcwd, self._readlink, self._normpath = os.getcwd, os.readlink, os.path.normpath  # Tests mock them.

    def names(self, path: str) -> list[str]:
        """Name what a path leads to, and then the link, if it is one. Empty for a path of no interest."""
        if "/site-packages/" in path and "/../" not in path and self._name(path) is None:
            return []  # A large library has thousands of files, and looking for links among them takes long.
        found = (self._name(each) for each in (self.real(path), self._normpath(self._absolute(path))))
        return list(dict.fromkeys(name for name in found if name is not None))

    def asker(self, frame: FrameType) -> FrameType | None:
        """Find the nearest caller outside the standard library. None if it is a tool, a warning or this package."""
        while is_standard(file := frame.f_code.co_filename) or file.endswith(_ON_BEHALF):
            if file.endswith("warnings.py") or "/importlib/metadata/" in file:
                return None
            if frame.f_back is None:  # As in a thread, or a Python, that only serves files.
                return frame
            frame = frame.f_back
        name = f"{frame.f_globals.get('__name__')}."
        is_a_tool = name.startswith(_TOOLS) and not self.is_ours(file)
        return None if is_a_tool or file.startswith(_OURS) else frame

    def is_ours(self, file: str) -> bool:
        """Say whether a file of code is the repository's, or a copy of one."""
        if file not in self._ours:
            self._ours[file] = not file.startswith("<") and bool(self.names(file))
        return self._ours[file]

    def _absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self._getcwd()}/{path}"

    def _name(self, path: str) -> str | None:
        for library in _LIBRARIES:
            if library in path:
                rest = path.rpartition(library)[2]
                return COPY + rest if rest.partition("/")[0] in self.packages else None
        if path.startswith((_STANDARD, _OURS)):
            return None
        for root, name in self._roots:
            if f"{path}/".startswith(root):
                return self._normpath(f"{name or '.'}/{path[len(root) :]}")
        parts = path.split("/")
        first = next((index for index, part in enumerate(parts) if part in self.packages), None)
        return None if first is None else COPY + "/".join(parts[first:])

    def real(self, path: str) -> str:
        """Follow a path's links. os.path.realpath would call whatever a test has put in the place of os.lstat."""
        done, left, links = "", self._absolute(path).split("/")[::-1], 0
        while left and links < _MOST_LINKS:
            part = left.pop()
            if part == "..":
                done = done.rpartition("/")[0]
            elif part not in ("", "."):
                try:
                    target = self._readlink(f"{done}/{part}")
                except (OSError, ValueError):
                    done = f"{done}/{part}"
                else:
                    done, links = "" if target.startswith("/") else done, links + 1
                    left += target.split("/")[::-1]
        return done or "/"


def is_library(file: str) -> bool:
    return file.startswith(("<frozen ", _STANDARD, _OURS)) or any(library in file for library in _LIBRARIES)


def is_standard(file: str) -> bool:
    return file.startswith(("<frozen ", _STANDARD)) and not any(library in file for library in _LIBRARIES)
