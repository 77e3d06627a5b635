"""Flattens a file: groups hand down what they hold, mirrors become steps, and waits and blocks become barriers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from bk_dynamic.model.documents import as_list, place_of
from bk_dynamic.model.graph import Target
from bk_dynamic.model.paths import Entries, without
from bk_dynamic.model.plan import Group
from bk_dynamic.model.step_files import Written
from bk_dynamic.model.steps import Barrier, Need, Step, Unless
from bk_dynamic.stages.conditions import both
from bk_dynamic.stages.resolve.mirrors import Mirror, mirrors_of
from bk_dynamic.stages.resolve.paths import Listed
from bk_dynamic.stages.resolve.resolver import Resolver
from bk_dynamic.stages.resolve.step_conditions import Conditions, both_start, conditions_of


class _Inherited(NamedTuple):
    group: Group | None = None
    behind: tuple[Barrier, ...] = ()
    needs: tuple[Need, ...] = ()
    after: tuple[Need, ...] = ()
    paths: Listed | None = None
    optional: bool = False
    conditions: Conditions = Conditions()
    deploys: bool = False
    reusable: bool = True
    deferrable: bool = True
    bisectable: bool = True
    unless: tuple[Unless, ...] = ()
    skippable: bool = False
    only_listed: bool = False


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
        self._forgiving = cache(_forgiving)  # So that the groups behind one wait share a barrier.
        self.steps = self._sequence(file.steps, _Inherited())

    def _sequence(self, items: Sequence[Written], inherited: _Inherited) -> list[Step]:
        steps: list[Step] = []
        since: list[Step] = []  # Those that no barrier follows yet.
        barrier: Barrier | None = None
        for item in items:
            if item.kind == "wait":
                barrier, since = self._wait(item, barrier, since)
                continue
            bypasses = "depends_on" in item.raw  # Even an empty one, as in Buildkite.
            if item.kind == "block" and not bypasses:
                barrier, since = _barrier(since, barrier), []
            own = inherited if bypasses or not barrier else inherited._replace(behind=(*inherited.behind, barrier))
            made = self._group(item, own) if item.kind == "group" else self._with_mirrors(item, own)
            steps += made
            if item.kind == "block":
                barrier = _barrier(made, barrier)
            else:
                since += made
        return steps

    def _wait(self, item: Written, barrier: Barrier | None, since: list[Step]) -> tuple[Barrier | None, list[Step]]:
        wait = self._resolver.step(item, None)
        absent = wait.ruled_out or wait.passed_over
        if not absent:
            lenient = item.fields.continue_on_failure or item.fields.allow_dependency_failure
            needs = [need._replace(may_fail=need.may_fail or lenient) for need in wait.needs]
            barrier, since = _barrier(since, barrier, lenient, needs), []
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
            tuple(map(self._forgiving, outer.behind)) if lenient else outer.behind,
            tuple(need._replace(may_fail=need.may_fail or lenient) for need in needs),
            tuple(resolver.needs(item.raw.get("after"), item.raw, "after")),
            resolver.paths(item),
            item.fields.optional,
            conditions_of(group.body, item, resolver.context.build, resolver.findings),
            item.fields.deploys,
            item.fields.reuse,
            item.fields.defer,
            item.fields.bisect,
            resolver.unless(item),
            resolver.is_skippable(item),
            resolver.is_only_listed(item),
        )
        steps = self._sequence(item.children, inherited)
        if item.keyed:
            self.targets.append((group.key, Target(item.place, steps, True)))
        return steps

    def _with_mirrors(self, item: Written, inherited: _Inherited) -> list[Step]:
        resolver = self._resolver
        bare = resolver.step(item, inherited.group)
        defaults = [] if item.fields.depends_on else [need for need in self._default_needs if need.key != bare.key]
        step = self._inherit(bare, inherited, needs=[*bare.needs, *defaults, *inherited.needs])
        steps = [step]
        for mirror in mirrors_of(item, step.machine is not None, resolver.context.project, resolver.findings):
            made = self._mirror(mirror, bare)
            steps.append(self._inherit(made, inherited, made.paths[len(bare.paths) :], parent=step))
        self.targets += [(each.key, Target(each.place, [each])) for each in steps]
        return steps

    def _inherit(self, step: Step, inherited: _Inherited, mirror_paths: Entries = (), **more: Any) -> Step:
        """Gives a step what it gets from its group and its place.

        A mirror's own paths select it even if its group's do not match.
        """
        paths, group_paths = step.paths, None
        if inherited.paths is not None and step.undeclared:
            paths = inherited.paths.entries + step.paths
        elif inherited.paths is not None:
            group_paths = inherited.paths.entries + mirror_paths
        return replace(
            step,
            sources=step.sources | self._files_of(paths + (group_paths or ())),
            paths=paths,
            group_paths=group_paths,
            excluded=step.excluded + (inherited.paths.excluded if inherited.paths else ()),
            only_listed=step.only_listed or inherited.only_listed,
            undeclared=step.undeclared and inherited.paths is None,
            unless=step.unless + inherited.unless,
            skippable=(step.skippable or inherited.skippable) and not step.is_gate,
            behind=inherited.behind,
            after=[*step.after, *inherited.after],
            optional=step.optional or inherited.optional,
            deploys=step.deploys or (inherited.deploys and not step.is_gate),
            reusable=step.reusable and inherited.reusable,
            deferrable=step.deferrable and inherited.deferrable,
            bisectable=step.bisectable and inherited.bisectable,
            ruled_out=inherited.conditions.ruled_out or step.ruled_out,
            passed_over=inherited.conditions.passed_over or step.passed_over,
            starts=both_start(inherited.conditions.starts, step.starts),
            **more,
        )

    def _files_of(self, paths: Entries) -> set[str]:
        """The files in which the entries, and the registry keys that lead to them, are written."""
        registry = self._resolver.context.project.registry
        entries = [entry for own in paths for entry in (own, *own.unless)] if registry else []
        return {entry.place.file for entry in entries} | {registry[entry.key][1].file for entry in entries if entry.key}

    def _mirror(self, mirror: Mirror, parent: Step) -> Step:
        resolver, fields = self._resolver, mirror.step.fields
        # Its exclusions apply to the parent's paths as well, so its list is read apart from the rest of it.
        written = replace(mirror.step, fields=fields.model_copy(update={"source_file_dependencies": None}))
        place = place_of(written.raw, "source_file_dependencies")
        added, excluded = resolver.context.registry.split(fields.source_file_dependencies, place)
        step = resolver.step(written, parent.group, mirror.name)
        if not (step.machine or step.ruled_out or fields.device or written.raw.keys() & {"agents", "image"}):
            message = f'the mirror "{mirror.name}" has no `device`; add one'
            resolver.findings.error(step.place, "unknown-device", message)
        step = replace(
            step,
            paths=without(parent.paths + step.paths + added, excluded),
            excluded=parent.excluded + step.excluded + excluded,
            only_listed=parent.only_listed or step.only_listed,
            undeclared=parent.undeclared,
        )
        if mirror.group is None:
            return step
        body = _with_conditions(step.body, parent.group.body if parent.group else {})
        return replace(step, group=Group(mirror.group, "", {}), body=body)


def _with_conditions(body: dict[str, Any], group: dict[str, Any]) -> dict[str, Any]:
    """Adds a group's conditions to a step's fields.

    A mirror that moves to a group of its own takes the conditions of the one that it left.
    """
    kept = {name: group[name] for name in ("if", "skip", "branches") if group.get(name)}
    return body | kept | ({"if": both(group["if"], body["if"])} if group.get("if") and body.get("if") else {})


def _barrier(steps: list[Step], earlier: Barrier | None, lenient: bool = False, needs: Sequence[Need] = ()) -> Barrier:
    return Barrier(steps, earlier, lenient, [*(earlier.needs if earlier else ()), *needs])


def _forgiving(barrier: Barrier) -> Barrier:
    return Barrier([step for step, _ in barrier.ahead()], None, True, barrier.needs)
