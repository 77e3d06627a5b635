"""The build that this job belongs to."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bk_dynamic.external.agent import TOKEN_VARIABLES
from bk_dynamic.model.build import PROBE_SOURCE, Build, ServerEnv
from bk_dynamic.model.documents import as_list, dig


def this_build(env: Mapping[str, str]) -> Build:
    """It lacks the API token, under any name, so that nothing that is planned from it can hold the token."""
    tokens = {env[name] for name in TOKEN_VARIABLES if env.get(name)}

    def without_token(values: Mapping[str, Any]) -> dict[str, str]:
        return {name: str(value) for name, value in values.items() if str(value) not in tokens}

    given = _from_server(env)
    return Build(without_token(env), ServerEnv(None if given is None else without_token(given)))


def as_first_started(build: Build) -> Build:
    """Give a probe the source of the build that failed, so that the same rules hold for its lane."""
    source = build.env.get(PROBE_SOURCE) if build.is_probe else None
    return Build({**build.env, "BUILDKITE_SOURCE": source}, build.server) if source else build


def with_pipeline(build: Build, pipeline: Any) -> Build:
    """The agent's file does not tell the planning step's own `env` from the build's, but pipeline.yml does."""
    return Build(build.env, build.server._replace(doubtful=_step_variables(pipeline)))


def _from_server(env: Mapping[str, str]) -> dict[str, Any] | None:
    try:
        values = json.loads(Path(env["BUILDKITE_ENV_JSON_FILE"]).read_bytes())
    except (KeyError, OSError, ValueError):  # An older agent, or a container that lacks the file.
        return None
    return values if isinstance(values, dict) else None


def _step_variables(holder: Any) -> set[str]:
    names: set[str] = set()
    for step in as_list(holder.get("steps") if isinstance(holder, dict) else holder):
        if isinstance(step, dict):
            names |= _step_variables(step) | set(own if isinstance(own := dig(step, "env"), dict) else ())
    return names
