"""Flattens a file: groups hand down what they hold, mirrors become steps, and waits and blocks become barriers."""

from typing import Any, NamedTuple

from bk_dynamic.model.documents import as_list, place_of
from bk_dynamic.model.findings import Place
from bk_dynamic.model.paths import Entries, without
from bk_dynamic.model.plan import Group, Reason
from bk_dynamic.model.step_files import Written
from bk_dynamic.model.steps import Barrier, Need, Step
from bk_dynamic.plan.conditions import both
from bk_dynamic.plan.resolve.mirrors import Mirror, mirrors_of
from bk_dynamic.plan.resolve.resolver import Resolver


class Target(NamedTuple):
    """What a key stands for: a step, a group's steps, or a wait."""

    place: Place
    steps: list[Step]
    is_group: bool = False
    barrier: Barrier | None = None


class _Inherited(NamedTuple):
    group: Group | None = None
    behind: tuple[Barrier, ...] = ()
    needs: tuple[Need, ...] = ()
    after: tuple[Need, ...] = ()
    paths: Entries | None = None
    optional: bool = False
    ruled_out: Reason | None = None
    passed_over: Reason | None = None


class FlatFile:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        file = resolver.file
        self._default_needs = resolver.needs(file.top.get("depends_on"), file.top)
        self.path = file.path
        self._labels: list[str] = []
        self.targets: list[tuple[str, Target]] = []
        self.notify: list[Any] = resolver.variables.within(
            as_list(file.top.get("notify")), place_of(file.top, "notify")
        )
        self.steps = self._sequence(file.steps, _Inherited())
        registry = resolver.context.project.registry
        for step in self.steps if registry else ():
            entries = [entry for own in step.all_paths for entry in (own, *own.unless)]
            step.sources.update(entry.place.file for entry in entries)
            step.sources.update(registry[entry.key][1].file for entry in entries if entry.key)

    def _sequence(self, items: list[Written], inherited: _Inherited) -> list[Step]:
        steps: list[Step] = []
        since: list[Step] = []  # Those that no barrier follows yet.
        barrier: Barrier | None = None
        for item in items:
            if item.kind == "wait":
                barrier, since = self._wait(item, barrier, since)
                continue
            bypasses = "depends_on" in item.raw  # Even an empty one, as in Buildkite.
            if item.kind == "block" and not bypasses:
                barrier, since = Barrier(since, barrier), []
            own = inherited if bypasses or not barrier else inherited._replace(behind=(*inherited.behind, barrier))
            made = self._group(item, own) if item.kind == "group" else self._with_mirrors(item, own)
            steps += made
            if item.kind == "block":
                barrier = Barrier(made, barrier)
            else:
                since += made
        return steps

    def _wait(self, item: Written, barrier: Barrier | None, since: list[Step]) -> tuple[Barrier | None, list[Step]]:
        wait = self._resolver.step(item, None)
        absent = wait.ruled_out or wait.passed_over
        if not absent:
            lenient = item.fields.continue_on_failure or item.fields.allow_dependency_failure
            needs = [need._replace(may_fail=need.may_fail or lenient) for need in wait.needs]
            barrier, since = Barrier(since, barrier, lenient, needs), []
        if item.keyed:
            self.targets.append((wait.key, Target(item.place, [], barrier=None if absent else barrier)))
        return barrier, since

    def _group(self, item: Written, outer: _Inherited) -> list[Step]:
        resolver = self._resolver
        group = resolver.group(item)._replace(namesakes=self._labels.count(item.label))
        self._labels.append(item.label)
        lenient = item.fields.allow_dependency_failure
        needs = resolver.needs(item.raw.get("depends_on"), item.raw)
        inherited = _Inherited(
            group,
            tuple(_forgiving(barrier) for barrier in outer.behind) if lenient else outer.behind,
            tuple(need._replace(may_fail=need.may_fail or lenient) for need in needs),
            tuple(resolver.needs(item.raw.get("after"), item.raw, "after")),
            resolver.paths(item),
            item.fields.optional,
            resolver.ruled_out(group.body, item),
            resolver.passed_over(group.body),
        )
        steps = self._sequence(item.children, inherited)
        if item.keyed:
            self.targets.append((group.key, Target(item.place, steps, True)))
        return steps

    def _with_mirrors(self, item: Written, own: _Inherited) -> list[Step]:
        resolver = self._resolver
        step = resolver.step(item, own.group)
        mirrors = mirrors_of(item, step.machine is not None, resolver.context.project, resolver.findings)
        steps = [step, *(self._mirror(mirror, step) for mirror in mirrors)]
        if not item.fields.depends_on:
            step.needs += [need for need in self._default_needs if need.key != step.key]
        step.needs += own.needs
        for each in steps:
            each.behind = own.behind
            each.after += own.after
            each.optional = each.optional or own.optional
            each.ruled_out = own.ruled_out or each.ruled_out
            each.passed_over = own.passed_over or each.passed_over
            if own.paths is not None and each.undeclared:
                each.paths, each.undeclared = own.paths + each.paths, False
            elif own.paths is not None:
                each.group_paths = own.paths + (each.paths[len(step.paths) :] if each.mirror else ())
            self.targets.append((each.key, Target(each.place, [each])))
        return steps

    def _mirror(self, mirror: Mirror, parent: Step) -> Step:
        resolver, written = self._resolver, mirror.step
        listed, written.fields.source_file_dependencies = written.fields.source_file_dependencies, None
        step = resolver.step(written, parent.group, mirror.name)
        added, excluded = resolver.context.registry.split(listed, place_of(written.raw, "source_file_dependencies"))
        step.paths, step.undeclared = without(parent.paths + step.paths + added, excluded), parent.undeclared
        step.parent = parent
        if mirror.group is not None:
            step.group = Group(mirror.group, "", {})
            left = parent.group.body if parent.group else {}
            if left.get("if"):
                step.body["if"] = both(left["if"], step.body["if"]) if step.body.get("if") else left["if"]
            step.body |= {name: left[name] for name in ("skip", "branches") if left.get(name)}
        if not (step.machine or step.ruled_out or written.fields.device or written.raw.keys() & {"agents", "image"}):
            resolver.findings.error(
                step.place, "unknown-device", f'the mirror "{mirror.name}" has no `device`; add one'
            )
        return step


def _forgiving(barrier: Barrier) -> Barrier:
    return Barrier([step for step, _ in barrier.ahead()], None, True, barrier.needs)
