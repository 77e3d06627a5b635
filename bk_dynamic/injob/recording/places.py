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
_TOOLS = ("/_pytest/", "/pluggy/", "/xdist/", "/execnet/", "/coverage/", "/pytest_cov/")
_MOST_LINKS = 40


class Places:
    def __init__(self, roots: dict[str, str], packages: set[str]) -> None:
        """`roots` gives the repository's name for folders of this machine. `packages` may be installed elsewhere."""
        self._roots = sorted(((root.rstrip("/") + "/", name) for root, name in roots.items()), reverse=True)
        self._packages = packages
        self._getcwd, self._readlink, self._normpath = os.getcwd, os.readlink, os.path.normpath  # Tests mock them.

    def names(self, path: str) -> list[str]:
        """The name of what it leads to, and then that of the link, if it is one. Empty for a path of no interest."""
        whole = path if path.startswith("/") else f"{self._getcwd()}/{path}"
        found = (self._name(each) for each in (self._followed(whole), self._normpath(whole)))
        return list(dict.fromkeys(name for name in found if name is not None))

    def _name(self, path: str) -> str | None:
        for library in _LIBRARIES:
            if library in path:
                rest = path.rpartition(library)[2]
                return COPY + rest if rest.partition("/")[0] in self._packages else None
        if path.startswith((_STANDARD, _OURS)):
            return None
        for root, name in self._roots:
            if f"{path}/".startswith(root):
                return self._normpath(f"{name or '.'}/{path[len(root) :]}")
        parts = path.split("/")
        first = next((index for index, part in enumerate(parts) if part in self._packages), None)
        return None if first is None else COPY + "/".join(parts[first:])

    def _followed(self, path: str) -> str:
        """os.path.realpath would call whatever a test has put in the place of os.lstat."""
        done, left, links = "", path.split("/")[::-1], 0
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


def asked_by_a_tool(frame: FrameType) -> bool:
    """Whether it is pytest, coverage, a warning or this package that reads a file, and not the code under test."""
    while True:
        file = frame.f_code.co_filename
        if not file.startswith(("<frozen ", _STANDARD)) or any(library in file for library in _LIBRARIES):
            return file.startswith(_OURS) or any(tool in file for tool in _TOOLS)
        if file.endswith("warnings.py") or "/importlib/metadata/" in file:
            return True
        if frame.f_back is None:  # As in a thread, or a Python, that only serves files.
            return False
        frame = frame.f_back
