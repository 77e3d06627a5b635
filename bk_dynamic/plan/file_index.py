"""Which of many files an entry matches, at a cost that grows with entries plus files, not with their product."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.syntax.globs import SimpleGlob, parse_glob

_LAST = chr(0x10FFFF)


class Hit(NamedTuple):
    file: str
    entry: Entry

    @property
    def trigger(self) -> str:
        return self.entry.key or self.entry.pattern + "/" * (not self.entry.glob and self.file != self.entry.pattern)

    def __str__(self) -> str:
        return f"{self.file} matches {self.entry.describe()}"


class FileIndex:
    def __init__(self, files: Iterable[str]) -> None:
        self._all = set(files)
        self.files = sorted(self._all)
        self._matches: dict[Any, list[str]] = {}
        self._sets: dict[Any, set[str]] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._all

    def first(self, entries: Entries) -> Hit | None:
        for entry in entries:
            if files := self.matching(entry):
                return Hit(files[0], entry)
        return None

    def union(self, entries: Iterable[Entry]) -> set[str]:
        distinct = {id(files): files for files in map(self.matching, entries)}
        return set().union(*distinct.values())

    def holders(self, paths: Collection[str]) -> list[str]:
        """Those of some plain paths that are one of the files, or a folder above one."""
        if len(paths) < len(self.files):
            return [path for path in paths if self._below(path)]
        above = {path for file in self.files for path in folders_up(file)}
        return [path for path in above if path in paths]

    def matching(self, entry: Entry) -> list[str]:
        known_as = entry.meaning if entry.unless or entry.glob else entry.pattern
        if (files := self._matches.get(known_as)) is None:
            files = self._matches[known_as] = self._find(entry)
        return files

    def _find(self, entry: Entry) -> list[str]:
        if entry.unless:
            files = self.matching(entry._replace(unless=()))
            discounted = [self._as_set(other) for other in entry.unless] if files else []
            return sorted(set(files).difference(*(set(files) & others for others in discounted)))
        if entry.glob:
            found = {
                file for glob in parse_glob(entry.pattern) for file in self._candidates(glob) if glob.matches(file)
            }
            # A folder may really be called [id], so the entry also counts as a plain path.
            return sorted(found.union(self._below(entry.written.rstrip("/"))) if "[" in entry.pattern else found)
        return self._below(entry.pattern)

    def _below(self, path: str) -> list[str]:
        if not path:
            return self.files
        return [path] * (path in self._all) + files_below(self.files, path)

    def _candidates(self, glob: SimpleGlob) -> Iterator[str]:
        forward = _starting(self.files, glob.prefix)
        if forward.stop - forward.start < 64:
            return iter(self.files[forward])
        backward = _starting(self._reversed, glob.suffix[::-1])
        if backward.stop - backward.start < forward.stop - forward.start:
            return (name[::-1] for name in self._reversed[backward])
        return (file for file in self.files[forward] if glob.longest in file)

    def _as_set(self, entry: Entry) -> set[str]:
        if entry.meaning not in self._sets:
            self._sets[entry.meaning] = set(self.matching(entry))
        return self._sets[entry.meaning]

    @cached_property
    def _reversed(self) -> list[str]:
        return sorted(file[::-1] for file in self.files)


def _starting(names: list[str], prefix: str) -> slice:
    return slice(bisect_left(names, prefix), bisect_left(names, prefix + _LAST))


def lies_within(entry: Entry, outer: Entries) -> bool:
    """Whether `outer` covers all that `entry` stands for, judged by sample paths."""
    if entry.glob:
        return any(FileIndex([glob.sample]).first(outer) for glob in parse_glob(entry.pattern))
    return FileIndex([entry.pattern, f"{entry.pattern}/\0"]).first(outer) is not None
