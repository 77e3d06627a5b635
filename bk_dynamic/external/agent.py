"""The `buildkite-agent` binary, which retries by itself."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from bk_dynamic.external.processes import Finished, ProcessError, deadline, run

TOKEN_VARIABLES = ("BK_DYNAMIC_API_TOKEN", "BUILDKITE_API_TOKEN")
# The agent reads each flag from a variable too. A job sets these for its own calls, and they would change what ours
# mean. Those for signing, for secrets and for where artifacts are kept are the agent's policy, so they stay.
_FLAG_VARIABLES = (
    "BUILDKITE_PIPELINE_NO_INTERPOLATION",
    "BUILDKITE_PIPELINE_REPLACE",
    "BUILDKITE_PIPELINE_UPLOAD_DRY_RUN",
    "BUILDKITE_PIPELINE_UPLOAD_DRY_RUN_FORMAT",
    "BUILDKITE_METADATA_BUILD_ID",
    "BUILDKITE_STEP_GET_FORMAT",
    "BUILDKITE_ANNOTATION_APPEND",
    "BUILDKITE_ANNOTATION_SCOPE",
    "BUILDKITE_ARTIFACT_CONTENT_TYPE",
    "BUILDKITE_AGENT_ARTIFACT_LITERAL",
    "BUILDKITE_AGENT_ARTIFACT_DELIMITER",
    "BUILDKITE_AGENT_INCLUDE_RETRIED_JOBS",
)
_OTHER_BUILD_SECONDS = 30  # What another build knows only saves work, so it is not worth the agent's long retries.


class Agent:
    """Faults raise ProcessError."""

    def __init__(self, root: str, env: Mapping[str, str]) -> None:
        self._root = root
        # Without the API token, no `$NAME` in a step can copy it into an upload.
        self._env = {name: value for name, value in env.items() if name not in TOKEN_VARIABLES + _FLAG_VARIABLES}
        self._seconds = deadline("BK_DYNAMIC_AGENT_TIMEOUT", 900, env)  # Its own retries take up to ten minutes.
        self._outcomes: dict[tuple[str, str], str] = {}  # The ledger and the history ask about the same steps.

    def upload_pipeline(self, pipeline: Mapping[str, Any]) -> None:
        self._run("pipeline", "upload", stdin=pipeline_text(pipeline))

    def check_pipeline(self, pipeline: Mapping[str, Any]) -> None:
        """Raises if the agent would refuse to upload it. Nothing is sent, so the server's own checks are not made."""
        self._run("pipeline", "upload", "--dry-run", stdin=pipeline_text(pipeline))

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

    def download_artifacts(self, pattern: str, folder: str, job: str | None = None, build: str | None = None) -> None:
        """Without `job`, from the last attempt of every job. `build` is the id of a build other than this one."""
        scope = ["--step", job, "--include-retried-jobs"] if job else []
        self._run("artifact", "download", pattern, ".", *scope, cwd=folder, build=build)

    def download_from_every_attempt(self, pattern: str, folder: str, build: str | None = None) -> None:
        """Nothing is downloaded, and that is no fault, if no job has uploaded such an artifact."""
        try:
            self._run("artifact", "download", pattern, ".", "--include-retried-jobs", cwd=folder, build=build)
        except ProcessError as error:
            if "no artifacts" not in str(error).lower():
                raise

    def jobs_with_artifacts(self, pattern: str, key: str, retried: bool = False, build: str | None = None) -> list[str]:
        """List the ids of a step's jobs that uploaded any. Attempts that were retried count only with `retried`."""
        flags = ["--format", "%j\\n", "--allow-empty-results", *(["--include-retried-jobs"] if retried else [])]
        done = self._run("artifact", "search", pattern, "--step", key, *flags, build=build)
        return list(dict.fromkeys(done.output.decode(errors="replace").split()))

    def step_attribute(self, key: str, attribute: str, build: str | None = None) -> str | None:
        """None if the build has no such step, or will not say. `build` is the id of a build other than this one."""
        try:
            done = self._run("step", "get", attribute, "--step", key, build=build)
        except ProcessError:
            return None
        return done.output.decode(errors="replace").strip() or None

    def outcome(self, key: str, build: str, seconds: float) -> str:
        """Empty for a step that has none yet. Unlike `step_attribute`, it tells that from a refusal."""
        if not self._outcomes.get((key, build)):
            done = self._run("step", "get", "outcome", "--step", key, build=build, seconds=seconds)
            self._outcomes[key, build] = done.output.decode(errors="replace").strip()
        return self._outcomes[key, build]

    def _run(
        self,
        *words: str,
        stdin: str = "",
        cwd: str | None = None,
        allow: tuple[int, ...] = (0,),
        build: str | None = None,
        seconds: float = math.inf,
    ) -> Finished:
        name = " ".join(["buildkite-agent", *(word for word in words[:2] if not word.startswith("-"))])
        command = ["buildkite-agent", *words, *(["--build", build] if build else [])]
        seconds = min(seconds, self._seconds, _OTHER_BUILD_SECONDS if build else math.inf)
        done = run(command, cwd or self._root, self._env, seconds, stdin.encode(errors="replace"), name)
        if done.status not in allow:
            lines = re.sub(r"\x1b\[[\d;]*m", "", done.errors).splitlines()
            raise ProcessError(f"{name} failed: {' '.join(lines[-3:])[-1500:] or f'status {done.status}'}")
        return done


def pipeline_text(pipeline: Mapping[str, Any]) -> str:
    """JSON for the agent, which reads it as YAML: that refuses surrogate escapes, and some characters unescaped."""
    text = json.dumps(pipeline, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
