"""Breaks the cost of a broad path or registry key down by the folders whose changes incurred it."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from bk_dynamic.model.paths import Entry
from bk_dynamic.model.stages import Resolved
from bk_dynamic.replay.model import Cost, FolderCost, Replay, costliest
from bk_dynamic.stages.file_index import FileIndex

_MOST_TRIGGERS = 15


class _Spent(NamedTuple):
    """What one trigger cost on one commit, and the commit's files that it matches."""

    cost: Cost
    files: set[str]


def by_folder(replay: Replay, resolved: Resolved) -> dict[str, dict[str, FolderCost]]:
    """Break down each of the costliest triggers that reaches several folders."""
    entries = _entries(resolved, {trigger for trigger, _ in costliest(replay.by_trigger)[:_MOST_TRIGGERS]})
    spent: dict[str, list[_Spent]] = defaultdict(list)
    for replayed in replay.commits:
        costs: dict[str, list[Cost]] = defaultdict(list)
        for key, trigger in zip(replayed.steps, replayed.triggers, strict=True):
            if trigger in entries:
                costs[trigger].append(replay.steps[key].cost)
        index = FileIndex(replayed.commit.files if costs else ())
        for trigger, each in costs.items():
            if files := index.union(entries[trigger]):  # None, if a file matched only through a link.
                spent[trigger].append(_Spent(Cost.sum(each), files))
    return {trigger: folders for trigger, each in spent.items() if len(folders := _shared_out(each)) > 1}


def _entries(resolved: Resolved, triggers: Collection[str]) -> dict[str, Iterable[Entry]]:
    lists = resolved.paths.lists + [step.all_paths for lane in resolved.lanes.values() for step in lane.graph.own]
    found: dict[str, dict[object, Entry]] = defaultdict(dict)
    for entry in (entry for entries in lists for entry in entries):
        trigger = entry.key or (entry.pattern if entry.glob else f"{entry.pattern}/")
        if trigger in triggers:
            found[trigger][entry.meaning] = entry
    return {trigger: distinct.values() for trigger, distinct in found.items()}


def _shared_out(commits: Sequence[_Spent]) -> dict[str, FolderCost]:
    """Share each commit's cost among the files and folders right within the deepest folder that holds all files."""
    above = posixpath.commonpath([posixpath.dirname(file) for each in commits for file in each.files])
    start = len(above) + bool(above)
    folders: dict[str, FolderCost] = defaultdict(FolderCost)
    for cost, files in commits:
        names = {file[: file.find("/", start) + 1 or None] for file in files}
        for name in names:
            folders[name].add(cost, len(names))
    return dict(folders)
