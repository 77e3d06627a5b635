"""The step that starts a probe, and the build that it starts. `names` are those of the failed build's own variables."""

from collections.abc import Collection
from typing import Any

from bk_dynamic.defer.bisection.search import Search
from bk_dynamic.model.build import PROBE, PROBE_LANE, PROBE_SOURCE, Build
from bk_dynamic.model.documents import map_text
from bk_dynamic.syntax.interpolation import escape

TRIGGER_KEY = "bk-dynamic-probe"


def trigger_step(search: Search, commit: str, build: Build, names: Collection[str]) -> dict[str, Any]:
    step = {
        "label": f":mag: Probe {search.step} at {commit[:10]}",
        "key": TRIGGER_KEY,
        "trigger": build.get("PIPELINE_SLUG"),
        "async": True,
        "soft_fail": True,
        "depends_on": [],  # Else it would wait behind a block, or for steps that have failed.
        "build": {
            "commit": commit,
            "branch": build.default_branch,
            "message": _message(search, commit),
            "env": _variables(search, build, names),
        },
    }
    return dict(map_text(step, escape))


def probe_build(search: Search, build: Build, names: Collection[str]) -> Build:
    """Make up a probe's build, as its planner will see it."""
    started = {"BUILDKITE_SOURCE": search.source, "BUILDKITE_MESSAGE": _message(search, search.commits[-1])}
    return Build({**build.env, **_variables(search, build, names), **started})


def _message(search: Search, commit: str) -> str:
    return f"Probe {search.step} at {commit[:10]}, for its failure in build {search.build}"


def _variables(search: Search, build: Build, names: Collection[str]) -> dict[str, str]:
    own = {name: build.env[name] for name in names if name in build.env}
    return own | {"BK_DYNAMIC_ONLY": search.asked, PROBE: "1", PROBE_LANE: search.lane, PROBE_SOURCE: search.source}
