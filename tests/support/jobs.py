"""Runs an uploaded step as its jobs would run."""

import os
import subprocess

from bk_dynamic.model.documents import as_list
from bk_dynamic.syntax.interpolation import interpolate


def script_of(step, interpolated=False):
    text = "\n".join(as_list(step.get("commands") or step["command"]))
    return text if interpolated else interpolate(text, {})


def run_job(step, folder, index=None, env=None, shell="bash", interpolated=False):
    variables = {
        name: str(value) if interpolated else interpolate(str(value), {}) for name, value in step.get("env", {}).items()
    }
    if "parallelism" in step and index is not None:
        variables |= {"BUILDKITE_PARALLEL_JOB": str(index), "BUILDKITE_PARALLEL_JOB_COUNT": str(step["parallelism"])}
    words = [shell, "-e", "-c", script_of(step, interpolated)]
    return subprocess.run(words, cwd=folder, env=os.environ | (env or {}) | variables, capture_output=True, text=True)
