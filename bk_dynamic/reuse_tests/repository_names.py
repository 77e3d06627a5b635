"""Turns the paths and names in a job's log into the repository's own."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property

from bk_dynamic.injob.recording import log
from bk_dynamic.injob.recording.digests import HIDDEN, digest
from bk_dynamic.injob.recording.log import label

_WITH_A_PATH = frozenset(
    [
        *(log.FUNCTION, log.CACHED, log.SOURCE, log.INSPECTED, log.READ, log.LISTED, log.SETTINGS),
        *(log.COLLECT, log.IMPORT, log.KEPT, log.FILLED, log.SHARED),
    ]
)


class RepositoryNames:
    def __init__(self, files: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self.files, self._read = files, read
        self._hidden_in = cache(self._find_hidden)

    def dependencies(self, text: str) -> list[str]:
        """Translate one label. An installed copy of a file stands for every file that it may be a copy of."""
        kind, *fields = text.split("\t")
        if kind not in _WITH_A_PATH:
            return [text]
        paths = self.sources(fields[0])
        if kind == log.FUNCTION and not any(path in self.files for path in paths):
            return [label(log.NAMED, name) for name in fields[2].split()]  # It is generated; only its names are known.
        return [label(kind, path, *(self._revealed(name, path) for name in fields[1:2])) for path in paths]

    def sources(self, path: str) -> list[str]:
        path = self._revealed(path, None)
        if path.startswith(log.COPY):
            paths = self._ending_in(path.removeprefix(log.COPY))
            return [each for each in paths if each in self.files] or paths
        parts = [] if path in self.files else path.split("/")  # It may be a copy within the checkout, as in build/lib.
        ends = (self._ending_in("/".join(parts[start:])) for start in range(1, len(parts) - 1))
        return next(filter(None, ([each for each in paths if each in self.files] for paths in ends)), [path])

    def _ending_in(self, rest: str) -> list[str]:
        return [posixpath.join(folder, rest) for folder in sorted(self._folders.get(rest.partition("/")[0], ()))]

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        """The folders that hold something of each name."""
        found: dict[str, set[str]] = defaultdict(set)
        for path in self.files:
            while path:
                path, name = posixpath.split(path)
                found[name].add(path)
        return found

    def _revealed(self, text: str, file: str | None) -> str:
        """Put back each hidden value that is no secret, since this file, or else a path, spells it out."""
        if "{" not in text:
            return text
        return re.sub(HIDDEN, lambda match: self._hidden_in(file, int(match[1]), match[2]) or match[0], text)

    def _find_hidden(self, file: str | None, length: int, wanted: str) -> str:
        texts: Iterable[str] = self.files
        if file is not None:
            source = self._read(file) if file in self.files else None
            texts = re.findall(r"\w+", (source or b"").decode(errors="replace"))
        pieces = {text[start : start + length] for text in texts for start in range(len(text) - length + 1)}
        return next((piece for piece in pieces if digest(piece) == wanted), "")
