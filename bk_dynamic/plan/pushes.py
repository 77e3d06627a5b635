"""Pushes to a pull request that never was, in which every step that runs passes. For `simulate` and `replay`."""

from collections.abc import Iterable
from dataclasses import replace

from bk_dynamic.model.history import PASSED, History, Ledger, PastBuild, Run
from bk_dynamic.model.inputs import Changes, Inputs, TreeEntry
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.reuse_config import Reuse
from bk_dynamic.model.stages import LinkedStep, Resolved
from bk_dynamic.plan.planner import finish, outline, resolve, trigger
from bk_dynamic.reuse.fingerprints import Fingerprinter, Listing
from bk_dynamic.reuse.ledger import pruned


def reusing(inputs: Inputs) -> Inputs:
    """With reuse on, whatever the config says."""
    return inputs._replace(project=replace(inputs.project, reuse=inputs.project.reuse or Reuse()))


class Pushes:
    def __init__(self, inputs: Inputs, resolved: Resolved) -> None:
        self._fingerprinter = Fingerprinter(inputs, resolved)
        self._ledger, self._number = Ledger(), 0

    def start_another_pull_request(self) -> None:
        self._ledger, self._number = Ledger(), 0

    def history(self, listing: Listing) -> History:
        """`listing` need hold only the files that differ from the base, since the rest are alike in every push."""
        return History(0.0, self._fingerprinter.of(listing), self._ledger)

    def pass_all(self, history: History, steps: Iterable[LinkedStep]) -> None:
        self._number += 1
        build = PastBuild(str(self._number), self._number, "", "", history.now)
        runs = [
            Run(item.step.key, item.key, fingerprint, build, outcome=PASSED)
            for item in steps
            if item.decision.verdict == RUN and (fingerprint := history.fingerprint_of(item.lanes, item.step.key))
        ]
        self._ledger = pruned(Ledger([*self._ledger.runs, *runs]), history.now)


def second_push(first: Inputs, changes: Changes, then: list[str]) -> Inputs:
    """The inputs of a push that edits the files `then`, after the build of `first` has passed."""
    first = reusing(first)
    triggered = trigger(first.project, first.build, first.request.lanes)
    resolved = resolve(first, triggered)
    begun = outline(first, triggered, resolved)
    pushes, listing = Pushes(first, resolved), dict.fromkeys(changes.files or (), TreeEntry("", "first"))
    history = pushes.history(listing)
    pushes.pass_all(history, finish(first._replace(history=history), begun).link.steps)
    listing |= dict.fromkeys(then, TreeEntry("", "second"))
    both = changes if changes.files is None else changes._replace(files=sorted(listing), how="in two pushes")
    return first._replace(changes=dict.fromkeys(first.changes, both), history=pushes.history(listing))
