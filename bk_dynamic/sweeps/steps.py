"""A sweep's jobs as a step file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bk_dynamic.model import limits
from bk_dynamic.model.config import Rule
from bk_dynamic.model.documents import Map, as_list
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.step_fields import StepFields
from bk_dynamic.model.step_files import StepFile, Written
from bk_dynamic.model.sweep_config import Sweep
from bk_dynamic.stages.resolve.overlay import overlay
from bk_dynamic.stages.resolve.placeholders import PlaceholderError, fill
from bk_dynamic.stages.resolve.step_files import read_step
from bk_dynamic.sweeps import modes
from bk_dynamic.sweeps.jobs import Job

_NO_FIELDS = StepFields()
_COMMANDS = {"command", "commands"}


class StepWriter:
    def __init__(self, project: Project, lane: str, sweep: Sweep, findings: Findings) -> None:
        self._config, self._sweep, self._findings = project.config, sweep, findings
        self._place = project.place("lanes", lane, "sweep")
        written = project.written["lanes"][lane]["sweep"]
        label = " ".join(["{{key}}", *(f"{name}={{{{{name}}}}}" for name in sweep.axes)])
        usual = written["step"].changed({"label": label, **written["step"]})
        self._templates: dict[str | None, Map] = {None: usual}
        for name, variant in sweep.variants.items():
            self._templates[name] = _laid_over(
                usual, name, written["variants"][name]["step"] if variant.step else Map()
            )

    def file(self, jobs: Sequence[Job], rule: Rule) -> StepFile:
        if len(jobs) > limits.SWEEP_JOBS:
            self._findings.error(self._place, "limit", f"the sweep has more than {limits.SWEEP_JOBS:,} jobs; narrow it")
            jobs = []
        jobs = modes.lowest(jobs, self._sweep) if rule.points == "lowest" else jobs
        canary = modes.canary(jobs, self._sweep) if rule.canary else None
        if rule.canary and canary is None and any(not job.variant for job in jobs):
            message = "no selected job can serve as the canary, so all start at once"
            self._findings.warn(self._place, "no-canary", message)
        members: dict[str, list[Written]] = {}
        for job in jobs:
            try:
                step = self._step(job, rule, canary)
                members.setdefault(fill(self._sweep.group, job.get, "group"), []).append(step)
            except PlaceholderError as error:
                self._findings.error(job.place, "bad-placeholder", f'for "{job.get("key")}", {error}')
        groups = [
            Written("group", Map(*self._place).changed({"group": label}), _NO_FIELDS, label, "", False, steps)
            for label, steps in members.items()
        ]
        return StepFile(self._place.file, Map(*self._place), _NO_FIELDS, groups)

    def _step(self, job: Job, rule: Rule, canary: Job | None) -> Written:
        def value(name: str) -> Any:
            found = job.get(name)
            return self._sweep.defaults.get(name) if found is None else found  # A dotted default needs no mapping here.

        template, reason = self._templates[job.variant], job.reason
        fields = {**fill(template, value), "key": job.step_key}
        if job is canary:
            reason = reason and reason._replace(text=f"{reason.text}; it is the canary")
        elif canary:
            fields["depends_on"] = [*as_list(fields.get("depends_on")), canary.step_key]
        if rule.fail_fast:
            fields["cancel_on_build_failing"] = True
        step = read_step(template.changed(fields), self._place, self._config, self._findings)
        assert step is not None  # Only something other than a mapping is no step.
        return replace(step, values=job.fields, chosen=reason)


def _laid_over(usual: Map, name: str, own: Map) -> Map:
    replaced = _COMMANDS if _COMMANDS & own.keys() else set()
    under = {field: value for field, value in usual.items() if field not in replaced}
    template = usual.changed(overlay(under | {"label": f"{usual['label']} ({name})"}, own))
    template.lines = usual.lines | own.lines
    return template
