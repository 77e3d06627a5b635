"""A pull request's budget: the likeliest failures for their cost run now, and the rest after the merge.

The cut is made among all selected steps, reused or not, so that a later push does not spend the budget again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from math import sqrt

from bk_dynamic.defer.bill import Bill, Lanes, running_steps
from bk_dynamic.defer.prices import Price, devices_of
from bk_dynamic.defer.push import AfterTheMerge, Owable
from bk_dynamic.defer.ranking import Chance, Change, Ranking
from bk_dynamic.defer.step_tests import StepTests
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.history import CUT_SHORT, FAILED, OPEN, PASSED, UNANSWERED, History, Ledger, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import Deferral
from bk_dynamic.model.recording import Choice
from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count, some
from bk_dynamic.reuse.ahead import StepsAhead
from bk_dynamic.reuse.passes import Passes
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.select.stage import Selector
from bk_dynamic.stages.through_links import changed_index

ChoiceOf = Callable[[str, Step], Choice]  # What a step's record says of the change. It takes the lane too.
_MUST_RUN = ("missed-before", "own-file", "definition", "new", "always", "undeclared")  # Codes of reasons.


@dataclass(frozen=True)
class Cut:
    """What to put off, by the steps' keys."""

    deferred: dict[str, Deferral] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)  # Why each of the others runs now.


def has_a_budget(inputs: Inputs) -> bool:
    """Whether the config has a budget, and this build is of a pull request into the default branch."""
    build, settings = inputs.build, inputs.project.defer
    into = build.get("PULL_REQUEST_BASE_BRANCH") or build.default_branch
    is_its_kind = build.event == "pull_request" and into == build.default_branch and not build.get("TAG")
    return settings is not None and settings.budget is not None and is_its_kind


def worth_asking(history: History, lanes: Lanes) -> list[StepRun]:
    """List this pull request's runs that may have failed, or passed after a failure, without that being noted."""
    keys, runs = {step.key for _, step in running_steps(lanes)}, []
    for own in (own for key, own in history.own.by_step.items() if key in keys):
        later = takewhile(lambda run: run.outcome not in (PASSED, FAILED), own)
        runs += [run for run in later if run.outcome in (OPEN, UNANSWERED) and (run.deferred or not run.offered)]
    return runs


