"""Fields that Buildkite would refuse at upload."""

import re
from collections.abc import Iterator
from typing import Any

from bk_dynamic.checks.outline import Outline
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model import limits
from bk_dynamic.model.documents import as_list, dig, place_of
from bk_dynamic.model.keys import is_valid_key
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step, count_jobs, matrix_dimensions


def check(survey: Survey, outline: Outline) -> None:
    for item in outline.items:
        for field in item.raw.keys() & {"key", "id", "identifier"}:
            # The schema lets these through for the sake of `${...}` and `{{matrix.os}}`, but the server does not.
            if re.search("[.,]", re.sub(r"\{[^{}]*\}", "", key := as_text(item.raw[field]))) and is_valid_key(key):
                message = f'Buildkite refuses the key "{key}"; use letters, digits, -, _ or :, with no dot or comma'
                survey.findings.error(place_of(item.raw, field), "bad-key", message)
    for step in survey.steps:
        for field, message in _pairs(step.body):
            survey.findings.error(place_of(step.written.raw, field), "refused", message)
        for field, message in _sizes(step, survey.project.config.limits.jobs_per_matrix):
            survey.findings.error(place_of(step.written.raw, field), "limit", message)


def _pairs(body: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if body.get("if") and body.get("branches"):
        yield "branches", "Buildkite takes `if` or `branches`, not both; move the branches into the `if`"
    if body.get("matrix") and body.get("parallelism"):
        yield "parallelism", "Buildkite takes `matrix` or `parallelism`, not both; remove one"
    if ("concurrency" in body) != ("concurrency_group" in body):
        yield "concurrency", "`concurrency` and `concurrency_group` go together; add the other"


def _sizes(step: Step, jobs_per_matrix: int) -> Iterator[tuple[str, str]]:
    body = step.body
    if any(
        isinstance(limit := dig(rule, "limit"), int) and limit > 10 for rule in as_list(dig(body, "retry.automatic"))
    ):
        yield "retry", "Buildkite retries a job at most 10 times; lower the limit"
    values = {"commands": "\n".join(step.commands)} | {
        f"variable {k}": as_text(v) for k, v in body.get("env", {}).items()
    }
    for name, value in values.items():
        if len(value.encode(errors="replace")) >= limits.VARIABLE_CHARACTERS:
            yield "commands", f"the step's {name} would pass Linux's 128 KiB for one variable; move it into a file"
    if matrix := body.get("matrix"):
        dimensions = matrix_dimensions(matrix)
        sizes = {
            "dimensions": (len(dimensions), 6),
            "values in one dimension": (max(map(len, dimensions.values()), default=0), 25),
            "adjustments": (len(as_list(dig(matrix, "adjustments"))), 12),
        }
        for what, (size, most) in sizes.items():
            if size > most:
                yield "matrix", f"the matrix has {size} {what}, and Buildkite allows {most}; split the step"
        if (jobs := count_jobs(body)) > jobs_per_matrix:
            fix = "split the step, or raise `limits.jobs_per_matrix` if Buildkite has raised yours"
            yield "matrix", f"the matrix has {jobs} jobs, and Buildkite allows {jobs_per_matrix}; {fix}"
