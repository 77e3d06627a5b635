"""The `buildkite-agent` binary, which retries by itself."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bk_dynamic.external.processes import Finished, ProcessError, deadline, run

TOKEN_VARIABLES = ("BK_DYNAMIC_API_TOKEN", "BUILDKITE_API_TOKEN")


class Agent:
    """Faults raise ProcessError."""

    def __init__(self, root: str, env: Mapping[str, str]) -> None:
        self._root = root
        # Without the API token, no `$NAME` in a step can copy it into an upload.
        self._env = {name: value for name, value in env.items() if name not in TOKEN_VARIABLES}
        self._seconds = deadline("BK_DYNAMIC_AGENT_TIMEOUT", 900, env)  # Its own retries take up to ten minutes.

    def upload_pipeline(self, pipeline: Mapping[str, Any]) -> None:
        self._run("pipeline", "upload", stdin=pipeline_text(pipeline))

    def get(self, key: str) -> str | None:
        if self._run("meta-data", "exists", key, allow=(0, 100)).status:
            return None
        return self._run("meta-data", "get", key).output.decode(errors="replace").removesuffix("\n")

    def set(self, key: str, value: str) -> None:
        self._run("meta-data", "set", key, value)

    def annotate(self, body: str, context: str, style: str) -> None:
        self._run("annotate", "--context", context, "--style", style, stdin=body)

    def upload_artifacts(self, folder: str, pattern: str) -> None:
        self._run("artifact", "upload", pattern, cwd=folder)

    def download_artifacts(self, pattern: str, folder: str, job: str | None = None) -> None:
        """Without `job`, from the last attempt of every job in the build."""
        scope = ["--step", job, "--include-retried-jobs"] if job else []
        self._run("artifact", "download", pattern, ".", *scope, cwd=folder)

    def step_attribute(self, key: str, attribute: str) -> str | None:
        """None if the build has no such step, or will not say."""
        try:
            return self._run("step", "get", attribute, "--step", key).output.decode(errors="replace").strip() or None
        except ProcessError:
            return None

    def _run(self, *words: str, stdin: str = "", cwd: str | None = None, allow: tuple[int, ...] = (0,)) -> Finished:
        name = " ".join(["buildkite-agent", *(word for word in words[:2] if not word.startswith("-"))])
        data = stdin.encode(errors="replace")
        done = run(["buildkite-agent", *words], cwd or self._root, self._env, self._seconds, data, name)
        if done.status not in allow:
            lines = re.sub(r"\x1b\[[\d;]*m", "", done.errors).splitlines()
            raise ProcessError(f"{name} failed: {' '.join(lines[-3:])[-1500:] or f'status {done.status}'}")
        return done


def pipeline_text(pipeline: Mapping[str, Any]) -> str:
    """JSON for the agent, which reads it as YAML: that refuses surrogate escapes, and some characters unescaped."""
    text = json.dumps(pipeline, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
