"""Everything that a plan is made from."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from bk_dynamic.model.build import Build
from bk_dynamic.model.config import Config
from bk_dynamic.model.documents import Map, place_of
from bk_dynamic.model.findings import Finding, Place

if TYPE_CHECKING:
    from bk_dynamic.model.defer_config import Defer
    from bk_dynamic.model.evidence import Evidence
    from bk_dynamic.model.history import History
    from bk_dynamic.model.priority_config import Priority
    from bk_dynamic.model.reuse_config import Reuse
    from bk_dynamic.model.sweep_config import Sweep
    from bk_dynamic.model.timings import Timings


LINK_MODE, SUBMODULE_MODE = "120000", "160000"


class TreeEntry(NamedTuple):
    mode: str
    object: str  # git's id for the content.


class Tree(Protocol):
    """A read-only view of the repository's files, at one commit or on disk. Paths start at its root."""

    def read(self, path: str) -> bytes | None: ...

    def has(self, path: str) -> bool:
        """Whether a file or folder is there."""

    def files(self, folder: str = "") -> list[str]:
        """Every file below a folder, sorted."""

    def link_target(self, path: str) -> str:
        """The file behind a symbolic link, or the path itself."""

    def at(self, commit: str) -> "Tree":
        """The same repository at a commit. Nothing is read until it is asked for."""

    @property
    def tracked(self) -> list[str]:
        """The files that git knows."""

    @property
    def committed(self) -> list[str]:
        """What a job's checkout will have, even if this one is sparse. Checked-out submodules give their files."""

    @property
    def links(self) -> Mapping[str, str]:
        """Each symbolic link that git knows -> where it points, from the root."""

    @property
    def submodules(self) -> Collection[str]: ...


@dataclass(frozen=True)
class Project:
    """The config and the files that it names, parsed but not yet interpreted."""

    config: Config
    written: Map
    tree: Tree
    findings: Sequence[Finding]
    registry: Mapping[str, tuple[Any, Place]]
    presets: Mapping[str, tuple[Any, Place]]
    documents: Mapping[str, list[Any]]  # Of each step file.
    lane_files: Mapping[str, list[str]]
    support_files: list[str]
    sweeps: "Mapping[str, Sweep]"
    priority: "Priority | None"
    reuse: "Reuse | None"  # None if it is off.
    defer: "Defer | None"  # None if it is off.
    reuse_settings: "Reuse | None"  # Also if it is off, since deploys ignore the same variables.
    pipeline: Any  # .buildkite/pipeline.yml, whose keys are present in every build.
    shards: bool  # Whether any step, or a budget, may ask for timings.
    sources: Mapping[str, str]  # Each file read, and each link's target -> that file.

    def place(self, *path: str | int) -> Place:
        return place_of(self.written, *path)

    @property
    def bisects(self) -> bool:
        """Whether a new failure on the default branch is traced to its commit. A batch turns that on."""
        if self.config.bisect is None:
            return self.defer is not None and self.defer.batch is not None
        return self.config.bisect


class Commit(NamedTuple):
    sha: str
    date: str
    subject: str
    files: list[str]
    time: int = 0  # When it was committed, in seconds since the epoch.


class Push(NamedTuple):
    """A commit, taken as a push to a pull request."""

    commit: Commit  # Its files are all that the pull request has changed so far.
    listing: Mapping[str, TreeEntry]  # Each file that differs from where the pull request began.
    is_first: bool


class Changes(NamedTuple):
    files: Sequence[str] | None  # None is unknown, which is not empty.
    how: str  # How the base was found, or why the changes are unknown.
    base: str | None = None
    base_tree: Tree | None = None
    base_project: Project | None = None  # Read only when one of the project's sources changed.
    former_links: Collection[str] = ()  # Changed paths that were a symbolic link or a submodule at the base.
    unproven: Collection[str] = ()  # Keys of steps that Buildkite may have skipped in the base's green build.
    given: bool = False  # A variable named them or their base, so they may leave out what no build has tested.
    commit: str | None = None  # In a replay, the commit that made them.


NOT_GATHERED = Changes(None, "they were not looked for")


Missed = Literal["paths", "reuse", "budget"]


class Miss(NamedTuple):
    """A commit that broke a step, though its pull request would not have run that."""

    why: Missed
    commit: str
    files: Sequence[str]

    @property
    def selects(self) -> bool:
        """Whether its files now select the step. Otherwise they only raise its rank under a budget."""
        return self.why != "budget"


class Request(NamedTuple):
    """What the caller asks for beyond the build itself."""

    lanes: Sequence[str] = ()
    only: Sequence[str] = ()


def only_keys(values: Sequence[str]) -> list[str]:
    """The keys in --only, separated by commas or spaces, or as a JSON list. Those of our own steps are left out."""
    keys = dict.fromkeys(key for value in values for key in re.findall(r"""[^\s,\[\]"']+""", value))
    return [key for key in keys if not re.fullmatch(r"bk-dynamic-(close(-.+)?|probe|offer-.+|wait-.+)", key)]


class Planner(NamedTuple):
    """The planning job, which the closing step is modelled on."""

    plugins: Sequence[Any] = ()  # With our own already set to close; empty when we run as a command.
    queue: str = ""
    step_env: Mapping[str, str] = {}  # Trace context for every command step.


class Inputs(NamedTuple):
    project: Project
    build: Build
    changes: Mapping[str, Changes]  # By lane.
    request: Request = Request()
    timings: "Timings | None" = None
    planner: Planner = Planner()
    warnings: Sequence[Finding] = ()  # What could not be gathered.
    history: "History | None" = None  # None if nothing in the build depends on earlier ones.
    evidence: "Evidence | None" = None  # Under `defer`. None if nothing may be deferred, for want of a store.
    misses: Mapping[str, Sequence[Miss]] = {}  # By the step's key in its file.

    def changes_of(self, lane: str) -> Changes:
        return self.changes.get(lane, NOT_GATHERED)
