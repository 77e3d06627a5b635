"""`$X` where `$$X` was meant: the agent replaces `$X` at upload, with the planning job's value."""

import re

from bk_dynamic.checks.rules.secret_in_env import SECRET_NAME
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import as_list, place_of
from bk_dynamic.syntax.interpolation import Reference, pieces

_OF_THE_JOB = re.compile(
    r"HOME|PWD|PATH|HOSTNAME|RANDOM|PIPESTATUS|(PYTHON|LD_LIBRARY_)PATH|CUDA_VISIBLE_DEVICES"
    r"|BUILDKITE_(PARALLEL_JOB\w*|JOB_ID|RETRY_COUNT|STEP_\w+|LABEL|AGENT_\w+|BUILD_CHECKOUT_PATH)"
)
_ASSIGNED = re.compile(r"(?<![\w$-])([A-Za-z_]\w*)\+?=|\bfor +(\w+) +in\b|\bread +(?:-\w+ +)*(\w+)")


def check(survey: Survey) -> None:
    for step in survey.steps:
        raw, script = step.written.raw, "\n".join((*step.setup, *step.commands))
        # In `--build-arg X=$X` the job sets nothing, so a name's own value does not count.
        without_copies = re.sub(r"""(\w+)=["']?\$\{?\1\b\}?["']?(?!\S)""", "", script)
        own = {name for groups in _ASSIGNED.findall(without_copies) for name in groups}
        own |= {
            *step.body.get("env", ()),
            *(name for each in as_list(step.body.get("secrets")) for name in _names(each)),
        }
        # Step rules may have added commands, so those that were written are not found by their position.
        replaced = {piece.name for text in step.commands for piece in pieces(text) if isinstance(piece, Reference)}
        early = sorted(
            name for name in replaced if name in own or _OF_THE_JOB.fullmatch(name) or SECRET_NAME.fullmatch(name)
        )
        for index, command in enumerate(step.written.commands):
            for name in (name for name in early if re.search(rf"\$\{{?{name}\b", re.sub(r"[$\\]\$", "", command))):
                message = f"${name} is replaced at upload, before the job has its own value; write $${name}"
                place = place_of(raw, "commands" if "commands" in raw else "command", index)
                survey.findings.warn(place, "early-variable", message, name)


def _names(secret: object) -> list[str]:
    return list(secret) if isinstance(secret, dict) else [str(secret)]
