"""Makes the entries that stand for packages, and matches them with files."""

from collections.abc import Callable
from dataclasses import dataclass

from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.paths import PackageKind
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.packages.graph import Language, Node, PackageGraph


class Packages:
    """One language's packages. They are read when a file is first matched, and for all entries at once."""

    def __init__(self, kind: PackageKind, tree: Tree) -> None:
        self._read_language, self._tree = _reader_of(kind), tree
        self.language = self._read_language(tree)
        self._entries: dict[Node, None] = {}
        self._graph: PackageGraph | None = None
        self._at_other_commit: tuple[Tree, PackageGraph] | None = None

    def rule(self, pattern: str) -> "PackageRule":
        entry = Node("pattern", pattern)
        self._entries[entry] = None
        return PackageRule(self, entry)

    def graph(self, entry: Node, tree: Tree | None = None) -> PackageGraph:
        """A graph that holds the entry. `tree` is another version of the repository, as in a replay."""
        if tree is None or tree is self._tree:
            if self._graph is None or entry not in self._graph:
                self._graph = PackageGraph(self.language, list(self._entries))
            return self._graph
        other = self._at_other_commit
        if other is None or other[0] is not tree or entry not in other[1]:
            other = self._at_other_commit = tree, PackageGraph(self._read_language(tree), list(self._entries))
        return other[1]


@dataclass(frozen=True)
class PackageRule:
    packages: Packages
    entry: Node

    def among(self, index: FileIndex) -> list[str]:
        if not index.files:
            return []
        graph = self.packages.graph(self.entry, index.versions.now)
        if index.doubt_matches and graph.faults(self.entry):
            return index.files
        return graph.needed_by(self.entry, index)

    def explain(self, file: str, index: FileIndex) -> str:
        graph = self.packages.graph(self.entry, index.versions.now)
        chain = graph.chain(self.entry, file, index)
        if chain is None:
            return f" (it may need any file, since {graph.faults(self.entry)[0]})"
        return f" ({' -> '.join(chain)})" if len(chain) > 1 else ""

    def most_telling(self, files: list[str], index: FileIndex) -> str:
        """Names a package that holds one of the files; or else, as for a lock file, the first file."""
        graph = self.packages.graph(self.entry)
        labels = (label for file in files for label in graph.packages_holding(self.entry, file, index))
        return next((f"the package {label}" for label in labels), files[0])

    def faults(self) -> list[str]:
        return self.packages.graph(self.entry).faults(self.entry)


def _reader_of(kind: PackageKind) -> Callable[[Tree], Language]:
    if kind == "go":
        from bk_dynamic.stages.packages.go import GoPackages

        return GoPackages
    from bk_dynamic.stages.packages.workspaces import Workspaces

    return Workspaces