class Budget:
    """Keeps what does not depend on the change, since a replay cuts for many."""

    def __init__(self, inputs: Inputs, resolved: Resolved, selector: Selector, tests: StepTests) -> None:
        assert inputs.project.defer
        self._settings, self._resolved, self._selector = inputs.project.defer, resolved, selector
        self._minutes = self._settings.budget or 0.0
        steps = [step for lane in resolved.lanes.values() for step in lane.graph.own]
        self._unit = "device-minutes" if any(step.machine or devices_of(step) > 1 for step in steps) else "minutes"
        self._merged = AfterTheMerge(inputs, resolved.own_files)
        self._ranking = Ranking(steps, tests)
        self._owable = {name: Owable(inputs.project, lane, resolved.own_files) for name, lane in resolved.lanes.items()}

    def cut(self, inputs: Inputs, history: History, lanes: Lanes, price: Price, choice_of: ChoiceOf | None) -> Cut:
        """`lanes` are as selected."""
        bill, running = Bill(self._resolved, lanes, price), running_steps(lanes)
        if sum(bill.unpaid(running).values()) <= self._minutes:
            return Cut()
        kept = self._never_deferred(inputs, history, lanes)
        bill.pay((lane, step) for lane, step in running if step.key in kept or not bill.price(step))
        candidates = {step.key: (lane, step) for lane, step in running if step.key not in bill.paid}
        chances = self._chances(inputs, candidates.values(), choice_of)
        order = sorted(chances, key=lambda step: (-chances[step].points / sqrt(bill.price(step)), step.key))
        ranks = {step: f"rank {rank} of {len(order)}: {chances[step].why}" for rank, step in enumerate(order, 1)}
        for step in order:
            if bill.total + sum(bill.unpaid([candidates[step.key]]).values()) <= self._minutes + 1e-9:
                bill.pay([candidates[step.key]])
        # These may have timed out. They take no other step's place, since most were only cancelled by a later push.
        bill.pay(candidates[key] for key in _cut_short(history) if key in candidates)
        kept = {key: f"the budget cannot defer it, since {why}" for key, why in kept.items() if why}
        kept |= {step.key: f"it is within the budget ({ranks[step]})" for step in order if step.key in bill.paid}
        over = (step for step in order if step.key not in bill.paid)
        return Cut({step.key: self._deferral(inputs, bill.price(step), ranks[step]) for step in over}, kept)

    def _never_deferred(self, inputs: Inputs, history: History, lanes: Lanes) -> dict[str, str]:
        """Map the key of each selected step that must run to why. That is empty where the reason already shows it."""
        earlier, kept = history.own.by_step, dict[str, str]()
        ahead_of_deploys = StepsAhead(inputs, history, self._resolved, Passes(history, 0)).of_deploys(lanes)
        for name, lane in lanes.items():
            changes, steps = inputs.changes_of(name), [step for _, step in running_steps({name: lane})]
            if self._resolved.lanes[name].rule.run == "all" or changes.files is None:
                kept |= {step.key: "" for step in steps}
                continue
            edited = self._edited_own_files(name, steps, changed_index(changes, inputs.project.tree))
            for step in steps:
                if lane.decisions[step].reason.code in _MUST_RUN or not devices_of(step):
                    kept[step.key] = ""
                elif step in lane.redefined:
                    kept[step.key] = "its definition changed"
                elif step in ahead_of_deploys[name]:
                    kept[step.key] = "a deploy comes after it"
                elif why := (
                    edited.get(step)
                    or _why_in_doubt(earlier.get(step.key, []), history)
                    or self._why_not_owed_later(name, step, history)
                ):
                    kept[step.key] = why
        return kept

    def _edited_own_files(self, lane: str, steps: list[Step], changed: FileIndex) -> dict[Step, str]:
        hits = self._selector.owners(lane).of(changed, set(steps).__contains__)
        by_if_changed = (step for step in steps if step.only_listed)
        hits |= {step: hit for step in by_if_changed if (hit := changed.first(self._resolved.own_files.of(step)))}
        return {step: f"{hit.subject} {hit.entry.written}" for step, hit in hits.items()}

    def _why_not_owed_later(self, lane: str, step: Step, history: History) -> str:
        if not step.deferrable:
            return "it says defer: false"
        if why := self._owable[lane].why_not(step):
            return why
        if history.has_store and not history.fingerprint_of([lane], step.key):
            return "its inputs are not known"
        return "" if self._merged.runs(step) else "a push to the default branch would not run it as it runs here"

    def _chances(
        self, inputs: Inputs, steps: Iterable[tuple[str, Step]], choice_of: ChoiceOf | None
    ) -> dict[Step, Chance]:
        lane_of = {step: lane for lane, step in steps}
        if not lane_of:
            return {}
        changes = inputs.changes_of(next(iter(lane_of.values())))  # All lanes of a pull request share them.
        files = changed_index(changes, inputs.project.tree)
        choices = {step: choice_of(lane, step) for step, lane in lane_of.items()} if choice_of else {}
        change = Change(files, changes.base, inputs.evidence or Evidence(), choices, inputs.misses)
        return self._ranking.chances(lane_of, change)

    def _deferral(self, inputs: Inputs, price: float, rank: str) -> Deferral:
        when, batch = f"{inputs.build.default_branch} runs it after the merge", self._settings.batch
        when += f", within {count(batch.commits, 'commit')}" if batch else ""
        text = f"it is over the budget of {self._minutes:,.10g} {self._unit}, so {when} ({rank})"
        return Deferral("budget", round(price, 2), text, self._settings.shadow)

    def unpriced(self, lanes: Lanes, price: Price) -> list[Finding]:
        """Warn of the selected steps that could be deferred if their minutes were known."""
        free = [(lane, step) for lane, step in running_steps(lanes) if devices_of(step) and not price(step)]
        steps = [step for lane, step in free if step.deferrable and self._owable[lane].includes(step)]
        if not steps:
            return []
        keys = some(list(dict.fromkeys(step.key for step in steps)))
        message = f"the budget neither counts nor defers {keys}, for want of timings; set timeout_in_minutes"
        return [Finding(steps[0].place, "no-timings", message, "warning")]


def _why_in_doubt(runs: list[StepRun], history: History) -> str:
    """Say how a step may have failed in this pull request since it last passed there. `runs` are newest first."""
    last = next((run for run in runs if run.outcome in (PASSED, FAILED, UNANSWERED)), None)
    if last and last.outcome == FAILED:
        return f"it failed in build {last.build.number} and has not passed since"
    if last and last.outcome == UNANSWERED:
        return f"Buildkite did not say how it fared in build {last.build.number}"
    if history.own.lost_through >= (last.build.number if last else 0):
        return "a part of the store has been lost, which may have held its failure"
    return ""


def _cut_short(history: History) -> list[str]:
    """List the keys of the steps whose last run in this pull request ended without a result."""
    started = [run for run in history.own.runs if run.outcome == PASSED or not (run.offered or run.outcome == OPEN)]
    return [key for key, runs in Ledger(started).by_step.items() if runs[0].outcome == CUT_SHORT]
