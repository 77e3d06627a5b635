"""The commands that go before and after a sharded step's own."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from bk_dynamic.shards.packing import Shard

RECORDS = ".bk-dynamic-shards"  # In the job's first folder.
RECORDS_MOUNT = "/bk-dynamic-shards"  # Used instead if it exists, as in a container without the checkout.
FINISH = "bk_dynamic_finish"
FORWARDED = tuple(f"BUILDKITE_{name}" for name in "PARALLEL_JOB PARALLEL_JOB_COUNT RETRY_COUNT JOB_ID BUILD_ID".split())
MOST_CHARACTERS = 40_000  # The command is one variable, and twice in some plugins' arguments; Linux allows 128 KiB.


def owners(shards: Sequence[Shard]) -> dict[str, Any]:
    """File -> shard; or file -> function -> shard; or file -> function -> case -> shard, with * for other cases."""
    tree: dict[str, Any] = {}
    for index, shard in enumerate(shards):
        for unit in shard:
            *above, last = unit.path[:3]
            level = tree
            for name in above:
                level = level.setdefault(name, {})
            level[last] = index
    for functions in tree.values():
        for function, cases in functions.items() if isinstance(functions, dict) else ():
            if isinstance(cases, dict):
                usual = max(set(cases.values()), key=list(cases.values()).count)
                functions[function] = {case: index for case, index in cases.items() if index != usual} | {"*": usual}
    return tree


def prelude(plan: Mapping[str, Any], programs: Sequence[str], sessions: int) -> str:
    """One line of POSIX shell, for the agent to interpolate. The plan is frozen in it, so a retry runs the same tests.

    It is encoded so that no quote, `$` or test id in it means anything to the agent, a plugin or a wrapper.
    """
    cuts_cases = any(
        isinstance(cases, dict) for f in plan["files"].values() if isinstance(f, dict) for cases in f.values()
    )
    lines = [
        f"bk_dynamic_count={plan['count']} bk_dynamic_sessions={sessions} bk_dynamic_programs='{' '.join(programs)}'",
        # Cases made from a set get the same ids in every shard only if sets have the same order there.
        'export PYTHONHASHSEED="${PYTHONHASHSEED:-0}"' if cuts_cases else "",
        "bk_dynamic_write_files() {",
        _document("bk_dynamic_shard.py", _source("pytest_plugin.py")),
        _document("plan.json", json.dumps(plan, separators=(",", ":"), sort_keys=True)),
        "}",
        _source("prelude.sh"),
    ]
    packed = base64.b64encode(gzip.compress("\n".join(lines).encode(), mtime=0)).decode()
    return f'bk_dynamic_prelude=$(printf %s {packed} | base64 -d | gzip -d) && eval "$$bk_dynamic_prelude"'


def _document(name: str, text: str) -> str:
    return f"cat >\"$bk_dynamic_home/{name}\" <<'BK_DYNAMIC_END'\n{text}\nBK_DYNAMIC_END"


@cache
def _source(name: str) -> str:
    return files("bk_dynamic.shards").joinpath(name).read_text(encoding="utf-8")
