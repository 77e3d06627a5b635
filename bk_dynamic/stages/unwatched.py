"""The files that nothing watches, and the entry that `unwatched: run_all` adds for them."""

from collections.abc import Iterable

from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.stages import ConfigPaths
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import Owners


def listed_entries(config: ConfigPaths, steps: Iterable[Step]) -> Entries:
    """Each distinct entry of the config's lists and of the steps' paths."""
    lists = [*config.lists, *(step.all_paths for step in steps)]
    entries = (entry for each in lists for entry in each)
    return tuple({entry.meaning if entry.glob or entry.unless else entry.pattern: entry for entry in entries}.values())


def unwatched_files(files: FileIndex, listed: Entries, project: Project, owners: Iterable[Owners]) -> list[str]:
    """The files that match no listed entry, define no step, and are no step's own."""
    watched = files.real(files.union(listed)) | project.sources.keys()
    for sweep in project.sweeps.values():
        watched |= {sweep.changelog.file, *sweep.catalog}
    rest = files.without(watched)
    for each in owners:
        rest = rest.without(each.owned(rest))
    return [file for file in rest.files if file not in rest.aliases]
