"""Each step's own files. Commands are read as shell only when they are asked about, since that is slow."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entries, without
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex, Hit
from bk_dynamic.stages.own_files.mentions import Mentions, StepsByMention, name_of
from bk_dynamic.stages.own_files.scripts import MAKEFILES, job_texts
from bk_dynamic.stages.watchers import Watchers

if TYPE_CHECKING:
    from bk_dynamic.stages.own_files.reading import Reader, Reading, Use

_UPLOADS = re.compile(r"\b(pipeline|bk[-_]dynamic)\W+upload\b")
_UPLOADING_PLUGINS = ("bk-dynamic", "monorepo-diff")
_PROGRAMS = (".py", ".rb", ".js", ".mjs", ".cjs", ".ts", ".go", *MAKEFILES)


class OwnFiles:
    """Finds steps' own files. It remembers what it has read, so keep one for all the steps of a plan."""

    def __init__(self, project: Project, build: Build) -> None:
        self._project, self._build = project, build
        self.mentions = Mentions(project.tree, build.env)
        self.uploads_steps = cache(self._uploads_steps)
        self._program_uploads = cache(lambda path: _uploads((project.tree.read(path) or b"").decode(errors="replace")))
        self._read = cache(lambda job: self._reader.read(job))  # Steps may share a text.
        self._by_step: dict[Step, list[Reading]] = {}
        self._programs_like = cache(lambda pattern: fnmatch.filter(self._programs, pattern))

    def uses(self, step: Step) -> "list[Use]":
        return [use for reading in self._readings(step) for use in reading.uses]

    def of(self, step: Step) -> Entries:
        """The step's own files, less what its lists exclude. A step without paths has none.

        These are inputs of its pass. They cover all that `first` can find, and a step with `if_changed` has them too.
        """
        return without(self.used_by(step), step.excluded) if step.paths else ()

    def used_by(self, step: Step) -> Entries:
        """The files that its commands use, whether or not it watches them."""
        return (*step.runner_files, *(use.entry for use in self.uses(step)))

    def first(self, step: Step, changed: FileIndex) -> Hit | None:
        """A changed file that is the step's own. Its entry's `written` says why."""
        if hit := changed.first(without(step.runner_files, step.excluded)):
            return hit._replace(entry=hit.entry._replace(written="is among its runner's `files`"))
        for use in self.uses(step):
            [entry] = without((use.entry,), step.excluded)
            for name in changed.matching(entry):
                if use.filtered_by is None or self._reader.may_take_a_test(use.filtered_by, name):
                    return changed.hit(name, entry)
        return None

    def _uploads_steps(self, step: Step) -> bool:
        """Whether it adds steps to the build: by a command, a script or program that one names, or a plugin."""
        if any(plugin_name(plugin) in _UPLOADING_PLUGINS for plugin in plugin_list(step.body.get("plugins"))):
            return True
        if step not in self._by_step and not self._mentions_an_upload(step):
            return False
        texts = (text for reading in self._readings(step) for text in reading.texts)
        programs = (use.entry.pattern for use in self.uses(step) if _is_program(use.entry.pattern))
        return any(map(_uploads, texts)) or any(map(self._program_uploads, programs))

    def _mentions_an_upload(self, step: Step) -> bool:
        """A quick test by names, which spares most steps the shell reader."""
        mentioned = self.mentions.of(step)
        if "upload" in mentioned.names or "*" in mentioned.patterns:
            return True
        names = filter(_is_program, mentioned.names.union(*map(self._programs_like, mentioned.patterns)))
        return any(self._program_uploads(path) for name in names for path in self._programs.get(name, ()))

    @cached_property
    def _programs(self) -> dict[str, list[str]]:
        """The repository's programs, by the names that steps would mention."""
        programs: dict[str, list[str]] = {}
        for path in filter(_is_program, self._project.tree.committed):
            programs.setdefault(name_of(path), []).append(path)
        return programs

    def _readings(self, step: Step) -> "list[Reading]":
        if step not in self._by_step:
            self._by_step[step] = list(map(self._read, job_texts(step)))
        return self._by_step[step]

    @cached_property
    def _reader(self) -> "Reader":
        from bk_dynamic.stages.own_files.reading import Reader

        return Reader(self._project, self._build)


class Owners:
    """Finds the steps that own some changed files, and reads the commands of as few steps as it can."""

    def __init__(self, steps: Iterable[Step], own_files: OwnFiles) -> None:
        self._own_files = own_files
        self._steps = [step for step in steps if step.watches_own_files]
        self._watchers = Watchers()
        for step in self._steps:
            self._watchers.add(step, step.runner_files)

    def of(self, changed: FileIndex, wanted: Callable[[Step], bool]) -> dict[Step, Hit]:
        """Each wanted step that owns a changed file, with that file."""
        candidates = filter(wanted, self._candidates(changed, wanted))
        hits = ((step, self._own_files.first(step, changed)) for step in candidates)
        return {step: hit for step, hit in hits if hit}

    def owned(self, files: FileIndex) -> set[str]:
        """The files that some step owns, under their real names."""
        candidates = self._candidates(files, lambda step: True)
        return files.real(files.union(entry for step in candidates for entry in self._own_files.of(step)))

    def _candidates(self, changed: FileIndex, wanted: Callable[[Step], bool]) -> set[Step]:
        if not (changed.files and self._steps):
            return set()
        for step in self._unread.take(None if changed.closed else changed.files, wanted):
            self._watchers.add(step, self._own_files.used_by(step))
        return self._watchers.of(changed)

    @cached_property
    def _unread(self) -> StepsByMention:
        return StepsByMention(self._steps, self._own_files.mentions)


def _is_program(path: str) -> bool:
    """Whether a file is in a language other than shell, and no test."""
    return path.endswith(_PROGRAMS) and not path.rpartition("/")[2].startswith(("test_", "conftest."))


def _uploads(text: str) -> bool:
    return "upload" in text and _UPLOADS.search(text) is not None
