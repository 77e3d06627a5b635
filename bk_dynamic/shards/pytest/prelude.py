"""The commands that go before and after a sharded step's own."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from bk_dynamic.shards.packing import Shard

RECORDS_MOUNT = "/bk-dynamic-shards"  # Holds the records if it exists, as in a container without the checkout.
FINISH = "bk_dynamic_finish"
FORWARDED = tuple(f"BUILDKITE_{name}" for name in "PARALLEL_JOB PARALLEL_JOB_COUNT RETRY_COUNT JOB_ID BUILD_ID".split())
MOST_CHARACTERS = 40_000  # It is one variable, and twice in some plugins' arguments; Linux allows 128 KiB.
MOST_WITH_REUSE = 58_000  # With the recorder, and the list of tests to leave out.
VARIABLE = "BK_DYNAMIC_SHARD"  # The agent prints a step's commands in the log, and not its variables.
UNPACK = "base64 -d | gzip -d || echo exit 1"  # Without its prelude, every shard would run every test.
FROM_VARIABLE = f'eval "$(printf %s "$${{{VARIABLE}:?forward it to the container}}" | {UNPACK})"'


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


def packed(plan: Mapping[str, Any], programs: Sequence[str], sessions: int) -> str:
    """The prelude, with the plan frozen in it so that a retry runs the same tests.

    It is encoded so that no quote, `$` or test id in it means anything to the agent, a plugin or a wrapper.
    """
    lines = [
        f"bk_dynamic_count={plan['count']} bk_dynamic_sessions={sessions} bk_dynamic_programs='{' '.join(programs)}'",
        _writer("plan", {"plan.json": json.dumps(plan, separators=(",", ":"), sort_keys=True)}),
    ]
    if "reuse" not in plan:
        return base64.b64encode(_compressed(lines) + _code()).decode()  # gzip reads one member after another.
    packages = plan["reuse"]["packages"]
    places = ["/".join(packages or ()), *map("\t".join, plan["container_paths"].items())]
    lines += [
        f"bk_dynamic_name={'' if packages is None else plan['name']}",
        _writer("places", {"places": "\n".join(places)}),
    ]
    return base64.b64encode(_compressed(lines) + _code() + _recorder(packages is not None)).decode()


def inline(text: str) -> str:
    """The first command of a step whose variables may not reach its commands. A log group folds it away."""
    return f'eval "$(printf %s {text} | {UNPACK})" && echo "--- Running the shard"'


@cache
def _code() -> bytes:
    folder = files("bk_dynamic.injob")
    names = sorted(each.name for each in folder.iterdir() if each.name.endswith(".py"))
    modules = {f"bk_dynamic_job/{name}": folder.joinpath(name).read_text(encoding="utf-8") for name in names}
    return _compressed([_writer("code", modules), folder.joinpath("prelude.sh").read_text(encoding="utf-8")])


@cache
def _recorder(records: bool) -> bytes:
    folder = files("bk_dynamic.injob.touches")
    names = sorted(each.name for each in folder.iterdir() if each.name.endswith(".py"))
    names = names if records else ["__init__.py", "leaving.py", "reuse.py"]
    modules = {f"bk_dynamic_job/touches/{name}": folder.joinpath(name).read_text(encoding="utf-8") for name in names}
    write = 'mkdir "$bk_dynamic_home/bk_dynamic_job/touches"; bk_dynamic_write_recorder; bk_dynamic_write_places'
    return _compressed([_writer("recorder", modules), write, folder.joinpath("prelude.sh").read_text(encoding="utf-8")])


def _writer(what: str, texts: Mapping[str, str]) -> str:
    """A shell function that writes these files."""
    parts = (
        f"cat >\"$bk_dynamic_home/{name}\" <<'BK_DYNAMIC_END'\n{text}\nBK_DYNAMIC_END" for name, text in texts.items()
    )
    return "\n".join([f"bk_dynamic_write_{what}() {{", *parts, "}"])


def _compressed(lines: Sequence[str]) -> bytes:
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0)
