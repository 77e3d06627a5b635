"""The sources of a build that does not exist: a real store is read, nothing is written, and Buildkite is not asked."""

from bk_dynamic.external.git import Git
from bk_dynamic.gather.commits import LocalCommits
from bk_dynamic.jobs.build_history import BuildHistory, Checkout
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Resolved, Selected
from bk_dynamic.model.timings import Timings
from bk_dynamic.plan.planner import Sources
from bk_dynamic.store.store import Store


class ReadOnlySources(Sources):
    def __init__(self, git: Git, store: Store, commit: str | None) -> None:
        """`commit` is the change's last. For None or HEAD, the changed files on disk differ from any that ran."""
        self._git, self._store, self._commit = git, store, commit

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        warnings = Findings(inputs.warnings)
        past = BuildHistory(inputs.project, inputs.build, self._checkout(inputs), self._store, None, warnings)
        if inputs.project.shards:
            inputs = inputs._replace(timings=past.with_timings(inputs.timings or Timings()))
        return past.added_to(inputs, resolved, selected)._replace(warnings=tuple(warnings))

    def _checkout(self, inputs: Inputs) -> Checkout:
        git, head = self._git, self._commit or "HEAD"
        if self._commit is None:
            edited = {file for changes in inputs.changes.values() for file in changes.files or ()}
        else:
            edited = set(git.changed(head, None) if head == "HEAD" else ())
        return Checkout(git, head, LocalCommits(git, head, edited), edited, on_disk=head == "HEAD")
