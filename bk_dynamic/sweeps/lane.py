"""A sweep lane: the jobs that a change, a rule or a request asks for, and the gates on the change."""

import posixpath
from collections.abc import Iterable, Sequence
from functools import cached_property

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Rule
from bk_dynamic.model.findings import Finding, Findings
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.plan import Reason, ReasonCode
from bk_dynamic.model.step_files import StepFile
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.sweeps.catalog import Catalog, sweep_of
from bk_dynamic.sweeps.changelog import Added, additions
from bk_dynamic.sweeps.entries import Entry, read_entry, shares_of
from bk_dynamic.sweeps.gates import check_pins, uncovered
from bk_dynamic.sweeps.jobs import Job
from bk_dynamic.sweeps.near_misses import NearMisses
from bk_dynamic.sweeps.new_points import NewPoints, wants_new_points
from bk_dynamic.sweeps.steps import StepWriter
from bk_dynamic.sweeps.variants import variant_jobs


class SweepLane:
    def __init__(self, project: Project, lane: str, build: Build, findings: Findings) -> None:
        self._project, self._lane, self._build, self._findings = project, lane, build, findings
        self._sweep = sweep_of(project, lane)
        self._labels = build.labels if build.is_pull_request else []
        self._place = project.place("lanes", lane, "sweep")

    def file(self, rule: Rule, changes: Changes) -> StepFile:
        """The lane's steps in a build that triggers it."""
        if rule.run == "all":
            jobs = self._of_keys(self._catalog.listings, "all", "the lane's rule runs the whole catalog", self._labels)
        else:
            jobs = self._of_change(changes)
        return self._steps(jobs, rule)

    def file_of_keys(self, rule: Rule, keys: Sequence[str]) -> StepFile:
        """What an entry that names these keys would run. This needs no changelog and no base."""
        return self._steps(self._of_keys(keys, "only", "its catalog key was asked for", self._labels), rule)

    def whole_file(self) -> StepFile:
        """For lint: all that the catalog holds, with the variants that the widest rules pick."""
        labels = [label for switch in self._sweep.pick_switches for label in switch.labels]
        labels = [label for label in labels if label not in self._sweep.changelog.skip_if.labels]
        return self._steps(self._of_keys(self._catalog.listings, "all", "it is in the catalog", labels), Rule())

    def check(self, changes: Changes) -> None:
        """Keeps the gates on a change, and makes no steps."""
        self._of_change(changes)

    def check_unswept(self, changes: Changes) -> None:
        """As `check`, for a change that is not being swept yet. Its author may still be about to write the entry."""
        if changes.base_tree is not None:
            found = Findings()
            SweepLane(self._project, self._lane, self._build, found).check(changes)
            self._findings.extend(
                each._replace(severity="warning") if each.rule == "uncovered-key" else each for each in found
            )

    @property
    def keys(self) -> list[str]:
        return list(self._catalog.listings)

    @cached_property
    def _catalog(self) -> Catalog:
        catalog = Catalog(self._sweep, self._lane, self._project.tree, self._place)
        self._findings.extend(catalog.findings)
        return catalog

    def _steps(self, jobs: list[Job], rule: Rule) -> StepFile:
        return StepWriter(self._project, self._lane, self._sweep, self._findings).file(jobs, rule)

    def _of_keys(self, keys: Iterable[str], code: ReasonCode, why: str, labels: Sequence[str]) -> list[Job]:
        return self._jobs([Entry(self._place, dict.fromkeys(keys, Reason(code, why)))], labels, None)

    def _of_change(self, changes: Changes) -> list[Job]:
        form = self._sweep.changelog
        after = self._project.tree.read(form.file)
        if after is None:
            self._findings.error(self._place, "missing-file", f"the changelog {form.file} does not exist; create it")
            return []
        if changes.files is not None and {form.file, *self._sweep.catalog}.isdisjoint(changes.files):
            return []
        if changes.base_tree is None:
            self._report_no_base(changes)
            return []
        before = self._at_base(changes)
        added = additions(form, changes.base_tree.read(before.changelog.file) or b"", after, self._findings)
        if self._catalog.findings.errors:  # Without its keys, every entry would seem wrong too.
            return []
        entries = list(map(self._entry, added.entries))
        breaches, new_points = list(added.breaches), None
        grows = any(wants_new_points(entry, self._sweep) for entry in entries)
        if grows or not set(self._sweep.catalog).isdisjoint(changes.files or ()):
            base = Catalog(before, self._lane, changes.base_tree, self._place)
            breaches += uncovered(form.file, base, self._catalog, entries)
            if grows:
                new_points = NewPoints(self._sweep, base, self._catalog)
                breaches += new_points.breaches(entries, self._labels)
        self._findings.extend(map(_once_merged, breaches) if self._build.on_default_branch else breaches)
        return self._jobs(entries, self._labels, new_points)

    def _entry(self, added: Added) -> Entry:
        found = Findings()
        entry = read_entry(added.written, self._sweep, self._catalog, found)
        if not added.replaces:
            self._findings.extend(found)
        elif self._build.on_default_branch:  # An old entry may name retired keys. Elsewhere the edit itself is refused.
            self._findings.extend(map(_once_merged, found))
        return entry

    def _jobs(self, entries: list[Entry], labels: Sequence[str], new_points: NewPoints | None) -> list[Job]:
        sweep, catalog = self._sweep, self._catalog
        self._check_keys({key: None for entry in entries for key in entry.keys})
        usual = [entry for entry in entries if not wants_new_points(entry, sweep)]
        measuring = [entry for entry in usual if not sweep.changelog.skip_if.is_on(entry.flags, labels)]
        if not sweep.variants:
            for entry in (entry for entry in usual if sweep.changelog.skip_if.is_on(entry.flags, labels)):
                message = "`skip_if` makes this entry start no job, as the sweep has no `variants`"
                self._findings.warn(entry.place, "unsupported", message)
        # The two kinds of entry meet only in a range of merged changes. One that runs every point then goes first.
        measuring += [entry for entry in entries if wants_new_points(entry, sweep)]
        jobs = []
        for share in shares_of(measuring, catalog):
            jobs += (
                new_points.jobs(share) if new_points and wants_new_points(share.entry, sweep) else share.jobs(catalog)
            )
        return [*jobs, *variant_jobs(usual, catalog, sweep, labels)]

    def _check_keys(self, keys: Iterable[str]) -> None:
        near_misses = NearMisses(self._project, self._sweep)
        for expansion in map(self._catalog.expand, keys):
            self._findings.extend(expansion.findings)
            for row in expansion.rows:
                near_misses.check(row, self._findings)
            for job in expansion.jobs:
                check_pins(self._sweep.pins, job, self._findings)

    def _report_no_base(self, changes: Changes) -> None:
        why = changes.how if changes.files is None else "a patch or a list of paths has no base; use a git range"
        message = f'the sweep "{self._lane}" needs a base to tell new entries from old, and has none: {why}'
        message += "; if it should not run in such builds, rule them out in its `when`" * (changes.files is None)
        self._findings.error(self._place, "unknown-base", message)

    def _at_base(self, changes: Changes) -> Sweep:
        """The change may have moved the changelog or a catalog file."""
        if changes.base_project and self._lane in changes.base_project.sweeps:
            return sweep_of(changes.base_project, self._lane)
        folders = {posixpath.dirname(path) for path in self._sweep.catalog}
        beside = [
            path
            for path in changes.files or ()
            if posixpath.dirname(path) in folders and path.endswith((".yml", ".yaml"))
        ]
        gone = [path for path in beside if not self._project.tree.has(path)]
        return self._sweep.model_copy(update={"catalog": [*self._sweep.catalog, *gone]})


def _once_merged(breach: Finding) -> Finding:
    """A gate is there to stop a merge. After one, failing the plan would only stop the branch's other lanes."""
    return breach._replace(severity="warning", message=f"already merged, so the build goes on: {breach.message}")
