"""The files and folders of a draft. It errs towards more, since the step has so far run for every change."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

from bk_dynamic.checks.lint_report import PackageEntry
from bk_dynamic.model.documents import texts
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.plugins import option_values
from bk_dynamic.stages.packages.listing import Listing, inside
from bk_dynamic.suite.modules import Imported
from bk_dynamic.suite.selection import Selection
from bk_dynamic.suite.suite import Suite

_PYTHON_SETTINGS = (
    "pyproject.toml pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg setup.py requirements.txt uv.lock poetry.lock"
).split()
_JS_SETTINGS = re.compile(
    r"(package|tsconfig.*|turbo)\.json|.+\.(config|workspace)\.\w+|\.\w+rc(\.\w+)?|\.node-version"
)
_PATH_UPWARDS = re.compile(r"\.\./[\w.@/-]+")
_QUOTED_PATH = re.compile(r"""["'`](?:file://)?(?:\.\.?/)*([\w.][\w.@/-]*)""")
_IMPORTED_NAME = re.compile(r"^[ \t]*(?:from|import) +(\w+)", re.MULTILINE)
_DOCKER_PATHS = ("volumes", "mounts", "env-file")  # `mounts` is the older name of `volumes`.
_CHECKOUT = re.compile(r"\A\$+[{(]?(PWD|pwd|BUILDKITE_BUILD_CHECKOUT_PATH)[})]?/")
_CODE = re.compile(r"(\.go|/__init__\.py|/test_[^/]*\.py)$")  # A folder that has none of these holds data.


class DraftFiles:
    """Gives paths from the root. A folder's ends with a slash."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._tree, self._listing = suite, suite.tree, Listing(suite.tree)
        self._loaded_with, self._data_of = cache(self._modules_loaded_with), cache(self._data_named_in)
        self._has_code = cache(lambda path: any(map(_CODE.search, self._files_at(path))))

    def beside_packages(self, needed: Mapping[PackageEntry, list[str]]) -> list[str]:
        """What the entries do not stand for: the data that Go's tests name, and the settings that workspaces share."""
        found: set[str] = set()
        for package, files in needed.items():
            if package.kind == "go":
                found.update(path for file in files if file.endswith("_test.go") for path in self._data_of(file))
            else:
                found.update(self._shared_settings(files))
        covered = {file for files in needed.values() for file in files}
        return self._outermost(sorted(path for path in found if not covered.issuperset(self._files_at(path))))

    def given_to_containers(self, plugins: Any) -> list[str]:
        """What Docker's plugin hands to a job under another name. A mount of the whole checkout adds nothing."""
        given = texts([option_values(plugins, option) for option in _DOCKER_PATHS])
        paths = (inside("", _CHECKOUT.sub("", text).partition(":")[0]) for text in given)
        return self._outermost(sorted(path for path in paths if path and self._files_at(path)))

    def for_pytest(self, selection: Selection) -> list[str]:
        """The tests' folders and data, the top-level package of all that they import at any depth, and the settings.

        Whole packages are named, since modules are also loaded by name, and read data beside them.
        """
        conftests = {each for file in selection.files for each in self._above(file, "conftest.py")}
        own = {*selection.files, *conftests}
        plugins = (self._suite.modules.find("", Imported(name)) for name in selection.options.values.get("-p", ()))
        loaded = own.union((found[0] for found in plugins if found), *map(self._suite.plugin_files, conftests))
        for file in (waiting := list(loaded)):
            waiting += self._loaded_with(file) - loaded
            loaded |= self._loaded_with(file)
        paths = sorted({target.path for target in selection.targets if target.path})
        paths += sorted(set(map(self._package_of, loaded - own)).union(*map(self._data_of, own)))
        settings = (posixpath.join(selection.root, name) for name in _PYTHON_SETTINGS)
        return self._outermost([*paths, *filter(self._tree.has, settings)])

    def _modules_loaded_with(self, file: str) -> set[str]:
        """What a module imports. A name that is not found from there may be installed from any other folder."""
        modules, names = self._suite.modules, _IMPORTED_NAME.findall(self._text(file))
        installed = (self._importable.get(name, ()) for name in names if not modules.find(file, Imported(name)))
        return modules.imports(file).union(self._above(file, "__init__.py"), *installed)

    @cached_property
    def _importable(self) -> dict[str, list[str]]:
        """The name of each top-level module and package, with its files."""
        found: dict[str, list[str]] = {}
        for file in (file for file in self._tree.committed if file.endswith(".py")):
            top = [file.removesuffix(".py"), *map(posixpath.dirname, self._above(file, "__init__.py"))][-1]
            found.setdefault(posixpath.basename(top), []).append(file)
        return found

    def _package_of(self, file: str) -> str:
        """The outermost package that holds a module. A module at the root or among tests stands for itself."""
        folder = posixpath.dirname(file)
        if not folder or {"test", "tests"} & set(folder.split("/")):
            return file
        return [folder, *filter(None, map(posixpath.dirname, self._above(file, "__init__.py")))][-1]

    def _data_named_in(self, test: str) -> set[str]:
        """The outermost folder or file without code in each quoted path, from the test's folder or one above it."""
        found = set()
        for name in set(_QUOTED_PATH.findall(self._text(test))):
            for folder in folders_up(posixpath.dirname(test)):
                paths = (posixpath.join(folder, each) for each in folders_up(name) if each)
                found.update([path for path in paths if self._files_at(path) and not self._has_code(path)][-1:])
        return found

    def _shared_settings(self, files: list[str]) -> Iterator[str]:
        """Tools' settings in and above the workspaces, and what those name outside their own folder."""
        for folder in {each for file in files if file.endswith("/package.json") for each in folders_up(file)}:
            for name in filter(_JS_SETTINGS.fullmatch, self._listing.names.get(folder, ())):
                paths = (name, *_PATH_UPWARDS.findall(self._text(posixpath.join(folder, name))))
                yield from filter(None, (inside(folder, path) for path in paths))

    def _outermost(self, paths: Iterable[str]) -> list[str]:
        given = dict.fromkeys(paths)
        kept = (path for path in given if given.keys().isdisjoint(folders_up(posixpath.dirname(path))))
        return [f"{path}/" if self._tree.files(path) else path for path in kept]

    def _files_at(self, path: str) -> list[str]:
        return [path] if self._listing.has_file(path) else files_below(self._tree.committed, path)

    def _above(self, file: str, name: str) -> Iterator[str]:
        """The files of a name, beside and above a file."""
        paths = (posixpath.join(folder, name) for folder in folders_up(posixpath.dirname(file)))
        return filter(self._listing.has_file, paths)

    def _text(self, file: str) -> str:
        return (self._tree.read(file) or b"").decode(errors="replace")
