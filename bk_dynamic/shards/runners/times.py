"""How long each of a step's files takes, from timings that are kept under its runner's own names."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.timings import Samples, typical
from bk_dynamic.shards.runners.listing import Listing

_GO_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)


def by_source(tests: Mapping[str, Samples]) -> dict[str, float]:
    """Summed for each file, package or class."""
    seconds: dict[str, float] = {}
    for test, samples in tests.items():
        source = test.partition("::")[0]
        seconds[source] = seconds.get(source, 0.0) + typical(samples)
    return seconds


def by_file(sources: Mapping[str, float], listing: Listing, tree: Tree) -> dict[str, float]:
    """Only the listed files that have a time. Those of a Go package share the package's."""
    finder = _Finder(listing, tree)
    seconds: dict[str, float] = {}
    for source, each in sources.items():
        files = finder.files_of(source)
        for file in files:
            seconds[file] = seconds.get(file, 0.0) + each / len(files)
    return seconds


class _Finder:
    def __init__(self, listing: Listing, tree: Tree) -> None:
        self._listing, self._tree, self._files = listing, tree, set(listing.files)

    def files_of(self, source: str) -> Sequence[str]:
        paths = [posixpath.normpath(posixpath.join(self._listing.start, source)), source]
        # An absolute path starts with the folder of a checkout that is long gone.
        paths += _endings(source) if re.match(r"/|[A-Za-z]:/", source) else ()
        if found := next((path for path in paths if path in self._files), None):
            return [found]
        if source in self._packages:
            return self._packages[source]
        if not source or source in self._committed:  # The latter is another step's file.
            return ()
        alike = self._by_ending.get(source) or self._by_ending.get(source.partition("$")[0].replace(".", "/"), [])
        return alike if len(alike) == 1 else ()

    @cached_property
    def _committed(self) -> set[str]:
        return set(self._tree.committed)

    @cached_property
    def _packages(self) -> dict[str, list[str]]:
        """Go's import paths, with the files of each."""
        files = [file for file in self._listing.files if file.endswith(".go")]
        above = {folder for file in files for folder in folders_up(posixpath.dirname(file))}
        modules = {folder: name for folder in above if (name := self._module_in(folder))}
        packages: dict[str, list[str]] = {}
        for file in files:
            folder = posixpath.dirname(file)
            if (root := next((each for each in folders_up(folder) if each in modules), None)) is not None:
                path = posixpath.join(modules[root], folder[len(root) :].lstrip("/"))
                packages.setdefault(path.rstrip("/"), []).append(file)
        return packages

    def _module_in(self, folder: str) -> str | None:
        text = (self._tree.read(posixpath.join(folder, "go.mod")) or b"").decode("utf-8-sig", "replace")
        return match[1] if (match := _GO_MODULE.search(text)) else None

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """For a name from the runner's own root, and for a class such as org.acme.CartTest."""
        endings: dict[str, list[str]] = {}
        for file in self._listing.files:
            for ending in {*_endings(file), *_endings(posixpath.splitext(file)[0])}:
                endings.setdefault(ending, []).append(file)
        return endings


def _endings(path: str) -> Iterator[str]:
    """Longest first."""
    parts = path.split("/")
    return ("/".join(parts[index:]) for index in range(len(parts)))
