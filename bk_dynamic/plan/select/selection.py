"""Each step's own verdict: what the changes, the rule and the config say, before prerequisites."""

from collections.abc import Mapping
from typing import NamedTuple

from bk_dynamic.model.config import Lane, Rule
from bk_dynamic.model.findings import Findings, suggest
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plan import BLOCKED, RUN, SKIPPED, Reason
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import some
from bk_dynamic.plan.file_index import FileIndex, Hit, lies_within
from bk_dynamic.plan.resolve.definitions import Definitions
from bk_dynamic.plan.resolve.graph import LaneGraph
from bk_dynamic.syntax.globs import any_name_matches


class Decision(NamedTuple):
    verdict: str
    reason: Reason


Decisions = dict[Step, Decision]


class Selector:
    def __init__(self, definitions: Definitions, lane: Lane, rule: Rule, changes: Changes, index: FileIndex) -> None:
        self._definitions, self._lane, self._rule, self._index = definitions, lane, rule, index
        self._everything = self._why_everything(changes)
        ignorable = index.union(definitions.skip_if_only) if not self._everything else set()
        self.only_ignorable = bool(index.files) and len(ignorable) == len(index.files)
        self._mirror_hits = {name: index.first(entries) for name, entries in definitions.mirror_run_all.items()}

    def select(self, graph: LaneGraph, edited: Mapping[Step, Reason]) -> Decisions:
        decisions = {step: self._decide(step, graph, edited) for step in graph.own}
        if fallback := self._fallback(graph, decisions):
            for step, decision in decisions.items():
                if decision.reason.code in ("unmatched", "undeclared") and decision.verdict != RUN:
                    decisions[step] = Decision(RUN, fallback)
        return decisions

    def _why_everything(self, changes: Changes) -> Reason | None:
        if self._rule.run == "all":
            return Reason("all", "the lane's rule runs all steps")
        if changes.files is None:
            return Reason("unknown-changes", f"the changes are unknown: {changes.how}")
        hit = self._index.first(self._definitions.run_all)
        return hit and Reason("run-all", f"{hit}, which is in run_all", hit.trigger)

    def _decide(self, step: Step, graph: LaneGraph, edited: Mapping[Step, Reason]) -> Decision:
        rule = self._rule
        if step.ruled_out:
            return Decision(SKIPPED, step.ruled_out)
        if rule.groups is not None and not (step.group and any_name_matches(rule.groups, step.group.label)):
            return Decision(SKIPPED, Reason("groups", f"the lane's rule runs only the groups {', '.join(rule.groups)}"))
        if step in graph.guards and step.undeclared:
            return Decision(SKIPPED, Reason("unneeded", "no step behind it is uploaded"))
        if mirrored := self._mirror_reason(step, "run_all_with_optional"):
            return Decision(RUN, mirrored)
        if step.optional and not rule.optional:
            return Decision(BLOCKED, Reason("optional", "it is optional"))
        if (
            reason := step.written.chosen
            or self._everything
            or self._mirror_reason(step, "run_all")
            or edited.get(step)
        ):
            return Decision(RUN, reason)
        if self.only_ignorable:
            hit = self._hit(step, self._index, self._definitions.skip_if_only)
            return (
                _matched(hit)
                if hit
                else self._unselected(step, "skip-if-only", "all changed files are in skip_if_only")
            )
        if any_name_matches(self._definitions.project.config.always, step.key):
            return Decision(RUN, Reason("always", "its key is in always"))
        if hit := self._hit(step, self._index):
            return _matched(hit)
        if not step.undeclared:
            return self._unselected(step, "unmatched", self._missed(step))
        if self._lane.undeclared == "run":
            return Decision(RUN, Reason("undeclared", "it declares no source_file_dependencies"))
        return self._unselected(step, "undeclared", "it declares no source_file_dependencies, and the lane skips those")

    def _mirror_reason(self, step: Step, field: str) -> Reason | None:
        hit = self._mirror_hits[step.mirror, field] if step.mirror else None
        return hit and Reason("run-all", f"{hit}, which runs every {step.mirror} mirror", hit.trigger)

    def _unselected(self, step: Step, code: str, text: str) -> Decision:
        return Decision(
            BLOCKED if self._lane.unselected == "block" and not step.is_gate else SKIPPED, Reason(code, text)
        )

    def _hit(self, step: Step, index: FileIndex, within: Entries | None = None) -> Hit | None:
        if step.group_paths is not None and not index.first(step.group_paths):
            return None
        if within is None:
            return index.first(step.paths)
        return index.first(tuple(entry for entry in step.paths if index.matching(entry) and lies_within(entry, within)))

    def _missed(self, step: Step) -> str:
        gated = step.group_paths is not None and not self._index.first(step.group_paths)
        entries = step.group_paths or () if gated else step.paths
        if not entries:
            return "its list of paths is empty"
        for entry in entries:
            if entry.unless and (files := self._index.matching(entry._replace(unless=()))):
                return f"{files[0]} matches {entry.describe()}, but is excluded"
        names = list(dict.fromkeys(f"key {entry.key}" if entry.key else entry.written for entry in entries))
        whose = "its group's " if gated else ""
        return f"no changed file matches {whose}{some(names)}"

    def _fallback(self, graph: LaneGraph, decisions: Decisions) -> Reason | None:
        hit = self._index.first(self._definitions.fallback)
        if not hit or self._everything or self.only_ignorable:
            return None
        aside = self._index.union(self._definitions.fallback)
        rest = FileIndex(file for file in self._index.files if file not in aside)
        if any(decisions[step].verdict == RUN and not step.passed_over and self._hit(step, rest) for step in graph.own):
            return None
        return Reason("fallback", f"{hit}, a fallback path, and no other changed file selects a step", hit.trigger)


def _matched(hit: Hit) -> Decision:
    return Decision(RUN, Reason("matched", str(hit), hit.trigger))


def check_groups(project: Project, lane: str, rule: Rule, graph: LaneGraph, findings: Findings) -> None:
    """A misspelt name would make a green build that ran nothing."""
    labels = {step.group.label for step in graph.own if step.group} if rule.groups else set()
    idle = [pattern for pattern in rule.groups or () if not any(any_name_matches([pattern], label) for label in labels)]
    report = findings.error if idle == rule.groups else findings.warn
    for pattern in idle if lane in project.lane_files else ():
        message = f'"{pattern}" in `groups` matches no group of the lane "{lane}"{suggest(pattern, labels)}'
        report(project.place("lanes", lane, "when"), "unmatched-name", message)


def select_only(graph: LaneGraph, keys: list[str]) -> Decisions:
    decisions = dict.fromkeys(graph.own, Decision(SKIPPED, Reason("not-asked", "other steps were asked for by key")))
    for key in keys:
        target = graph.targets[key]
        for step in target.steps:
            if step.ruled_out:
                decisions[step] = Decision(SKIPPED, step.ruled_out)
            elif not (target.is_group and (step.optional or step.mirror)):
                decisions[step] = Decision(RUN, Reason("only", f"{key} was asked for by key"))
    return decisions
