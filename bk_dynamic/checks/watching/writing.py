"""How the paths that a step lacks are written in its list: as files, as folders, or as a key that many steps share."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from bk_dynamic.checks.lint_report import Addition, ListAddress, PackageEntry
from bk_dynamic.model.documents import Map
from bk_dynamic.model.folders import files_below, folders_up
from bk_dynamic.model.inputs import Project
from bk_dynamic.syntax.globs import escape_glob

_FEWEST_FOR_A_FOLDER = 4
_FEWEST_LISTS_FOR_A_KEY = 3
_FEWEST_FILES_FOR_A_KEY = 2


@dataclass(frozen=True)
class Lack:
    """A file that a list of paths should match."""

    address: ListAddress
    file: str
    conftest: str = ""  # The conftest.py with which the file is loaded, if it is.


def as_entry(path: str | PackageEntry, address: ListAddress, project: Project) -> str | PackageEntry:
    """Writes a file or a folder so that it is taken for no glob, key or exclusion."""
    if isinstance(path, PackageEntry):
        return path
    text = escape_glob(path)
    if address.route[-1] == "if_changed" and text.endswith("/"):
        return f"{text}**"  # The form that the agent reads too.
    return f"./{text}" if text in project.registry or text.startswith("!") else text


def by_entry(paths: Sequence[str], all_files: list[str]) -> dict[str, list[str]]:
    """Each entry, with the paths that it stands for: a folder for most of its files, but never a top-level one."""
    inside = Counter(folder for path in paths for folder in folders_up(path.rpartition("/")[0]))

    def suits(folder: str) -> bool:
        is_broad = "/" not in folder or folder.rpartition("/")[2] in ("test", "tests")
        if is_broad or inside[folder] < _FEWEST_FOR_A_FOLDER:
            return False
        return 2 * inside[folder] > sum(not file.endswith("/__init__.py") for file in files_below(all_files, folder))

    entries: dict[str, list[str]] = {}
    folders = set(filter(suits, inside))
    for path in paths:
        around = [f"{folder}/" for folder in folders_up(path) if folder in folders]
        entries.setdefault(around[-1] if around else path, []).append(path)
    return entries


class Additions:
    """Makes the edits that give each list what it lacks. What many lists lack is written once, in the registry."""

    def __init__(self, project: Project, all_files: list[str]) -> None:
        self._project, self._all_files, self._registry = project, all_files, _registry_address(project)
        self._new_keys: set[str] = set()

    def of(self, lacks: Sequence[Lack]) -> list[Addition]:
        additions: list[Addition] = []
        left = dict.fromkeys(lacks)
        for group in (self._by_conftest, self._by_same_lists):
            # `if_changed` cannot name a key.
            sharing = [lack for lack in left if self._registry and lack.address.route[-1] != "if_changed"]
            for key, shared in list(group(sharing)):
                additions += self._through_key(key, shared)
                for lack in shared:
                    del left[lack]
        by_list: dict[ListAddress, list[str]] = {}
        for lack in left:
            by_list.setdefault(lack.address, []).append(lack.file)
        return additions + [each for address, files in by_list.items() for each in self._to_list(address, files)]

    def _by_conftest(self, lacks: Iterable[Lack]) -> Iterator[tuple[str, list[Lack]]]:
        """A key for each conftest.py whose imports many steps lack.

        A step loads all of a conftest.py's imports, so one key serves steps that lack different ones.
        """
        groups: dict[str, list[Lack]] = {}
        for lack in (lack for lack in lacks if lack.conftest):
            groups.setdefault(lack.conftest, []).append(lack)
        for conftest, group in groups.items():
            key = _as_key(f"{conftest.removesuffix('.py')}-imports")
            known = self._project.registry.get(key)
            if known and self._registry and known[1].file == self._registry.file:  # An earlier fix made it.
                yield key, group
            elif _is_worth_a_key(group):
                yield self._unused(key), group

    def _by_same_lists(self, lacks: Iterable[Lack]) -> Iterator[tuple[str, list[Lack]]]:
        by_file: dict[str, list[Lack]] = {}
        for lack in lacks:
            by_file.setdefault(lack.file, []).append(lack)
        groups: dict[frozenset[ListAddress], list[Lack]] = {}
        for same_file in by_file.values():
            groups.setdefault(frozenset(lack.address for lack in same_file), []).extend(same_file)
        for group in filter(_is_worth_a_key, groups.values()):
            folder = posixpath.commonpath([posixpath.dirname(lack.file) for lack in group])
            yield self._unused(_as_key(f"{folder}-shared")), group

    def _through_key(self, key: str, lacks: Sequence[Lack]) -> list[Addition]:
        assert self._registry
        address = self._registry._replace(route=(*self._registry.route, key))
        named = [Addition(each, key) for each in dict.fromkeys(lack.address for lack in lacks)]
        return self._to_list(address, [lack.file for lack in lacks]) + named

    def _to_list(self, address: ListAddress, files: Iterable[str]) -> list[Addition]:
        entries = by_entry(list(dict.fromkeys(files)), self._all_files)
        return [Addition(address, as_entry(entry, address, self._project)) for entry in entries]

    def _unused(self, name: str) -> str:
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        taken = self._new_keys.union(self._project.registry)
        key = next(each for each in names if each not in taken and not self._project.tree.has(each))
        self._new_keys.add(key)
        return key


def _is_worth_a_key(lacks: Sequence[Lack]) -> bool:
    """Whether many lists lack several files, and a key makes for fewer lines."""
    lists, files = len({lack.address for lack in lacks}), len({lack.file for lack in lacks})
    return lists >= _FEWEST_LISTS_FOR_A_KEY and files >= _FEWEST_FILES_FOR_A_KEY and len(lacks) > lists + files


def _as_key(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")


def _registry_address(project: Project) -> ListAddress | None:
    """The mapping that gets new keys: the one in the config, or else that of the last registry file."""
    config, written = project.written.file, project.written.get("registry")
    if "registry" not in project.written or (isinstance(written, Map) and not _is_nested(written)):
        return ListAddress(config, (0, "registry"))
    files = [place.file for _, place in project.registry.values() if place.file != config]
    return ListAddress(files[-1], (0, "source_file_dependencies")) if files else None


def _is_nested(registry: Mapping[str, object]) -> bool:
    return isinstance(registry.get("source_file_dependencies"), Map)
