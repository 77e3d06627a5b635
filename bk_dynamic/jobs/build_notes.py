"""What a planned build leaves for later builds, and for its own closing step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bk_dynamic.external.agent import Agent
from bk_dynamic.history.planned import planned_summary
from bk_dynamic.jobs.build_history import BuildHistory
from bk_dynamic.model.history import Ledger, PlannedSweep
from bk_dynamic.model.plan import RUN
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.plan.planner import Decided
from bk_dynamic.reuse.in_store import save_ledger, save_news
from bk_dynamic.reuse.ledger import merged
from bk_dynamic.reuse.ledger_format import as_data
from bk_dynamic.reuse.pruning import pruned
from bk_dynamic.reuse.runs import as_past, runs_of
from bk_dynamic.store.store import StoreError


@dataclass(frozen=True)
class BuildNotes:
    past: BuildHistory
    decided: Decided

    def save(self, agent: Agent) -> bool:
        """Note the plan's steps, before any is uploaded and could fail unnoted. Return False if the store refuses."""
        history, ledgers = self.decided.inputs.history, self.past.ledgers
        if history is None and not (self._own.sweeps and ledgers and ledgers.own):
            return True
        earlier = history.own if history else ledgers.own.ledger if ledgers and ledgers.own else Ledger()
        # One agent's clock may be far ahead, and must not make everything look old.
        now = min(self.past.now, max((run.build.planned for run in earlier.runs), default=self.past.now))
        own = replace(self._own, sweeps=())  # Those count only once they are uploaded.
        whole = pruned(merged(earlier, own), now)
        try:
            if ledgers and ledgers.own:
                save_ledger(ledgers.store, ledgers.part, whole, ledgers.own.names)
            elif ledgers:
                save_news(ledgers.store, ledgers.part, own)
            elif own.runs:
                from bk_dynamic.reuse.in_meta_data import save_deploys

                save_deploys(agent, whole, own)
        except StoreError as error:
            self.past.warn(f"nothing is reused, since this build cannot be noted: {error}")
            return False
        return True

    def for_later_jobs(self) -> StoredMemory | None:
        """Say where the build is noted, and what its closing step is to add. None without a store."""
        past, stages, inputs = self.past, self.decided.stages, self.decided.inputs
        if past.ledgers is None:
            return None
        plan, history, settings = stages.plan, inputs.history, inputs.project.reuse
        fields: dict[str, Any] = {"history": planned_summary(stages, inputs, past.checkout.head, past.now)}
        if history and history.tests and history.tests.recording is not None:
            with_plugin = (step for step in plan.steps if step.shards and step.shards.timings_key)
            fields["recording"] = [step.key for step in with_plugin if step.noted]
        if history and settings and settings.shadow:
            fields["shadow"] = {step.key: step.reason.shadow.minutes for step in plan.steps if step.reason.shadow}
        in_shadow = ((step.key, step.reason.deferral) for step in plan.having(RUN))
        fields["would_defer"] = {key: deferral.device_minutes for key, deferral in in_shadow if deferral}
        if inputs.project.bisects:
            from bk_dynamic.defer.bisection.probes import for_the_closing_step

            fields["bisection"] = for_the_closing_step(stages, inputs)
        ledger = as_data(replace(self._own, variables={}))
        return StoredMemory(store=past.ledgers.store.location, part=past.ledgers.part, ledger=ledger, **fields)

    @cached_property
    def _own(self) -> Ledger:
        """This build's runs and sweeps."""
        plan, inputs, ledgers = self.decided.plan, self.decided.inputs, self.past.ledgers
        history, build = inputs.history, as_past(inputs.build, self.past.checkout.head, self.past.now)
        runs = runs_of(plan, build, history) if history else []
        if ledgers is None and inputs.project.config.default_branch_base != "parent":
            runs = [run for run in runs if run.deploys]  # The last green build vouches for the steps ahead of them.
        lanes = [lane.name for lane in plan.triggered if lane.proof and lane.name in inputs.project.sweeps]
        sweeps = [PlannedSweep(lane, build) for lane in lanes if ledgers and ledgers.on_default_branch]
        return Ledger(runs, sweeps, history.variables if history else {})
