"""On the default branch a deploy follows its own last pass, and not the build's changes.

So a revert is deployed, a cancelled deploy is made up for, and rebuilding an old commit rolls nothing back.
"""

from bk_dynamic.model.history import Fingerprint, History
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Reason
from bk_dynamic.model.stages import Decision
from bk_dynamic.model.steps import Step
from bk_dynamic.reuse.passes import since_last_pass
from bk_dynamic.stages.select.deploys import offered_deploy

_NOT_BY_CHANGES = ("groups", "optional", "only", "not-asked", "unless")


def follows_its_last_pass(step: Step, selected: Decision, history: History) -> bool:
    return step.deploys and history.on_default_branch and selected.reason.code not in _NOT_BY_CHANGES


def since_it_deployed(key: str, now: Fingerprint, selected: Decision, history: History) -> Decision:
    passed, later = since_last_pass(run for run in history.own.runs if run.step == key)
    if passed is None:
        return selected
    last = f"its last pass, in build {passed.build.number}"
    if passed.build.planned < history.own.void_before:
        return _doubt(f"a part of the store has been lost since {last}")
    ahead = next((run for run in (passed, *later) if run.build.commit not in history.ancestors), None)
    if passed.fingerprint.files != now.files:
        if ahead:
            return _doubt(f"build {ahead.build.number} had it at a commit that this one does not descend from")
        return Decision(RUN, Reason("undeployed", f"its paths differ from those of {last}"))
    if other := next((run for run in later if run.fingerprint.files != now.files), None):
        return _doubt(f"its paths are as in {last}, but build {other.build.number} may have begun to deploy others")
    if passed.fingerprint.definition != now.definition:
        return _doubt(f"its definition differs from that of {last}")
    if selected.verdict == BLOCKED and selected.reason.code != "unknown-changes":
        return selected
    return Decision(SKIPPED, Reason("deployed", f"its paths are as in {last}"))


def _doubt(text: str) -> Decision:
    return offered_deploy(Reason("deploy-doubt", text))
