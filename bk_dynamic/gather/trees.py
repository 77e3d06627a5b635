"""The repository's files, on disk or at a commit."""

import os
import posixpath
from abc import ABC, abstractmethod
from functools import cache, cached_property

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model import limits
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import LINK_MODE, SUBMODULE_MODE, TreeEntry

_PACKAGE_FILES = (".go", "go.mod", "package.json")  # Their readers follow imports all over the repository.


class _WithLinks(ABC):
    _git: Git

    @property
    @abstractmethod
    def _special(self) -> dict[str, TreeEntry]:
        """At least the links and submodules."""

    def at(self, commit: str) -> "CommitTree":
        return CommitTree(self._git, commit, self._contents)

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        """The objects that were read from git, by their ids."""
        return {}

    @cached_property
    def links(self) -> dict[str, str]:
        objects = {path: entry.object for path, entry in self._special.items() if entry.mode == LINK_MODE}
        texts = self._git.blobs(list(objects.values())) if objects else ()
        return {
            path: posixpath.normpath(posixpath.join(posixpath.dirname(path), text.decode(errors="replace")))
            for path, text in zip(objects, texts, strict=True)
        }

    @cached_property
    def submodules(self) -> set[str]:
        return {path for path, entry in self._special.items() if entry.mode == SUBMODULE_MODE}


class WorkTree(_WithLinks):
    def __init__(self, git: Git) -> None:
        self._git, self._root = git, git.root
        self._is_link = cache(lambda path: os.path.islink(f"{git.root}/{path}"))  # Many files share their folders.

    def read(self, path: str) -> bytes | None:
        full = os.path.join(self._root, path)
        if not os.path.isfile(full):
            return None
        try:
            with open(full, "rb") as file:
                return file.read(min(os.path.getsize(full), limits.BULK_BYTES + 1))
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}") from None

    def has(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self._root, path))

    def files(self, folder: str = "") -> list[str]:
        return self._walk(folder) if folder else self._everything

    def link_target(self, path: str) -> str:
        is_plain = posixpath.normpath(path) == path and not path.startswith(("/", ".."))
        if is_plain and not any(map(self._is_link, folders_up(path))):
            return path  # The usual case, at a fraction of the cost.
        return os.path.relpath(os.path.realpath(os.path.join(self._root, path)), os.path.realpath(self._root))

    @cached_property
    def tracked(self) -> list[str]:
        """Outside a repository, every file."""
        try:
            return sorted(filter(self.has, set(self._git.tracked()))) or self._walk("")
        except ProcessError:
            return self._walk("")

    @cached_property
    def committed(self) -> list[str]:
        if not self._git.has_repository:
            return self.tracked
        listed = set(self._git.tracked_with_submodules())
        # git leaves out a submodule that is set up but not checked out.
        empty = {path for path in self.submodules if not os.path.lexists(os.path.join(self._root, path, ".git"))}
        return sorted(listed | empty) or self.tracked

    @cached_property
    def _special(self) -> dict[str, TreeEntry]:
        try:
            return self._git.links_and_submodules()
        except ProcessError:
            if self._git.has_repository:
                raise  # To go on without them would miss the steps that watch through one.
            return {}

    @cached_property
    def _everything(self) -> list[str]:
        try:
            return sorted({*self.tracked, *self._git.untracked})
        except ProcessError:
            return self.tracked

    def _walk(self, folder: str) -> list[str]:
        found = []
        for current, folders, names in os.walk(os.path.join(self._root, folder)):
            folders[:] = [name for name in folders if name not in (".git", ".venv", "__pycache__")]
            above = os.path.relpath(current, self._root).replace(os.sep, "/")
            found += [name if above == "." else f"{above}/{name}" for name in names]
        return sorted(found)


class CommitTree(_WithLinks):
    def __init__(self, git: Git, commit: str, contents: dict[str, bytes] | None = None) -> None:
        self._git, self._commit = git, commit
        self._contents = {} if contents is None else contents

    def read(self, path: str) -> bytes | None:
        path = self.link_target(path)
        entry = self.entries.get(path)
        if entry is None or entry.mode in (LINK_MODE, SUBMODULE_MODE):
            return None
        if entry.object not in self._contents:
            self._load_like(path)
        return self._contents[entry.object]

    def has(self, path: str) -> bool:
        return path in self.entries or bool(self.files(path))

    def files(self, folder: str = "") -> list[str]:
        return files_below(self.tracked, folder)

    def link_target(self, path: str) -> str:
        for _ in range(8 if self.links else 0):  # Links may lead to one another without end.
            if link := next((above for above in folders_up(path) if above in self.links), None):
                path = posixpath.normpath(self.links[link] + path[len(link) :])
        return path

    @cached_property
    def tracked(self) -> list[str]:
        return sorted(self.entries)

    @property
    def committed(self) -> list[str]:
        return self.tracked

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        return self._git.tree(self._commit)

    @property
    def _special(self) -> dict[str, TreeEntry]:
        return self.entries

    def _load_like(self, path: str) -> None:
        """Whoever reads one step file or test reads its neighbours next, so one call to git brings them too."""
        ending = posixpath.splitext(path)[1]
        near = self.files(path.partition("/")[0]) if "/" in path and ending in (".py", ".yml", ".yaml") else []
        if path.endswith(_PACKAGE_FILES):
            near, ending = self.tracked, ".go" if ending == ".go" else posixpath.basename(path)
        alike = [self.entries[file] for file in (path, *near) if file.endswith(ending)]
        names = list(
            dict.fromkeys(name for mode, name in alike if mode != SUBMODULE_MODE and name not in self._contents)
        )[:2000]
        self._contents.update(zip(names, self._git.blobs(names), strict=True))
