"""Pushes to a pull request that never was, in which every step that runs passes. For `simulate` and `replay`."""

from collections.abc import Iterable
from dataclasses import replace

from bk_dynamic.model.history import PASSED, History, Ledger, PastBuild, StepRun
from bk_dynamic.model.inputs import Changes, Inputs, TreeEntry
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.reuse_config import Reuse
from bk_dynamic.model.stages import LinkedStep, Resolved, Selected
from bk_dynamic.plan.planner import Decided, Sources, decide, prepare, trigger
from bk_dynamic.reuse.fingerprints import Fingerprinter, Listing
from bk_dynamic.reuse.pruning import pruned


def reusing(inputs: Inputs) -> Inputs:
    """With reuse on, whatever the config says."""
    return inputs._replace(project=replace(inputs.project, reuse=inputs.project.reuse or Reuse()))


class Pushes(Sources):
    """Sources whose history is that of the pushes so far."""

    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._fingerprinter = Fingerprinter(inputs, resolved)
        self._ledger, self._number = Ledger(), 0
        # The files of the next push. It need hold only those that differ from the base, since the rest never do.
        self.listing: Listing = {}

    def start_another_pull_request(self) -> None:
        self._ledger, self._number = Ledger(), 0

    def before_reusing(self, inputs: Inputs, resolved: Resolved, selected: Selected) -> Inputs:
        return inputs._replace(history=History(0.0, self._fingerprinter.of(self.listing), self._ledger))

    def pass_all(self, decided: Decided, steps: Iterable[LinkedStep]) -> None:
        history = decided.inputs.history
        assert history
        self._number += 1
        build = PastBuild(str(self._number), self._number, "", "", history.now)
        runs = [
            StepRun(item.step.key, item.key, fingerprint, build, outcome=PASSED, deploys=item.step.deploys)
            for item in steps
            if item.decision.verdict == RUN and (fingerprint := history.fingerprint_of(item.lanes, item.step.key))
        ]
        self._ledger = pruned(Ledger([*self._ledger.runs, *runs]), history.now)


def second_push(first: Inputs, changes: Changes, then: list[str]) -> Decided:
    """Decide for a push that edits the files `then`, after the build of `first` has passed."""
    first = reusing(first)
    prepared = prepare(first, trigger(first.project, first.build, first.request.lanes))
    pushes = Pushes(first, prepared.resolved)
    pushes.listing = dict.fromkeys(changes.files or (), TreeEntry("", "first"))
    decided = decide(first, pushes, prepared)
    pushes.pass_all(decided, decided.stages.link.steps)
    pushes.listing = {**pushes.listing, **dict.fromkeys(then, TreeEntry("", "second"))}
    both = changes if changes.files is None else changes._replace(files=sorted(pushes.listing), how="in two pushes")
    return decide(first._replace(changes=dict.fromkeys(first.changes, both)), pushes)
