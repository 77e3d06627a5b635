"""Each step's own verdict, before prerequisites."""

from collections.abc import Mapping, Sequence

from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import NOT_GATHERED, Changes, Inputs
from bk_dynamic.model.stages import Resolved, Selected, SelectedLane
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.select.asked import asked_for
from bk_dynamic.stages.select.edits import Edits
from bk_dynamic.stages.select.groups import unmatched_groups
from bk_dynamic.stages.select.verdicts import LaneSelector
from bk_dynamic.stages.through_links import changed_index


def select(inputs: Inputs, resolved: Resolved) -> Selected:
    selector, indexes = Selector(inputs, resolved), _indexes(inputs)
    lanes = selector.lanes(inputs.changes, indexes)
    first = next((indexes[lane] for lane in inputs.changes if lane in lanes and indexes[lane].files), None)
    return Selected(lanes, _unwatched(first, inputs, resolved) if first else [], selector.findings)


class Selector:
    """Works out once what does not depend on the changes, since a replay asks for thousands of them."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        project, findings = inputs.project, Findings()
        self._asked: dict[str, SelectedLane] = {}
        self._selectors: dict[str, LaneSelector] = {}
        for name, lane in resolved.lanes.items():
            if inputs.request.only:
                self._asked[name] = SelectedLane(asked_for(lane, findings))
            else:
                findings.extend(unmatched_groups(project, name, lane.rule, lane.graph))
                self._selectors[name] = LaneSelector(project, name, lane, resolved.paths)
        self._edits = Edits(inputs, resolved)
        self.findings: Sequence[Finding] = tuple(findings)

    def lanes(self, changes: Mapping[str, Changes], indexes: Mapping[str, FileIndex]) -> dict[str, SelectedLane]:
        """`indexes` hold each lane's changed files."""
        selected = dict(self._asked)
        for name, selector in self._selectors.items():
            own, index = changes.get(name, NOT_GATHERED), indexes.get(name) or FileIndex(())
            selected[name] = selector.select(own, index, self._edits.of_lane(name, own, index))
        return selected


def _indexes(inputs: Inputs) -> dict[str, FileIndex]:
    """Lanes that compare with the same base share one."""
    distinct = {id(changes.files): changes for changes in inputs.changes.values()}
    shared = {identity: changed_index(changes, inputs.project.tree) for identity, changes in distinct.items()}
    return {lane: shared[id(changes.files)] for lane, changes in inputs.changes.items()}


def _unwatched(index: FileIndex, inputs: Inputs, resolved: Resolved) -> list[str]:
    """Changed files that no step of a triggered lane watches, and that the config does not mention."""
    lists = resolved.paths.lists + [step.all_paths for lane in resolved.lanes.values() for step in lane.graph.own]
    watched = index.real(index.union(entry for entries in lists for entry in entries)) | inputs.project.sources.keys()
    for sweep in inputs.project.sweeps.values():
        watched |= {sweep.changelog.file, *sweep.catalog}
    return [file for file in index.files if file not in watched and file not in index.aliases]
