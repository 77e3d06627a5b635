"""The plan as an artifact: for people, for a retry of the planning job, and for the closing step."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bk_dynamic.external.agent import Agent
from bk_dynamic.external.files import read_file, write_file
from bk_dynamic.model import meta_data
from bk_dynamic.model.findings import UserError
from bk_dynamic.model.plan import Plan
from bk_dynamic.model.stored_plan import StoredPlan
from bk_dynamic.render.annotation import plan_annotation, plan_style
from bk_dynamic.render.data import plan_data, to_json
from bk_dynamic.render.pipeline import uploads


def document_of(plan: Plan, traceparent: str | None, had_token: bool, has_page: bool) -> dict[str, Any]:
    body = plan_annotation(plan, meta_data.PAGE_ARTIFACT if has_page else None)
    return {
        "format": "bk-dynamic-plan",
        **plan_data(plan, uploads(plan)),
        "annotation": {"style": plan_style(plan), "body": body.encode(errors="replace").decode()},
        "proofs": {lane.name: lane.proof for lane in plan.lanes if lane.proof},
        "closes": list(plan.closing.depends_on) if plan.closing else [],
        "junit": {step.key: asdict(step.junit) for step in plan.steps if step.junit},
        "traceparent": traceparent,
        "had_token": had_token,
    }


def attach(agent: Agent, name: str, text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_file(Path(folder, name), text)
        agent.upload_artifacts(folder, name)


def store(agent: Agent, document: dict[str, Any], page: str, job: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_file(Path(folder, meta_data.PLAN_ARTIFACT), to_json(document))
        write_file(Path(folder, meta_data.PAGE_ARTIFACT), page)
        agent.upload_artifacts(folder, "*")
    agent.set(meta_data.STORED, job or "-")


def load(agent: Agent) -> StoredPlan | None:
    """None if no attempt has stored one, in which case none has uploaded anything either."""
    job = agent.get(meta_data.STORED)
    if job is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        agent.download_artifacts(meta_data.PLAN_ARTIFACT, folder, None if job == "-" else job)
        data = read_file(Path(folder, meta_data.PLAN_ARTIFACT))
    try:
        return StoredPlan.model_validate(json.loads(data))
    except ValueError:
        raise UserError(f"{meta_data.PLAN_ARTIFACT} is damaged or from a newer bk-dynamic; start a new build") from None
