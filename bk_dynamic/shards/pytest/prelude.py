"""The commands that go before and after a sharded step's own."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from bk_dynamic.shards.job_code import UNPACK, compressed, encoded, job_files
from bk_dynamic.shards.packing import Shard

RECORDS_MOUNT = "/bk-dynamic-shards"  # Holds the records if it exists, as in a container without the checkout.
FINISH = "bk_dynamic_finish"
_OF_THE_JOB = "PARALLEL_JOB PARALLEL_JOB_COUNT RETRY_COUNT JOB_ID BUILD_ID REDACTED_VARS SECRETS_CONFIG"
FORWARDED = tuple(f"BUILDKITE_{name}" for name in _OF_THE_JOB.split())
MOST_CHARACTERS = 40_000  # It is one variable, and twice in some plugins' arguments; Linux allows 128 KiB.
MOST_WITH_REUSE = 62_000  # With the recorder, and the list of tests to leave out.
VARIABLE = "BK_DYNAMIC_SHARD"  # The agent prints a step's commands in the log, and not its variables.
FROM_VARIABLE = f'eval "$(printf %s "$${{{VARIABLE}:?forward it to the container}}" | {UNPACK})"'


def owners(shards: Sequence[Shard]) -> dict[str, Any]:
    """Return the shard of each file, or of each of its functions, or of each of their cases, with * for the rest."""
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


def packed(plan: Mapping[str, Any], programs: Sequence[str], sessions: int) -> str:
    """Return the prelude, with the plan frozen in it so that a retry runs the same tests."""
    lines = [
        f"bk_dynamic_count={plan['count']} bk_dynamic_sessions={sessions} bk_dynamic_programs='{' '.join(programs)}'",
        _writer("plan", {"plan.json": json.dumps(plan, separators=(",", ":"), sort_keys=True)}),
    ]
    if "reuse" not in plan:
        return encoded(compressed(lines), _plugin())
    packages = plan["reuse"]["packages"]
    places = ["/".join(packages or ()), *map("\t".join, plan["container_paths"].items())]
    lines += [
        f"bk_dynamic_name={'' if packages is None else plan['name']}",
        _writer("places", {"places": "\n".join(places)}),
    ]
    return encoded(compressed(lines), _plugin(), _recorder(records=packages is not None))


@cache
def _plugin() -> bytes:
    """Return the sharding plugin: the modules at the top of injob/, and the script that arms it."""
    modules = [name for name in job_files() if name.endswith(".py") and "/" not in name]
    return compressed([_writer("code", _in_package(modules)), job_files()["upload.sh"], job_files()["prelude.sh"]])


@cache
def _recorder(records: bool) -> bytes:
    """Return what `reuse: tests` adds: the folders of injob/, or as much of them as leaving tests out takes."""
    names = [name for name in job_files() if "/" in name]
    modules = [name for name in names if name.endswith(".py")] if records else _needed_to_leave_out()
    folders = " ".join(sorted({f'"$bk_dynamic_home/bk_dynamic_job/{posixpath.dirname(name)}"' for name in modules}))
    write = f"mkdir {folders}; bk_dynamic_write_recorder; bk_dynamic_write_places"
    scripts = [job_files()[name] for name in names if name.endswith(".sh")]
    return compressed([_writer("recorder", _in_package(modules)), write, *scripts])


def _needed_to_leave_out() -> list[str]:
    """Return the modules that the plugin imports from a folder, and all that those import as they load."""
    entries = re.findall(r"from \.(\w+)\.(\w+) import", job_files()["shard.py"])
    waiting = [f"{folder}/{name}.py" for folder, module in entries for name in ("__init__", module)]
    needed = set()
    while waiting:
        if (name := waiting.pop()) in job_files() and name not in needed:
            needed.add(name)
            for module, names in re.findall(r"^from \.(\w*) import (.*)", job_files()[name], re.MULTILINE):
                imported = [module] if module else names.split(", ")
                waiting += [f"{posixpath.dirname(name)}/{each}.py" for each in imported]
    return sorted(needed)


def _in_package(names: Sequence[str]) -> dict[str, str]:
    return {f"bk_dynamic_job/{name}": job_files()[name] for name in names}


def _writer(what: str, texts: Mapping[str, str]) -> str:
    """Return a shell function that writes these files."""
    parts = (
        f"cat >\"$bk_dynamic_home/{name}\" <<'BK_DYNAMIC_END'\n{text}\nBK_DYNAMIC_END" for name, text in texts.items()
    )
    return "\n".join([f"bk_dynamic_write_{what}() {{", *parts, "}"])
