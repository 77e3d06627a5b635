"""What an entry that matches nothing may have meant."""

import posixpath
from functools import cached_property

from bk_dynamic.model.findings import nearest
from bk_dynamic.model.folders import folders_up
from bk_dynamic.syntax.globs import is_glob


class MovedPaths:
    def __init__(self, files: list[str]) -> None:
        self._files = files

    def surely_meant(self, path: str) -> str | None:
        """Find the one file or folder that differs only in its ending, or else that has its name somewhere else."""
        folder, name = posixpath.split(path)
        beside = self._by_folder.get(folder, ())
        as_package = f"{path.removesuffix('.py')}/"
        found = [each for each in beside if posixpath.splitext(each)[0] == path or each == as_package]
        if not found:
            # A folder's name, such as `utils`, says little outside its own part of the repository.
            top = path.partition("/")[0]
            found = [each for each in self._by_name.get(name, ()) if "." in name or each.startswith(f"{top}/")]
            closer = [each for each in found if each.rstrip("/").endswith(f"/{posixpath.basename(folder)}/{name}")]
            found = closer or found
        return found[0] if len(found) == 1 and not is_glob(found[0]) else None

    def spelt_alike(self, path: str) -> str | None:
        folder, name = posixpath.split(path)
        close = nearest(name, (posixpath.basename(each.rstrip("/")) for each in self._by_folder.get(folder, ())), 0.8)
        return close and posixpath.join(folder, close)

    @cached_property
    def _places(self) -> list[str]:
        """Files, and folders with their slash."""
        folders = {each for folder in set(map(posixpath.dirname, self._files)) for each in folders_up(folder) if each}
        return [*self._files, *(f"{folder}/" for folder in sorted(folders))]

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        return self._grouped(0)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self._grouped(1)

    def _grouped(self, part: int) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for place in self._places:
            groups.setdefault(posixpath.split(place.rstrip("/"))[part], []).append(place)
        return groups
