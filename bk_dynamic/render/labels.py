"""A step's label as Buildkite's own pages would show it, as far as we can."""

import re
from typing import Any

from bk_dynamic.model.plan import PlannedStep
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import matrix_dimensions

_EMOJI = re.compile(r"(?<![\w:]):[\w+-]+:(?::[\w+-]+:)*(?!:)")
_MATRIX = re.compile(r"\{\{ *matrix(?:\.([\w-]+))? *\}\}")
_JOB_NUMBER = re.compile(r" *\(%[nN](?:/| of )%t\)| *%[nN](?:(?:/| of )%t)?(?![A-Za-z])")
_MOST_VALUES = 3


def label_of(step: PlannedStep) -> str:
    return plain_label(step.label, (step.body or {}).get("matrix"))


def plain_label(label: str, matrix: Any = None) -> str:
    """Drop the codes of emoji and of job numbers, and put a matrix's values, or else a `*`, for its placeholders."""
    if ":" not in label and "{{" not in label and "%" not in label:
        return label
    dimensions = matrix_dimensions(matrix)

    def values(placeholder: re.Match[str]) -> str:
        listed = [as_text(value) for value in dimensions.get(placeholder[1] or "", ())]
        return "|".join(listed) if 0 < len(listed) <= _MOST_VALUES else "*"

    plain = _MATRIX.sub(values, _JOB_NUMBER.sub("", _EMOJI.sub("", label)))
    return " ".join(plain.split()) or " ".join(label.replace(":", " ").split())  # Some labels are an emoji alone.
