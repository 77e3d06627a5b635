"""The repository at a record's commit and now. It is read as late as possible, and once for all steps."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from bk_dynamic.reuse_tests.loading import Modules, is_idle
from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.statements import Source, Statement

Read = Callable[[str], bytes | None]
_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else ord(" ") for byte in range(256))
_DEFINITION = re.compile(rb"(?:def|class)[ \t]+(\w+)")
_STAR = re.compile(rb"import[\s\\(]*\*")
_METACLASS = re.compile(rb"class \w+\([^:]*(type|Meta|Type)\b")
# Entries of the index that are no word.
STARRED, METACLASS, NOT_ASCII = "import *", "class (type)", "not ASCII"


@dataclass(frozen=True)
class Edit:
    """How a module differs."""

    bodies: Sequence[str]  # The functions whose bodies do.
    statements: Sequence[Statement]  # Those that only one side has.
    gone: frozenset[str]  # The names that it no longer binds.
    removed: frozenset[str]  # The classes, functions and variables that it no longer defines itself.
    added: frozenset[str]  # The names that it did not bind before.
    reordered: bool
    known: Collection[str]  # The functions that it had.

    def __bool__(self) -> bool:
        return bool(self.bodies or self.statements or self.reordered)

    @property
    def is_only_docstrings(self) -> bool:
        return not (self.bodies or self.reordered) and all(each.part == "docstring" for each in self.statements)


class Code:
    """The repository now."""

    def __init__(self, files: Collection[str], read: Read) -> None:
        self.files, self.read = files, cache(read)
        self.outline = cache(self._outline)
        self.modules = Modules(files, self.outline)
        self._indexed: set[str] = set()
        self._index: dict[bytes, list[str]] = {}

    def _outline(self, path: str) -> ModuleOutline:
        """Parse a module. Raises SyntaxError."""
        if (source := self.read(path)) is None:
            raise SyntaxError("it cannot be read")
        return ModuleOutline(source)

    def index(self, paths: Collection[str]) -> None:
        """Let `holding` find these modules."""
        for path in (path for path in paths if path not in self._indexed and path in self.files):
            self._indexed.add(path)
            for entry in _entries(self.read(path) or b""):
                self._index.setdefault(entry, []).append(path)

    def holding(self, word: str) -> list[str]:
        """List the modules whose text has this word, which are the only ones worth parsing for it.

        `def NAME` finds those that may define a function or a class of that name.
        """
        # Another encoding, or another normal form, would spell a word that is not ASCII differently.
        return self._index.get((word if word.isascii() else NOT_ASCII).encode(), [])


def _entries(text: bytes) -> Iterator[bytes]:
    yield from set(text.translate(_ONLY_WORDS).split())
    yield from {b"def " + name for name in _DEFINITION.findall(text)}
    yield from [STARRED.encode()] if _STAR.search(text) else []
    yield from [METACLASS.encode()] if _METACLASS.search(text) else []
    yield from [] if text.isascii() else [NOT_ASCII.encode()]


class Changed:
    """What differs since one commit."""

    def __init__(self, code: Code, paths: Collection[str], added: Collection[str], read_old: Read) -> None:
        self.code, self.paths, self.added, self.read_old = code, sorted(paths), frozenset(added), read_old
        self.edit, self.old_outline = cache(self._edit), cache(self._before)

    def folders(self, path: str) -> list[str]:
        """List the folders whose entries differ because this file came or went."""
        folder, found = path, list[str]()
        if path in self.added or path not in self.code.files:
            while folder and (folder == path or folder not in self._steady_folders):
                folder = posixpath.dirname(folder)
                found.append(folder or ".")
        return found

    @cached_property
    def _steady_folders(self) -> set[str]:
        steady = {posixpath.dirname(path) for path in self.code.files if path not in self.added}
        return {"/".join(parts[:n]) for parts in (f.split("/") for f in steady) for n in range(len(parts) + 1)}

    def is_new(self, path: str, statement: Statement) -> bool:
        return path in self.paths and all(each.text != statement.text for each in self.old_outline(path).statements)

    def _before(self, path: str) -> ModuleOutline:
        """Parse a module as it was. One that is new was empty. Raises SyntaxError."""
        if (source := b"" if path in self.added else self.read_old(path)) is None:
            raise SyntaxError("its earlier version cannot be read")
        return ModuleOutline(source)

    def check(self, path: str) -> None:
        """Raise SyntaxError if a module does not compile, or gives a new warning."""
        if (warnings := self.code.outline(path).warnings) and warnings != self.old_outline(path).warnings:
            raise SyntaxError(warnings[0])

    def _edit(self, path: str) -> Edit:
        """Compare a module that both sides have. Raises SyntaxError."""
        before, now = self.read_old(path), self.code.read(path)
        if before is None or now is None:
            raise SyntaxError("one of its two versions cannot be read")
        self.check(path)
        old, new = self.old_outline(path), self.code.outline(path)
        bodies = [name for name in old.functions if not old.has_the_body(name, new)]
        counts = [Counter(each.text for each in side.statements) for side in (old, new)]
        differ = [each for each in (*old.statements, *new.statements) if counts[0][each.text] != counts[1][each.text]]
        orders = [
            [each.text for each in side.statements if counts[0][each.text] == counts[1][each.text]]
            for side in (old, new)
        ]
        differ = [each for each in differ if not _goes_with_its_class(each, old, new)]
        # A call does not enter a generator, so to stop being one is more than a change of body.
        kept = (name for name in bodies if name in new.functions)
        recast = [name for name in kept if old.functions[name].is_a_generator != new.functions[name].is_a_generator]
        differ += [each for each in new.statements if each.function in recast and not each.part]
        bodies += [name.rpartition(".<locals>.")[0] for name in recast if ".<locals>." in name]
        if self._loads_the_same(path, [each.source for each in differ if each.source]):
            differ = [replace(each, acts=False) if each.source else each for each in differ]
        gone, removed, added = old.bound - new.bound, old.defined - new.defined, new.bound - old.bound
        return Edit(bodies, differ, gone, removed, added, orders[0] != orders[1], old.functions.keys())

    def _loads_the_same(self, path: str, differing: list[Source]) -> bool:
        if all(is_idle(source) and source.name != "*" for source in differing):
            return True
        return self._modules_then.effects(path) == self.code.modules.effects(path)

    @cached_property
    def _modules_then(self) -> Modules:
        files = {*self.code.files, *self.paths} - self.added
        return Modules(files, lambda path: self.old_outline(path) if path in self.paths else self.code.outline(path))


def _goes_with_its_class(statement: Statement, old: ModuleOutline, new: ModuleOutline) -> bool:
    """Say whether this is a member of a class that is new or gone, which nobody reaches except through the class."""
    if statement.top_level or statement.acts or statement.calls:
        return False
    return (statement.classes[0] in old.bound) != (statement.classes[0] in new.bound)
