"""How a step's shard records and JUnit reports leave its jobs, so that a refused upload fails none of them.

A job that can reach the agent uploads its records in its last command. For the rest, the step gets our plugin, whose
hooks run on the agent's host. `artifact_paths` takes what neither has sent.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Planner
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.plugins import plugin_list
from bk_dynamic.model.runners import JunitReports
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.containers import runs_in_pod, starts_container
from bk_dynamic.shards.journal import RECORDS, records_name
from bk_dynamic.stages.placement import own_plugin
from bk_dynamic.stages.resolve.runners import report_globs
from bk_dynamic.syntax.globs import GlobError, glob_matches
from bk_dynamic.syntax.interpolation import escape

# These tell hooks/post-command which reports to mask and upload, and which only to mask.
_TO_UPLOAD, _IN_PLACE = "BK_DYNAMIC_JUNIT", "BK_DYNAMIC_JUNIT_IN_PLACE"


def with_uploads(step: Step, planned: PlannedStep, planner: Planner, findings: Findings) -> PlannedStep:
    if planned.body is None:
        return planned
    body, junit = dict(planned.body), planned.junit
    if step.written.fields.junit and not step.runner:
        junit = JunitReports(report_globs(step.written.fields.junit, step.written, findings))
    has_records = bool(planned.shards and planned.shards.timings_key)
    globs = junit.globs if junit else ()
    reports = [glob for glob in globs if not _is_uploaded(glob, body)]
    # Version 0.2.0 promised that `automatic_shard.junit` needs no bash in a pod's image.
    by_hook = globs and own_plugin(planner, {}) and (step.written.fields.junit or not runs_in_pod(step))
    for variable, own in ((_TO_UPLOAD, reports), (_IN_PLACE, [glob for glob in globs if glob not in reports])):
        if by_hook and own:
            patterns = ";".join(pattern for glob in own for pattern in _without_braces(glob))
            body["env"] = {**body.get("env", {}), variable: escape(patterns)}
    if paths := [*([f"{RECORDS}/*"] if has_records else []), *([] if by_hook else reports)]:
        body["artifact_paths"] = [*as_list(body.get("artifact_paths")), *paths]
    task = (_records_task(step, planned.key) if has_records else None) or ("reports" if by_hook else None)
    if task and (ours := own_plugin(planner, {"shard": task})):
        body["plugins"] = [*plugin_list(body.get("plugins")), *ours]
    return replace(planned, body=body, junit=junit)


def _records_task(step: Step, key: str) -> str | None:
    """Return what hooks/prepare-shard has to do for the step's records, if anything."""
    if step.sharding and step.sharding.retry == "failed":
        return f"retry:{records_name(key)}"
    return "folder" if starts_container(step) else None


def _without_braces(glob: str) -> list[str]:
    """Return a glob for each choice in its braces, which a shell does not expand within a variable."""
    innermost = re.search(r"\{([^{}]*)\}", glob)
    if not innermost:
        return [glob]
    before, after = glob[: innermost.start()], glob[innermost.end() :]
    choices = (each for choice in innermost[1].split(",") for each in _without_braces(before + choice + after))
    return list(dict.fromkeys(choices))


def _is_uploaded(report: str, body: dict[str, Any]) -> bool:
    """Whether the step's own `artifact_paths` takes a report. Two artifacts of one path would spoil its downloads."""
    own: Sequence[str] = [each for paths in as_list(body.get("artifact_paths")) for each in str(paths).split(";")]
    for glob in (each.strip().removeprefix("./") for each in own):
        try:
            if glob == report or (glob and glob_matches(glob, report)):
                return True
        except GlobError:
            continue
    return False
