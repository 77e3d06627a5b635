"""The folders whose changes no step watched. They look like savings, and may be gaps."""

from collections import defaultdict

from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.inputs import Changes, Tree
from bk_dynamic.replay.model import Replay, Unwatched
from bk_dynamic.stages.select.stage import Selector
from bk_dynamic.stages.through_links import changed_index


def unwatched_folders(replay: Replay, tree: Tree, selector: Selector) -> list[Unwatched]:
    """List them, the most often changed first. A commit that ran every step hides no gap, and does not count."""
    everything = set(replay.everything)
    commits = [each.commit for each in replay.commits if not everything.issubset(each.steps)]
    files = {*tree.tracked, *(file for commit in commits for file in commit.files)}
    unwatched = set(selector.unwatched(changed_index(Changes(sorted(files), "every file"), tree)))
    holding_watched = {folder for file in files - unwatched for folder in folders_up(file)}

    shas: dict[str, set[str]] = defaultdict(set)
    changed: dict[str, set[str]] = defaultdict(set)
    for commit in commits:
        for file in unwatched.intersection(commit.files):
            widest = min((path for path in folders_up(file) if path and path not in holding_watched), key=len)
            name = file if widest == file else f"{widest}/"
            shas[name].add(commit.sha)
            changed[name].add(file)
    found = [Unwatched(name, len(shas[name]), sorted(changed[name])) for name in shas]
    return sorted(found, key=lambda each: (-each.commits, each.folder))
