"""Which of a build's steps are owed, and which are put off. The planner calls this around reuse."""

from collections.abc import Iterator
from functools import cached_property

from bk_dynamic.defer import budget
from bk_dynamic.defer.batch import BatchRule, overdue
from bk_dynamic.defer.bill import Lanes
from bk_dynamic.defer.budget import Budget, ChoiceOf, Cut, has_a_budget
from bk_dynamic.defer.owed import Debts
from bk_dynamic.defer.prices import Price, Prices, measured_minutes
from bk_dynamic.defer.step_tests import StepTests
from bk_dynamic.defer.switches import bad_switch, is_switched_off, missing_store
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.history import History, Ledger, StepRun
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import BLOCKED, RUN, Deferral, Reason
from bk_dynamic.model.stages import Decision, Resolved, SelectedLane
from bk_dynamic.model.text import some
from bk_dynamic.reuse.steps import why_off
from bk_dynamic.stages.link.prerequisites import with_prerequisites
from bk_dynamic.stages.select.stage import Selector


def worth_asking(inputs: Inputs, history: History, resolved: Resolved, lanes: Lanes) -> list[StepRun]:
    """List the earlier runs whose outcomes could change what is owed or deferred."""
    if has_a_budget(inputs):
        return budget.worth_asking(history, lanes) if _may_defer(inputs, history) else []
    debts = Debts(inputs, resolved)
    runs = debts.worth_asking(history)
    if batch := _batch(inputs, history):
        runs += [run for _, step, now in debts.owable(history) for run in batch.worth_asking(step.key, now)]
    return runs


class DeferRules:
    """Keeps what depends on neither the changes nor earlier builds, since a replay decides for many commits."""

    def __init__(self, inputs: Inputs, resolved: Resolved, selector: Selector) -> None:
        assert inputs.project.defer
        self._inputs, self._resolved, self._selector, self._settings = inputs, resolved, selector, inputs.project.defer
        self._debts, self._tests = Debts(inputs, resolved), StepTests(inputs.project)
        self._prices: Prices | None = None

    def with_owed(self, history: History, lanes: Lanes) -> dict[str, SelectedLane]:
        """Select all that the default branch owes, if this is a build of it."""
        return self._debts.selected(history, lanes)

    def put_off(
        self, inputs: Inputs, history: History, selected: Lanes, remaining: Lanes, choice_of: ChoiceOf | None
    ) -> dict[str, SelectedLane]:
        """Defer some of the steps that reuse has left to run. `selected` are the lanes before reuse."""
        if has_a_budget(inputs) and _may_defer(inputs, history):
            cut = self._budget.cut(inputs, history, selected, self._price(inputs, history), choice_of)
            return {name: _with_cut(lane, cut) for name, lane in remaining.items()}
        if batch := _batch(inputs, history):
            cuts = self._batched(history, batch, remaining, self._price(inputs, history))
            return {name: _with_cut(lane, cuts[name]) for name, lane in remaining.items()}
        return dict(remaining)

    def in_shadow(self, selected: Lanes, lanes: Lanes) -> dict[str, SelectedLane]:
        """Under `shadow`, run each deferred step after all, with a reason that says that it would have waited."""
        if not self._settings.shadow:
            return dict(lanes)
        shadowed = {}
        for name, lane in lanes.items():
            decisions, (linked, _) = dict(lane.decisions), with_prerequisites(self._resolved.lanes[name].graph, lane)
            for step in (step for step, decision in lane.decisions.items() if decision.reason.deferral):
                deferral = linked[step].reason.deferral  # It has none if a running step needs it.
                decisions[step] = Decision(RUN, selected[name].decisions[step].reason._replace(deferral=deferral))
            shadowed[name] = lane._replace(decisions=decisions)
        return shadowed

    def warnings(self, inputs: Inputs, history: History, selected: Lanes) -> Iterator[Finding]:
        project, build, batch = inputs.project, inputs.build, self._settings.batch
        yield from bad_switch(project, build)
        if not history.has_store:
            yield from (finding._replace(severity="warning") for finding in missing_store(project, build.env))
        if has_a_budget(inputs) and _may_defer(inputs, history):
            yield from self._budget.unpriced(selected, self._price(inputs, history))
        if batch and not build.catches_up and (runs := overdue(batch, _of_the_default_branch(history), history.now)):
            message = (
                f"{some(sorted(run.step for run in runs))} {'is' if len(runs) == 1 else 'are'} overdue on "
                f"{build.default_branch}, deferred for more than `batch.hours` since build "
                f"{min(run.build.number for run in runs)}; schedule a build with BK_DYNAMIC_DEFER=catch-up"
            )
            yield Finding(project.place("defer", "batch"), "overdue", message, "warning")

    @cached_property
    def _budget(self) -> Budget:
        return Budget(self._inputs, self._resolved, self._selector, self._tests)

    def _price(self, inputs: Inputs, history: History) -> Price:
        # The timings are gathered after these rules are made.
        self._prices = self._prices or Prices(inputs.timings, self._tests)
        real = inputs.evidence.minutes() if inputs.evidence else {}
        return self._prices.given({**measured_minutes(_of_the_default_branch(history)), **real})

    def _batched(self, history: History, batch: BatchRule, lanes: Lanes, price: Price) -> dict[str, Cut]:
        cuts = {name: Cut() for name in lanes}
        for name, step, fingerprint in self._debts.owable(history):
            runs = lanes[name].decisions[step].verdict == RUN
            if not (runs and step.deferrable) or self._resolved.lanes[name].rule.run == "all":
                continue
            if why := batch.why_due(step.key, fingerprint):
                cuts[name].kept[step.key] = f"it cannot wait for a batch, since {why}"
            else:
                text = batch.when_due(step.key, fingerprint)
                cuts[name].deferred[step.key] = Deferral("batch", round(price(step), 2), text, self._settings.shadow)
        return cuts


def _may_defer(inputs: Inputs, history: History) -> bool:
    build = inputs.build
    has_a_store_or_needs_none = history.has_store or inputs.evidence is not None  # `simulate` needs none.
    return has_a_store_or_needs_none and not (
        inputs.request.only or is_switched_off(build) or history.off or why_off(build)
    )


def _batch(inputs: Inputs, history: History) -> BatchRule | None:
    settings = inputs.project.defer.batch if inputs.project.defer else None
    applies = history.on_default_branch and history.has_store and _may_defer(inputs, history)
    return BatchRule(settings, history) if settings and applies else None


def _of_the_default_branch(history: History) -> Ledger:
    return history.own if history.on_default_branch else history.shared


def _with_cut(lane: SelectedLane, cut: Cut) -> SelectedLane:
    """Offer the deferred steps, and add to the reasons of the others why they run now."""
    decisions = dict(lane.decisions)
    for step, (verdict, reason) in lane.decisions.items():
        if verdict == RUN and (deferral := cut.deferred.get(step.key)):
            decisions[step] = Decision(BLOCKED, Reason("deferred", deferral.text, reason.trigger, deferral=deferral))
        elif verdict == RUN and step.key in cut.kept:
            decisions[step] = Decision(RUN, reason._replace(text=f"{reason.text}; {cut.kept[step.key]}"))
    # A change of docs alone offers nothing else, but what is owed keeps its button.
    return lane._replace(decisions=decisions, only_ignorable=lane.only_ignorable and not cut.deferred)
