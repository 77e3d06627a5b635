"""What the changes, the lane's rule and the config say of each step. docs/troubleshooting.md lists the rules."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Reason, ReasonCode
from bk_dynamic.model.stages import ConfigPaths, Decision, ResolvedLane, SelectedLane
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import some
from bk_dynamic.stages.file_index import FileIndex, Hit, lies_within
from bk_dynamic.stages.own_files.finder import Owners, OwnFiles
from bk_dynamic.stages.select.deploys import offered_deploy
from bk_dynamic.stages.unwatched import UNWATCHED
from bk_dynamic.stages.watchers import Watchers
from bk_dynamic.syntax.globs import any_name_matches

_UNPROVEN = Reason("unknown-changes", "only Buildkite can judge its `if`, so the last green build may have skipped it")


class _Change(NamedTuple):
    """A change, as it bears on one lane."""

    changed: FileIndex
    edited: Mapping[Step, Reason] = {}
    everything: Reason | None = None  # Why all steps run, the optional ones aside.
    mirrors: Mapping[str, Reason] = {}  # Likewise, for the mirrors of each name.
    mirrors_with_optional: Mapping[str, Reason] = {}
    only_ignorable: bool = False  # All changed files are in skip_if_only.

    @property
    def reaches_beyond_paths(self) -> bool:
        return bool(self.everything or self.mirrors or self.mirrors_with_optional or self.only_ignorable)


class LaneSelector:
    def __init__(self, project: Project, name: str, lane: ResolvedLane, paths: ConfigPaths, own: OwnFiles) -> None:
        config, self._tree = project.config, project.tree
        self._settings, self._rule, self._graph, self._paths = config.lanes[name], lane.rule, lane.graph, paths
        self._always = {step for step in lane.graph.own if any_name_matches(config.always, step.key)}
        self._with_unless = [step for step in lane.graph.own if step.unless]
        self.owners = Owners(lane.graph.own, own)
        # What no change can alter.
        self._left_out = {step: reason for step in lane.graph.own if (reason := self._why_left_out(step))}

    def select(self, changes: Changes, index: FileIndex, edited: Mapping[Step, Reason]) -> SelectedLane:
        unproven = [step for step in self._graph.own if step.key in changes.unproven] if changes.unproven else []
        edited = dict.fromkeys(unproven, _UNPROVEN) | dict(edited)
        change = self._read(changes, index, edited)
        if change.reaches_beyond_paths:
            decisions = {step: self._decide(step, change) for step in self._graph.own}
        else:
            reached = self._watchers.of(index).union(edited, self._with_unless)
            decisions = self._without_changes | {step: self._decide(step, change) for step in reached}
        decisions |= self._by_own_files(change, decisions)
        if fallback := self._fallback(change, decisions):
            decisions |= {
                step: offered_deploy(fallback) if step.deploys and not step.undeclared else Decision(RUN, fallback)
                for step, decision in decisions.items()
                if decision.reason.code in ("unmatched", "undeclared") and decision.verdict != RUN
            }
        return SelectedLane(decisions, change.only_ignorable, edited.keys())

    @cached_property
    def _watchers(self) -> Watchers:
        watchers = Watchers()
        for step in self._graph.own:
            watchers.add(step, step.all_paths)
        return watchers

    @cached_property
    def _without_changes(self) -> dict[Step, Decision]:
        nothing = _Change(FileIndex(()))
        return {step: self._decide(step, nothing) for step in self._graph.own}

    def _read(self, changes: Changes, index: FileIndex, edited: Mapping[Step, Reason]) -> _Change:
        def mirrors(lists: Mapping[str, Entries]) -> dict[str, Reason]:
            hits = ((name, index.first(entries)) for name, entries in lists.items())
            return {name: _run_all(hit, f"runs every {name} mirror") for name, hit in hits if hit}

        everything, paths = self._why_everything(changes, index), self._paths
        return _Change(
            index,
            edited,
            everything,
            mirrors({name: lists.run_all for name, lists in paths.mirrors.items()}),
            mirrors({name: lists.run_all_with_optional for name, lists in paths.mirrors.items()}),
            not everything and bool(index.files) and self._is_ignorable(changes, index),
        )

    def _is_ignorable(self, changes: Changes, index: FileIndex) -> bool:
        if index.all_within(self._paths.skip_if_only):
            return True
        if not self._paths.skip_marks or changes.base_tree is None:
            return False
        # Name by name: a file is not ignorable for one of its names, nor a submodule for a part of it.
        rest = FileIndex(set(index.files) - index.certain.union(self._paths.skip_if_only), versions=index.versions)
        if not rest.all_within(self._paths.skip_marks):
            return False
        from bk_dynamic.stages.select.skip_marks import only_skips_added

        return only_skips_added(rest.files, changes.base_tree, self._tree)

    def _why_everything(self, changes: Changes, index: FileIndex) -> Reason | None:
        if self._rule.run == "all":
            return Reason("all", "the lane's rule runs all steps")
        if changes.files is None:
            return Reason("unknown-changes", f"the changes are unknown: {changes.how}")
        hit = index.first(self._paths.run_all)
        return _run_all(hit, "is in run_all") if hit else None

    def _why_left_out(self, step: Step) -> Reason | None:
        groups = self._rule.groups
        if step.ruled_out:
            return step.ruled_out
        if groups is not None and not (step.group and any_name_matches(groups, step.group.label)):
            return Reason("groups", f"the lane's rule runs only the groups {', '.join(groups)}")
        if step in self._graph.guards and step.undeclared:
            return Reason("unneeded", "no step behind it is uploaded")
        return None

    def _decide(self, step: Step, change: _Change) -> Decision:
        decision = self._as_a_test(step, change)
        if not step.deploys or step.undeclared or decision.verdict != RUN:
            return decision
        within = self._paths.skip_if_only if change.only_ignorable else None
        hit = _hit(step, change.changed.undoubting, within) if self._rule.run != "all" else None
        return _matched(hit) if hit else offered_deploy(decision.reason)

    def _as_a_test(self, step: Step, change: _Change) -> Decision:
        if step in self._left_out:
            return Decision(SKIPPED, self._left_out[step])
        if self._rule.run == "none":
            return Decision(SKIPPED if step.is_gate else BLOCKED, Reason("none", "the lane's rule starts no step"))
        if reason := change.mirrors_with_optional.get(step.mirror or ""):
            return Decision(RUN, reason)
        if step.optional and not self._rule.optional:
            return Decision(BLOCKED, Reason("optional", "it is optional"))
        reason = step.written.chosen or change.everything or change.mirrors.get(step.mirror or "")
        if reason := reason or change.edited.get(step):
            return Decision(RUN, reason)
        if change.only_ignorable:
            if hit := _hit(step, change.changed, within=self._paths.skip_if_only):
                return _matched(hit)
            return self._unselected(step, "skip-if-only", "all changed files are in skip_if_only")
        if step in self._always:
            return Decision(RUN, Reason("always", "the config lists it under always"))
        if step.unless and (why := self._why_held_back(step, change.changed.certain)):
            return self._unselected(step, "unless", why)
        if hit := _hit(step, change.changed):
            return _matched(hit)
        if not step.undeclared:
            return self._unselected(step, "unmatched", _why_missed(step, change.changed))
        if self._settings.undeclared == "run":
            return Decision(RUN, Reason("undeclared", "it declares no source_file_dependencies"))
        return self._unselected(step, "undeclared", "it declares no source_file_dependencies, and the lane skips those")

    def _why_held_back(self, step: Step, index: FileIndex) -> str | None:
        if hit := _excepted(step, index):
            return f"{hit}, which is in its unless_changed"
        for need in (need for each in step.unless for need in each.keys):
            for other in target.steps if (target := self._graph.targets.get(need.key)) else ():
                if (hit := _hit(other, index)) and not _excepted(other, index):
                    return f"{hit} of {need.key}, which is in its unless_matched"
        return None

    def _unselected(self, step: Step, code: ReasonCode, text: str) -> Decision:
        offered = self._settings.unselected == "block" and not step.is_gate
        return Decision(BLOCKED if offered else SKIPPED, Reason(code, text))

    def _by_own_files(self, change: _Change, decisions: Mapping[Step, Decision]) -> dict[Step, Decision]:
        """Selects the steps that their paths have left out, but of whose own files one has changed."""
        if change.everything or self._rule.run == "none":
            return {}
        changed = change.changed
        if change.only_ignorable and self._paths.skip_marks:  # A test file that only gains skips selects nothing.
            changed = changed.without(changed.union(self._paths.skip_marks) - changed.union(self._paths.skip_if_only))

        def is_left_out(step: Step) -> bool:
            decision = decisions[step]
            return decision.verdict != RUN and decision.reason.code in ("unmatched", "undeclared", "skip-if-only")

        selected = {}
        for step, hit in self.owners.of(changed, is_left_out).items():
            reason = Reason("own-file", f"{hit.subject} {hit.entry.written}")
            selected[step] = offered_deploy(reason) if step.deploys else Decision(RUN, reason)
        return selected

    def _fallback(self, change: _Change, decisions: Mapping[Step, Decision]) -> Reason | None:
        hit = change.changed.first(self._paths.fallback)
        if not hit or change.everything or change.only_ignorable:
            return None
        rest = change.changed.without(change.changed.union(self._paths.fallback)).undoubting
        if any(decisions[step].verdict == RUN and not step.passed_over and _hit(step, rest) for step in decisions):
            return None
        return Reason("fallback", f"{hit}, a fallback path, and no other changed file selects a step", hit.trigger)


def _hit(step: Step, index: FileIndex, within: Entries | None = None) -> Hit | None:
    if not index.files or (step.group_paths is not None and not index.first(step.group_paths)):
        return None
    if within is None:
        return index.first(step.paths)
    return index.first(tuple(entry for entry in step.paths if index.matching(entry) and lies_within(entry, within)))


def _excepted(step: Step, index: FileIndex) -> Hit | None:
    return index.first(tuple(entry for each in step.unless for entry in each.paths))


def _why_missed(step: Step, index: FileIndex) -> str:
    gated = step.group_paths is not None and not index.first(step.group_paths)
    entries = (step.group_paths or ()) if gated else step.paths
    if not entries:
        return "its list of paths is empty"
    for entry in entries:
        if entry.unless and (files := index.matching(entry._replace(unless=()))):
            return f"{files[0]} matches {entry.describe()}, but is excluded"
    names = list(dict.fromkeys([f"key {entry.key}" if entry.key else entry.written for entry in entries]))
    whose = "its group's " if gated else ""
    return f"no changed file matches {whose}{some(names)}"


def _matched(hit: Hit) -> Decision:
    return Decision(RUN, Reason("matched", str(hit), hit.trigger))


def _run_all(hit: Hit, which: str) -> Reason:
    if hit.entry.pattern == UNWATCHED:
        return Reason("run-all", f"no step watches {hit.file}, and the config says {UNWATCHED}", hit.trigger)
    return Reason("run-all", f"{hit}, which {which}", hit.trigger)
