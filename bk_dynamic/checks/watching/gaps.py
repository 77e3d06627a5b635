"""Which of the files that a step reads would not select it."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from bk_dynamic.checks.lint_report import PackageEntry
from bk_dynamic.checks.survey import Survey
from bk_dynamic.checks.watching.package_commands import package_use
from bk_dynamic.checks.watching.reads import PACKAGE, TARGET, Read, Reads
from bk_dynamic.model.documents import place_of
from bk_dynamic.model.findings import Finding, Place
from bk_dynamic.model.paths import Entries
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.packages.entries import PackageRule
from bk_dynamic.stages.through_links import index_of
from bk_dynamic.syntax.globs import any_name_matches


class Gap(NamedTuple):
    step: Step
    read: Read
    # If set, `read` has this entry for a path, and something that it misses for a reader.
    package: PackageEntry | None = None

    @property
    def place(self) -> Place:
        raw = self.step.written.raw
        return place_of(raw, "source_file_dependencies" if "source_file_dependencies" in raw else "if_changed")

    @property
    def finding(self) -> Finding:
        """The gap as a finding of its own, which is how `lint.ignore` sees it."""
        path, kind, reader = self.read
        if self.package:
            field = "" if "source_file_dependencies" in self.step.written.raw else " to source_file_dependencies"
            message = f'"{self.step.label}" does not watch {reader}, which its commands need; add {path}{field}'
            return Finding(self.place, kind, message, "warning")
        if reader and reader != path:
            cause = f"{reader} imports {path}, which no step that runs it watches"
        else:
            cause = f'"{self.step.label}" {"runs" if kind == TARGET else "reads"} {path}, which it does not watch'
        fix = f'add {path} to the source_file_dependencies of "{self.step.label}"'
        return Finding(self.place, kind, f"{cause}; {fix}", "warning")


class Watching:
    def __init__(self, survey: Survey) -> None:
        self.index = index_of(survey.project.tree.files(), survey.project.tree)
        self._survey, self._reads = survey, Reads(survey, self.index)
        self._matched: dict[int, set[str]] = {}
        self._by_step: dict[Step, list[list[set[str]]]] = {}
        self._packages_of = cache(self._packages_in_commands)
        self._run_all = self._sets(survey.lanes.paths.run_all)
        self._fallback = self._sets(survey.lanes.paths.fallback)

    def gaps(self) -> list[Gap]:
        """Each file once for each step as written. What a mirror shares with its step is said of the step."""
        found: dict[tuple[Place, str, str], Gap] = {}
        for gap in sorted((*self._own_gaps(), *self._gaps_of_tests()), key=lambda gap: gap.step.parent is not None):
            parent = gap.step.parent
            if parent is None or (parent.place, parent.key, gap.read.path) not in found:
                found.setdefault((gap.step.place, gap.step.key, gap.read.path), gap)
        return list(found.values())

    def lists(self, entries: Entries, path: str) -> bool:
        return any(path in files for files in self._sets(entries))

    def excludes(self, step: Step, path: str) -> bool:
        """Whether the step's list itself excludes a file, so that no entry added to it could match."""
        return self.lists(step.excluded, path)

    def files_of(self, package: PackageEntry) -> list[str]:
        """The files that an entry is known to stand for. It must be one that some step's commands call for."""
        return self._rules[package].among(self.index.undoubting)

    def _own_gaps(self) -> Iterator[Gap]:
        """The gaps in what a step must itself watch: its test files, scripts, data and packages."""
        for step in self._survey.steps:
            if not (step.undeclared or self._is_always_run(step)):
                targets = (Read(file, TARGET) for file in self._survey.files_run_by(step))
                for read in dict.fromkeys((*targets, *self._reads.for_commands(step))):
                    if read.path not in step.sources and not self._watches(step, read.path):
                        yield Gap(step, read)
                yield from self._gaps_of_packages(step)

    def _gaps_of_packages(self, step: Step) -> Iterator[Gap]:
        """One gap for each entry that the step's commands call for, if it stands for a file that is not watched."""
        listed = {entry.pattern for entry in step.paths} if step.group_paths is None else set()
        for package in (package for package in self._packages_of(step) if str(package) not in listed):
            rule, needed = self._rules[package], self.files_of(package)
            missed = [file for file in needed if not (self._watches(step, file) or self.excludes(step, file))]
            if missed:
                yield Gap(step, Read(str(package), PACKAGE, rule.most_telling(missed, self.index)), package)

    def _packages_in_commands(self, step: Step) -> list[PackageEntry]:
        uses = (package_use(command, self._survey) for command in self._survey.commands(step))
        return list(dict.fromkeys(package for use in uses if use for package in use.entries))

    @cached_property
    def _rules(self) -> dict[PackageEntry, PackageRule]:
        """A rule for each entry that some step calls for.

        All are made before one is matched, so that the packages are read once.
        """
        packages = (package for step in self._survey.steps for package in self._packages_of(step))
        return {package: self._survey.packages(package.kind).rule(package.pattern) for package in packages}

    def _gaps_of_tests(self) -> Iterator[Gap]:
        """What a test file loads must be watched by one of the steps that run it."""
        runners: dict[str, dict[tuple[str, Step], None]] = {}
        for lane, graph in self._survey.graphs:
            for step in graph.own:
                for file in self._survey.files_run_by(step):
                    runners.setdefault(file, {})[lane, step] = None
        judged: set[tuple[tuple[Step, ...], str]] = set()
        for file, pairs in runners.items():
            # A step that runs for every change does so only in its own lane: a nightly one helps no pull request.
            covered = {lane for lane, step in pairs if self._runs_for_any_change(lane, step)}
            filtered = [step for lane, step in pairs if not step.undeclared and lane not in covered]
            if not filtered:
                continue
            steps = tuple(step for _, step in pairs)
            cheapest = min(filtered, key=lambda step: (step.optional, step.parent is not None, _devices(step)))
            for read in self._reads.for_test_file(file):
                if (steps, read.path) not in judged:
                    judged.add((steps, read.path))
                    is_fallback = any(read.path in files for files in self._fallback)
                    if not is_fallback and not any(self._watches(step, read.path) for step in steps):
                        yield Gap(cheapest, read)

    def _runs_for_any_change(self, lane: str, step: Step) -> bool:
        runs_undeclared = self._survey.project.config.lanes[lane].undeclared == "run"
        return (step.undeclared and runs_undeclared) or self._is_always_run(step)

    def _is_always_run(self, step: Step) -> bool:
        return any_name_matches(self._survey.project.config.always, step.key)

    def _watches(self, step: Step, path: str) -> bool:
        if step not in self._by_step:
            lists = [step.paths] if step.group_paths is None else [step.paths, step.group_paths]
            own = self._reads.own(step)
            self._by_step[step] = [[*self._sets(entries), *self._run_all, own] for entries in lists]
        return path not in self.index or all(any(path in files for files in sets) for sets in self._by_step[step])

    def _sets(self, entries: Entries) -> list[set[str]]:
        lists = list(map(self.index.matching, entries))
        for files in lists:
            if id(files) not in self._matched:  # The index keeps each list, so its id is not used again.
                self._matched[id(files)] = set(files) | self.index.real(files)
        return [self._matched[id(files)] for files in lists]


def _devices(step: Step) -> int:
    return step.machine.devices if step.machine else 1
