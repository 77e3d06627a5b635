"""The shell text that a step's jobs run, and the script files that it may lead to."""

import re
import shlex
from collections.abc import Mapping
from itertools import islice, product
from typing import NamedTuple

from bk_dynamic.model.documents import as_list, dig
from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.plugins import option_values
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step, matrix_dimensions
from bk_dynamic.stages.resolve.script import SLOT, script_of

_NOT_SHELL = tuple(
    f".{ending}"
    for ending in "py pyi md rst txt json jsonl yml yaml toml lock csv xml html css svg png jpg go mod sum rs java rb "
    "js jsx mjs cjs ts tsx c cc cpp cu cuh h hpp".split()
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MATRIX_VALUE = re.compile(r"\{\{ *matrix\.?([\w.-]*) *\}\}")
_MOST_MATRIX_JOBS = 200
_PLAIN_ECHO = re.compile(r"""echo "[^"$`\\]*"|echo '[^']*'""")

Env = tuple[tuple[str, str], ...]  # Names and values, in a form that can be a cache's key.


class JobText(NamedTuple):
    """Shell text as it is uploaded, with the step's variables."""

    script: str
    env: Env


def job_texts(step: Step) -> list[JobText]:
    """The step's commands, and those of its preset's wrapper and its plugins, once for each job of a matrix."""
    wrapper = [as_text(line).replace(SLOT, ":") for line in as_list(step.body.get("commands"))]
    env = tuple([(name, as_text(value)) for name, value in step.body.get("env", {}).items()])
    # Step rules often put a heading before each command, and to read those would double the work.
    own = [line for line in script_of(step) if not _PLAIN_ECHO.fullmatch(line)]
    texts = [JobText("\n".join(lines), env) for lines in (own, wrapper, _plugin_commands(step)) if lines]
    if not step.body.get("matrix"):
        return texts
    return [_filled(text, values) for values in _matrix_jobs(step.body["matrix"]) for text in texts]


def may_be_shell(path: str) -> bool:
    """Whether a file's name allows that it is a shell script."""
    return not path.endswith(_NOT_SHELL + MAKEFILES) and (path.endswith("sh") or "Dockerfile" not in path)


def script_text(tree: Tree, path: str) -> str | None:
    """A script's text, or None if the file is missing or cannot be a shell script."""
    data = tree.read(path) if may_be_shell(path) else None
    return None if data is None or b"\0" in data else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _plugin_commands(step: Step) -> list[str]:
    """The `command` of each plugin that has one, as Docker's does: a line of shell, or a list of words."""
    commands = (list(map(as_text, as_list(each))) for each in option_values(step.body.get("plugins"), "command"))
    lines = (words[0] if len(words) == 1 else shlex.join(words) for words in commands if words)
    return [line for line in lines if SLOT not in line]


def _matrix_jobs(matrix: object) -> list[Mapping[str, object]]:
    """Each job's values. Past the limit, one job without values stands for the rest."""
    dimensions = matrix_dimensions(matrix)
    combinations = islice(product(*dimensions.values()), _MOST_MATRIX_JOBS)
    jobs: list[Mapping[str, object]] = [dict(zip(dimensions, values, strict=True)) for values in combinations]
    if len(jobs) in (0, _MOST_MATRIX_JOBS):
        jobs.append({})
    for adjustment in as_list(dig(matrix, "adjustments")):
        chosen = dig(adjustment, "with")
        jobs += [chosen] if isinstance(chosen, dict) else [{"": value} for value in as_list(chosen)]
    return jobs


def _filled(text: JobText, values: Mapping[str, object]) -> JobText:
    def fill(written: str) -> str:
        return _MATRIX_VALUE.sub(lambda match: as_text(values.get(match[1], match[0])), written)

    return JobText(fill(text.script), tuple((name, fill(value)) for name, value in text.env))
