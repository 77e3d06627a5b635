"""The files that nothing watches, and the entry that `unwatched: run_all` adds for them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entries, Entry
from bk_dynamic.model.stages import ConfigPaths
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import Owners, OwnFiles

UNWATCHED = "unwatched: run_all"


def listed_entries(config: ConfigPaths, steps: Iterable[Step]) -> Entries:
    """Each distinct entry of the config's lists and of the steps' paths."""
    lists = [*config.lists, *(step.all_paths for step in steps)]
    entries = (entry for each in lists for entry in each if entry.pattern != UNWATCHED)
    return tuple({entry.meaning if entry.glob or entry.unless else entry.pattern: entry for entry in entries}.values())


def unwatched_files(files: FileIndex, listed: Entries, project: Project, owners: Iterable[Owners]) -> list[str]:
    """The files that match no listed entry, define no step, and are no step's own."""
    watched = files.real(files.undoubting.union(listed)) | project.sources.keys()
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
        self._listed = cache(lambda: listed_entries(paths, all_steps()))
        self._owners = cache(lambda: Owners(all_steps(), OwnFiles(project, build)))

    def among(self, index: FileIndex) -> list[str]:
        return unwatched_files(index, self._listed(), self._project, [self._owners()]) if index.files else []

    def explain(self, file: str, index: FileIndex) -> str:
        return ""

    def faults(self) -> list[str]:
        return []
