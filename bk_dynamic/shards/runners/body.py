"""A runner's step as it is uploaded: its placeholders filled, and each shard's list packed for its job."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.runners import FILES, FOLDERS, PACKAGES, SHARD, SHARD_PLACEHOLDER, SHARDS
from bk_dynamic.model.steps import Step
from bk_dynamic.shards.containers import passes_variables, through_containers
from bk_dynamic.shards.job_code import UNPACK, compressed, encoded, inline, job_files
from bk_dynamic.shards.pytest.body import counted
from bk_dynamic.shards.runners.filters import JEST_BY_PATH, as_patterns
from bk_dynamic.shards.runners.go import LAUNCHER, STAND_IN, launcher_script
from bk_dynamic.shards.runners.listing import Listing
from bk_dynamic.stages.resolve.runner_commands import COMMENT, Spot, filled, go_program_starts, spots_in
from bk_dynamic.stages.resolve.script import assemble
from bk_dynamic.syntax.interpolation import escape

Lists = Mapping[str, Sequence[str]]  # One shard's names, by placeholder.

_VARIABLE = "BK_DYNAMIC_LIST"
_WHICH_JOB = ("BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT")
# Linux allows 128 KiB in one variable or argument, and 2 MiB in all of a program's together.
_PER_VARIABLE = 64_000
_MOST_IN_VARIABLES = 12 * _PER_VARIABLE
_MOST_IN_A_COMMAND = 48_000  # Quoting adds to it, and some plugins pass the command on twice.
_IN_LABELS = {SHARD: "%N", SHARDS: "%t"}  # A list gets into one when a mirror is named for its parent's command.
_PATTERNS = "patterns"  # The files, for a runner that reads regular expressions.
_ALL_PACKAGES = "./..."
_END = "BK_DYNAMIC_COMMANDS"


class TooLongError(ValueError):
    pass


def body_of(step: Step, planned: PlannedStep, listing: Listing, shards: Sequence[Lists]) -> dict[str, Any]:
    """Return the step as it is uploaded. Raises TooLongError if the lists cannot reach the jobs."""
    jobs = len(shards)
    commands = _commands(step.commands, listing, jobs)
    if jobs == 1 and shards[0].keys() <= {PACKAGES}:
        return _finished(assemble(replace(step, commands=commands)), planned, jobs)
    packed, by_variable = _packed(shards, listing), passes_variables(step)
    # A wrapper is handed the variables within one text.
    if len(packed) > (most := _MOST_IN_VARIABLES if by_variable and not step.wrapped else _MOST_IN_A_COMMAND):
        raise TooLongError(
            f"its lists take {len(packed):,} characters when packed, and {most:,} can reach its jobs; "
            "use {{folders}} or {{shard}}/{{shards}}, or divide `files` between several steps"
        )
    starts = range(0, len(packed), _PER_VARIABLE) if by_variable else ()
    variables = {f"{_VARIABLE}_{n}": packed[start : start + _PER_VARIABLE] for n, start in enumerate(starts, 1)}
    forwarded = [*_WHICH_JOB, *variables]
    opening = _from_variables(list(variables)) if variables else inline(packed)
    body = assemble(replace(step, commands=commands), [opening], (), forwarded)
    if variables:
        body["env"] = {**body.get("env", {}), **variables}
    if body.get("plugins"):
        body["plugins"] = through_containers(body["plugins"], forwarded, records=False)
    return _finished(body, planned, jobs)


def failing_body(step: Step, planned: PlannedStep, why: str) -> dict[str, Any]:
    """Return the body of a step that has no list, and that someone may yet start by its button."""
    commands = [f"echo {escape(shlex.quote(f'bk-dynamic: {why}'))} >&2", "exit 1"]
    return _finished(assemble(replace(step, commands=commands)), planned, 1)


def written_out(commands: Sequence[str], lists: Lists) -> list[str]:
    """Return the commands as one job would run them, for lint and the audit to read."""

    def text_for(spot: Spot) -> str:
        if spot.quote == COMMENT or not spot.is_list:
            return "1"
        if spot.name == PACKAGES:
            return _ALL_PACKAGES
        names = shlex.join(lists[spot.name])
        return escape(f"{spot.quote}{shlex.quote(names)}{spot.quote}" if spot.quote or spot.read_again else names)

    return filled(commands, text_for)


def _commands(commands: Sequence[str], listing: Listing, jobs: int) -> list[str]:
    """Fill the placeholders. A POSIX shell has no arrays, so injob/runner.sh writes each list into the text."""

    def text_for(spot: Spot) -> str:
        if spot.quote == COMMENT:
            return spot.name
        if spot.name == SHARDS or (spot.name == SHARD and jobs == 1):
            return str(jobs)
        if spot.name == PACKAGES:
            return STAND_IN if jobs > 1 else _ALL_PACKAGES
        name = _PATTERNS if spot.number in listing.by_pattern else spot.name
        flag = f"{JEST_BY_PATH} " if spot.number in listing.by_path else ""
        if _is_arguments(spot):
            return f"{flag}@bk-dynamic:{name}@"
        return f'{flag}{spot.quote}"$${{bk_dynamic_{name}:?}}"{spot.quote}'

    script = filled(list(map(_with_go_launcher, commands)) if jobs > 1 else commands, text_for)
    if not any(map(_is_arguments, spots_in(commands))):
        return script
    return ["\n".join([f"bk_dynamic_fill <<'{_END}'", *script, _END]), 'eval "$${bk_dynamic_script:?}"']


def _with_go_launcher(command: str) -> str:
    for start in sorted({start for start in go_program_starts(command) if start is not None}, reverse=True):
        command = command[:start] + LAUNCHER + command[start:]
    return command


def _is_arguments(spot: Spot) -> bool:
    """Whether each name is a word here. Anywhere else, the quoted names are one text, for a second shell to read."""
    return spot.name in (FILES, FOLDERS) and not (spot.quote or spot.read_again)


def _packed(shards: Sequence[Lists], listing: Listing) -> str:
    """Return the job's opening script, encoded so that no name means anything to the agent, a plugin or a wrapper."""
    lines = [f"bk_dynamic_count={len(shards)}", "bk_dynamic_choose() { case $1 in"]
    for index, lists in enumerate(shards):
        own = {kind: names for kind, names in lists.items() if kind != PACKAGES}
        if listing.by_pattern:
            own[_PATTERNS] = as_patterns(lists[FILES])
        values = [f"bk_dynamic_{kind}={shlex.quote(shlex.join(names))}" for kind, names in own.items()]
        lines.append(f"{index}) {' '.join(values) or ':'} ;;")
    for_go = launcher_script([lists[PACKAGES] for lists in shards]) if PACKAGES in shards[0] else []
    return encoded(compressed([*lines, "esac; }", job_files()["runner.sh"], *for_go]))


def _from_variables(names: Sequence[str]) -> str:
    values = " ".join(f'"$${{{name}:?forward it to the container}}"' for name in names)
    return f'eval "$(printf %s {values} | {UNPACK})"; unset {" ".join(names)}'


def _finished(body: dict[str, Any], planned: PlannedStep, jobs: int) -> dict[str, Any]:
    body = (planned.body or {}) | body
    for field in body.keys() & {"label", "name"}:
        body[field] = re.sub(SHARD_PLACEHOLDER, lambda match: _IN_LABELS.get(match[1], "..."), str(body[field]))
    # Buildkite would show a step without a label by its first command, which is ours.
    return counted(body, jobs, planned.key)
