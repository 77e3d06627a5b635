"""The planning job's dealings with earlier builds: what it asks before it decides, and what it notes afterwards."""

from functools import cache
from typing import Any

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.external.rest import Rest
from bk_dynamic.gather.build_changes import BuildChanges
from bk_dynamic.gather.workspace import Workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import History, Ledger, Planned
from bk_dynamic.model.inputs import Inputs, Project
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.model.text import count
from bk_dynamic.model.timings import Timings
from bk_dynamic.plan.planner import Outline
from bk_dynamic.reuse.in_store import open_store, save_ledger
from bk_dynamic.reuse.ledger import as_document, merged, pruned
from bk_dynamic.reuse.memory import Memory, with_ancestors
from bk_dynamic.reuse.outcomes import settle
from bk_dynamic.reuse.recall import worth_asking
from bk_dynamic.reuse.runs import as_past, runs_of, with_outcomes
from bk_dynamic.reuse_tests.later_failures import with_failures, worth_settling
from bk_dynamic.shards.closing import EarlierShards
from bk_dynamic.shards.timings.in_store import with_stored_timings
from bk_dynamic.store.store import StoreError

_ASKING_SECONDS = 20


class Remembering:
    def __init__(
        self,
        workspace: Workspace,
        project: Project,
        build: Build,
        changes: BuildChanges,
        agent: Agent,
        rest: Rest,
        warnings: Findings,
    ) -> None:
        store = open_store(build.env.get("BK_DYNAMIC_STORE") or project.config.store or "", workspace.root, build.env)
        self.memory = Memory(store, project, build, changes.in_default_branch(), warnings)
        self._git, self._build, self._changes = workspace.git, build, changes
        self._agent, self._rest, self._warnings = agent, rest, warnings

    def with_timings(self, timings: Timings) -> Timings:
        return with_stored_timings(timings, self.memory.store, self._build, self._warnings)

    def recall(self, inputs: Inputs, outline: Outline) -> History | None:
        """A second push usually cancels the first before its closing step, so runs may still have to be settled."""
        listing = cache(lambda: self._git.tree("HEAD"))
        try:
            history = self.memory.history(inputs, outline.resolved, listing)
        except ProcessError as error:
            self.memory.warn(f"nothing is reused, since this commit's files cannot be listed: {error}")
            return None
        if history is None:
            return None
        if inputs.project.reuse and inputs.project.reuse.by == "tests":
            from bk_dynamic.reuse_tests.in_store import Head, recall_records

            head = Head("HEAD", listing(), may_fetch=True)
            history = recall_records(history, inputs, outline.resolved, self.memory.store, self._git, head)
        unsettled = worth_asking(inputs, history, outline.resolved, outline.selected)
        unsettled, earlier = list(dict.fromkeys([*unsettled, *worth_settling(history)])), EarlierShards(self._agent)
        settled = settle(unsettled, self._agent, self._rest, earlier.ran_each_test, _ASKING_SECONDS)
        if settled.refusals:
            runs = count(len(settled.refusals), "earlier run")
            self.memory.warn(f"Buildkite did not say how {runs} fared, and that is no pass; {settled.refusals[0]}")
        own, shared = (with_outcomes(ledger, settled.runs) for ledger in (history.own, history.shared))
        history = with_failures(history._replace(own=own, shared=shared), earlier.records)
        return with_ancestors(history, outline.resolved, self._changes.is_ancestor)

    def note(self, plan: Plan, inputs: Inputs) -> StoredMemory | None:
        """Before any step is uploaded, so that no step can fail unnoted. None if the store cannot be written."""
        memory, name = self.memory, None
        build = as_past(plan.build, self._changes.head, memory.now)
        runs = runs_of(plan, build)
        sweeps = [lane.name for lane in plan.triggered if lane.proof and lane.name in inputs.project.sweeps]
        planned = [Planned(lane, build) for lane in sweeps if memory.on_default_branch]
        earlier = inputs.history.own if inputs.history else memory.own if planned else None
        try:
            if earlier is not None:
                ledger = pruned(merged([earlier, Ledger(runs)]), memory.now)
                name = save_ledger(memory.store, memory.part, ledger, memory.now, min(earlier.covers, default=None))
        except StoreError as error:
            memory.warn(f"nothing is reused, since this build cannot be noted: {error}")
            return None
        own = as_document(Ledger(runs, planned))
        return StoredMemory(
            store=memory.store.location, part=memory.part, after=name, ledger=own, **_for_the_closing_step(plan, inputs)
        )

    def attributes(self, plan: Plan) -> dict[str, float]:
        """For the planning job's span."""
        return {
            "bk_dynamic.reuse.steps": len(plan.reused),
            "bk_dynamic.reuse.minutes_saved": plan.minutes_saved,
            "bk_dynamic.store.calls": self.memory.store.calls,
        }


def _for_the_closing_step(plan: Plan, inputs: Inputs) -> dict[str, Any]:
    history, settings, fields = inputs.history, inputs.project.reuse, dict[str, Any]()
    if history and history.tests and history.on_default_branch:
        recording = [step.key for step in plan.steps if step.noted and step.shards and step.shards.timings_key]
        fields |= {"recording": recording, "records": history.tests.name}
    if history and settings and settings.shadow:
        fields["shadow"] = {step.key: step.reason.shadow.minutes for step in plan.steps if step.reason.shadow}
    return fields
