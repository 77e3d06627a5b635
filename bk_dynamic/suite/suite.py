"""A repository's test files, read on demand."""

import posixpath
from collections.abc import Mapping
from functools import cache, cached_property

from bk_dynamic.model.checks_config import Helper
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.conftests import Effects, effects_of, ignored_by
from bk_dynamic.suite.discovery import discover
from bk_dynamic.suite.ini import matches_path
from bk_dynamic.suite.layout import Layout
from bk_dynamic.suite.modules import Imported, Scope
from bk_dynamic.suite.values import Evaluator


class Suite(Layout):
    def __init__(
        self,
        tree: Tree,
        container_paths: Mapping[str, str],
        helpers: Mapping[str, Helper],
        inventory: Mapping[str, list[Test]] | None = None,
    ) -> None:
        """`inventory` holds, by file, the tests of a real collection; they replace what reading would find."""
        super().__init__(tree, container_paths)
        self._evaluator = Evaluator(self.modules, helpers)
        self._helpers, self._listed = helpers, inventory or {}
        self.tests_read: dict[str, list[Test]] = {}
        self.collections: dict[object, list[tuple[str, str]]] = {}  # What each way to walk a folder finds.
        self.test_files = cache(self._test_files)
        self.ignored_in = cache(self._ignored_in)
        self._effects_in = cache(self._read_effects)

    @cached_property
    def files(self) -> list[str]:
        """Every Python file, sorted."""
        return [file for file in self.tree.files() if file.endswith(".py")]

    @cached_property
    def places(self) -> set[str]:
        """The Python files, and the folders that hold them."""
        return {place for file in self.files for place in folders_up(file)}

    def below(self, folder: str) -> list[str]:
        return files_below(self.files, folder)

    def _test_files(self, folder: str, patterns: tuple[str, ...]) -> list[str]:
        return [file for file in self.below(folder) if matches_path(patterns, file)]

    def tests(self, file: str) -> list[Test]:
        if file in self._listed:
            return self._listed[file]
        if file not in self.tests_read:
            folder = posixpath.dirname(file)
            effects = self._effects_in(folder).plus(self._session_effects)
            self.tests_read[file] = discover(file, self.modules, self._evaluator, self.inis.nearest(folder), effects)
        return self.tests_read[file]

    def learn_from(self, other: "Suite") -> None:
        """Takes over what was read of the same repository at another commit, as far as it must come out the same."""

        @cache
        def same(file: str) -> bool:
            return self.tree.read(file) == other.tree.read(file)

        other.modules.release()  # So that two commits' trees are never held at once.
        self.modules.learn_from(other.modules, same)
        added_or_gone = set(self.files).symmetric_difference(other.files)
        moves_imports = not all(self.inis.nearest(posixpath.dirname(file)).is_test_file(file) for file in added_or_gone)
        folders = {posixpath.dirname(file) for file in other.tests_read}
        if moves_imports or self._helpers != other._helpers or not all(map(same, other.modules.consulted)):
            return
        if all(self.inis.nearest(folder) == other.inis.nearest(folder) for folder in folders):
            self.tests_read |= {file: tests for file, tests in other.tests_read.items() if same(file)}

    @cached_property
    def session_hooks(self) -> list[tuple[str, Effects]]:
        """Each folder, with its slash, whose conftest.py does something to all tests of a session."""
        folders = (
            (file.removesuffix("conftest.py"), self._effects_in(posixpath.dirname(file))) for file in self.conftests
        )
        return [(folder, effects) for folder, effects in folders if effects.hooked.maybe or effects.deselects]

    def plugin_effects(self, name: str, root: str) -> Effects:
        found = self.modules.find(posixpath.join(root, "conftest.py"), Imported(name)) if "/" not in name else None
        scope = self.modules.scope(found[0]) if found and not found[1] else None
        return effects_of(scope, self._evaluator) if scope else Effects()

    def plugin_files(self, conftest: str) -> list[str]:
        """The files of a conftest.py's `pytest_plugins`, and of its `import *`."""
        scope = self.modules.scope(conftest)
        try:
            return [plugin.path for plugin in self._plugins(scope)] if scope else []
        except RecursionError:
            return []

    @cached_property
    def _session_effects(self) -> Effects:
        effects = Effects()
        for _, each in self.session_hooks:
            effects = effects.plus(Effects(each.hooked))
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
        """Each list is the nearest conftest.py's that has it, as in pytest. None if code decides."""
        paths = (posixpath.join(each, "conftest.py") for each in folders_up(folder))
        scopes = [scope for path in paths if self.tree.has(path) and (scope := self.modules.scope(path))]
        patterns: list[str] = []
        for name in ("collect_ignore", "collect_ignore_glob"):
            scope = next((scope for scope in scopes if name in scope.names), None)
            if (found := ignored_by(scope, name, self._evaluator) if scope else []) is None:
                return None
            patterns += found
        return patterns
