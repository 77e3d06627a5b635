"""What import statements load, and where the names that they take come from."""

import posixpath
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.statements import Source, Statement

# To import any other module of the standard library changes nothing for code that does not use it.
_ACT_ON_IMPORT = frozenset("__future__ antigravity readline rlcompleter site this turtle".split())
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
            elif not is_idle(source):
                loaded = self._loaded(path, source) or [repr(source)]
                yield from (each for each in loaded if not self._only_binds_names(each, path))
                yield from [statement.text] if self._may_be_sought(path, statement) else []

    def _only_binds_names(self, path: str, importer: str) -> bool:
        """Say whether a module does nothing when it is loaded, and its package has been loaded for the importer."""
        if path not in self.files or not importer.startswith(f"{posixpath.dirname(path)}/"):
            return False
        return all(is_idle(each.source) if each.source else not each.acts for each in self.outline(path).statements)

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


def is_idle(source: Source) -> bool:
    """Say whether an import is of the standard library, and changes nothing. `import a.b` gives `a` an attribute."""
    top, _, below = source.module.partition(".")
    adds_an_attribute = bool(below) and not source.name and source.module not in ("os.path", "collections.abc")
    return top in sys.stdlib_module_names and not (source.dots or top in _ACT_ON_IMPORT or adds_an_attribute)
