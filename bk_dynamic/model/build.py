"""The build being planned, read from Buildkite's variables. `simulate` makes up the same variables."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

CATCH_UP = "catch-up"
_TRACE_CONTEXT = ("TRACEPARENT", "TRACESTATE", "BAGGAGE")
# A probe of a bisection has these: 1, and the lane and the source of the build that failed.
PROBE, PROBE_LANE, PROBE_SOURCE = "BK_DYNAMIC_PROBE", "BK_DYNAMIC_PROBE_LANE", "BK_DYNAMIC_PROBE_SOURCE"


class ServerEnv(NamedTuple):
    """The variables that Buildkite itself holds for a build. The agent and its hooks add others to a job."""

    values: Mapping[str, str] | None  # None if the agent does not say.
    doubtful: Collection[str] = ()  # Names that may be the planning step's own, and not the build's.


class Build:
    def __init__(self, env: Mapping[str, str], server: "ServerEnv | None" = None) -> None:
        """`env` is the planning job's. Without `server`, Buildkite is taken to know all of it."""
        self.env = env
        self.server = server or ServerEnv(env)
        self.branch = self.get("BRANCH")
        self.default_branch = self.get("PIPELINE_DEFAULT_BRANCH") or "main"
        self.is_pull_request = self.get("PULL_REQUEST") not in ("", "false")
        self.labels = [label.strip() for label in self.get("PULL_REQUEST_LABELS").split(",") if label.strip()]

    def get(self, name: str) -> str:
        """The variable BUILDKITE_<name>, or empty text."""
        return self.env.get(f"BUILDKITE_{name}", "")

    @property
    def in_merge_queue(self) -> bool:
        if self.get("MERGE_QUEUE_BASE_COMMIT") or self.get("MERGE_QUEUE_BASE_BRANCH"):
            return True
        return not self.is_pull_request and self.branch.startswith("gh-readonly-queue/")

    @property
    def on_default_branch(self) -> bool:
        """Never true of a pull request, whose branch in a fork can have any name."""
        return self.branch == self.default_branch and not (self.is_pull_request or self.get("TAG"))

    @property
    def defer_switch(self) -> str:
        return self.env.get("BK_DYNAMIC_DEFER", "").strip().lower()

    @property
    def catches_up(self) -> bool:
        """Whether it is to run all that the default branch owes. It is then planned as a push, whatever started it."""
        return self.defer_switch == CATCH_UP and self.on_default_branch

    @property
    def is_of_a_branch(self) -> bool:
        """Whether it builds a branch as it stands, and no pull request, merge queue or tag."""
        return not (self.awaits_merge or self.get("TAG"))

    @property
    def is_probe(self) -> bool:
        return self.env.get(PROBE) == "1"

    @property
    def is_triggered(self) -> bool:
        return self.get("SOURCE") == "trigger_job" or bool(self.get("TRIGGERED_FROM_BUILD_ID"))

    @property
    def number(self) -> int:
        """0 if it has none."""
        number = self.get("BUILD_NUMBER")
        return int(number) if number.isdecimal() and len(number) < 20 else 0

    def own_variables(self, ignored: Collection[str] = ()) -> dict[str, str]:
        """Return the variables that the build was started with, less Buildkite's, ours and those of tracing."""
        return {
            name: value
            for name, value in (self.server.values or {}).items()
            if not (name.startswith(("BUILDKITE_", "BK_DYNAMIC_")) or name in _TRACE_CONTEXT or name in ignored)
        }

    @property
    def awaits_merge(self) -> bool:
        return self.is_pull_request or self.in_merge_queue

    @property
    def from_fork(self) -> bool | None:
        theirs, ours = self.get("PULL_REQUEST_REPO"), self.get("REPO")
        return _repository(theirs) != _repository(ours) if theirs and ours else None

    @property
    def event(self) -> str:
        """pull_request, queue, tag, schedule, push, or manual for a build started by hand or through the API."""
        if self.in_merge_queue:
            return "queue"
        if self.is_pull_request:
            return "pull_request"
        if self.get("TAG"):
            return "tag"
        if self.catches_up:
            return "push"
        return {"schedule": "schedule", "webhook": "push", "": "push"}.get(self.get("SOURCE"), "manual")

    @property
    def why_no_base(self) -> str | None:
        """Some builds stand for no change at all."""
        return {"tag": "a tag has no base", "schedule": "a scheduled build has no base"}.get(self.event)

    def describe(self) -> str:
        if self.event == "pull_request":
            labels = f" labelled {', '.join(self.labels)}" if self.labels else ""
            return f"a pull request into {self.get('PULL_REQUEST_BASE_BRANCH') or self.default_branch}{labels}"
        kinds = {"queue": "a merge queue build of", "tag": "the tag", "schedule": "a scheduled build of"}
        return f"{kinds.get(self.event, 'a build of')} {self.branch}"


def _repository(url: str) -> list[str]:
    return re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:]
