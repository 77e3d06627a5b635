"""Which packages need which files, in any language.

What each node needs at any depth is held as one integer, with a bit for each node. So many entries over many packages
cost little more than one does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.packages.listing import Listing

_LONGEST_CHAIN = 8


class Node(NamedTuple):
    """Something that an entry can need, such as a package, its tests or its module."""

    kind: Literal["pattern", "package", "tests", "public", "module", "main", "work", "workspace", "root"]
    name: str


class Claim(NamedTuple):
    """Files that belong to a node. They need not exist, so that a claim also holds for a file that was deleted."""

    path: str
    takes: Callable[[str], object] | None = None  # Judges a path from that folder. None takes the path and all below.


@dataclass(frozen=True)
class Contents:
    needs: Sequence[Node] = ()
    claims: Sequence[Claim] = ()
    label: str = ""  # Its name in a chain of imports. A node without one is not shown there.
    fault: str = ""  # Which of its files cannot be read. It may then need anything.


class Language(ABC):
    """The packages of one language in one version of the repository."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._listing = tree, Listing(tree)
        self.packages = cache(self._find_packages)

    @abstractmethod
    def _find_packages(self, pattern: str) -> list[str]:
        """The folders of the packages that a pattern matches."""

    @abstractmethod
    def mistake(self, pattern: str) -> str | None:
        """Why a pattern matches no package, and what to do about it."""

    @abstractmethod
    def contents(self, node: Node) -> Contents: ...

    def former_users(self, file: str, changed: FileIndex) -> Iterable[Node]:
        """The nodes that a changed file has cut off from something that they need."""
        return ()


class PackageGraph:
    """Holds only the nodes that the given entries lead to."""

    def __init__(self, language: Language, entries: Sequence[Node]) -> None:
        self._language = language
        self._contents: dict[Node, Contents] = {}
        self._nodes = self._read_from(entries)
        self._bits = {node: 1 << number for number, node in enumerate(self._nodes)}
        self._reach = self._all_that_each_needs()
        self._faulty = self._mask(node for node in self._nodes if self._contents[node].fault)
        self._claims: dict[str, list[tuple[Claim, Node]]] = {}
        for node in self._nodes:
            for claim in self._contents[node].claims:
                self._claims.setdefault(claim.path, []).append((claim, node))
        self._sorted: tuple[list[str], dict[Node, list[str]], int] = [], {}, 0

    def __contains__(self, entry: Node) -> bool:
        return entry in self._contents

    def needed_by(self, entry: Node, index: FileIndex) -> list[str]:
        """The files of the index that the entry is known to need."""
        if self._sorted[0] is not index.files:  # All entries ask about one index in turn.
            by_node: dict[Node, list[str]] = {}
            for file in index.files:
                for node in self._owners(file, index):
                    by_node.setdefault(node, []).append(file)
            self._sorted = index.files, by_node, self._mask(by_node)
        _, by_node, touched = self._sorted
        return sorted({file for node in self._in_mask(self._reach[entry] & touched) for file in by_node[node]})

    def faults(self, entry: Node) -> list[str]:
        return [self._contents[node].fault for node in self._in_mask(self._reach[entry] & self._faulty)]

    def packages_holding(self, entry: Node, file: str, index: FileIndex) -> list[str]:
        """The labels of the packages to which a file belongs, among those that the entry needs."""
        owners = self._in_mask(self._reach[entry] & self._mask(self._owners(file, index)))
        return [label for node in owners if (label := self._contents[node].label)]

    def chain(self, entry: Node, file: str, index: FileIndex) -> list[str] | None:
        """The packages through which the entry needs a file, or None if it is not known to."""
        owners = self._mask(self._owners(file, index))
        if not self._reach[entry] & owners:
            return None
        chain = [entry]
        while not self._bits[chain[-1]] & owners and len(chain) <= _LONGEST_CHAIN:
            ways = [node for node in self._contents[chain[-1]].needs if self._reach[node] & owners]
            if not (ways := [node for node in ways if node not in chain]):
                break
            chain.append(min(ways, key=lambda node: (not self._bits[node] & owners, self._reach[node].bit_count())))
        labels = [self._contents[node].label for node in chain]
        if not self._bits[chain[-1]] & owners:
            labels += ["...", self._contents[next(self._in_mask(self._reach[entry] & owners))].label]
        return list(dict.fromkeys(filter(None, labels)))

    def _read_from(self, entries: Sequence[Node]) -> list[Node]:
        """Every node that the entries lead to. Each comes after those that it needs, unless they form a cycle."""
        order: list[Node] = []
        path: list[tuple[Node, Iterator[Node]]] = [(Node("pattern", ""), iter(entries))]
        while path:
            for node in path[-1][1]:
                if node not in self._contents:
                    self._contents[node] = self._language.contents(node)
                    path.append((node, iter(self._contents[node].needs)))
                    break
            else:
                order.append(path.pop()[0])
        return order[:-1]

    def _all_that_each_needs(self) -> dict[Node, int]:
        reach, order, has_grown = dict(self._bits), list(self._nodes), True
        while has_grown:  # Only cycles take more than one round and a check.
            has_grown = False
            for node in order:
                mask = reach[node]
                for needed in self._contents[node].needs:
                    mask |= reach[needed]
                has_grown = has_grown or mask != reach[node]
                reach[node] = mask
            order.reverse()
        return reach

    def _owners(self, file: str, index: FileIndex) -> Iterator[Node]:
        for path in folders_up(file):
            for claim, node in self._claims.get(path, ()):
                if claim.takes is None or claim.takes(file[len(path) :].lstrip("/")):
                    yield node
        if file in index.closed:  # Anything below a submodule or a link may have changed.
            near = (path for path in self._claims if f"{path}/".startswith(f"{file}/"))
            yield from (node for path in near for _, node in self._claims[path])
        yield from (node for node in self._language.former_users(file, index) if node in self._contents)

    def _mask(self, nodes: Iterable[Node]) -> int:
        return sum({self._bits[node] for node in nodes})

    def _in_mask(self, mask: int) -> Iterator[Node]:
        digits, position = bin(mask)[:1:-1], -1
        while (position := digits.find("1", position + 1)) >= 0:
            yield self._nodes[position]
