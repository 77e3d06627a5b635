"""What the resolve stage asks of a project's sweeps."""

from collections.abc import Collection, Sequence

from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.step_files import StepFile
from bk_dynamic.sweeps.lane import SweepLane


class Sweeps:
    def __init__(
        self, inputs: Inputs, triggered: Collection[str], step_keys: Collection[str], findings: Findings
    ) -> None:
        """A name of --only is a catalog key only if it is not among `step_keys`. It goes to a triggered lane first."""
        self._inputs = inputs
        self._lanes = {name: SweepLane(inputs.project, name, inputs.build, findings) for name in inputs.project.sweeps}
        self.asked: dict[str, list[str]] = {}  # Lane -> its catalog keys among those names.
        for key in (key for key in inputs.request.only if key not in step_keys):
            having = [name for name, lane in self._lanes.items() if key in lane.keys]
            for name in sorted(having, key=lambda name: name not in triggered)[:1]:
                self.asked.setdefault(name, []).append(key)

    @property
    def keys(self) -> list[str]:
        return [key for lane in self._lanes.values() for key in lane.keys]

    def file(self, lane: str, rule: Rule) -> StepFile:
        if self.asked:
            return self._lanes[lane].file_of_keys(rule, self.asked.get(lane, []))
        return self._lanes[lane].file(rule, self._inputs.changes_of(lane))

    def gate(self, idle: Sequence[str]) -> None:
        """Lanes that a change does not trigger still keep it from spoiling their changelogs."""
        for lane in idle if self._inputs.build.awaits_merge else ():
            self._lanes[lane].check_unswept(self._inputs.changes_of(lane))
