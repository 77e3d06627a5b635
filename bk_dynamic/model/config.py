"""The config file, `.buildkite/dynamic.yml`.

Sections that most builds never use are held as written and validated by their own models when they are present.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Env, Paths, Section, Text, Words

DEFAULT_CONFIG = ".buildkite/dynamic.yml"
FilesOrMap = Annotated[Any, WithJsonSchema({"type": ["string", "array", "object"]})]
Variables = Annotated[list[Env], BeforeValidator(as_list), WithJsonSchema({"type": ["object", "array"]})]


class Rule(Section):
    condition: Text = Field("true", alias="if", description="In Buildkite's conditional language.")
    run: Literal["changed", "all", "none"] = Field("changed", description="none offers every step and starts none.")
    optional: bool = Field(False, description="Optional steps too.")
    groups: Words | None = Field(None, description="Only the groups with these labels; * is any text.")
    env: Env = Field({}, description="Overrides the config's env.")
    points: Literal["all", "lowest"] = Field("all", description="Sweeps: every value of each axis, or the lowest.")
    fail_fast: bool = Field(False, description="Sweeps: cancel the other jobs once one fails.")
    canary: bool = Field(False, description="Sweeps: one cheap job must pass before the others start.")


def _rules(value: Any) -> Any:
    return [{"if": rule} if isinstance(rule, str | bool) else rule for rule in as_list(value)]


class Lane(Section):
    files: Words = Field([], description="Step files, folders or globs.")
    steps: list[Any] = Field([], description="Steps written here, after those of the files.")
    sweep: Any = Field(None, description="Jobs expanded from a catalog, in place of files.")
    when: Annotated[list[Rule], BeforeValidator(_rules)] = Field([], description="The first rule that holds wins.")
    exclusive: bool = Field(False, description="Fail if more than one rule holds.")
    unselected: Literal["drop", "block"] = "drop"
    undeclared: Literal["run", "skip"] = "run"


class HardwareRule(Section):
    match: dict[str, Any] = Field({}, description="Step fields and their values; null is absent, a list is any of.")
    condition: Text = Field("true", alias="if")
    use: Words = Field(description="A preset, or several to lay over one another.")


class Inference(Section):
    chips: dict[str, Text] = Field(description="Marker -> chip, the preferred one first.")
    count_prefix: str = Field("cards_", description="The marker that gives the number of devices, less the number.")
    variable: str | None = Field(None, description="Set to a chip, it moves the whole build there.")
    other_chips: dict[str, Text] = Field({}, description="Marker -> chip, for those that only the variable picks.")


class Hardware(Section):
    presets: FilesOrMap = Field(None, description="Files with a top-level mirror_hardwares map, or the map itself.")
    rules: list[HardwareRule] = []
    infer: Inference | None = None


class Preset(Section):
    """Any other field is a Buildkite step field."""

    model_config = ConfigDict(extra="allow")
    setup: Words = []
    working_dir: Text | None = None
    num_devices: int | None = Field(None, ge=0)
    price_per_minute: float | None = Field(None, ge=0)
    env: Env = {}


class MirrorDefaults(Section):
    """Any other field is a default for that step field."""

    model_config = ConfigDict(extra="allow")
    label: Text = "{{mirror}}: {{label}}"
    group: Text | None = None
    run_all: Paths = Field(None, description="Paths that run every mirror of this name that is not optional.")
    run_all_with_optional: Paths = Field(None, description="Paths that run the optional ones too.")


class ShardSettings(Section):
    target_minutes: float = Field(20, gt=0)
    max_shards: int = Field(8, ge=1, le=500)
    initial: int = Field(1, ge=1, le=500, description="Shards for a step that has no timings yet.")
    setup_minutes: float = Field(0, ge=0, description="Time that each job spends before its first command.")
    unknown_file_seconds: float | None = Field(None, ge=0, description="Default: the step's median file.")
    cut_files: bool = Field(True, description="False keeps every test file in one shard.")
    retry: Literal["all", "failed"] = Field("all", description="Which of its tests a retried job runs.")
    files: Words = Field([], description="The test files that {{files}} and {{folders}} stand for, from the root.")
    junit: Words = Field([], description="The JUnit reports that a step with placeholders learns its timings from.")


class Sharding(ShardSettings):
    automatic_shard: bool = Field(False, description="The default for every step.")
    timings: Words = Field([], description="Committed timing files: ours, pytest-split's or JUnit XML.")


class Closing(Section):
    """Buildkite's fields for the closing step. Each replaces the planning step's, and `env` adds to it."""

    agents: dict[str, Any] | list[Text] | None = None
    image: Text | None = None
    env: Env = {}
    secrets: dict[str, Any] | list[Any] | None = None
    plugins: dict[str, Any] | list[Any] | None = Field(None, description="Those beside bk-dynamic itself.")
    cache: Any = None
    checkout: dict[str, Any] | None = None
    priority: int | None = None
    timeout_in_minutes: int | None = Field(None, ge=1)
    label: Text | None = None
    retry: dict[str, Any] | None = None
    command: Words = Field([], description="If a command plans the build. Default: bk-dynamic close.")


class Limits(Section):
    jobs_per_upload: int = Field(500, ge=2)
    jobs_per_build: int = Field(4000, ge=1)
    uploads_per_build: int = Field(500, ge=1)
    jobs_per_matrix: int = Field(50, ge=1)


def _lane(value: Any) -> Any:
    return {"files": value} if isinstance(value, str | list) else value


def checked_store(location: str | None) -> str | None:
    if location is not None and not location.strip():
        raise ValueError("it is empty; name a bucket or a folder, or remove the line")
    if location and re.match(r"\w+:", location) and not re.match(r"(s3|gs|az)://[^/]", location):
        raise ValueError("expected s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or a folder")
    return location


class Config(Section):
    lanes: dict[str, Annotated[Lane, BeforeValidator(_lane)]] = Field(min_length=1)
    registry: FilesOrMap = Field(None, description="Files with a source_file_dependencies map, or the map itself.")
    support: Words = Field([], description="Files of steps that run only when a running step needs them.")
    aliases: dict[str, Text] = Field({}, description="Rewrites keys in depends_on.")
    outside_keys: Words = Field([], description="Keys of steps that other jobs upload; * is any text.")
    always: Words = Field([], description="Keys of steps that always run; * is any text.")
    run_all: Paths = Field(None, description="Paths that run the whole lane.")
    fallback: Paths = Field(None, description="Paths that run the whole lane if no other file selects a step.")
    skip_if_only: Paths = Field(None, description="A change of these paths alone runs nothing.")
    default_branch_base: Literal["last_green", "parent"] = "last_green"
    tag_and_schedule_base: Literal["none", "branch"] = Field(
        "none", description="none runs the whole lane; branch compares as a push to the build's branch would."
    )
    if_changed_as: Literal["paths", "buildkite"] = Field(
        "paths", description="buildkite matches whole paths only, and lets a skipped step satisfy depends_on."
    )
    env: Env = {}
    variables: Variables = Field([], description="Replaced in steps as `env` is, but not added to their env.")
    step_rules: Any = Field(None, description="Rules that change the command steps which they match.")
    extra_fields: Words = Field([], description="The project's own step fields; never uploaded.")
    container_paths: dict[str, Text] = Field({}, description="A folder in the job -> that folder in the repository.")
    hardware: Hardware = Field(default_factory=Hardware.model_construct)
    mirrors: dict[str, Annotated[MirrorDefaults, BeforeValidator(lambda value: value or {})]] = {}
    sharding: Sharding = Field(default_factory=Sharding.model_construct)
    closing: Closing | None = None
    limits: Limits = Field(default_factory=Limits.model_construct)
    store: Annotated[str | None, AfterValidator(checked_store)] = Field(
        None, description="An s3://, gs:// or az:// URL, or a folder, for what builds remember."
    )
    reuse: Any = Field(None, description="Leave out what has passed on the same inputs.")
    priority: Any = Field(None, description="Rules that add up to each step's priority.")
    lint: Any = None
    audit: Any = None
