"""Which of each step's tests remain, after whole steps have been reused."""

from functools import cache, cached_property

from bk_dynamic.model.findings import Findings
from bk_dynamic.model.history import History
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import RUN, SKIPPED, UNTOUCHED, Reason, Reused
from bk_dynamic.model.recording import Cause, Choice, Records, RecordStatus, TestsLeft
from bk_dynamic.model.stages import Decision, Resolved, Selected, SelectedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count
from bk_dynamic.reuse.steps import StepReuser
from bk_dynamic.reuse.watched import WatchedFiles
from bk_dynamic.reuse_tests.choice import ReuseLimits, choose
from bk_dynamic.reuse_tests.commands import need_a_job, others, unseen_use
from bk_dynamic.reuse_tests.installation import build_code
from bk_dynamic.reuse_tests.records import TestRecord
from bk_dynamic.reuse_tests.sources import Changed, Code
from bk_dynamic.stages.commands import commands_of, suite_of
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.through_links import index_of
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command

_DAY = 86400
_SECONDS_FOR_A_STEP, _SECONDS_FOR_ALL = 10, 60  # To follow a change. After that, a step runs whole.


class TestReuser:
    """`choice` says which of a step's tests a change reaches, whether or not any are then left out."""

    def __init__(
        self, inputs: Inputs, history: History, records: Records, resolved: Resolved, steps: StepReuser
    ) -> None:
        assert inputs.project.reuse
        self._inputs, self._history, self._records, self._resolved = inputs, history, records, resolved
        self._steps, self._settings = steps, inputs.project.reuse
        self._code = Code(records.files, inputs.project.tree.read)
        self._changed, self._index = cache(self._changed_since), cache(self._index_since)
        self.choice, self._commands = cache(self._choose), cache(self._commands_of)
        self._deadline = records.clock() + _SECONDS_FOR_ALL
        self._watched, self.findings = WatchedFiles(inputs, resolved), Findings()

    def also_selected(self, selected: Selected) -> dict[str, SelectedLane]:
        """Select each step whose tests used a changed file, though its paths miss it."""
        lanes = {}
        for name, lane in selected.lanes.items():
            missed = (step for step, each in lane.decisions.items() if each.reason.code in UNTOUCHED)
            more = {step: decision for step in missed if (decision := self._by_its_record(name, step))}
            lanes[name] = lane._replace(decisions={**lane.decisions, **more})
        return lanes

    def _by_its_record(self, lane: str, step: Step) -> Decision | None:
        status = self._records.steps.get((lane, step.key))
        beyond = status.beyond if status else ()
        folders = tuple(each.removeprefix("./") for each in beyond if each.endswith("/"))
        changed = self._inputs.changes_of(lane).files or () if beyond else ()
        hits = [path for path in changed if path in beyond or (folders and path.startswith(folders))]
        if not hits:
            return None
        choice = self.choice(lane, step)
        hit = next((path for path in hits if path in choice.reached_by), None)
        if hit is None and (choice.whole or choice.new_tests or choice.reached_by or self._history.on_default_branch):
            hit = next((path for path in hits if path in beyond), None)
        if hit is None:
            return None
        message = f'the tests of "{step.label}" use {hit}, which its paths miss; add it to source_file_dependencies'
        self.findings.warn(step.place, "recorded-path", message)
        return Decision(RUN, Reason("recorded", f"its tests use {hit}, going by their record"))

    def remaining(self, lane: str, selected: SelectedLane, left: SelectedLane) -> SelectedLane:
        """Narrow each step that runs. `left` is the lane without its reused steps."""
        graph, decisions = self._resolved.lanes[lane].graph, dict(left.decisions)
        needed: dict[Step, str] = {}
        for step in reversed(graph.steps):  # Each comes before all that it needs.
            decision = decisions.get(step)
            if decision and decision.reason.reused and self._leant_on_old_passes(lane, step, decision.reason.reused):
                decision = selected.decisions[step]
            if decision and decision.verdict == RUN and not step.deploys and (lane, step.key) in self._printed:
                why = needed.get(step) or self._why_never(lane, step, decision.reason)
                decision = decisions[step] = self._decide(lane, step, decision, why)
            if (step in needed or (decision and decision.verdict == RUN)) and not step.passed_over:
                needed |= dict.fromkeys(graph.links[step].requires, f"{step.key} needs it")
        return left._replace(decisions=decisions)

    @cached_property
    def _printed(self) -> set[tuple[str, str]]:
        return {(lane, key) for lane, steps in self._history.fingerprints.items() for key in steps}

    def _why_never(self, lane: str, step: Step, reason: Reason) -> str:
        if reason.tests and reason.tests.choice.whole:
            return reason.tests.choice.whole.text
        if reason.code == "missed-before":
            return "a pull request missed a failure of it before"
        lanes = (each for name, each in self._resolved.lanes.items() if (name, step.key) in self._printed)
        if self._inputs.request.only or any(each.rule.run == "all" for each in lanes):
            return "it is asked for whole"
        return self._steps.why_never(lane, step)

    def _leant_on_old_passes(self, lane: str, step: Step, reused: Reused) -> bool:
        """Say whether a pull request's pass left out tests whose own passes have since become too old."""
        status, history = self._records.steps.get((lane, step.key)), self._history
        own = next((run.build for run in history.own.runs if run.build.number == reused.build), None)
        if status is None or own is None or history.on_default_branch:
            return False
        age = self._settings.max_age_days * _DAY
        return own.planned - age <= status.stored.build.planned < history.now - age

    def _decide(self, lane: str, step: Step, selected: Decision, why_whole: str) -> Decision:
        status = self._records.steps.get((lane, step.key))
        choice = Choice({}, whole=Cause(why_whole)) if why_whole else self.choice(lane, step)
        if status is None or choice.whole:
            return selected._replace(reason=selected.reason._replace(tests=TestsLeft(choice)))
        build = status.stored.build
        tests = TestsLeft(choice, build.number, self._settings.shadow, self._history.on_default_branch)
        has_nothing_to_do = choice.nothing_to_run and status.stored.passed and not need_a_job(self._commands(step))
        if tests.on_default_branch or not has_nothing_to_do:
            return selected._replace(reason=selected.reason._replace(tests=tests))
        text = f"nothing that its {count(len(choice.rows), 'test')} touched has changed since build {build.number}"
        saving = Reused(build.number, build.url, round(choice.seconds_saved / 60, 2), "timings")
        return Decision(SKIPPED, Reason("reused", text, selected.reason.trigger, saving, tests=tests))

    def _choose(self, lane: str, step: Step) -> Choice:
        status = self._records.steps.get((lane, step.key))
        if status is None:
            return Choice({}, whole=Cause(self._records.fault or "the default branch has not recorded it yet"))
        commit = status.stored.build.commit
        if why := self._why_unusable(status):
            return Choice({}, whole=Cause(why))
        index = self._index(commit)
        watched = index.real(index.union((*self._watched.of(step), *self._watched.of_prerequisites(lane, step))))
        if why := self._why_whole(step, status, watched):
            return Choice({}, whole=Cause(why))
        deadline = min(self._deadline, self._records.clock() + _SECONDS_FOR_A_STEP)
        limits = ReuseLimits(
            watched,
            oldest=self._history.now - self._settings.max_age_days * _DAY,
            failed=status.failed,
            ignore_programs=self._settings.ignore_programs,
            cut_files=(step.sharding or self._inputs.project.config.sharding).cut_files,
            is_late=lambda: self._records.clock() > deadline,
        )
        return choose(TestRecord(status.stored.data), self._changed(commit), limits)

    def _why_unusable(self, status: RecordStatus) -> str:
        build = status.stored.build
        if status.doubt:
            return status.doubt
        if build.number <= max(self._history.own.lost_through, self._history.shared.lost_through):
            return f"a part of the store has been lost since its record, from build {build.number}"
        if build.commit not in self._records.differences:
            return f"this clone lacks the commit of its record, from build {build.number}"
        return ""

    def _why_whole(self, step: Step, status: RecordStatus, watched: set[str]) -> str:
        paths, commit = self._resolved.paths, status.stored.build.commit
        of_mirror = (entry for entries in (paths.mirrors[step.mirror] if step.mirror else ()) for entry in entries)
        if hit := self._index(commit).first((*paths.run_all, *paths.fallback, *of_mirror)):
            return f"{hit}, which is in run_all or fallback"
        if special := sorted((watched | status.beyond).intersection(self._records.differences[commit].special)):
            return f"{special[0]} changed, and is a link or a submodule"
        changed = self._records.differences[commit].paths
        if built := sorted(build_code(others(self._commands(step)), self._code).intersection(changed)):
            return f"{built[0]} changed, and may run when the step builds its package"
        return unseen_use(self._commands(step), watched)

    def _changed_since(self, commit: str) -> Changed:
        difference = self._records.differences[commit]
        return Changed(self._code, difference.paths, difference.added, difference.read_old)

    def _index_since(self, commit: str) -> FileIndex:
        difference = self._records.differences[commit]
        return index_of(difference.paths, self._inputs.project.tree, difference.special)

    def _commands_of(self, step: Step) -> list[Command]:
        return commands_of(step, self._inputs.build, self._suite)

    @cached_property
    def _suite(self) -> Suite:
        return suite_of(self._inputs.project, Findings())
