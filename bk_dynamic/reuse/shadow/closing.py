"""The closing job's report under `shadow: true`. A fault here never fails the job."""

from collections.abc import Sequence
from pathlib import Path

from bk_dynamic.external import annotations
from bk_dynamic.external.agent import Agent
from bk_dynamic.model.build import Build
from bk_dynamic.model.stored_plan import StoredMemory
from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.reuse.saving import store_of
from bk_dynamic.reuse.shadow.in_store import shadow_folder
from bk_dynamic.reuse.shadow.output import shadow_lines
from bk_dynamic.reuse.shadow.report import ShadowReport, judged
from bk_dynamic.shards.closed_step import ClosedStep
from bk_dynamic.store.layout import default_part
from bk_dynamic.store.store import StoreError


def report_shadow(
    memory: StoredMemory, closes: Sequence[str], steps: Sequence[ClosedStep], root: Path, build: Build, agent: Agent
) -> list[str]:
    """Returns warnings."""
    whole, closed = memory.shadow or {}, {step.key: step for step in steps}
    outcomes = {key: agent.step_attribute(key, "outcome") for key in closes if key in whole and key not in closed}
    outcomes |= {key: step.outcome for key, step in closed.items()}
    on_default_branch = memory.part == default_part(build)
    found = [judged(key, outcome, closed.get(key), whole, on_default_branch) for key, outcome in outcomes.items()]
    report = ShadowReport(build=build.number, url=build.get("BUILD_URL"), steps=found)
    style = "warning" if any(step.missed for step in found) else "info"
    annotations.annotate(agent, annotations.SHADOW, style, report_annotation("reuse in shadow", shadow_lines([report])))
    try:
        shadow_folder(store_of(memory, root, build), build).add(report.model_dump_json().encode())
    except StoreError as error:
        return [f"the shadow report was not stored: {error}"]
    return []
