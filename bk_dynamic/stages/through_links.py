"""Files under every name that symbolic links give them, and submodules as the folders that they are."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from bk_dynamic.model.findings import UserError
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Changes, Tree
from bk_dynamic.model.limits import CHANGED_FILES
from bk_dynamic.stages.file_index import FileIndex, Versions


def changed_index(changes: Changes, tree: Tree) -> FileIndex:
    """Indexes the changed files. In a replay, packages are read as they were at the commit."""
    versions = Versions(tree.at(changes.commit) if changes.commit else None, changes.base_tree)
    return index_of(changes.files or (), tree, changes.former_links, versions)


def index_of(
    files: Collection[str], tree: Tree, former_links: Collection[str] = (), versions: Versions | None = None
) -> FileIndex:
    """Indexes files. A submodule that moves, or a link that is pointed elsewhere, may have changed all below it."""
    if not files or not (tree.links or tree.submodules or former_links):
        return FileIndex(files, versions=versions)
    given = set(files)
    special = given.intersection([*tree.links, *tree.submodules, *former_links])
    closed = {path for path in special if path not in tree.links or tree.read(path) is None}
    aliases: dict[str, str] = {}
    links = _Links(tree.links)
    for file in sorted(given):
        for name, is_closed in links.names_of(file, file in closed):
            if name not in given:
                aliases.setdefault(name, file)
            if is_closed:
                closed.add(name)
        if len(aliases) > CHANGED_FILES:
            raise UserError(f"symbolic links give the files more than {CHANGED_FILES:,} names; remove some links")
    return FileIndex(given, aliases, closed, versions)


class _Links:
    def __init__(self, targets: Mapping[str, str]) -> None:
        self._to: dict[str, list[str]] = {}  # Target -> the links to it.
        self._into: dict[str, list[str]] = {}  # Folder -> the links to something below it.
        for link, target in targets.items():
            if not target.startswith(("/", "../")) and target != "..":
                target, *above = folders_up("" if target == "." else target)
                self._to.setdefault(target, []).append(link)
                for folder in above:
                    self._into.setdefault(folder, []).append(link)

    def names_of(self, file: str, closed: bool) -> Iterator[tuple[str, bool]]:
        """Each other name, and whether it stands for a closed folder. A link is followed once, so loops end."""
        followed: set[str] = set()
        waiting = [(file, closed)]
        for name, is_closed in waiting:
            for link, alias, alias_closed in self._next_names(name, is_closed):
                if link not in followed:
                    followed.add(link)
                    waiting.append((alias, alias_closed))
                    yield alias, alias_closed

    def _next_names(self, name: str, closed: bool) -> Iterable[tuple[str, str, bool]]:
        for target in folders_up(name):
            for link in self._to.get(target, ()):
                yield link, link + (name[len(target) :] if target else f"/{name}"), closed
        for link in self._into.get(name, ()) if closed else ():
            yield link, link, True
