"""The files that a pytest command loads, as entries, so that they also match a file that is new or gone."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from functools import cache

from bk_dynamic.model.findings import Place
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.stages.own_files.places import Places
from bk_dynamic.suite.ini import Ini
from bk_dynamic.suite.pytest_calls import Options, read_options
from bk_dynamic.syntax.globs import escape_glob, is_glob
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN, Argument

_LOADED = "is loaded by its pytest command"
_NOWHERE = Place("")


class PytestFiles:
    def __init__(self, command: Command, arguments: Sequence[Argument], places: Places) -> None:
        self._folder, self._places = command.folder, places
        from_variable = " ".join(value.text for value in command.variables.get("PYTEST_ADDOPTS", ()))
        given = [*map(Argument, _split(from_variable)), *arguments]
        self._options = self._read(given)
        self._ini = self._settings(self._options)
        if self._ini.addopts:
            self._options = self._read([*map(Argument, self._ini.addopts), *given])

    @property
    def filters_tests(self) -> bool:
        """Whether it may take no test from a file that it collects."""
        return any(option in self._options.values for option in ("-m", "-k", "--deselect"))

    def entries(self) -> Iterator[Entry]:
        for target in dict.fromkeys(self._targets()):
            if target.endswith(".py"):
                yield Entry(target, True, _LOADED, _NOWHERE)
            elif is_glob(target):
                yield Entry(f"{target}/**", True, _LOADED, _NOWHERE, unless=self._left_out(""))
            else:
                yield Entry(target, False, _LOADED, _NOWHERE, unless=self._left_out(target))
            found = self._found(target) if is_glob(target) else [target]
            folders = {folder for path in found for folder in folders_up(path) if not folder.endswith(".py")}
            yield from map(_conftest_in, sorted(folders))

    def _read(self, arguments: Sequence[Argument]) -> Options:
        options = read_options(arguments)
        return read_options(arguments, self._places.own_options) if options.doubtful else options

    def _settings(self, options: Options) -> Ini:
        places = self._places
        if chosen := options.last("-c", "--config-file"):
            ini = places.inis.read(places.locate(self._folder, chosen) or "") or Ini()
        else:
            located = (places.locate(self._folder, each.text.partition("::")[0]) for each in options.targets)
            paths = [path for path in located if path is not None] or [places.locate(self._folder) or ""]
            folders = [path.rpartition("/")[0] if path.endswith(".py") else path for path in paths]
            nearest = map(places.inis.nearest, [posixpath.commonpath(folders), *folders] if folders[1:] else folders)
            ini = next((each for each in nearest if each.root is not None), Ini())
        overrides = [*options.values.get("-o", ()), *options.values.get("--override-ini", ())]
        return ini.overridden(dict(item.partition("=")[::2] for item in overrides))

    def _targets(self) -> Iterator[str]:
        """A glob for each file or folder in which it looks for tests."""
        for argument in self._options.targets:
            yield from self._placed(argument)
        for argument in self._options.doubtful:
            yield from self._places.globs(self._folder, argument.text.partition("::")[0], argument.glob)
        if not self._options.targets:
            in_root = self._places.locate(self._folder) in (self._ini.root, None)
            testpaths = [posixpath.join(self._ini.root or "", path) for path in self._ini.testpaths if in_root]
            globs = [glob for path in testpaths for glob in self._places.globs(".", path, is_glob(path))]
            yield from globs if any(map(self._exists, globs)) else self._placed(Argument("."))

    def _placed(self, argument: Argument) -> list[str]:
        path = argument.text.partition("::")[0]
        if "--pyargs" in self._options.values and "/" not in path and not path.endswith(".py"):
            return [f"**/{escape_glob(path.replace('.', '/'))}{ending}" for ending in ("", ".py")]
        globs = self._places.globs(self._folder, path, argument.glob)
        if any(map(self._exists, globs)):
            return globs
        # It has been deleted, or else the job starts in another folder than we think.
        anywhere = [] if path.startswith("/") else self._places.globs(UNKNOWN, path, argument.glob)
        is_placed = self._places.locate(self._folder, path) is not None
        return [*globs, *anywhere] if anywhere or is_placed or path.endswith(".py") else [""]

    def _exists(self, glob: str) -> bool:
        if is_glob(glob):
            return bool(self._found(glob))
        return not glob or self._places.tree.has(glob) or self._is_in_submodule(glob)

    def _found(self, glob: str) -> set[str]:
        return self._places.matching([glob] if glob.endswith(".py") else [glob, f"{glob}/**"])

    def _is_in_submodule(self, path: str) -> bool:
        submodules = self._places.tree.submodules
        return bool(submodules) and any(folder in submodules for folder in folders_up(path))

    def _left_out(self, folder: str) -> Entries:
        """What pytest passes over below a folder. It never ignores a path that it was given."""
        if self._is_in_submodule(folder):
            return ()
        ini = self._ini._replace(addopts=tuple(self._options.values))
        left_out = [_all_but_files_called("conftest.py", *ini.test_file_patterns)]
        for path in self._located("--ignore"):
            if path not in folders_up(folder):
                left_out.append(Entry(path, False, path, _NOWHERE))
        for path in self._located("--ignore-glob"):
            if glob := _from_fnmatch(path, "**"):
                left_out.append(Entry(glob, True, path, _NOWHERE))
        return tuple(left_out)

    def _located(self, option: str) -> list[str]:
        paths = (self._places.locate(self._folder, value) for value in self._options.values.get(option, ()))
        return [path for path in paths if path]


@cache
def _conftest_in(folder: str) -> Entry:
    return Entry(escape_glob(posixpath.join(folder, "conftest.py")), True, _LOADED, _NOWHERE)


@cache
def _all_but_files_called(*names: str) -> Entry:
    named = tuple(Entry(f"**/{_from_fnmatch(name, '*') or '*.py'}", True, name, _NOWHERE) for name in names)
    return Entry("", False, "", _NOWHERE, unless=named)


def _from_fnmatch(pattern: str, star: str) -> str | None:
    """One of pytest's patterns as a glob. None for the rare forms that mean something else in one."""
    if any(character in pattern for character in "[{\\") or len(pattern) > 200:
        return None
    return pattern.replace("*", star)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text) if text else []
    except ValueError:
        return []
