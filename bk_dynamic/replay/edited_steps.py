"""Which of today's steps a past commit redefined. A real build runs those, and not all that use the edited file."""

from collections.abc import Mapping

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.gather.overlay import with_files
from bk_dynamic.gather.project import load_project
from bk_dynamic.model.findings import Findings, UserError
from bk_dynamic.model.inputs import Commit, Inputs, TreeEntry
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.resolve.definitions import Definitions
from bk_dynamic.stages.select.uploaded import Uploaded, UploadedDefinitions

Edited = Mapping[str, Mapping[Step, Reason]]  # By lane.


class EditedSteps:
    """Compares today's project with the edited files as the commit found them, and as it left them.

    So it works for commits that are older than the config. Old files may not fit today's others, and so their mistakes
    are passed over: whatever can be read is compared.
    """

    def __init__(self, git: Git, inputs: Inputs, resolved: Resolved) -> None:
        self._git, self._project, self._build, self._lanes = git, inputs.project, inputs.build, resolved.lanes
        self._step_files = {file for files in self._project.lane_files.values() for file in files}

    def of(self, commit: Commit) -> Edited:
        sources = self._project.sources
        if sources.keys().isdisjoint(commit.files):
            return {}
        (edit,) = self._git.edits(commit.sha, 1)
        touched = sorted(sources.keys() & edit.after.keys() & set(commit.files))
        if not touched:
            return {}
        before, after = (self._steps({path: side[path] for path in touched}) for side in (edit.before, edit.after))
        reason = Reason("definition", "its definition changed", sources[touched[0]])
        edited = {}
        for name, lane in self._lanes.items():
            unedited = set(before.get(name, {}).values())
            keys = {key for key, uploaded in after.get(name, {}).items() if uploaded not in unedited}
            edited[name] = {step: reason for step in lane.graph.own if step.key in keys}
        return edited

    def _steps(self, entries: Mapping[str, TreeEntry]) -> dict[str, dict[str, Uploaded]]:
        """Resolve each lane's steps, by key, with these versions of some files."""
        today = self._project
        try:
            old = {today.sources[path]: self._content(entry) for path, entry in entries.items()}
            # A step file cannot change the steps of another, which therefore need not be read again.
            unread = dict.fromkeys(self._step_files if self._step_files.issuperset(old) else (), b"")
            project = load_project(with_files(today.tree, {**unread, **old}), today.written.file)
        except (ProcessError, UserError):
            return {}
        definitions, steps = Definitions(project, self._build, Findings()), {}
        variables = {name: lane.rule.env for name, lane in self._lanes.items()}
        for name in self._lanes.keys() & project.lane_files.keys():
            graph = definitions.graph(name, variables)
            uploaded = UploadedDefinitions(project, self._build, name, graph)
            steps[name] = {step.key: uploaded.of(step) for step in graph.own}
        return steps

    def _content(self, entry: TreeEntry) -> bytes | None:
        is_absent = int(entry.mode) == 0
        return None if is_absent else next(self._git.blobs([entry.object]))
