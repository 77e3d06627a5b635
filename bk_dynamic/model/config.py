"""The config file, `.buildkite/dynamic.yml`.

Sections that most builds never use are held as written and validated by their own models when they are present.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.sections import Env, OpenSection, Paths, Section, Text, Words

DEFAULT_CONFIG = ".buildkite/dynamic.yml"
FilesOrMap = Annotated[Any, WithJsonSchema({"type": ["string", "array", "object"]})]
Variables = Annotated[list[Env], BeforeValidator(as_list), WithJsonSchema({"type": ["object", "array"]})]


class Rule(Section):
    condition: Text = Field(default="true", alias="if", description="In Buildkite's conditional language.")
    run: Literal["changed", "all", "none"] = Field(
        default="changed", description="none offers every step and starts none."
    )
    optional: bool = Field(default=False, description="Optional steps too.")
    groups: Words | None = Field(default=None, description="Only the groups with these labels; * is any text.")
    env: Env = Field(default={}, description="Overrides the config's env.")
    points: Literal["all", "lowest"] = Field(
        default="all", description="Sweeps: every value of each axis, or the lowest."
    )
    fail_fast: bool = Field(default=False, description="Sweeps: cancel the other jobs once one fails.")
    canary: bool = Field(default=False, description="Sweeps: one cheap job must pass before the others start.")


def _rules(value: Any) -> Any:
    return [{"if": rule} if isinstance(rule, str | bool) else rule for rule in as_list(value)]


class Lane(Section):
    files: Words = Field(default=[], description="Step files, folders or globs.")
    steps: list[Any] = Field(default=[], description="Steps written here, after those of the files.")
    sweep: Any = Field(default=None, description="Jobs expanded from a catalog, in place of files.")
    when: Annotated[list[Rule], BeforeValidator(_rules)] = Field(
        default=[], description="The first rule that holds wins."
    )
    exclusive: bool = Field(default=False, description="Fail if more than one rule holds.")
    unselected: Literal["drop", "block"] = "drop"
    undeclared: Literal["run", "skip"] = "run"


class HardwareRule(Section):
    match: dict[str, Any] = Field(
        default={}, description="Step fields and their values; null is absent, a list is any of."
    )
    condition: Text = Field(default="true", alias="if")
    use: Words = Field(description="A preset, or several to lay over one another.")


class Inference(Section):
    chips: dict[str, Text] = Field(description="Marker -> chip, the preferred one first.")
    count_prefix: str = Field(
        default="cards_", description="The marker that gives the number of devices, less the number."
    )
    variable: str | None = Field(default=None, description="Set to a chip, it moves the whole build there.")
    other_chips: dict[str, Text] = Field(
        default={}, description="Marker -> chip, for those that only the variable picks."
    )


class Hardware(Section):
    presets: FilesOrMap = Field(
        default=None, description="Files with a top-level mirror_hardwares map, or the map itself."
    )
    rules: list[HardwareRule] = []
    infer: Inference | None = None


class Preset(OpenSection):
    """Any other field is a Buildkite step field."""

    setup: Words = []
    working_dir: Text | None = None
    num_devices: int | None = Field(default=None, ge=0)
    price_per_minute: float | None = Field(default=None, ge=0)
    env: Env = {}


class MirrorDefaults(OpenSection):
    """Any other field is a default for that step field."""

    label: Text = "{{mirror}}: {{label}}"
    group: Text | None = None
    run_all: Paths = Field(default=None, description="Paths that run every mirror of this name that is not optional.")
    run_all_with_optional: Paths = Field(default=None, description="Paths that run the optional ones too.")


class ShardSettings(Section):
    target_minutes: float = Field(default=20, gt=0)
    max_shards: int = Field(default=8, ge=1, le=500)
    initial: int = Field(default=1, ge=1, le=500, description="Shards for a step that has no timings yet.")
    setup_minutes: float = Field(default=0, ge=0, description="Time that each job spends before its first command.")
    unknown_file_seconds: float | None = Field(default=None, ge=0, description="Default: the step's median file.")
    cut_files: bool = Field(default=True, description="False keeps every test file in one shard.")
    retry: Literal["all", "failed"] = Field(default="all", description="Which of its tests a retried job runs.")
    files: Words = Field(
        default=[], description="The test files that {{files}} and {{folders}} stand for, from the root."
    )
    junit: Words = Field(
        default=[], description="The JUnit reports that a step with placeholders learns its timings from."
    )

    @property
    def settings(self) -> dict[str, Any]:
        """Those that a step may set, with each time as a float, however it was written."""
        values = ((name, field, getattr(self, name)) for name, field in ShardSettings.model_fields.items())
        return {name: float(value) if field.annotation is float else value for name, field, value in values}


class Sharding(ShardSettings):
    automatic_shard: bool = Field(default=False, description="The default for every step.")
    timings: Words = Field(default=[], description="Committed timing files: ours, pytest-split's or JUnit XML.")


class Closing(Section):
    """Buildkite's fields for the closing step. Each replaces the planning step's, and `env` adds to it."""

    agents: dict[str, Any] | list[Text] | None = None
    image: Text | None = None
    env: Env = {}
    secrets: dict[str, Any] | list[Any] | None = None
    plugins: dict[str, Any] | list[Any] | None = Field(default=None, description="Those beside bk-dynamic itself.")
    cache: Any = None
    checkout: dict[str, Any] | None = None
    priority: int | None = None
    timeout_in_minutes: int | None = Field(default=None, ge=1)
    label: Text | None = None
    retry: dict[str, Any] | None = None
    command: Words = Field(default=[], description="If a command plans the build. Default: bk-dynamic close.")


class Limits(Section):
    jobs_per_upload: int = Field(default=500, ge=2)
    jobs_per_build: int = Field(default=4000, ge=1)
    uploads_per_build: int = Field(default=500, ge=1)
    jobs_per_matrix: int = Field(default=50, ge=1)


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
    registry: FilesOrMap = Field(
        default=None, description="Files with a source_file_dependencies map, or the map itself."
    )
    support: Words = Field(default=[], description="Files of steps that run only when a running step needs them.")
    aliases: dict[str, Text] = Field(default={}, description="Rewrites keys in depends_on.")
    outside_keys: Words = Field(default=[], description="Keys of steps that other jobs upload; * is any text.")
    always: Words = Field(default=[], description="Keys of steps that always run; * is any text.")
    run_all: Paths = Field(default=None, description="Paths that run the whole lane.")
    fallback: Paths = Field(default=None, description="Paths that run the whole lane if no other file selects a step.")
    skip_if_only: Paths = Field(default=None, description="A change of these paths alone runs nothing.")
    unwatched: Literal["ignore", "run_all"] = Field(
        default="ignore", description="run_all: a changed file that nothing watches runs the whole lane."
    )
    default_branch_base: Literal["last_green", "parent"] = "last_green"
    tag_and_schedule_base: Literal["none", "branch"] = Field(
        default="none", description="none runs the whole lane; branch compares as a push to the build's branch would."
    )
    if_changed_as: Literal["paths", "buildkite"] = Field(
        default="paths", description="buildkite matches whole paths only, and lets a skipped step satisfy depends_on."
    )
    env: Env = {}
    variables: Variables = Field(default=[], description="Replaced in steps as `env` is, but not added to their env.")
    step_rules: Any = Field(default=None, description="Rules that change the command steps which they match.")
    extra_fields: Words = Field(default=[], description="The project's own step fields; never uploaded.")
    container_paths: dict[str, Text] = Field(
        default={}, description="A folder in the job -> that folder in the repository."
    )
    hardware: Hardware = Field(default_factory=Hardware)
    mirrors: dict[str, Annotated[MirrorDefaults, BeforeValidator(lambda value: value or {})]] = {}
    sharding: Sharding = Field(default_factory=Sharding)
    closing: Closing | None = None
    limits: Limits = Field(default_factory=Limits)
    store: Annotated[str | None, AfterValidator(checked_store)] = Field(
        default=None, description="An s3://, gs:// or az:// URL, or a folder, for what builds remember."
    )
    reuse: Any = Field(default=None, description="Leave out what has passed on the same inputs.")
    defer: Any = Field(default=None, description="A budget for pull requests, and batches on the default branch.")
    bisect: bool | None = Field(default=None, description="Find the commit that broke a step. Default: with a batch.")
    priority: Any = Field(default=None, description="Rules that add up to each step's priority.")
    lint: Any = None
    audit: Any = None
