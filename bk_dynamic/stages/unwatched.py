"""The files that nothing watches, and the entry that `unwatched: run_all` adds for them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entry
from bk_dynamic.model.stages import ConfigPaths
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import Owners, OwnFiles

UNWATCHED = "unwatched: run_all"


class ListedPaths:
    """Each distinct entry of the config's lists and of some steps' paths."""

    def __init__(self, config: ConfigPaths, steps: Iterable[Step]) -> None:
        self._plain: dict[str, Entry] = {}
        others = {}
        for entries in (*config.lists, *(step.all_paths for step in steps)):
            for entry in entries:
                if not (entry.glob or entry.unless):
                    self._plain[entry.pattern] = entry
                elif entry.pattern != UNWATCHED:
                    others[entry.meaning] = entry
        self.others = list(others.values())  # Globs, packages, and entries with exclusions.

    def among(self, files: FileIndex) -> set[str]:
        """The files that an entry matches, under their real names. A glob such as **/*.md watches no submodule."""
        entries = [*(self._plain[path] for path in files.holders(self._plain)), *self.others]
        closed = tuple(f"{folder}/" for folder in files.closed)
        reaching_in = (entry for entry in entries if entry.rule or entry.pattern.startswith(closed))
        return files.real(files.certain.union(entries) | files.undoubting.union(reaching_in))


def unwatched_files(files: FileIndex, listed: ListedPaths, project: Project, owners: Iterable[Owners]) -> list[str]:
    """The files that match no listed entry, define no step, and are no step's own."""
    watched = listed.among(files) | project.sources.keys()
    for sweep in project.sweeps.values():
        watched |= {sweep.changelog.file, *sweep.catalog}
    rest = files.without(watched)
    for each in owners:
        rest = rest.without(each.owned(rest))
    return [file for file in rest.files if file not in rest.aliases]


def with_unwatched(
    paths: ConfigPaths, project: Project, build: Build, steps: Callable[[], Sequence[Step]]
) -> ConfigPaths:
    """Adds the files that nothing watches to run_all, and thereby to the inputs of every pass.

    `steps` gives those of every lane, so that a file counts the same in all builds.
    """
    entry = Entry(UNWATCHED, True, UNWATCHED, project.place("unwatched"), rule=_Unwatched(paths, project, build, steps))
    return paths._replace(run_all=(*paths.run_all, entry))


class _Unwatched:
    def __init__(self, paths: ConfigPaths, project: Project, build: Build, steps: Callable[[], Sequence[Step]]) -> None:
        all_steps, self._project = cache(steps), project
        self._listed = cache(lambda: ListedPaths(paths, all_steps()))
        self._owners = cache(lambda: Owners(all_steps(), OwnFiles(project, build)))

    def among(self, index: FileIndex) -> list[str]:
        return unwatched_files(index, self._listed(), self._project, [self._owners()]) if index.files else []

    def explain(self, file: str, index: FileIndex) -> str:
        return ""

    def faults(self) -> list[str]:
        return []
