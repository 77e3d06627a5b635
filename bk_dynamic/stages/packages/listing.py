"""A repository's files by folder."""

import posixpath

from bk_dynamic.model.inputs import Tree


class Listing:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.names: dict[str, list[str]] = {}  # Of the files in each folder. The root is empty text.
        for file in tree.committed:
            folder, _, name = file.rpartition("/")
            self.names.setdefault(folder, []).append(name)

    def has_folder(self, folder: str) -> bool:
        """Whether it holds a file of its own."""
        return folder in self.names

    def has_file(self, file: str) -> bool:
        folder, _, name = file.rpartition("/")
        return name in self.names.get(folder, ())

    def holding(self, name: str) -> list[str]:
        """The folders that have a file of this name."""
        return [folder for folder, names in self.names.items() if name in names]

    def why_unreadable(self, file: str) -> str:
        return f"{file} is not in this checkout" if self._tree.read(file) is None else f"{file} does not parse"


def inside(folder: str, path: str) -> str | None:
    """A path from a folder as one from the root, or None if it leaves the repository."""
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    if joined.startswith("/") or joined.partition("/")[0] == "..":
        return None
    return "" if joined == "." else joined
