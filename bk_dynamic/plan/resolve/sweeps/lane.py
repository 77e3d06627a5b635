"""A sweep lane as a step file."""

import json
import posixpath
from collections import Counter
from dataclasses import replace
from functools import cache

from bk_dynamic.model import limits
from bk_dynamic.model.config import Rule
from bk_dynamic.model.documents import Map, as_list
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Changes, Project
from bk_dynamic.model.keys import digest, slug, unused
from bk_dynamic.model.plan import Reason
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.step_fields import StepFields
from bk_dynamic.model.step_files import StepFile, Written
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.plan.resolve.placeholders import PlaceholderError, fill, value_text
from bk_dynamic.plan.resolve.step_files import read_step
from bk_dynamic.plan.resolve.sweeps import modes
from bk_dynamic.plan.resolve.sweeps.catalog import Catalog, Job, jobs_of, read_catalog
from bk_dynamic.plan.resolve.sweeps.changelog import Ask, added_entries, asks_of
from bk_dynamic.plan.resolve.sweeps.gates import check_coverage, check_pins


def sweep_file(project: Project, lane: str, rule: Rule, changes: Changes, findings: Findings) -> StepFile:
    sweep = SweepLane(project, lane, findings)
    if rule.run == "all":
        return sweep.as_file(sweep.everything(), rule)
    return sweep.as_file(sweep.asked_for(sweep.asks(changes)), rule)


