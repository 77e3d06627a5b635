"""Past commits as pushes to pull requests."""

from collections.abc import Iterator, Sequence

from bk_dynamic.external.git import Edit, Git
from bk_dynamic.model.inputs import Push, TreeEntry


def pushes_in(git: Git, revisions: str, most: int | None) -> list[Push]:
    """A range without merges is one pull request. Otherwise each commit is one, with those that it merged."""
    edits = git.edits(revisions, most)
    if all(len(edit.parents) < 2 for edit in edits):
        return list(_pushes(edits))
    requests = (git.edits("{}..{}".format(*edit.parents)) if len(edit.parents) > 1 else [edit] for edit in edits)
    return [push for request in requests for push in _pushes(request)]


def _pushes(edits: Sequence[Edit]) -> Iterator[Push]:
    at_start: dict[str, TreeEntry] = {}
    now: dict[str, TreeEntry] = {}
    own: set[str] = set()
    for edit in edits:
        at_start = edit.before | at_start
        now = {path: entry for path, entry in (now | edit.after).items() if entry != at_start[path]}
        # What a merge of the target brings changes the steps' inputs, but is not the pull request's own change.
        own.update(edit.after if len(edit.parents) < 2 else ())
        yield Push(edit.commit._replace(files=sorted(own & now.keys())), now, edit is edits[0])
