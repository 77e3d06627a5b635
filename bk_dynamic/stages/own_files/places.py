"""Where in the repository a path in a job's command may lie."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache, cached_property

from bk_dynamic.model import limits
from bk_dynamic.model.findings import Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entry
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.scripts import script_text
from bk_dynamic.suite.layout import Layout, conftests_among
from bk_dynamic.syntax.globs import escape_glob, is_glob
from bk_dynamic.syntax.shell.expansion import START, UNKNOWN

_WILDCARD = re.compile(rf"([*{UNKNOWN}]+|\?|\[[^\]/]+\])")
_LONGEST_PATH = limits.GLOB_CHARACTERS // 2 - 10  # Even with every character escaped, it is a valid glob.
_MOST_SCRIPTS_FOR_A_NAME = 20


class Places(Layout):
    """A layout that, where it cannot be sure of a path, takes every place that the path may mean."""

    def __init__(self, project: Project) -> None:
        super().__init__(project.tree, project.config.container_paths)
        self.scripts_read: dict[str, str] = {}  # Path -> text. The caller empties it.
        self.globs = cache(self._globs)  # Steps repeat one another's words.

    @cached_property
    def conftests(self) -> list[str]:
        return conftests_among(self.tree.committed)  # To list the files on disk would take longer.

    def _globs(self, folder: str, word: str, expands: bool = False) -> list[str]:
        """Globs for the whole paths that a word may name. `expands` says that the shell takes it for a glob."""
        path = posixpath.normpath(posixpath.join(folder, word))
        if UNKNOWN in word.partition("/")[0] and "/" in word:
            path = posixpath.normpath(word)  # It may well be absolute.
        if len(path) > _LONGEST_PATH or word.startswith("~") or not word.strip(f"{UNKNOWN}/"):
            return []
        if UNKNOWN in path.partition("/")[0] and "/" in path:
            return _in_any_folder(path.partition("/")[2], expands)
        # A star stands in for what is unknown, so that the rest can be placed.
        located = self.locate(".", path.replace(UNKNOWN, "*"))
        places = _tails(path) if located is None else [located]
        as_written = [escape_glob(place) for place in places]
        return [*map(_as_glob, places), *as_written] if expands or UNKNOWN in path else as_written

    def read_script(self, path: str) -> str | None:
        """The script at a path; or, if the path is not sure, all that it may mean, one after the other."""
        globs = self.globs(".", path, expands="*" in path)
        files = {glob for glob in globs if not is_glob(glob)} | self.matching(filter(is_glob, globs))
        texts = {file: text for file in sorted(files) if (text := script_text(self.tree, file)) is not None}
        self.scripts_read |= texts
        return "\n".join(list(texts.values())[:_MOST_SCRIPTS_FOR_A_NAME]) if texts else None

    def matching(self, globs: Iterable[str]) -> set[str]:
        entries = [Entry(glob, True, glob, Place("")) for glob in globs]
        return self._index.union(entries) if entries else set()

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self.tree.committed)


def _in_any_folder(path: str, expands: bool) -> list[str]:
    """A glob for a path below an unknown folder.

    There is none for such as `*.json`, which would be every file of a kind.
    """
    rest = "/".join(part for part in path.split("/") if part not in (".", ".."))
    if all(_WILDCARD.search(part) for part in rest.split("/")) or not rest:
        return []
    return [f"**/{_as_glob(rest) if expands or UNKNOWN in rest else escape_glob(rest)}"]


def _tails(path: str) -> list[str]:
    """Each ending of a path outside the checkout, since an image may hold the repository in any folder on the way."""
    parts = [part for part in path.removeprefix(START).split("/") if part not in ("", "..")]
    return ["/".join(parts[start:]) for start in range(len(parts)) if not _WILDCARD.search(parts[start])]


def _as_glob(path: str) -> str:
    parts = _WILDCARD.split(path)  # Each odd one is a wildcard.
    parts[::2] = map(escape_glob, parts[::2])
    parts[1::2] = ["?" if wildcard[0] in "?[" else "*" for wildcard in parts[1::2]]
    return "".join(parts)
