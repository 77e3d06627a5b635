"""The steps that watch some changed files, at a cost that grows with the changes and not with the steps."""

from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex


class Watchers:
    def __init__(self) -> None:
        self._by_path: dict[str, list[Step]] = {}
        self._by_glob: dict[str, tuple[Entry, list[Step]]] = {}

    def add(self, step: Step, entries: Entries) -> None:
        for entry in entries:
            if entry.glob and not entry.is_one_file:
                self._by_glob.setdefault(entry.pattern, (entry._replace(unless=()), []))[1].append(step)
            else:
                self._by_path.setdefault(entry.pattern, []).append(step)

    def of(self, index: FileIndex) -> set[Step]:
        """Each step with an entry that matches, whether or not an exclusion then discounts the file."""
        by_path = (self._by_path[path] for path in index.holders(self._by_path.keys()))
        by_glob = (steps for entry, steps in self._by_glob.values() if index.matching(entry))
        return set().union(*by_path, *by_glob)
