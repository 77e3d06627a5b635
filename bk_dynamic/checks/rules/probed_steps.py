"""Steps and notifications in pipeline.yml, which every probe of a bisection would repeat."""

from collections.abc import Iterator
from typing import Any

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.build import PROBE
from bk_dynamic.model.documents import Map, as_list, place_of
from bk_dynamic.stages.placement import plans_the_build

_WORK = ("command", "commands", "plugins", "trigger", "block", "input")
_FIX = f"""add `if: build.env("{PROBE}") != "1"`"""


def check(survey: Survey) -> None:
    pipeline = survey.project.pipeline
    if not survey.project.bisects:
        return
    for step in _unguarded(pipeline):
        if not plans_the_build(step) and not step.keys().isdisjoint(_WORK):
            name = str(step.get("key") or step.get("label") or step.get("name") or "")
            message = f"this step would run in each probe of a bisection; move it to a lane, or {_FIX}"
            survey.findings.warn(place_of(step), "runs-in-probes", message, subject=name)
    if isinstance(pipeline, Map) and any(PROBE not in str(rule) for rule in as_list(pipeline.get("notify"))):
        message = f"each probe of a bisection would send these notifications; move them to a step file, or {_FIX}"
        survey.findings.warn(place_of(pipeline, "notify"), "runs-in-probes", message, subject="notify")


def _unguarded(holder: Any) -> Iterator[Map]:
    for step in as_list(holder.get("steps") if isinstance(holder, dict) else holder):
        if isinstance(step, Map) and PROBE not in str(step.get("if", "")):
            yield from _unguarded(step) if "steps" in step else [step]
