"""Sends a stored plan, so that however often the job dies and is retried, each step arrives once."""

import re
from typing import Any

from bk_dynamic.external import log
from bk_dynamic.external.agent import Agent
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model import meta_data
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.tracing.trace import Trace

_SENDING, _SENT, _REFUSED = "sending", "sent", "refused"
_DUPLICATE = re.compile(r"already (been )?(used|exists|taken|in use)|duplicate", re.IGNORECASE)


class SecondPlannerError(UserError):
    pass


def claim(agent: Agent, build: Build) -> None:
    """Raises UserError if another step plans this build. A step keeps its id when its job is retried.

    Meta-data has no compare-and-set, so call this again just before storing: of two that start at once, one loses.
    """
    step = build.get("STEP_ID") and f"step {build.get('STEP_ID')} {build.get('PARALLEL_JOB')}".strip()
    mine = step or f"job {build.get('JOB_ID') or 'unknown'}"
    holder = agent.get(meta_data.PLANNER)
    if holder is None:
        agent.set(meta_data.PLANNER, mine)
    elif holder != mine and (step or build.get("RETRY_COUNT") in ("", "0")):
        raise SecondPlannerError(
            f"another step ({holder}) already plans this build, and a build has one planning step; "
            "remove this one, and put its lanes in the other's config"
        )


def send(agent: Agent, stored: StoredPlan, trace: Trace, resuming: bool) -> None:
    pipelines = stored.uploads
    for number, pipeline in enumerate(pipelines, 1):
        state = agent.get(meta_data.upload(number)) if resuming else None
        if state == _SENT:
            continue
        with trace.span("upload", **{"upload.number": number, "upload.steps": len(_keys(pipeline))}):
            _send_one(agent, pipeline, meta_data.upload(number), may_have_arrived=state == _SENDING)
        log.info("uploaded", upload=number, of=len(pipelines), steps=len(_keys(pipeline)))
    for lane, proof in stored.proofs.items():
        agent.set(meta_data.lane(lane), proof)


def _send_one(agent: Agent, pipeline: dict[str, Any], marker: str, may_have_arrived: bool) -> None:
    """An upload arrives whole or not at all, and every step in it has a key, so a repeat is refused."""
    keys = _keys(pipeline)
    if not (may_have_arrived and all(agent.step_attribute(key, "key") for key in {keys[0], keys[-1]})):
        agent.set(marker, _SENDING)
        try:
            agent.upload_pipeline(pipeline)
        except ProcessError as error:
            if not _DUPLICATE.search(str(error)):
                raise
            if not may_have_arrived:
                agent.set(marker, _REFUSED)  # The key is someone else's, which a retry must not take for its own.
                raise
    agent.set(marker, _SENT)


def _keys(pipeline: dict[str, Any]) -> list[str]:
    return [step["key"] for top in pipeline["steps"] for step in top.get("steps", [top])]
