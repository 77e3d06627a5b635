"""Steps with all that they inherit resolved."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.findings import Place
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.plan import GATE_KINDS, Group, Machine, Reason
from bk_dynamic.model.step_files import Written

if TYPE_CHECKING:
    from bk_dynamic.model.runners import Runner


class Need(NamedTuple):
    key: str
    may_fail: bool
    place: Place


class Unless(NamedTuple):
    """A step's `unless_changed` or `unless_matched`, or its group's."""

    paths: Entries
    keys: Sequence[Need]


class Definition(NamedTuple):
    """Equal for steps that do the same, wherever they are written."""

    fields: str  # As JSON.
    sharding: str | None
    paths: frozenset[Any]
    group_paths: frozenset[Any]
    test_files: frozenset[Any]  # What its `files` means, with registry keys resolved.


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    written: Written
    key: str
    body: dict[str, Any]  # Buildkite's fields, less key and depends_on. `script.assemble` adds the commands.
    sources: frozenset[str]  # The files that define it.
    group: Group | None = None
    mirror: str | None = None
    parent: "Step | None" = None  # Of a mirror.
    machine: Machine | None = None
    optional: bool = False
    deploys: bool = False
    reusable: bool = True  # Neither it nor its group says `reuse: false`.
    deferrable: bool = True  # The same for `defer: false`.
    bisectable: bool = True  # The same for `bisect: false`.
    setup: Sequence[str] = ()
    working_dir: str | None = None
    commands: Sequence[str] = ()
    lacks_hardware: bool = False
    wrapped: bool = False  # The body has a slot for the commands.
    chained: bool = False  # In that slot they are joined by &&, whatever they hold.
    sharding: ShardSettings | None = None  # The config's settings under its own, if it is to be sharded.
    runner: "Runner | None" = None  # Set if its commands have placeholders for a shard to fill.
    paths: Entries = ()
    undeclared: bool = True
    group_paths: Entries | None = None  # These must match as well.
    excluded: Entries = ()  # The `!` entries of its lists and its group's. They hold for its own files too.
    only_listed: bool = False  # It or its group selects by `if_changed`, which matches only what it lists.
    unless: tuple[Unless, ...] = ()
    skippable: bool = False  # As with Buildkite's if_changed: if it is not selected, nothing pulls it in.
    needs: Sequence[Need] = ()
    after: Sequence[Need] = ()
    behind: "tuple[Barrier, ...]" = ()
    ruled_out: Reason | None = None  # It cannot run in this build.
    passed_over: Reason | None = None  # Buildkite will skip it; it is uploaded so that the build shows that.
    starts: bool | None = True  # Whether Buildkite would start it, once uploaded; None if only Buildkite can tell.

    @property
    def kind(self) -> str:
        return self.written.kind

    @property
    def label(self) -> str:
        return self.written.label

    @property
    def place(self) -> Place:
        return self.written.place

    @property
    def commands_place(self) -> Place:
        return self.written.commands_place

    @property
    def all_paths(self) -> Entries:
        return self.paths + (self.group_paths or ())

    @property
    def runner_files(self) -> Entries:
        return self.runner.files if self.runner else ()

    @property
    def watches_own_files(self) -> bool:
        return bool(self.paths) and self.kind == "command" and not self.only_listed

    @property
    def is_gate(self) -> bool:
        return self.written.kind in GATE_KINDS

    @property
    def soft_fail(self) -> bool:
        """Whether a failed test, which exits 1, leaves the build green."""
        rules = as_list(self.body.get("soft_fail"))
        return any(
            rule.get("exit_status") in ("*", 1, "1") if isinstance(rule, dict) else rule in (True, "true")
            for rule in rules
        )

    @cached_property
    def definition(self) -> Definition:
        parts: list[Any] = [
            self.key if self.written.keyed else None,
            self.body,
            [self.setup, self.working_dir, self.commands, self.chained],
            [self.optional, self.deploys, self.undeclared, self.mirror, self.group.body if self.group else {}],
            [sorted((need.key, need.may_fail) for need in needs) for needs in (self.needs, self.after)],
        ]
        parts += [
            [sorted(entry.written for entry in each.paths), sorted(need.key for need in each.keys)]
            for each in self.unless
        ]
        return Definition(
            json.dumps(parts, sort_keys=True),
            repr(self.sharding.settings) if self.sharding else None,
            frozenset(entry.meaning for entry in self.paths),
            frozenset(entry.meaning for entry in self.group_paths or ()),
            frozenset(entry.meaning for entry in self.runner_files),
        )


@dataclass(frozen=True, eq=False)
class Barrier:
    """A wait or a block: what stands behind it follows `steps`, and all that `earlier` follows."""

    steps: Sequence[Step]
    earlier: "Barrier | None"
    lenient: bool = False  # It continues on failure.
    needs: Sequence[Need] = ()  # What it, and each earlier one, names in depends_on.

    @property
    def next_ahead(self) -> "list[Step | Barrier]":
        return [*([self.earlier] if self.earlier else []), *self.steps]

    def ahead(self) -> Iterator[tuple[Step, bool]]:
        """Each step in front, and whether it may fail: only if every wait on the way continues on failure."""
        barrier: Barrier | None = self
        lenient = True
        while barrier:
            lenient = lenient and barrier.lenient
            yield from ((step, lenient) for step in barrier.steps)
            barrier = barrier.earlier


def is_skipped(body: Mapping[str, Any]) -> bool:
    return body.get("skip") not in (None, False, "", "false") and "$" not in str(body["skip"])


def count_jobs(body: Mapping[str, Any]) -> int:
    matrix = body.get("matrix")
    if not matrix:
        parallelism = str(body.get("parallelism"))
        return max(int(parallelism), 1) if parallelism.isdecimal() and len(parallelism) < 20 else 1
    dimensions = matrix_dimensions(matrix)
    jobs = 1
    for values in dimensions.values():
        jobs *= len(values)
    for adjustment in as_list(matrix.get("adjustments") if isinstance(matrix, dict) else None):
        chosen = adjustment.get("with") if isinstance(adjustment, dict) else None
        pairs = chosen.items() if isinstance(chosen, dict) else [("", value) for value in as_list(chosen)]
        jobs += any(value not in dimensions.get(name, ()) for name, value in pairs)
    return max(jobs, 1)


def matrix_dimensions(matrix: Any) -> dict[str, list[Any]]:
    setup = matrix.get("setup") if isinstance(matrix, dict) else matrix
    return (
        {name: as_list(values) for name, values in setup.items()} if isinstance(setup, dict) else {"": as_list(setup)}
    )
