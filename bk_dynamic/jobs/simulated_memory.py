"""A real store, read for a build that does not exist. Nothing is written, and Buildkite is not asked."""

from bk_dynamic.external.git import Git
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import History
from bk_dynamic.model.inputs import Inputs, TreeEntry
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.timings import Timings
from bk_dynamic.plan.planner import resolve, trigger
from bk_dynamic.reuse.memory import Memory, with_ancestors
from bk_dynamic.reuse.recall import Listing
from bk_dynamic.reuse_tests.later_failures import with_failures
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.store.store import Store


def with_memory(inputs: Inputs, workspace: Workspace, store: Store, commit: str | None) -> Inputs:
    """`commit` is the change's last. Without one, or for HEAD, the changed files on disk differ from any that ran."""
    git, project, build, warnings = workspace.git, inputs.project, inputs.build, Findings(inputs.warnings)
    head = commit or "HEAD"

    def listing() -> dict[str, TreeEntry]:
        named = (file for changes in inputs.changes.values() for file in changes.files or ())
        edited = named if commit is None else git.changed(head, None) if commit == "HEAD" else ()
        return git.tree(head) | dict.fromkeys(edited, TreeEntry("", "edited"))

    resolved = resolve(inputs, trigger(project, build, inputs.request.lanes))
    history = Memory(store, project, build, True, warnings).history(inputs, resolved, listing)
    if history and project.reuse and project.reuse.by == "tests":
        history = _with_records(history, inputs, resolved, store, git, commit, listing())
    if history:
        history = with_ancestors(history, resolved, lambda old: bool(git.commit(old)) and git.is_ancestor(old, head))
    timings = with_stored_timings(inputs.timings or Timings(), store, build, warnings) if project.shards else None
    return inputs._replace(history=history, timings=timings, warnings=tuple(warnings))


def _with_records(
    history: History, inputs: Inputs, resolved: Resolved, store: Store, git: Git, commit: str | None, listing: Listing
) -> History:
    from bk_dynamic.reuse_tests.in_store import Head, recall_records

    on_disk = commit in (None, "HEAD")
    edited = {path for path, entry in listing.items() if entry.object == "edited"}
    present = {path: entry for path, entry in listing.items() if path not in edited or inputs.project.tree.has(path)}
    head = Head(None if on_disk else commit, present, edited)
    return with_failures(recall_records(history, inputs, resolved, store, git, head), None)
