"""pytest's own settings: which file holds them, and what they say about collection."""

import posixpath
import shlex
import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from bk_dynamic.model.documents import dig
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree

_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


class Ini(NamedTuple):
    root: str | None = None  # None if no file was found.
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    python_classes: tuple[str, ...] = ("Test",)
    python_functions: tuple[str, ...] = ("test",)
    norecursedirs: tuple[str, ...] = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
    testpaths: tuple[str, ...] = ()
    addopts: tuple[str, ...] = ()
    pythonpath: tuple[str, ...] = ()
    fault: str = ""

    def overridden(self, values: Mapping[str, Any]) -> "Ini":
        try:
            known = {name: _words(values[name]) for name in self._fields[1:-1] if name in values}
        except ValueError as error:
            return self._replace(fault=f"pytest's settings cannot be read: {error}")
        return self._replace(**known) if known else self  # type: ignore[arg-type]

    @property
    def naming(self) -> tuple[tuple[str, ...], ...]:
        return self.python_classes, self.python_functions

    @property
    def test_file_patterns(self) -> tuple[str, ...]:
        """The names of the files that may hold tests, doctests included."""
        return ("*.py",) if "--doctest-modules" in self.addopts else self.python_files

    def is_test_file(self, path: str) -> bool:
        return path.endswith(".py") and matches_path(self.python_files, path)


def matches_path(patterns: tuple[str, ...], path: str) -> bool:
    name = path.rpartition("/")[2]
    return any(fnmatchcase(f"/{path}", f"*/{each}") if "/" in each else fnmatchcase(name, each) for each in patterns)


def matches_name(patterns: tuple[str, ...], name: str) -> bool:
    return name.startswith(patterns) or any(fnmatchcase(name, pattern) for pattern in patterns if "*" in pattern)


class IniFiles:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._nearest: dict[str, Ini] = {}

    def nearest(self, folder: str) -> Ini:
        if folder not in self._nearest:
            found = (self.read(f"{folder}/{name}" if folder else name) for name in _FILES)
            above = self.nearest(folder.rpartition("/")[0]) if folder else Ini()
            self._nearest[folder] = next(filter(None, found), above)
        return self._nearest[folder]

    def root_without_ini(self, ancestor: str, start: str) -> str:
        for marker in ("pyproject.toml", "setup.py"):
            for folder in folders_up(ancestor):
                if self._tree.has(posixpath.join(folder, marker)):
                    return folder
        return posixpath.commonpath([ancestor, start])

    def read(self, path: str) -> Ini | None:
        data = self._tree.read(path)
        if data is None:
            return None
        base = Ini(posixpath.dirname(path))
        try:
            values = _section(posixpath.basename(path), data.decode("utf-8-sig"))
        except ValueError as error:
            return base._replace(fault=f"{path} cannot be read: {str(error).splitlines()[0]}")
        return None if values is None else base.overridden(values)


def _section(name: str, text: str) -> Mapping[str, Any] | None:
    if "pytest" not in text:
        return {} if "pytest" in name else None
    if name.endswith(".toml"):
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib

        document = tomllib.loads(text)
        table = dig(document, "tool.pytest") if name == "pyproject.toml" else document.get("pytest", {})
        table = dig(table, "ini_options") or table
        return table if isinstance(table, dict) else None
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from None
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    return dict(parser[section]) if section in parser else {} if "pytest" in name else None


def _words(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
