"""Reads and checks what a step says of a test runner that we do not reach into."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import dig, place_of, texts
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.runners import FOLDERS, LISTS, PACKAGES, SHARD, SHARD_PLACEHOLDER, SHARDS, Runner
from bk_dynamic.model.step_files import Written
from bk_dynamic.stages.resolve.paths import Registry
from bk_dynamic.stages.resolve.runner_commands import COMMENT, Spot, go_program_starts, spots_in
from bk_dynamic.syntax.globs import GlobError, parse_glob

_MOST_PLACEHOLDERS = 100  # The script is read anew up to each.
_VARYING = r"\{\{[^{}]*\}\}|\$+\{[^{}]*\}|\$+\w+"  # A placeholder or a variable.
_LABELS = ("label", "name")
_SPLITTING_FLAG = re.compile(r"--(shard|shard-id|shard-index|num-shards|total-shards|splits|partition)(?![\w-])")


def runner_of(
    written: Written,
    commands: Sequence[str],
    body: dict[str, Any],
    project: Project,
    registry: Registry,
    findings: Findings,
) -> Runner | None:
    """Read a step's placeholders, which are filled even if its sharding is off. None if it has none of ours."""
    defaults = project.config.sharding
    asked = "automatic_shard" in written.raw or defaults.automatic_shard or bool(defaults.files)
    if len(re.findall(SHARD_PLACEHOLDER, "\n".join(commands))) > _MOST_PLACEHOLDERS:
        if not asked:
            return None
        message = f"the commands have more than {_MOST_PLACEHOLDERS} placeholders for a shard; move them into a script"
        findings.error(written.commands_place, "limit", message)
        return None
    spots = [spot for spot in spots_in(commands) if spot.quote != COMMENT]
    if "automatic_shard" not in written.raw:
        if not _look_like_ours(spots):
            return None
        if not asked:
            message = (
                f"{{{{{spots[0].name}}}}} is uploaded as written; add `automatic_shard` to the step to have it filled"
            )
            findings.warn(written.commands_place, "never-split", message)
            return None
    for field, value in body.items():
        stray = next(filter(None, (re.search(SHARD_PLACEHOLDER, text) for text in texts(value))), None)
        if stray and not (spots and field in _LABELS):
            message = f"{stray[0]} in `{field}` cannot differ between the jobs of one step; use it in the commands"
            findings.error(place_of(written.raw, field), "bad-placeholder", message)
    if not spots:
        return None
    files = _setting("files", written, project)
    place = place_of(written.raw, "automatic_shard")
    runner = Runner(
        frozenset(spot.name for spot in spots),
        registry.entries(dig(written.raw, "automatic_shard.files") or files, place),
        report_globs(written.fields.junit or _setting("junit", written, project), written, findings),
    )
    for message in _faults_of_commands(runner, spots, commands, bool(files)):
        findings.error(written.commands_place, "bad-placeholder", message)
    if FOLDERS in runner.lists and re.search(r"\b(go test|gotestsum)\b", "\n".join(commands)):
        message = (
            "{{folders}} leaves out Go packages without tests, which may not compile, and fails on folders behind a "
            "build tag or in another module; write {{packages}}, which needs no `files`"
        )
        findings.warn(written.commands_place, "shard-files", message, FOLDERS)
    for glob in (glob for glob in files if re.search(_VARYING, glob)):
        message = f'"{glob}" is read while planning, so it cannot hold a variable or a placeholder; use * in its place'
        findings.error(place, "bad-path", message)
    return runner


def report_globs(paths: Sequence[str], written: Written, findings: Findings) -> list[str]:
    """Return the paths of `junit` as globs from the root, with * for whatever differs between jobs."""
    place = place_of(written.raw, "junit" if written.fields.junit else "automatic_shard")
    globs = []
    for path in paths:
        if not path or path.startswith(("/", "../", "~", "$PWD", "$$PWD")) or ";" in path or "\n" in path:
            message = (
                f'`junit` takes globs within the checkout, from its root, and "{path}" is none; list each by itself'
            )
            findings.error(place, "bad-path", message)
            continue
        glob = re.sub(rf"\**(?:(?:{_VARYING})\**)+", "*", path).removeprefix("./")
        try:
            parse_glob(glob)
            globs.append(glob)
        except GlobError as error:
            findings.error(place, "bad-path", str(error))
    return globs


def _look_like_ours(spots: Sequence[Spot]) -> bool:
    """Tell our placeholders from another tool's template, as in `sed 's/{{shard}}/a/'`."""
    has_list = any(spot.is_list and spot.is_word and not spot.quote for spot in spots)
    return has_list or {SHARD, SHARDS} <= {spot.name for spot in spots if not spot.fault}


def _setting(name: str, written: Written, project: Project) -> list[str]:
    own = written.fields.automatic_shard
    settings: ShardSettings = own if own and name in own.model_fields_set else project.config.sharding
    return list(getattr(settings, name))


def _faults_of_commands(
    runner: Runner, spots: Sequence[Spot], commands: Sequence[str], has_files: bool
) -> Iterator[str]:
    yield from dict.fromkeys(f"{{{{{spot.name}}}}} {spot.fault}" for spot in spots if spot.fault)
    if PACKAGES in runner.lists:
        if len(runner.lists) > 1:
            yield f"{{{{packages}}}} and {{{{{runner.lists[0]}}}}} divide the tests in different ways; give each a step"
        if any(None in go_program_starts(command) for command in commands):
            yield "{{packages}} must be an argument of `go` or `gotestsum` on its line, whose flags decide the list"
    elif runner.lists and not has_files:
        yield (
            f"{{{{{runner.lists[0]}}}}} has no files to list; name them, as in "
            '`automatic_shard: {files: "spec/**/*_spec.rb"}`, with `max_shards: 1` to keep one job'
        )
    if not runner.lists and len(runner.placeholders) == 1:
        yield "a runner needs both {{shard}} and {{shards}} to know its part of the tests; add the other"
    for line in "\n".join(commands).replace("\\\n", " ").split("\n"):
        given = set(LISTS).intersection(re.findall(SHARD_PLACEHOLDER, line))
        if given and not line.lstrip().startswith("#") and (flag := _SPLITTING_FLAG.search(line)):
            yield f"{flag[0]} would split a shard's {min(given)} again, which would lose tests; use one or the other"
