"""What the planner wants to know of earlier builds, for whoever gathers it between `select` and `reuse`."""

from bk_dynamic.model.history import Fingerprints, History, Run
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.stages import Resolved, Selected
from bk_dynamic.reuse.fingerprints import Fingerprinter, Listing
from bk_dynamic.reuse.steps import StepReuser

__all__ = ["Fingerprinter", "Listing", "fingerprints", "worth_asking"]


def fingerprints(inputs: Inputs, resolved: Resolved, listing: Listing) -> Fingerprints:
    return Fingerprinter(inputs, resolved).of(listing)


def worth_asking(inputs: Inputs, history: History, resolved: Resolved, selected: Selected) -> list[Run]:
    reuser = StepReuser(inputs, history, resolved)
    return list(dict.fromkeys(run for name, lane in selected.lanes.items() for run in reuser.worth_asking(name, lane)))
