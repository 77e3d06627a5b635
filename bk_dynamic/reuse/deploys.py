"""The one rule for deploys: run when known to be due, skip when known not to be, and otherwise offer and warn."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Final

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import (
    CUT_SHORT,
    ENDED,
    FAILED,
    NOT_DUE,
    PASSED,
    UNANSWERED,
    Fingerprint,
    History,
    StepRun,
)
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, UNTOUCHED, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.reuse.ledger import last_pass, not_replaced
from bk_dynamic.reuse.passes import naming_variables
from bk_dynamic.reuse.watched import deployed_paths
from bk_dynamic.stages.file_index import Hit
from bk_dynamic.stages.select.deploys import offered_deploy
from bk_dynamic.stages.through_links import index_of

DOUBT: Final = "deploy-doubt"
# With these, the lane's rule or the step itself has decided, whatever has changed.
_NOT_BY_CHANGES = ("groups", "optional", "unless", "none")
_OVERLAPS = {
    PASSED: "may have deployed other files after",
    FAILED: "failed, and may have got half way after",
    CUT_SHORT: "was cut short, and may have got half way after",
    UNANSWERED: "may have deployed other files after",
}


@dataclass(frozen=True)
class _Deploy:
    lane: str
    step: Step
    selected: Decision
    paths: Entries
    fingerprint: Fingerprint | None
    runs: list[StepRun]  # With this build's variables, newest first.
    other_runs: list[StepRun]

    @property
    def passed(self) -> StepRun | None:
        return last_pass(self.runs)

    @property
    def started(self) -> list[StepRun]:
        """Its runs since its last pass, apart from offers that nobody took."""
        since_its_pass = takewhile(lambda run: run.outcome != PASSED, self.runs)
        return [run for run in since_its_pass if run.outcome != NOT_DUE and not run.is_only_offered]


class DeployRule:
    """It holds for the builds of a branch. In a pull request, a merge queue or a tag, a deploy follows the changes."""

    def __init__(self, inputs: Inputs, history: History, resolved: Resolved) -> None:
        self._inputs, self._history, self._resolved = inputs, history, resolved
        self._runs = history.own.by_step
        self.findings = Findings()

    def decide(self, lane: str, selected: SelectedLane) -> SelectedLane:
        decided = {deploy.step: self._decide(deploy) for deploy in self._deploys(lane, selected)}
        in_doubt = [
            step for step, decision in decided.items() if decision.verdict == BLOCKED and not decision.reason.up_to_date
        ]
        for step in in_doubt:
            message = f'"{step.label}" may be due, and waits for its button: {decided[step].reason.text}'
            self.findings.warn(step.place, DOUBT, message)
        return selected._replace(
            decisions={**selected.decisions, **decided}, only_ignorable=selected.only_ignorable and not in_doubt
        )

    def worth_asking(self, lane: str, selected: SelectedLane) -> list[StepRun]:
        """List the runs that may have started, ended or been retried since they were noted."""
        runs = (run for deploy in self._deploys(lane, selected) for run in deploy.runs)
        return [run for run in runs if run.outcome != NOT_DUE and (run.outcome != PASSED or run.retryable)]

    def _deploys(self, lane: str, selected: SelectedLane) -> list[_Deploy]:
        if self._inputs.request.only or not self._inputs.build.is_of_a_branch:
            return []
        found = []
        for step, decision in selected.decisions.items():
            if _follows_the_rule(step, decision) and (paths := deployed_paths(step, self._resolved.paths)):
                fingerprint = self._history.fingerprint_of([lane], step.key)
                # Version 0.2.0 noted neither that a step deploys, nor that it was only offered.
                runs = [run if run.deploys else run._replace(offered=True) for run in self._runs.get(step.key, ())]
                variables = fingerprint and fingerprint.variables
                alike = [run for run in runs if run.fingerprint.variables == variables]
                others = [run for run in runs if run.fingerprint.variables != variables]
                found.append(_Deploy(lane, step, decision, paths, fingerprint, alike, others))
        return found

    def _decide(self, deploy: _Deploy) -> Decision:
        if deploy.step.undeclared and deploy.selected.verdict == RUN:
            return self._due(deploy, deploy.selected.reason)
        passed, known = deploy.passed, self._last_known(deploy)
        if known is None or deploy.fingerprint is None:
            return self._with_no_last_pass(deploy)
        since = f"its last pass, in build {passed.build.number}" if passed else f"build {known.build.number}"
        touched = self._history.commits.touched_since(known.build.commit)
        same_files = known.fingerprint.files == deploy.fingerprint.files
        if touched is None:
            if same_files and self._history.commits.touched_later() and not self._why_unsure(deploy, known, since):
                return Decision(SKIPPED, Reason("deployed", f"its paths are as at {since}"))
            return _doubt(f"this commit does not descend from that of {since}")
        if hit := self._first(touched, deploy.paths):
            return self._due(deploy, Reason("undeployed", f"{hit}, and has been changed since {since}", hit.trigger))
        if not same_files:  # As when its list of paths has been edited.
            differ = Reason("undeployed", f"its paths differ from those of {since}")
            return self._due(deploy, differ) if deploy.selected.verdict == RUN else _doubt(differ.text)
        if why := self._why_unsure(deploy, known, since) or self._why_own_files(deploy, touched, since):
            return _doubt(why)
        is_offered_anyway = deploy.selected.verdict == BLOCKED and deploy.selected.reason.code != "unknown-changes"
        if is_offered_anyway or (not passed and deploy.selected.reason.code in UNTOUCHED):
            return _up_to_date(deploy.selected)
        return _up_to_date(Decision(SKIPPED, Reason("deployed", f"no commit has touched its paths since {since}")))

    def _last_known(self, deploy: _Deploy) -> StepRun | None:
        """Return the last build of this commit's past that found it not to be due, or else its last pass."""
        passed = deploy.passed
        if passed is None and deploy.started:
            return None
        for run in takewhile(lambda run: run is not passed, deploy.runs):
            agrees = run.up_to_date and (passed is None or run.fingerprint == passed.fingerprint)
            if agrees and self._descends_from(run):
                return run
        return passed

    def _descends_from(self, run: StepRun) -> bool:
        return self._history.commits.touched_since(run.build.commit) is not None

    def _with_no_last_pass(self, deploy: _Deploy) -> Decision:
        selected, history = deploy.selected, self._history
        if selected.verdict == RUN:
            return self._due(deploy, selected.reason)
        if hit := self._touched_since_the_base(deploy):
            return self._due(deploy, Reason("undeployed", f"{hit}, and was changed and changed back", hit.trigger))
        if due := next((run.build for run in deploy.started if not run.offered), None):
            return self._due(deploy, Reason("undeployed", f"it was due in build {due.number}, and has not passed"))
        if selected.reason.code not in UNTOUCHED:
            return selected
        if offers := list(filter(_may_have_been_due, deploy.runs)):
            return _doubt(f"it has not passed since build {offers[-1].build.number} offered it")
        if deploy.fingerprint and (other := next(filter(_may_have_been_due, deploy.other_runs), None)):
            names = naming_variables(history, other.fingerprint, deploy.fingerprint)
            return _doubt(f"it has no pass with these variables, and build {other.build.number} had others{names}")
        if history.unreadable or history.own.lost_through >= 0:
            return _doubt("its last pass cannot be read")
        if not self._inputs.build.on_default_branch:
            return _doubt(f"no pass of it on {self._inputs.build.branch} is known")
        return _up_to_date(selected)

    def _touched_since_the_base(self, deploy: _Deploy) -> Hit | None:
        """Find one of its paths in the commits that make up the build's changes."""
        step, base = deploy.step, self._inputs.changes_of(deploy.lane).base
        if not base or step.undeclared:
            return None
        touched = self._history.commits.touched_since(base) or ()
        is_in_its_group = step.group_paths is None or self._first(touched, step.group_paths)
        return self._first(touched, deploy.paths) if is_in_its_group else None

    def _due(self, deploy: _Deploy, reason: Reason) -> Decision:
        """Run it, unless that could put older files in the place of newer ones."""
        build, commits = self._inputs.build, self._history.commits
        is_in_branch, later = commits.is_in_branch(), commits.touched_later()
        is_rebuilt = bool(build.get("REBUILT_FROM_BUILD_ID"))
        if is_in_branch is False:
            return _doubt(f"{build.branch} does not hold this commit")
        if is_in_branch is None and (is_rebuilt or build.event != "push"):
            return _doubt(f"{build.branch} could not be fetched, so this commit may be an old one")
        if hit := self._first(later, deploy.paths):
            return _doubt(f"a later commit of {build.branch} changes {hit.file}")
        if later and (is_rebuilt or self._history.unreadable):
            return _doubt(f"{build.branch} has later commits")
        if ahead := next((run for run in deploy.started if not self._descends_from(run)), None):
            return _doubt(f"build {ahead.build.number} had it at a commit that this one does not descend from")
        return Decision(RUN, reason)

    def _why_unsure(self, deploy: _Deploy, known: StepRun, since: str) -> str:
        """Say why the last pass may not tell what is live, though no commit has touched the paths since."""
        assert deploy.fingerprint
        if not self._history.own.trusts(known.step, known.build):
            return f"a part of the store has been lost since {since}"
        for run in not_replaced(deploy.runs):
            is_harmless = run.fingerprint.files == deploy.fingerprint.files and run.outcome in (PASSED, UNANSWERED)
            if run is not deploy.passed and run.outcome in _OVERLAPS and not is_harmless:
                return f"build {run.build.number} {_OVERLAPS[run.outcome]} {since}"
        if known.fingerprint.definition != deploy.fingerprint.definition:
            return f"its definition has changed since {since}"
        return ""

    def _why_own_files(self, deploy: _Deploy, touched: Collection[str], since: str) -> str:
        hit = self._first(touched, self._resolved.own_files.of(deploy.step)) if deploy.step.watches_own_files else None
        return f"{hit.file}, which it runs or names, has been changed since {since}" if hit else ""

    def _first(self, files: Collection[str], paths: Entries) -> Hit | None:
        return index_of(files, self._inputs.project.tree).first(paths) if files else None


def _follows_the_rule(step: Step, selected: Decision) -> bool:
    if not step.deploys or step.is_gate or step.ruled_out or step.starts is False:
        return False
    is_never_selected = selected.reason.code == "undeclared" and selected.verdict != RUN
    return not is_never_selected and selected.reason.code not in _NOT_BY_CHANGES


def _may_have_been_due(run: StepRun) -> bool:
    return run.outcome in ENDED or not run.up_to_date


def _up_to_date(decision: Decision) -> Decision:
    return decision._replace(reason=decision.reason._replace(up_to_date=True))


def _doubt(text: str) -> Decision:
    return offered_deploy(Reason(DOUBT, text))
