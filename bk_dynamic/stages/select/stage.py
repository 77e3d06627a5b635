"""Each step's own verdict, before prerequisites."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import NOT_GATHERED, Changes, Inputs
from bk_dynamic.model.paths import Entry
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.stages import Resolved, Selected, SelectedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import Owners, OwnFiles
from bk_dynamic.stages.select.asked import asked_for
from bk_dynamic.stages.select.edits import Edits
from bk_dynamic.stages.select.groups import unmatched_groups
from bk_dynamic.stages.select.verdicts import LaneSelector
from bk_dynamic.stages.through_links import changed_index
from bk_dynamic.stages.unwatched import ListedPaths, unwatched_files


def select(
    inputs: Inputs, resolved: Resolved, selector: "Selector", edited: Mapping[str, Mapping[Step, Reason]] | None
) -> Selected:
    indexes = _indexes(inputs)
    lanes = selector.lanes(inputs.changes, indexes, edited)
    first = next((indexes[lane] for lane in inputs.changes if lane in lanes and indexes[lane].files), None)
    if first is None:
        return Selected(lanes, [], selector.findings)
    return Selected(
        lanes, selector.unwatched(first), (*selector.findings, *unreadable_packages(selector.listed.others))
    )


def unreadable_packages(entries: Iterable[Entry]) -> list[Finding]:
    """A warning for each file that keeps an entry from knowing what its packages need."""
    by_fault: dict[str, Entry] = {}
    for entry in entries:
        for fault in entry.rule.faults() if entry.rule else ():
            by_fault.setdefault(fault, entry)
    findings = Findings()
    for fault, entry in by_fault.items():
        message = f"{fault}, so {entry.written} matches every file; mend the file, or check it out"
        findings.warn(entry.place, "unreadable-package", message, fault)
    return list(findings)


class Selector:
    """Selects steps. What does not depend on the changes is worked out once, since a replay asks thousands of times."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        project, findings = inputs.project, Findings()
        self._project, self._resolved = project, resolved
        own_files = cast(OwnFiles, resolved.own_files)
        self._asked: dict[str, SelectedLane] = {}
        self._selectors: dict[str, LaneSelector] = {}
        for name, lane in resolved.lanes.items():
            if inputs.request.only:
                self._asked[name] = SelectedLane(asked_for(lane, findings))
            else:
                findings.extend(unmatched_groups(project, name, lane.rule, lane.graph))
                self._selectors[name] = LaneSelector(project, name, lane, resolved.paths, own_files)
        self._edits = Edits(inputs, resolved)
        self.findings: Sequence[Finding] = tuple(findings)

    def lanes(
        self,
        changes: Mapping[str, Changes],
        indexes: Mapping[str, FileIndex],
        edited: Mapping[str, Mapping[Step, Reason]] | None = None,
    ) -> dict[str, SelectedLane]:
        """Selects each lane's steps. `indexes` hold each lane's changed files.

        `edited`, by lane, is for a caller that knows which steps the change redefines.
        """
        selected = dict(self._asked)
        for name, selector in self._selectors.items():
            own, index = changes.get(name, NOT_GATHERED), indexes.get(name) or FileIndex(())
            redefined = self._edits.of_lane(name, own, index) if edited is None else edited.get(name, {})
            selected[name] = selector.select(own, index, redefined)
        return selected

    def owners(self, lane: str) -> Owners:
        return self._selectors[lane].owners

    def unwatched(self, changed: FileIndex) -> list[str]:
        """The changed files that no step of a triggered lane watches, and that the config does not mention."""
        owners = [selector.owners for selector in self._selectors.values()]
        return unwatched_files(changed, self.listed, self._project, owners)

    @cached_property
    def listed(self) -> ListedPaths:
        """Each distinct entry of the config and of the triggered lanes."""
        steps = [step for lane in self._resolved.lanes.values() for step in lane.graph.own]
        return ListedPaths(self._resolved.paths, steps)


def _indexes(inputs: Inputs) -> dict[str, FileIndex]:
    """Indexes each lane's changes. Lanes that compare with the same base share an index."""
    distinct = {id(changes.files): changes for changes in inputs.changes.values()}
    shared = {identity: changed_index(changes, inputs.project.tree) for identity, changes in distinct.items()}
    return {lane: shared[id(changes.files)] for lane, changes in inputs.changes.items()}
