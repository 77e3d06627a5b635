"""What waits for the planning step also waits for all that it uploads, buttons that nobody presses included."""

import re
from typing import Any

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import Seq, as_list, place_of, texts


def check(survey: Survey) -> None:
    pipeline, lanes = survey.project.pipeline, survey.project.config.lanes
    steps = pipeline.get("steps") if isinstance(pipeline, dict) else pipeline
    offers = any(lane.unselected == "block" for lane in lanes.values()) or any(step.optional for step in survey.steps)
    if offers and isinstance(steps, Seq):
        _check_list(steps, survey)


def _check_list(steps: Seq, survey: Survey) -> None:
    planner = next((index for index, step in enumerate(steps) if _plans(step)), None)
    if planner is None:
        return
    if isinstance(inner := steps[planner].get("steps"), Seq):
        _check_list(inner, survey)
    for index, step in list(enumerate(steps))[planner + 1 :]:
        kinds = {*step, str(step.get("type"))} if isinstance(step, dict) else {str(step)}
        needed = list(texts(as_list(step.get("depends_on")))) if isinstance(step, dict) else []
        if kinds & {"wait", "waiter", "block"} or steps[planner].get("key") in needed:
            message = (
                "this waits for all that the planning step uploads, so an offered step holds it until someone presses "
                "its button; move it, and what follows it, into a lane's step file"
            )
            survey.findings.warn(place_of(steps, index), "held-wait", message)


def _plans(step: Any) -> bool:
    return isinstance(step, dict) and any(re.search(r"bk-dynamic\b", text) for text in texts(step))
