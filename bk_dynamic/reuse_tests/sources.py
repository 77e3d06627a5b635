"""The repository at a record's commit and now. It is read as late as possible, and once for all steps."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from bk_dynamic.reuse_tests.loading import Modules
from bk_dynamic.reuse_tests.mentions import MAY_COMPUTE
from bk_dynamic.reuse_tests.outline import ModuleOutline
from bk_dynamic.reuse_tests.statements import Statement

_HINTS = (b"attr", b"getter", b"caller", b"dir", b"vars", b"globals", b"getmembers", b"__dict__")  # Quicker to seek.
Read = Callable[[str], bytes | None]


class Edit(NamedTuple):
    """How a module differs."""

    bodies: Sequence[str]  # The functions whose bodies do.
    statements: Sequence[Statement]  # Those that only one side has.
    gone: frozenset[str]  # The names that it no longer binds.
    reordered: bool
    known: Collection[str]  # The functions that it had.

    def __bool__(self) -> bool:
        return bool(self.bodies or self.statements or self.reordered)


class Code:
    """The repository now."""

    def __init__(self, files: Collection[str], read: Read) -> None:
        self.files, self.read = files, cache(read)
        self.outline, self.holding = cache(self._outline), cache(self._holding)
        self.modules = Modules(files, self.outline)

    def _outline(self, path: str) -> ModuleOutline:
        """Raises SyntaxError."""
        if (source := self.read(path)) is None:
            raise SyntaxError("it cannot be read")
        return ModuleOutline(source)

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        return {path: self.read(path) or b"" for path in self.files if path.endswith(".py")}

    def _holding(self, word: str) -> list[str]:
        """The modules whose text has this word, which are the only ones worth parsing for it."""
        if not word.isascii():  # Another encoding, or another normal form, would spell it differently.
            return [path for path, text in self._texts.items() if not text.isascii()]
        plain, whole = word.encode(), re.compile(rb"%s(?<!\w%s)\b" % ((re.escape(word).encode(),) * 2))
        return [path for path, text in self._texts.items() if plain in text and whole.search(text)]

    @cached_property
    def computing(self) -> list[str]:
        return [
            path
            for path, text in self._texts.items()
            if any(map(text.__contains__, _HINTS)) and MAY_COMPUTE.search(text)
        ]

    @cached_property
    def starred(self) -> list[str]:
        return [path for path, text in self._texts.items() if re.search(rb"import[\s\\]*\*", text)]


class Changed:
    """What differs since one commit."""

    def __init__(self, code: Code, paths: Collection[str], added: Collection[str], read_old: Read) -> None:
        self.code, self.paths, self.added, self._read_old = code, sorted(paths), frozenset(added), read_old
        self.edit, self._old = cache(self._edit), cache(self._before)

    @cached_property
    def entries(self) -> Mapping[str, str]:
        """Each folder whose entries differ, with a file that makes it so."""
        moved = [path for path in self.paths if path in self.added or path not in self.code.files]
        steady = {posixpath.dirname(path) for path in self.code.files if moved and path not in self.added}
        steady = {"/".join(parts[:n]) for parts in (f.split("/") for f in steady) for n in range(len(parts) + 1)}
        found = {}
        for path in moved:
            folder = path
            while folder and (folder == path or folder not in steady):
                folder = posixpath.dirname(folder)
                found[folder or "."] = path
        return found

    def _before(self, path: str) -> ModuleOutline:
        """Raises SyntaxError."""
        if (source := self._read_old(path)) is None:
            raise SyntaxError("its earlier version cannot be read")
        return ModuleOutline(source)

    def _edit(self, path: str) -> Edit:
        """For a module that both sides have. Raises SyntaxError."""
        before, now = self._read_old(path), self.code.read(path)
        if before is None or now is None:
            raise SyntaxError("one of its two versions cannot be read")
        old, new = self._old(path), self.code.outline(path)
        warnings = ModuleOutline(now, check=True).warnings
        if warnings and warnings != ModuleOutline(before, check=True).warnings:
            raise SyntaxError(warnings[0])
        bodies = [
            name
            for name, each in old.functions.items()
            if name not in new.functions or each.body != new.functions[name].body
        ]
        counts = [Counter(each.text for each in side.statements) for side in (old, new)]
        differ = [each for each in (*old.statements, *new.statements) if counts[0][each.text] != counts[1][each.text]]
        orders = [
            [each.text for each in side.statements if counts[0][each.text] == counts[1][each.text]]
            for side in (old, new)
        ]
        differ = [each for each in differ if not _goes_with_its_class(each, old, new)]
        if any(each.source for each in differ) and self._modules_then.effects(path) == self.code.modules.effects(path):
            differ = [replace(each, acts=False) if each.source else each for each in differ]
        return Edit(bodies, differ, old.bound - new.bound, orders[0] != orders[1], old.functions.keys())

    @cached_property
    def _modules_then(self) -> Modules:
        files = {*self.code.files, *self.paths} - self.added
        return Modules(files, lambda path: self._old(path) if path in self.paths else self.code.outline(path))


def _goes_with_its_class(statement: Statement, old: ModuleOutline, new: ModuleOutline) -> bool:
    """Nobody reaches a member of a class that is new or gone, except through the class."""
    if statement.top_level or statement.acts or statement.calls:
        return False
    return (statement.classes[0] in old.bound) != (statement.classes[0] in new.bound)
