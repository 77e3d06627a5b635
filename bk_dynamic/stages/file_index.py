"""Which of many files an entry matches, at a cost that grows with entries plus files, not with their product."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.syntax.globs import parse_glob
from bk_dynamic.syntax.sorted_names import SortedNames


class Versions(NamedTuple):
    """The repository around a change, for the entries that are read from its text."""

    now: Tree | None = None  # None is the one that the project was read from.
    before: Tree | None = None


class Hit(NamedTuple):
    file: str
    entry: Entry
    alias: str = ""  # The name that matched, if the file has it only through a symbolic link.
    explain: Callable[[], str] = str  # Gives the end of the sentence, such as a chain of imports.

    @property
    def trigger(self) -> str:
        is_folder = not self.entry.glob and self.file != self.entry.pattern
        return self.entry.key or (f"{self.entry.pattern}/" if is_folder else self.entry.pattern)

    @property
    def subject(self) -> str:
        """The file, as the start of a sentence."""
        return f"{self.file}, linked as {self.alias}," if self.alias else self.file

    def __str__(self) -> str:
        return f"{self.subject} matches {self.entry.describe()}{self.explain()}"


class FileIndex:
    def __init__(
        self,
        files: Iterable[str],
        aliases: Mapping[str, str] = {},
        closed: Collection[str] = (),
        versions: Versions | None = None,
    ) -> None:
        """`aliases` are further names, each with its file. A `closed` file stands for a folder of unknown files."""
        self._all = {*files, *aliases}
        self.aliases, self.closed, self.versions = aliases, closed, versions or Versions()
        self.doubt_matches = True  # An entry whose packages cannot be read matches every file.
        self.files = sorted(self._all)
        self._names = SortedNames(self.files)
        self._matches: dict[Any, list[str]] = {}
        self._sets: dict[Any, set[str]] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._all or any(file.startswith(f"{folder}/") for folder in self.closed)

    def real(self, names: Iterable[str]) -> set[str]:
        return {self.aliases.get(name, name) for name in names}

    def without(self, names: Iterable[str]) -> "FileIndex":
        """The index less some files, under all of their names."""
        gone = self.real(names)
        kept = {name for name in self._all if self.aliases.get(name, name) not in gone}
        aliases = {name: file for name, file in self.aliases.items() if name in kept}
        return FileIndex(kept, aliases, kept.intersection(self.closed), self.versions)

    def all_within(self, entries: Entries) -> bool:
        """Whether the entries are sure to match every file. To match a part of a closed folder is not enough."""
        return len(self.certain.union(entries)) == len(self._all)

    def first(self, entries: Entries) -> Hit | None:
        for entry in entries:
            if files := self.matching(entry):
                return self.hit(files[0], entry)
        return None

    def hit(self, name: str, entry: Entry) -> Hit:
        hit = Hit(self.aliases[name], entry, name) if name in self.aliases else Hit(name, entry)
        return hit._replace(explain=partial(entry.rule.explain, name, self)) if entry.rule else hit

    @cached_property
    def undoubting(self) -> "FileIndex":
        """The same files, of which an entry whose packages cannot be read matches only those known to be needed."""
        if not self.doubt_matches:
            return self
        other = FileIndex((), self.aliases, self.closed, self.versions)
        other._all, other.files, other._names, other.doubt_matches = self._all, self.files, self._names, False
        return other

    @cached_property
    def certain(self) -> "FileIndex":
        """The index for a match that makes less run. It leaves out what may have changed below a submodule or link."""
        return (FileIndex(self._all, versions=self.versions) if self.closed else self).undoubting

    def union(self, entries: Iterable[Entry]) -> set[str]:
        distinct = {id(files): files for files in map(self.matching, entries)}
        return set().union(*distinct.values())

    def holders(self, paths: Collection[str]) -> list[str]:
        """The plain paths, of those given, that would match a file as entries."""
        if self.closed or len(paths) < len(self.files):
            return [path for path in paths if self._below(path) or self._closed_above(path)]
        above = {path for file in self.files for path in folders_up(file)}
        return [path for path in above if path in paths]

    def matching(self, entry: Entry) -> list[str]:
        if (files := self._matches.get(known_as := entry.meaning)) is None:
            files = self._matches[known_as] = self._find(entry)
        return files

    def _find(self, entry: Entry) -> list[str]:
        if entry.unless:
            files = self.matching(entry._replace(unless=()))
            for discounted in map(self.certain._as_set, entry.unless if files else ()):
                files = [file for file in files if file not in discounted] if discounted else files
            return sorted(files)
        if entry.rule:
            return entry.rule.among(self)
        if entry.is_one_file:
            return [entry.pattern] if entry.pattern in self._all else self._closed_above(entry.pattern)
        if entry.glob:
            found = set[str]().union(*map(self._names.matching, parse_glob(entry.pattern)))
            found.update(
                folder for folder in self.closed for glob in parse_glob(entry.pattern) if glob.may_match_below(folder)
            )
            # A folder may really be called [id], so the entry also counts as a plain path.
            as_path = entry.pattern.removesuffix("/**").rstrip("/")
            return sorted(found.union(self._below(as_path)) if "[" in entry.pattern else found)
        return self._below(entry.pattern) or self._closed_above(entry.pattern)

    def _closed_above(self, path: str) -> list[str]:
        return [folder for folder in self.closed if path.startswith(f"{folder}/")]

    def _below(self, path: str) -> list[str]:
        if not path:
            return self.files
        below = files_below(self.files, path)
        return [path, *below] if path in self._all else below

    def _as_set(self, entry: Entry) -> set[str]:
        if (known_as := entry.meaning) not in self._sets:
            self._sets[known_as] = set(self.matching(entry))
        return self._sets[known_as]


def lies_within(entry: Entry, outer: Entries) -> bool:
    """Whether `outer` covers all that `entry` stands for, judged by sample paths."""
    if entry.rule:
        return any(entry.pattern == other.pattern for other in outer)
    if entry.glob:
        return any(FileIndex([glob.sample]).first(outer) for glob in parse_glob(entry.pattern))
    return FileIndex([entry.pattern, f"{entry.pattern}/\0"]).first(outer) is not None
