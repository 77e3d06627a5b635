"""What import statements load, and where the names that they take come from."""

import posixpath
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.statements import Source, Statement

# pytest has imported these before it reads any test, and no module lies within them that it has not.
LOADED_BY_PYTEST = frozenset(
    "abc ast builtins codecs collections collections.abc contextlib copy dataclasses datetime enum errno functools "
    "gettext inspect io itertools math operator os os.path pathlib platform re shlex shutil sys tempfile textwrap "
    "threading time traceback types typing warnings weakref".split()
)
_SOUGHT = ("__", "test", "pytest")  # The starts of names.


@dataclass(frozen=True)
class Modules:
    """The repository's modules, at one commit. Its methods raise SyntaxError for a module that cannot be read."""

    files: Collection[str]
    outline: Callable[[str], ModuleOutline]

    def package(self, folder: str) -> str:
        """Find the top package that a folder of modules is part of; the folder itself if it is no part of one."""
        while (above := folder.rpartition("/")[0]) and f"{above}/__init__.py" in self.files:
            folder = above
        return folder

    def effects(self, path: str) -> list[str]:
        """List in order each module that this one loads, and each of its other statements that may act."""
        own_package = posixpath.join(posixpath.dirname(path), "__init__.py")  # It is loaded first anyway.
        return list(dict.fromkeys([own_package, *self._effects(path)]))

    def binder(self, importer: str, source: Source) -> str | None:
        """Find the module that the name is taken from, if it binds the name itself, beyond doubt."""
        path = self._named(importer, source.dots, source.module)
        if path is None or self._within(importer, source):
            return None
        outline = self.outline(path)
        return path if source.name in outline.bound and "*" not in outline.taking else None

    def _effects(self, path: str) -> Iterator[str]:
        for statement in self.outline(path).statements:
            source = statement.source
            if source is None or source.name == "*":
                yield from [statement.text] if statement.acts else []
            elif source.dots or source.module not in LOADED_BY_PYTEST:
                yield from self._loaded(path, source) or [repr(source)]
                yield from [statement.text] if self._may_be_sought(path, statement) else []

    def _may_be_sought(self, path: str, statement: Statement) -> bool:
        """Say whether Python or a library may find what it binds with no code naming it, as pytest finds a fixture."""
        if any(name.lower().startswith(_SOUGHT) for name in (*statement.binds, *statement.given)):
            return True
        if (source := statement.source) is None:
            return statement.acts
        if (binder := self.binder(path, source)) is None:
            return False
        top = (each for each in self.outline(binder).statements if each.top_level)
        return any(self._may_be_sought(binder, each) for each in top if source.name in each.binds | each.given)

    def _loaded(self, importer: str, source: Source) -> list[str]:
        """List what an import loads. Empty if unknown, as for a library, or a name from a module's `__getattr__`."""
        path = self._named(importer, source.dots, source.module)
        if path and (not source.name or self.binder(importer, source)):
            return [path]
        within = self._within(importer, source)
        return [path, within] if path and within and source.name not in self.outline(path).bound else []

    def _within(self, importer: str, source: Source) -> str | None:
        """Find the module `b`, for `from a import b`."""
        return self._named(importer, source.dots, f"{source.module}.{source.name}")

    def _named(self, importer: str, dots: int, module: str) -> str | None:
        """Look only in the importer's own package, since which folders are on Python's path is not known."""
        parts = [part for part in module.split(".") if part]
        if dots:
            stem = posixpath.normpath(posixpath.join(importer, *[".."] * dots, *parts))
        elif parts[0] == posixpath.basename(package := self.package(posixpath.dirname(importer))):
            stem = posixpath.join(package, *parts[1:])
        else:
            return None
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self.files), None)
