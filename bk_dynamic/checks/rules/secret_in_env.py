"""Values that agent v4 takes for secrets, for which it refuses the whole upload."""

import re

from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.documents import dig, place_of
from bk_dynamic.model.findings import Place
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.syntax.interpolation import InterpolationError, Reference, pieces

# The agent's default `redacted-vars`, and the shortest value that it looks at.
SECRET_NAME = re.compile(r"\w*_(PASSWORD|SECRET|TOKEN|(PRIVATE|SSH|ACCESS|SECRET|API)_KEY|CONNECTION_STRING)")
_SHORTEST = 6
_LEFT_TO_THE_JOB = re.compile(r"([$\\]\$(\w+|\{\w+(:?-)?\}))+")


def check(survey: Survey) -> None:
    for step in survey.steps:
        route = ("build", "env") if step.kind == "trigger" else ("env",)
        env = dig(step.body, ".".join(route))
        for name, value in env.items() if isinstance(env, dict) else ():
            if cause := _cause(name, as_text(value)):
                message = (
                    f"{cause}, so agent v4 refuses the upload; rename the variable, set it in the job or by `secrets`, "
                    "or give the planning step BUILDKITE_AGENT_PIPELINE_UPLOAD_ALLOW_SECRETS=true"
                )
                survey.findings.warn(_place(step, route, name, survey), "secret-in-env", message, name)


def _cause(name: str, value: str) -> str | None:
    """Say why the agent would take the variable for a secret, without repeating its value."""
    try:
        filled_in = [piece.name for piece in pieces(value) if isinstance(piece, Reference)]
    except InterpolationError:
        return None  # That is reported as such.
    if secret := next(filter(SECRET_NAME.fullmatch, filled_in), None):
        return f"{name} would hold the value of ${secret}"
    is_long = filled_in or len(value.replace("$$", "$").encode(errors="replace")) >= _SHORTEST
    if SECRET_NAME.fullmatch(name) and is_long and not _LEFT_TO_THE_JOB.fullmatch(value):
        return f"{name} is named like a secret and has its value in the pipeline"
    return None


def _place(step: Step, route: tuple[str, ...], name: str, survey: Survey) -> Place:
    """Where it is set, so that a variable of many steps is reported once."""
    project, raw = survey.project, step.written.raw
    for top in (raw, *project.documents.get(raw.file, ()), project.written):
        if isinstance(env := dig(top, ".".join(route)), dict) and name in env:
            return place_of(top, *route, name)
    return step.place
