"""The fields of a step: those that planning reads, and the names that Buildkite knows."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Env, Paths, Section, Text, Words

OUR_FIELDS = frozenset(
    "source_file_dependencies optional after working_dir device num_devices mirror_hardwares mirror "
    "reuse defer bisect deploys automatic_shard junit unless_changed unless_matched".split()
)
# Buildkite's other names for fields that a file, a preset, a rule or sharding may set too.
FIELD_ALIASES = {"agent_query_rules": "agents", "artifacts": "artifact_paths", "timeout": "timeout_in_minutes"}
BUILDKITE_FIELDS = frozenset(FIELD_ALIASES) | frozenset(
    "agents allow_dependency_failure allowed_teams artifact_paths async block blocked_state branches build cache "
    "cancel_on_build_failing checkout command commands concurrency concurrency_group concurrency_method "
    "continue_on_failure depends_on env fields group id identifier if if_changed image input key label manual "
    "matrix name notify parallelism plugins priority prompt retry script secrets signature skip soft_fail steps "
    "submit timeout_in_minutes trigger type wait waiter".split()
)
# Set at the top of a file, these are defaults for its command steps.
FILE_DEFAULTS = ("agents", "image", "secrets", "priority", "checkout", "cache")


class Dependency(Section):
    step: Text
    allow_failure: bool = False


class IfChanged(Section):
    include: Paths
    exclude: Paths = None


def _dependencies(value: Any) -> Any:
    return [item if isinstance(item, dict) else {"step": item} for item in as_list(value)]


class ListedEnv(dict[str, Any]):
    """A step's `env` that is written as a list, which the agent takes too. Unless we add to it, it is uploaded so."""

    def __init__(self, written: list[Any]) -> None:
        self.written = written
        for item in written:
            name, equals, value = str(item).partition("=")
            self.update(item if isinstance(item, dict) else {name: value} if equals else {})


def _env(value: Any) -> Any:
    return ListedEnv(value) if isinstance(value, list) else value


def _if_changed(value: Any) -> Any:
    return {"include": value} if isinstance(value, str | list) else value


def _shard_settings(value: Any) -> Any:
    return {} if value is True else None if value is False else value


def _mirrors(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: {} if fields is None else fields for name, fields in value.items()}
    return {} if value is None else value


class StepFields(Section):
    """A step, a group, a mirror or the top of a file. Fields that are not named here pass through."""

    model_config = ConfigDict(extra="ignore")

    key: Text | None = None
    id: Text | None = None
    identifier: Text | None = None
    label: Text | None = None
    name: Text | None = None
    command: Words | None = None
    commands: Words | None = None
    depends_on: Annotated[list[Dependency], BeforeValidator(_dependencies)] | None = None
    allow_dependency_failure: bool = False
    continue_on_failure: bool = False
    condition: Text | None = Field(default=None, alias="if")
    branches: Words | None = None
    env: Annotated[Env | None, BeforeValidator(_env)] = None
    if_changed: Annotated[IfChanged | None, BeforeValidator(_if_changed)] = Field(
        default=None, description="Buildkite's own field, read as more paths. Its `exclude` matches whole paths only."
    )
    source_file_dependencies: Paths = Field(
        default=None, description="The paths that select the step. If its group has paths too, both lists must match."
    )
    unless_changed: Paths = Field(default=None, description="Holds the step back if one of these paths changed.")
    unless_matched: Words | None = Field(
        default=None, description="Holds it back if the changed files select a step or group with one of these keys."
    )
    optional: bool = Field(default=False, description="`true` offers the step instead of running it.")
    reuse: bool = Field(default=True, description="`false` keeps a step or group from being reused.")
    defer: bool = Field(default=True, description="`false` keeps a step or group from being deferred.")
    bisect: bool = Field(default=True, description="`false` keeps a step or group out of probes.")
    deploys: bool = Field(default=False, description="`true` marks a step or group as a deploy.")
    after: Words | None = Field(
        default=None, description="Keys to wait for, if those steps run anyway. A lane's name stands for its steps."
    )
    working_dir: Text | None = Field(default=None, description="A folder to `cd` into first.")
    device: Text | None = Field(default=None, description="The preset to run on.")
    num_devices: int | None = Field(default=None, ge=0, description="How many devices the job takes.")
    mirror_hardwares: Text | None = Field(default=None, description="A preset's whole name, in place of those two.")
    mirror: Annotated[dict[str, dict[str, Any]] | None, BeforeValidator(_mirrors)] = Field(
        default=None, description="Copies of the step on other hardware."
    )
    junit: Words | None = Field(default=None, description="The step's JUnit reports.")
    automatic_shard: Annotated[ShardSettings | None, BeforeValidator(_shard_settings)] = Field(
        default=None, description="`true`, or settings, splits the step into parallel jobs."
    )
