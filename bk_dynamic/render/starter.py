"""The files that `init` writes."""

import json

from bk_dynamic import __version__

STEPS_FILE = ".buildkite/steps.yml"
EXAMPLE_STEPS = """\
steps:
  - label: Tests
    key: tests
    command: pytest
    # source_file_dependencies: [src/, tests/]
"""


def starter_config() -> str:
    return f"""\
# Paths start at the repository root. `bk-dynamic simulate --diff` shows what a change would run.
lanes:
  ready: {STEPS_FILE}  # pull requests and branches
  merge: {STEPS_FILE}  # the default branch and merge queues

# Names for lists of paths, to use in a step's source_file_dependencies. A step that has none always runs.
# registry:
#   core: [src/core/, tests/core/]

# run_all: [pyproject.toml]          # a change here runs every step
# skip_if_only: [docs/, "**/*.md"]   # a change here alone runs nothing
"""


def starter_pipeline(config: str | None) -> str:
    options = json.dumps({"config": config}) if config else "{}"
    return f"""\
steps:
  - label: ":pipeline: Plan"
    command: "true"
    plugins:
      - OWNER/bk-dynamic#v{__version__}: {options}
"""
