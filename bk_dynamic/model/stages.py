"""The value that each stage of planning gives. `simulate --stage NAME` prints any of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Finding
from bk_dynamic.model.graph import LaneGraph
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plan import Plan, PlannedStep, Reason, Verdict
from bk_dynamic.model.steps import Step

Edges = Mapping[str, bool]  # The key of each step to wait for -> whether it may fail.


class Trigger(NamedTuple):
    rule: Rule | None  # None if the lane is not triggered.
    why: str  # What triggered it, or what would.
    if_asked: Rule  # The rule that it runs by when it, or one of its steps, is asked for by name.


class Triggered(NamedTuple):
    lanes: Mapping[str, Trigger]  # Every lane of the config.
    findings: Sequence[Finding]

    @property
    def rules(self) -> dict[str, Rule]:
        return {lane: trigger.rule for lane, trigger in self.lanes.items() if trigger.rule}


class MirrorPaths(NamedTuple):
    run_all: Entries
    run_all_with_optional: Entries


class ConfigPaths(NamedTuple):
    """The config's own lists of paths, with registry keys resolved."""

    run_all: Entries
    fallback: Entries
    skip_if_only: Entries
    mirrors: Mapping[str, MirrorPaths]
    skip_marks: Entries = ()  # Files that count as in skip_if_only when their change only adds skips.

    @property
    def lists(self) -> list[Entries]:
        of_mirrors = (entries for paths in self.mirrors.values() for entries in paths)
        return [self.run_all, self.fallback, self.skip_if_only, *of_mirrors]


class ResolvedLane(NamedTuple):
    rule: Rule
    why: str
    graph: LaneGraph
    asked: Sequence[str] = ()  # Its keys among those of --only.


class StepReader(Protocol):
    """Reads steps' commands and scripts, when it is first asked about them."""

    def of(self, step: Step) -> Entries:
        """List the step's own files, if it has paths."""

    def used_by(self, step: Step) -> Entries:
        """List the files that its commands use, whether or not it has paths."""

    def uploads_steps(self, step: Step) -> bool: ...


class Resolved(NamedTuple):
    lanes: Mapping[str, ResolvedLane]  # Those that are triggered, and those that --only reaches into.
    paths: ConfigPaths
    outside_keys: set[str]  # Those of pipeline.yml.
    unused_files: frozenset[str]  # Step files that none of these lanes draws on.
    findings: Sequence[Finding]
    own_files: StepReader
    # Gives each step of a lane as it would be with `reuse.ignore_variables` left as written. Empty without any.
    twins: Callable[[str], Mapping[Step, Step]]

    @property
    def has_deploys(self) -> bool:
        return any(step.deploys for lane in self.lanes.values() for step in lane.graph.own)


class Decision(NamedTuple):
    verdict: Verdict
    reason: Reason


Decisions = Mapping[Step, Decision]


class SelectedLane(NamedTuple):
    decisions: Decisions  # For the lane's own steps.
    only_ignorable: bool = False  # All changed files are in skip_if_only.
    redefined: Collection[Step] = ()  # The steps that are new or edited, whatever their reason says.


class Selected(NamedTuple):
    lanes: Mapping[str, SelectedLane]
    unwatched: list[str]
    findings: Sequence[Finding]


class Remaining(NamedTuple):
    lanes: Mapping[str, SelectedLane]  # As selected, but with the reused steps skipped.
    findings: Sequence[Finding] = ()


class LinkedStep(NamedTuple):
    step: Step
    key: str  # The step's own, unless two lanes have different versions of it.
    decision: Decision
    lanes: list[str]
    uploaded: bool
    depends_on: Edges


class Join(NamedTuple):
    """A step that stands for a wait with so many steps on both sides that an edge for each pair would be too many."""

    key: str
    depends_on: Edges


class Linked(NamedTuple):
    steps: Sequence[LinkedStep]  # Prerequisites first.
    joins: Sequence[Join]
    findings: Sequence[Finding]


class Sharded(NamedTuple):
    steps: list[PlannedStep]
    joins: list[PlannedStep]
    closing: PlannedStep | None
    findings: Sequence[Finding]


class Stages(NamedTuple):
    trigger: Triggered
    resolve: Resolved
    select: Selected
    reuse: Remaining
    link: Linked
    shard: Sharded
    plan: Plan


STAGE_NAMES = Stages._fields[:-1]
