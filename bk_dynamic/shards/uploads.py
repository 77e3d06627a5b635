"""How a step's shard records and JUnit reports leave its jobs, so that a refused upload fails none of them.

A job that can reach the agent uploads its records in its last command. For the rest, the step gets our plugin, whose
hooks run on the agent's host. `artifact_paths` takes what neither has sent, once the job's own shell has masked it.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Inputs
from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.plugins import plugin_list
from bk_dynamic.model.runners import JunitReports
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.containers import runs_in_pod, starts_container, through_containers
from bk_dynamic.shards.job_code import compressed, encoded, job_files
from bk_dynamic.shards.journal import RECORDS, records_name
from bk_dynamic.stages.placement import own_plugin
from bk_dynamic.stages.resolve.runners import report_globs
from bk_dynamic.syntax.globs import GlobError, glob_matches
from bk_dynamic.syntax.interpolation import escape

# These tell hooks/post-command which reports to mask and upload, and which only to mask.
_TO_UPLOAD, _IN_PLACE = "BK_DYNAMIC_JUNIT", "BK_DYNAMIC_JUNIT_IN_PLACE"
_MASKING = "BK_DYNAMIC_MASK"  # Holds the script that masks them in a job without that hook.


def with_uploads(step: Step, planned: PlannedStep, inputs: Inputs, findings: Findings) -> PlannedStep:
    if planned.body is None:
        return planned
    body, junit, planner = dict(planned.body), planned.junit, inputs.planner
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
    # A simulated build has no job. An agent with no-command-eval refuses all but a lone script.
    if globs and not by_hook and inputs.build.get("JOB_ID") and inputs.build.get("COMMAND_EVAL") != "false":
        body = _masking_on_exit(body, globs, planned.key)
    if paths := [*([f"{RECORDS}/*"] if has_records else []), *([] if by_hook else reports)]:
        body["artifact_paths"] = [*as_list(body.get("artifact_paths")), *paths]
    task = (_records_task(step, planned.key) if has_records else None) or ("reports" if by_hook else None)
    if task and (ours := own_plugin(planner, {"shard": task})):
        body["plugins"] = [*plugin_list(body.get("plugins")), *ours]
    return replace(planned, body=body, junit=junit)


def _masking_on_exit(body: dict[str, Any], globs: Sequence[str], key: str) -> dict[str, Any]:
    """Have the job's shell mask the reports. The commands get a subshell, where `cd`, `trap` and `exec` do no harm."""
    field = "commands" if body.get("commands") else "command"
    commands = list(map(as_text, as_list(body.get(field))))
    if not commands:
        return body
    if re.fullmatch(r"[\w./-]+", word := "\n".join(commands).strip()):  # The agent does this for a lone script.
        commands = [f"if [ -f ./{word} ]; then chmod +x ./{word} || true; ./{word}; else {word}; fi"]
    patterns = [pattern.replace("**/", "**") for glob in globs for pattern in _without_braces(glob)]
    script = [
        f"bk_dynamic_awk={shlex.quote(job_files()['mask-report.awk'])}",
        job_files()["reports.sh"],
        f"trap {shlex.quote(f'bk_dynamic_mask_reports {shlex.join(patterns)} || true')} EXIT",
    ]
    opening = f'eval "$(printf %s "$${{{_MASKING}:-}}" | base64 -d | gzip -d)"'
    added = {
        field: [opening, "(", *commands, ")"],
        "env": {**body.get("env", {}), _MASKING: encoded(compressed(script))},
    }
    if body.get("plugins"):
        forwarded = (_MASKING, "BUILDKITE_REDACTED_VARS", "BUILDKITE_SECRETS_CONFIG")
        added["plugins"] = through_containers(body["plugins"], forwarded, records=False)
    # Buildkite would show a step without a label by its first command, which is ours.
    return body | added | ({} if body.keys() & {"label", "name"} else {"label": key})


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
