"""A repository's Go modules, and the folders to which an import may lead."""

import posixpath
from collections.abc import Iterator
from functools import cache, cached_property

from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Tree
from bk_dynamic.stages.packages.go_syntax import ModuleFile, read_module_file
from bk_dynamic.stages.packages.listing import Listing, inside
from bk_dynamic.syntax.globs import name_matches


class GoModules:
    def __init__(self, tree: Tree, listing: Listing) -> None:
        self._tree, self._listing = tree, listing
        self.folders, self._work_folders = set(listing.holding("go.mod")), set(listing.holding("go.work"))
        self.read = cache(self._read)
        self.of = cache(self._module_of)
        self.resolve = cache(self._resolve)
        self._vendor_folders = cache(self._vendor_folders_above)

    def _module_of(self, folder: str) -> str | None:
        """The folder of the nearest go.mod, or of the go.work that has vendored this folder."""
        for each in folders_up(folder):
            if each in self.folders or (
                each in self._work_folders and folder.startswith(posixpath.join(each, "vendor/"))
            ):
                return each
        return None

    def work_above(self, folder: str) -> str | None:
        """The folder of the go.work that Go would find."""
        return next((each for each in folders_up(folder) if each in self._work_folders), None)

    def named_by(self, file: str) -> list[str]:
        """The folders that a go.mod or a go.work uses, or puts in a module's place."""
        found = self.read(file)
        written = [*found.uses, *(folder for _, folder in found.replaced)] if found else []
        folders = (inside(posixpath.dirname(file), each) for each in written)
        return [folder for folder in folders if folder is not None]

    def name(self, module: str) -> str:
        found = self.read(posixpath.join(module, "go.mod"))
        return found.name if found else ""

    def paths_of(self, pattern: str) -> Iterator[str | None]:
        """A pattern of import paths as patterns from the root. Its `...` may span several modules."""
        names = {folder: self.name(folder) for folder in sorted(self.folders)}
        nearest = next((prefix for prefix in folders_up(pattern) if prefix and prefix in names.values()), None)
        for folder, name in names.items():
            if name == nearest:
                yield inside(folder, f".{pattern[len(name) :]}")
            elif name in self._shared and name_matches(pattern.replace("...", "*"), name):
                yield posixpath.join(folder, "...")

    def may_import_back(self, path: str, module: str) -> bool:
        """Whether an import leads out of the repository to a module that is likely to import some of it.

        Its text is not here to read. So any module of the same owner counts, if the repository releases modules.
        """
        if not self._released or _owner_of(path) != _owner_of(self.name(module)):
            return False
        return not any(map(self._listing.has_folder, self.resolve(path, module)))

    def released_within_reach(self, module: str) -> list[str]:
        """The folders of a module and of those that it requires, as far as they are released."""
        found = self.read(posixpath.join(module, "go.mod"))
        names = [name for name in ((found.name, *found.released) if found else ()) if name in self._released]
        return [folder for name in names for folder in self._shared[name]]

    @cached_property
    def _released(self) -> set[str]:
        """The modules that are offered to others, and that one of those requires at a real version."""
        files = filter(None, (self.read(posixpath.join(folder, "go.mod")) for folder in self.folders))
        return {name for file in files for name in file.released if name in self._shared}

    def _resolve(self, path: str, module: str | None) -> list[str]:
        """The folders that an import within a module may mean. They need not exist."""
        own_name = None if module is None else self.name(module)
        found = []
        for prefix in folders_up(path):
            homes = self._shared.get(prefix, [])
            if module is not None and prefix and prefix == own_name:
                homes = [module]
            found += [posixpath.join(home, path[len(prefix) + 1 :]).rstrip("/") for home in homes]
        return found + [f"{vendor}/{path}" for vendor in self._vendor_folders(module or "")]

    def _vendor_folders_above(self, module: str) -> list[str]:
        return list(filter(self._listing.has_folder, (posixpath.join(each, "vendor") for each in folders_up(module))))

    @cached_property
    def _shared(self) -> dict[str, list[str]]:
        """The folders of each module that some `replace` or go.work offers to others.

        Go heeds only those of the module in which it is run. To heed all of them gives one graph for every step.
        """
        shared: dict[str, list[str]] = {}
        for name, folder in dict.fromkeys(self._offers()):
            if name and folder is not None:
                shared.setdefault(name, []).append(folder)
        return shared

    def _offers(self) -> Iterator[tuple[str, str | None]]:
        for folders, name in ((self.folders, "go.mod"), (self._work_folders, "go.work")):
            for folder in sorted(folders):
                if found := self.read(posixpath.join(folder, name)):
                    yield from ((module, inside(folder, target)) for module, target in found.replaced)
                    used = (inside(folder, each) for each in found.uses)
                    yield from ((self.name(each), each) for each in used if each is not None)

    def _read(self, file: str) -> ModuleFile | None:
        data = self._tree.read(file)
        found = None if data is None else read_module_file(data)
        return found if found and (found.name or file.endswith("go.work")) else None


def _owner_of(path: str) -> list[str]:
    parts = path.split("/", 2)
    return parts[:2] if parts[0] in ("github.com", "gitlab.com", "bitbucket.org") else parts[:1]