class SweepLane:
    def __init__(self, project: Project, lane: str, findings: Findings) -> None:
        self._project, self._lane, self._findings = project, lane, findings
        self._sweep = project.sweeps[lane]
        self._place = project.place("lanes", lane, "sweep")
        self._catalog = cache(self._read_catalog)
        self._jobs = cache(self._expand)

    def asks(self, changes: Changes) -> list[Ask]:
        """What the new changelog entries name. This is also where the gates on a change are kept."""
        sweep, file = self._sweep, self._sweep.changelog.file
        after = self._project.tree.read(file)
        if after is None:
            self._findings.error(self._place, "missing-file", f"the changelog {file} does not exist; create it")
            return []
        if changes.files is not None and not {file, *sweep.catalog}.intersection(changes.files):
            return []
        base = changes.base_tree
        if base is None:
            why = changes.how if changes.files is None else "a patch or a list of paths has no base; use a git range"
            message = f'the sweep "{self._lane}" needs a base to tell new entries from old, and has none: {why}'
            message += "; if it should not run in such builds, rule them out in its `when`" * (changes.files is None)
            self._findings.error(self._place, "unknown-base", message)
            return []
        values_of = cache(lambda name: {as_text(job.get(name)) for key in self._catalog() for job in self._quiet(key)})
        before = self._at_base(changes)
        entries = added_entries(file, base.read(before.changelog.file) or b"", after, self._findings)
        asks = [
            a for entry in entries for a in asks_of(entry, sweep.changelog, self._catalog(), values_of, self._findings)
        ]
        if set(sweep.catalog).intersection(changes.files or ()):
            check_coverage(
                sweep, read_catalog(before, base, self._place, Findings()), self._catalog(), asks, self._findings
            )
        return asks

    def _at_base(self, changes: Changes) -> Sweep:
        """The change may have moved the changelog or a catalog file."""
        if changes.base_project and self._lane in changes.base_project.sweeps:
            return changes.base_project.sweeps[self._lane]
        folders = {posixpath.dirname(path) for path in self._sweep.catalog}
        beside = [
            path
            for path in changes.files or ()
            if posixpath.dirname(path) in folders and path.endswith((".yml", ".yaml"))
        ]
        gone = [path for path in beside if not self._project.tree.has(path)]
        return self._sweep.model_copy(update={"catalog": [*self._sweep.catalog, *gone]})

    def asked_for(self, asks: list[Ask]) -> dict[str, tuple[Job, Reason]]:
        chosen: dict[str, tuple[Job, Reason]] = {}
        for ask in asks:
            through = "" if ask.pattern == ask.key else f" through {ask.pattern}"
            reason = Reason("changelog", f"{ask.place} names {ask.key}{through}", ask.key)
            for key, job in self._jobs(ask.key).items():
                if ask.wants(job):
                    chosen.setdefault(key, (job, reason))
        return chosen

    def everything(self) -> dict[str, tuple[Job, Reason]]:
        reason = Reason("all", "the lane's rule runs the whole catalog")
        return {key: (job, reason) for name in self._catalog() for key, job in self._jobs(name).items()}

    def as_file(self, chosen: dict[str, tuple[Job, Reason]], rule: Rule) -> StepFile:
        if len(chosen) > limits.SWEEP_JOBS:
            self._findings.error(self._place, "limit", f"the sweep has more than {limits.SWEEP_JOBS:,} jobs; narrow it")
            chosen = {}
        keys, every = list(chosen), [job for job, _ in chosen.values()]
        jobs = modes.lowest(every, self._sweep) if rule.points == "lowest" else dict(enumerate(every))
        canary = modes.canary(jobs, self._sweep) if rule.canary else None
        if rule.canary and jobs and canary is None:
            self._findings.warn(
                self._place, "no-canary", "no selected job can serve as the canary, so all start at once"
            )
        members: dict[str, list[Written]] = {}
        for index, job in jobs.items():
            first = [keys[canary]] if canary is not None and canary != index else []
            try:
                step = self._step(keys[index], job, rule, first)
                label = fill(self._sweep.group, job.get, "group")
            except PlaceholderError as error:
                self._findings.error(job.place, "bad-placeholder", f'for "{job.get("key")}", {error}')
                continue
            reason = chosen[keys[index]][1]
            if index == canary:
                reason = reason._replace(text=f"{reason.text}; it is the canary")
            members.setdefault(label, []).append(replace(step, values=job.fields, chosen=reason))
        groups = [
            Written("group", Map(*self._place).changed({"group": label}), _NO_FIELDS, label, "", False, steps)
            for label, steps in members.items()
        ]
        return StepFile(self._place.file, Map(*self._place), _NO_FIELDS, groups)

    def _step(self, key: str, job: Job, rule: Rule, first: list[str]) -> Written:
        template = self._project.written["lanes"][self._lane]["sweep"]["step"]
        label = " ".join(["{{key}}", *(f"{name}={{{{{name}}}}}" for name in self._sweep.axes)])
        fields = {"label": fill(label, job.get, "label"), **fill(template, job.get), "key": key}
        if first:
            fields["depends_on"] = [*as_list(fields.get("depends_on")), *first]
        if rule.fail_fast:
            fields["cancel_on_build_failing"] = True
        step = read_step(template.changed(fields), self._place, self._project.config, self._findings)
        assert step is not None  # Only something other than a mapping is no step.
        return step

    def _read_catalog(self) -> Catalog:
        return read_catalog(self._sweep, self._project.tree, self._place, self._findings)

    def _quiet(self, name: str) -> list[Job]:
        return jobs_of(name, self._catalog(), self._sweep, Findings())

    def _expand(self, name: str) -> dict[str, Job]:
        """By step key, which depends on the job's own row alone: not on its neighbours, the image or the mode."""
        jobs: dict[str, Job] = {}
        seen: Counter[str] = Counter()
        for job in jobs_of(name, self._catalog(), self._sweep, self._findings):
            check_pins(self._sweep.pins, job, self._findings)
            point = slug(" ".join(value_text(job.fields[axis]) for axis in self._sweep.axes), 16)
            identity = json.dumps([self._lane, name, job.own], sort_keys=True)
            seen[identity] += 1
            key = "-".join(filter(None, (slug(name), point, digest(f"{identity} {seen[identity]}"))))
            jobs[unused(key, jobs)] = job
        return jobs


_NO_FIELDS = StepFields.model_construct()
