"""The variables of a build that does not exist."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.external.git import Git
from bk_dynamic.external.processes import ProcessError
from bk_dynamic.model.build import Build


class Scenario(NamedTuple):
    event: str | None = None  # pr, push, schedule, queue or tag.
    branch: str | None = None
    labels: Sequence[str] = ()
    env: Mapping[str, str] = {}
    target: str | None = None


def simulated_build(git: Git, scenario: Scenario) -> Build:
    """A branch alone describes a push to it, and nothing at all a pull request into the default branch."""
    try:
        default, current = git.default_branch(), git.branch()
    except ProcessError:
        default, current = "main", None
    default = scenario.env.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH", default)
    target = scenario.target or default
    event = scenario.event or ("push" if scenario.branch and not (scenario.labels or scenario.target) else "pr")
    values = {"PIPELINE_DEFAULT_BRANCH": default, "PULL_REQUEST": "false", "SOURCE": "webhook", "BRANCH": default}
    if event == "pr":
        values |= {
            "PULL_REQUEST": "1",
            "PULL_REQUEST_BASE_BRANCH": target,
            "PULL_REQUEST_LABELS": ",".join(scenario.labels),
        }
        values["BRANCH"] = current if current and current != default else "my-change"
        values["REPO"] = values["PULL_REQUEST_REPO"] = git.root
    elif event == "queue":
        values |= {"BRANCH": f"gh-readonly-queue/{target}/pr-1", "MERGE_QUEUE_BASE_BRANCH": target}
    elif event == "tag":
        values["BRANCH"] = values["TAG"] = scenario.branch or "v1.0.0"
    elif event == "schedule":
        values["SOURCE"] = "schedule"
    values["BRANCH"] = scenario.branch or values["BRANCH"]
    return Build({f"BUILDKITE_{name}": value for name, value in values.items()} | dict(scenario.env))


def with_message(build: Build, git: Git, commit: str | None) -> Build:
    if commit is None or "BUILDKITE_MESSAGE" in build.env:
        return build
    return Build({**build.env, "BUILDKITE_MESSAGE": git.message(commit)})
