"""The closing job's report under `shadow: true`. A fault here never fails the job."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

from bk_dynamic.external import annotations
from bk_dynamic.external.agent import Agent
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.reuse.noting import store_of
from bk_dynamic.reuse.runs import as_past
from bk_dynamic.reuse.shadow.output import shadow_lines
from bk_dynamic.reuse.shadow.report import ShadowReport, judged, shadow_in
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.store.layout import new_name
from bk_dynamic.store.store import StoreError


def report_shadow(
    memory: StoredMemory, closes: Sequence[str], steps: Sequence[ClosedStep], root: Path, build: Build, agent: Agent
) -> list[str]:
    """Returns warnings."""
    whole, closed = memory.shadow or {}, {step.key: step for step in steps}
    outcomes = {key: agent.step_attribute(key, "outcome") for key in closes if key in whole and key not in closed}
    outcomes |= {key: step.outcome for key, step in closed.items()}
    this = as_past(build, "", 0)
    found = [judged(key, outcome, closed.get(key), whole) for key, outcome in outcomes.items()]
    report = ShadowReport(build=this.number, url=this.url, steps=found)
    style = "warning" if any(step.missed for step in found) else "info"
    annotations.annotate(agent, annotations.SHADOW, style, report_annotation("reuse in shadow", shadow_lines([report])))
    try:
        name = new_name(time.time(), None, os.urandom(6).hex())
        store_of(memory, root, build).write(f"{shadow_in(build)}/{name}", json.dumps(report.model_dump()).encode())
    except StoreError as error:
        return [f"the shadow report was not stored: {error}"]
    return []
