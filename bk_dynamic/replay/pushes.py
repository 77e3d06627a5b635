"""Past commits as pushes to pull requests."""

import re
from collections.abc import Collection, Iterator, Sequence

from bk_dynamic.external.git import Edit, Git
from bk_dynamic.model.inputs import Push, TreeEntry

_SQUASHED = re.compile(r"\(#\d+\)$")  # How GitHub ends the subject of a squashed pull request.


def pushes_in(git: Git, revisions: str, most: int | None, target: str) -> list[Push]:
    """Divide a range into pull requests into the branch `target`.

    Each commit of that branch is one, with the commits that it merged. The range's other commits are together one more.
    """
    tips = filter(None, (git.commit(f"{remote}{target}") for remote in ("", "origin/", "upstream/")))
    edits, mainline = git.edits(revisions, most), {sha for tip in tips for sha in git.first_parents(tip)}
    topic = [edit for edit in edits if edit.commit.sha not in mainline]
    if all(_SQUASHED.search(edit.commit.subject) for edit in topic):  # Another long-lived branch.
        topic, mainline = [], mainline | {edit.commit.sha for edit in topic}
    landed = [edit for edit in edits if edit.commit.sha in mainline]
    requests = [git.edits("{}..{}".format(*edit.parents)) if len(edit.parents) > 1 else [edit] for edit in landed]
    return [push for request in (*requests, topic) for push in _pushes(git, request, mainline)]


def _pushes(git: Git, edits: Sequence[Edit], mainline: Collection[str]) -> Iterator[Push]:
    at_start: dict[str, TreeEntry] = {}
    now: dict[str, TreeEntry] = {}
    merge_base = None
    for edit in edits:
        at_start = edit.before | at_start
        now = {path: entry for path, entry in (now | edit.after).items() if entry != at_start[path]}
        # What a merge of the target brings changes the steps' inputs, but is not the pull request's own change.
        merge_base = next((parent for parent in edit.parents[1:] if parent in mainline), merge_base)
        own = git.changed(merge_base, edit.commit.sha) if merge_base else now
        yield Push(edit.commit._replace(files=sorted(own)), now, edit is edits[0])
