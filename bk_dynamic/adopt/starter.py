"""The config that `init` writes, and the steps for a repository that has none."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from bk_dynamic.model.config import Limits

STEPS_FILE = ".buildkite/steps.yml"
EXAMPLE_STEPS = """\
steps:
  - label: Tests
    key: tests
    command: pytest
    # source_file_dependencies: [src/, tests/]
"""
_AS_BUILDKITE = """\
# These three keep what Buildkite does with if_changed.
if_changed_as: buildkite       # a skipped step satisfies depends_on
default_branch_base: parent    # last_green also tests what a failed or cancelled build left untested
tag_and_schedule_base: branch  # none runs every step for a tag or a schedule
"""
_NEXT = """\
# Names for lists of paths, to use in a step's source_file_dependencies. A step that has none always runs.
# registry:
#   core: [src/core/, tests/core/]

# run_all: [pyproject.toml]          # a change here runs every step
# skip_if_only: [docs/, "**/*.md"]   # a change here alone runs nothing
"""


class Settings(NamedTuple):
    """What a pipeline needs of the config."""

    steps_file: str
    uses_if_changed: bool = False
    outside_keys: Sequence[str] = ()
    jobs_per_matrix: int = 0


def starter_config(settings: Settings) -> str:
    file = settings.steps_file
    file = file if file == STEPS_FILE else json.dumps(file, ensure_ascii=False)
    lanes = f"""\
# Paths start at the repository root. `bk-dynamic simulate --diff` shows what a change would run.
lanes:
  ready: {file}  # pull requests and branches
  merge: {file}  # the default branch and merge queues
  nightly:  # builds with either variable, which merge leaves out
    files: {file}
    when: build.env("NIGHTLY") == "1" || build.env("WEEKLY") == "1"
"""
    parts = [lanes]
    if settings.uses_if_changed:
        parts.append(_AS_BUILDKITE)
    if settings.outside_keys:
        parts.append(f"outside_keys: {json.dumps(list(settings.outside_keys))}  # other jobs upload these steps\n")
    if settings.jobs_per_matrix > Limits().jobs_per_matrix:
        parts.append(f"limits: {{jobs_per_matrix: {settings.jobs_per_matrix}}}\n")
    return "\n".join([*parts, _NEXT])
