"""A repository's test files, read on demand."""

import posixpath
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache, cached_property

from bk_dynamic.model.checks_config import Helper
from bk_dynamic.model.inputs import Tree
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.conftests import Effects, effects_of, ignored_by
from bk_dynamic.suite.discovery import discover
from bk_dynamic.suite.ini import IniFiles, folders_up, matches_path
from bk_dynamic.suite.modules import Imported, Modules, Scope
from bk_dynamic.suite.shell_expansion import UNKNOWN
from bk_dynamic.suite.values import Evaluator


class Suite:
    def __init__(
        self,
        tree: Tree,
        container_paths: Mapping[str, str],
        helpers: Mapping[str, Helper],
        inventory: Mapping[str, list[Test]] | None = None,
    ) -> None:
        """`inventory` holds, by file, the tests of a real collection; they replace what reading would find."""
        self.tree, self.inis = tree, IniFiles(tree)
        self.modules = Modules(tree, self.inis)
        self._mounts = sorted(((k.rstrip("/"), v) for k, v in container_paths.items()), key=lambda pair: -len(pair[0]))
        self._evaluator = Evaluator(self.modules, helpers)
        self._tests = dict(inventory or {})
        self.collections: dict[object, list[tuple[str, str]]] = {}  # What each way to walk a folder finds.
        self.test_files = cache(self._test_files)
        self.ignored_in = cache(self._ignored_in)
        self._effects_in = cache(self._read_effects)

    @cached_property
    def files(self) -> list[str]:
        """Every Python file, sorted."""
        return [file for file in self.tree.files() if file.endswith(".py")]

    def below(self, folder: str) -> list[str]:
        if not folder:
            return self.files
        return self.files[bisect_left(self.files, f"{folder}/") : bisect_left(self.files, f"{folder}0")]

    def _test_files(self, folder: str, patterns: tuple[str, ...]) -> list[str]:
        return [file for file in self.below(folder) if matches_path(patterns, file)]

    def locate(self, folder: str, path: str = ".") -> str | None:
        """The repository's name for a path in the job, or None if that cannot be told. The root is empty text."""
        joined = posixpath.join(folder, path)
        if UNKNOWN in joined or path.startswith("~"):
            return None
        joined = posixpath.normpath(joined)
        for inside, outside in self._mounts:
            if f"{joined}/".startswith(f"{inside}/"):
                joined = posixpath.normpath(f"{outside}/{joined[len(inside) :]}".lstrip("/") or ".")
                break
        return None if joined.startswith(("/", "../")) or joined == ".." else "" if joined == "." else joined

    def read_script(self, path: str) -> str | None:
        located = self.locate(".", path)
        data = self.tree.read(located) if located and not located.endswith(".py") else None
        return None if data is None or b"\0" in data else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def tests(self, file: str) -> list[Test]:
        if file not in self._tests:
            folder = posixpath.dirname(file)
            effects = self._effects_in(folder).plus(self._session_effects)
            self._tests[file] = discover(file, self.modules, self._evaluator, self.inis.nearest(folder), effects)
        return self._tests[file]

    @cached_property
    def _session_effects(self) -> Effects:
        """A hook that adds marks sees every test of the session, not only those in its own folder."""
        effects = Effects()
        for file in self.files:
            if posixpath.basename(file) == "conftest.py":
                effects = effects.plus(Effects(self._effects_in(posixpath.dirname(file)).hooked))
        return effects

    def _read_effects(self, folder: str) -> Effects:
        effects = self._effects_in(folder.rpartition("/")[0]) if folder else Effects()
        path = posixpath.join(folder, "conftest.py")
        if not self.tree.has(path):
            return effects
        conftest = self.modules.scope(path)
        if conftest is None:
            return effects.plus(Effects(doubt=f"{path} cannot be parsed"))
        try:
            for scope in (conftest, *self._plugins(conftest)):
                effects = effects.plus(effects_of(scope, self._evaluator))
        except RecursionError:
            return effects.plus(Effects(doubt=f"{path} nests too deeply to follow"))
        return effects

    def _plugins(self, conftest: Scope) -> list[Scope]:
        names = self._evaluator.name("pytest_plugins", conftest) if "pytest_plugins" in conftest.names else []
        wanted = [Imported(name) for name in (names if isinstance(names, list) else [names]) if isinstance(name, str)]
        found = filter(None, (self.modules.find(conftest.path, name) for name in wanted + conftest.stars))
        return [scope for path, _ in found if (scope := self.modules.scope(path))]

    def _ignored_in(self, folder: str) -> list[str] | None:
        """By the nearest conftest.py that says anything, as in pytest. None if code decides."""
        for each in folders_up(folder):
            path = posixpath.join(each, "conftest.py")
            scope = self.modules.scope(path) if self.tree.has(path) else None
            if scope and scope.names.keys() & {"collect_ignore", "collect_ignore_glob"}:
                return ignored_by(scope, self._evaluator)
        return []
