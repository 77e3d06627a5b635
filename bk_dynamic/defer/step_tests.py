"""A quick guess at each step's test files, for ranking and pricing. No step is ever left out for good by it.

Reading every step's commands as shell would take longer than all the rest of the ranking, and ranks no better.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, cached_property

from bk_dynamic.model.inputs import Project
from bk_dynamic.model.paths import Entry
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.file_index import FileIndex

_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|specs?)[/_.-]|[a-z]Tests?\.")
_LEFT_OUT = re.compile(r"--(?:ignore|deselect|exclude)[\w-]*[ =]\S+")
_ENTERED = re.compile(r"\bcd +([\w./-]+)")
_PATH = re.compile(r"[\w./-]+")


def is_test(file: str) -> bool:
    """Whether the file's name or folder says that it belongs to tests, in any language."""
    return ("est" in file or "spec" in file) and bool(_TEST.search(file))  # The search alone is slow on long paths.


class StepTests:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.entries = cache(self._find_entries)
        self._matching: dict[object, list[str]] = {}

    @cached_property
    def index(self) -> FileIndex:
        """Every file of the repository."""
        return FileIndex(self._project.tree.committed)

    def files(self, step: Step) -> set[str]:
        return {file for entry in self.entries(step) for file in self.matching(entry)}

    def matching(self, entry: Entry) -> list[str]:
        """List the test files that an entry matches."""
        if entry.meaning not in self._matching:
            self._matching[entry.meaning] = list(filter(is_test, self.index.matching(entry)))
        return self._matching[entry.meaning]

    def _find_entries(self, step: Step) -> list[Entry]:
        """List the tests that the step's commands name, or else those among its paths."""
        named = (Entry(path, False, path, step.place) for path in dict.fromkeys(self._named(step)))
        entries = [entry for entry in (*named, *step.runner_files) if self.matching(entry)]
        return entries or [entry for entry in step.paths if self.matching(entry)]

    def _named(self, step: Step) -> Iterator[str]:
        text, start = _LEFT_OUT.sub("", "\n".join(step.commands)), step.working_dir or ""
        entered = (posixpath.join(start, folder) for folder in _ENTERED.findall(text))
        folders = list(dict.fromkeys(map(self._in_repository, [start, *entered, ""])))
        for word in dict.fromkeys(_PATH.findall(text)):
            if word.rstrip("/").rpartition("/")[2] in self._names:
                paths = (self._in_repository(posixpath.join(folder, word)) for folder in folders)
                yield from (path for path in paths if path not in folders)

    @cached_property
    def _names(self) -> set[str]:
        """The name of every file and folder. Most words of a command are none of them."""
        return set("/".join(self.index.files).split("/"))

    def _in_repository(self, path: str) -> str:
        """Return the repository's name for a path in the job. The root is empty text."""
        for inside, outside in self._project.config.container_paths.items():
            if f"{path}/".startswith(f"{inside.rstrip('/')}/"):
                path = posixpath.join(outside, path[len(inside) :].lstrip("/"))
                break
        path = posixpath.normpath(path)
        return "" if path == "." else path
