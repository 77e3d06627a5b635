"""A real store, read for a build that does not exist. Nothing is written, and Buildkite is not asked."""

from collections.abc import Mapping

from bk_dynamic.external.git import Git
from bk_dynamic.external.store import Store
from bk_dynamic.gather.memory import Memory, with_ancestors
from bk_dynamic.gather.stored_timings import with_stored_timings
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.history.later_failures import with_failures
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.history import History
from bk_dynamic.model.inputs import Inputs, TreeEntry
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.timings import Timings
from bk_dynamic.plan.planner import resolve, trigger
from bk_dynamic.plan.recall import Listing

_SLUGS = ("BUILDKITE_ORGANIZATION_SLUG", "BUILDKITE_PIPELINE_SLUG")


def located(build: Build, env: Mapping[str, str]) -> Build:
    """The build with its pipeline's names, by which a store is laid out."""
    known = {name: env.get(name, "") for name in _SLUGS} | dict(build.env)
    if not all(known[name] for name in _SLUGS):
        raise UserError("a store holds several pipelines; name one with --pipeline ORG/SLUG")
    return Build(known)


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
    from bk_dynamic.gather.touch_records import Head, recall_records

    on_disk = commit in (None, "HEAD")
    edited = {path for path, entry in listing.items() if entry.object == "edited"}
    present = {path: entry for path, entry in listing.items() if path not in edited or inputs.project.tree.has(path)}
    head = Head(None if on_disk else commit, present, edited)
    return with_failures(recall_records(history, inputs, resolved, store, git, head), None)
