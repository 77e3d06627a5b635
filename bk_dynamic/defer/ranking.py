"""How likely a change is to break each step.

Each signal gives points, most of them between 0 and 1 for an average changed file. A step's chance is their sum. It is
no probability, and serves only to order steps.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import sqrt

from bk_dynamic.defer.step_tests import StepTests, is_test
from bk_dynamic.model.evidence import Evidence
from bk_dynamic.model.folders import files_below
from bk_dynamic.model.inputs import Commit, Miss
from bk_dynamic.model.recording import Choice
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import count
from bk_dynamic.stages.file_index import FileIndex

_LEAST_CHANCE = 0.002  # Among steps that nothing points to, the cheapest come first.
_PATH_WEIGHT = 0.3
_MISS_WEIGHT = 2.0
_PASSES_ASSUMED = 10  # So that one failure in two runs does not count as half.
_MOST_FILES = 30  # A larger commit says little about which of its files belong together.
_MANY_FILES = 100
_WORD = re.compile(r"[A-Z]?[a-z][a-z0-9]+|[A-Z][A-Z0-9]+(?![a-z])")


@dataclass(frozen=True)
class Signal:
    points: float
    text: str


@dataclass(frozen=True)
class Chance:
    points: float
    why: str  # The strongest signal.


@dataclass(frozen=True)
class Change:
    files: FileIndex
    base: str | None
    evidence: Evidence
    choices: Mapping[Step, Choice]  # What the steps' records say of it.
    misses: Mapping[str, Sequence[Miss]] = field(default_factory=dict)


class Ranking:
    """Keeps what does not depend on the change, since a replay ranks for many."""

    def __init__(self, steps: Iterable[Step], tests: StepTests) -> None:
        self._steps, self._tests = list({step.key: step for step in steps if step.paths}.values()), tests
        self._edited_in: dict[str, tuple[set[str], set[str]]] = {}

    def chances(self, steps: Collection[Step], change: Change) -> dict[Step, Chance]:
        files = [file for file in change.files.files if file not in change.files.aliases]
        names, together = _ByWord(files), _Together(files, self._edits(change.evidence.commits_before(change.base)))
        for word in self._common_words(files):
            del names.counts[word]
        failures = change.evidence.failures()
        chances = {}
        for step in steps:
            for_all_files = [
                *self._by_names(step, names),
                *together.signals(step),
                *self._by_paths(step, change.files),
                *self._by_its_tests(step, change.files),
            ]
            signals = [
                *(Signal(signal.points / len(files), signal.text) for signal in for_all_files),
                *_by_record(change.choices.get(step), change.files),
                *_by_failures(*failures.get(step.key, (0, 0))),
                *_by_misses(change.misses.get(step.key, ()), change.files),
            ]
            strongest = max(signals, key=lambda signal: signal.points, default=Signal(0, "nothing points to it"))
            chances[step] = Chance(round(_LEAST_CHANCE + sum(each.points for each in signals), 9), strongest.text)
        return chances

    def _common_words(self, changed: Iterable[str]) -> Iterator[str]:
        """Yield the words of a top folder that holds much of the repository, such as the project's own name."""
        files = self._tests.index.files
        for top in {file.partition("/")[0] for file in changed}:
            if len(files_below(files, top)) > max(_MANY_FILES, len(files) / 4):
                yield from _words(top)

    def _by_names(self, step: Step, changed: "_ByWord") -> Iterator[Signal]:
        """A word of a changed path gives one point, which the steps that have that word share."""
        weights = self._weights.get(step.key, {})
        words = sorted(weights.keys() & changed.counts.keys())
        points = {word: changed.counts[word] * weights[word] / max(1.0, self._totals[word]) for word in words}
        if points:
            word = max(points, key=points.__getitem__)
            yield Signal(sum(points.values()), f'it shares the name "{word}" with {changed.first[word]}')

    def _by_paths(self, step: Step, changed: FileIndex) -> Iterator[Signal]:
        """The fewer files a path holds, the more it says that one of them changed."""
        hits = [(entry, files) for entry in step.paths if (files := changed.matching(entry))]
        sizes = [max(len(self._tests.index.matching(entry)), 1) for entry, _ in hits]
        if hits:
            points = sum(len(files) / sqrt(size) for (_, files), size in zip(hits, sizes, strict=True))
            narrowest = hits[sizes.index(min(sizes))][0]
            yield Signal(_PATH_WEIGHT * points, f"its path {narrowest.written} holds {count(min(sizes), 'file')}")

    def _by_its_tests(self, step: Step, changed: FileIndex) -> Iterator[Signal]:
        """For a test's helpers and data, and for commands that cannot be read, which hide a step's own files."""
        if files := sorted(filter(is_test, changed.union(self._tests.entries(step)))):
            yield Signal(len(files), f"{files[0]} is among its tests")

    @cached_property
    def _weights(self) -> dict[str, dict[str, float]]:
        """By step, how much each word is its own: fully if its label has it, else by the share of its tests that do."""
        in_files: dict[object, Counter[str]] = {}
        weights = {}
        for step in self._steps:
            entries, counts = self._tests.entries(step), Counter[str]()
            for entry in entries:
                if entry.meaning not in in_files:
                    in_files[entry.meaning] = _ByWord(self._tests.matching(entry)).counts
                counts.update(in_files[entry.meaning])
            files = sum(len(self._tests.matching(entry)) for entry in entries)
            weights[step.key] = {word: sqrt(times / files) for word, times in counts.items()}
            weights[step.key] |= dict.fromkeys(_words(step.label), 1.0)
        return weights

    @cached_property
    def _totals(self) -> Mapping[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for weights in self._weights.values():
            for word, weight in weights.items():
                totals[word] += weight
        return totals

    def _edits(self, commits: Sequence[Commit]) -> Iterator[tuple[set[str], set[str]]]:
        """Yield, for each commit that edited tests, its other files with their folders, and the keys of those steps."""
        for commit in commits:
            if commit.sha not in self._edited_in:
                files = commit.files if len(commit.files) <= _MOST_FILES else []
                keys = {key for file in files for keys in self._steps_of_test.get(file, ()) for key in keys}
                sources = [file for file in files if not is_test(file)] if keys else []
                self._edited_in[commit.sha] = {*sources, *map(_folder, sources)}, keys
            yield self._edited_in[commit.sha]

    @cached_property
    def _steps_of_test(self) -> Mapping[str, list[list[str]]]:
        """Map each test file to the keys of its steps, in one list for each entry that matches it."""
        by_entry: dict[object, list[str]] = {}
        by_file: dict[str, list[list[str]]] = defaultdict(list)
        for step in self._steps:
            for entry in self._tests.entries(step):
                if entry.meaning not in by_entry:
                    by_entry[entry.meaning] = []
                    for file in self._tests.matching(entry):
                        by_file[file].append(by_entry[entry.meaning])
                by_entry[entry.meaning].append(step.key)
        return by_file


class _ByWord:
    """For each word, how many of some paths have it, and the first that does."""

    def __init__(self, files: Iterable[str]) -> None:
        self.counts: Counter[str] = Counter()
        self.first: dict[str, str] = {}
        for file in files:
            folder, _, name = file.rpartition("/")
            words = _words(folder) | _words(name.rpartition(".")[0] or name)
            self.counts.update(words)
            for word in words:
                self.first.setdefault(word, file)


class _Together:
    """How often each step's tests were edited in one commit with a changed file, or with a file in its folder."""

    def __init__(self, changed: Sequence[str], edits: Iterable[tuple[set[str], set[str]]]) -> None:
        self._changed = Counter([*changed, *map(_folder, changed)])
        self._edits: Counter[str] = Counter()
        self._with_tests: dict[str, Counter[str]] = defaultdict(Counter)
        for paths, keys in edits:
            if shared := [path for path in paths if path in self._changed]:
                self._edits.update(shared)
                for key in keys:
                    self._with_tests[key].update(shared)

    def signals(self, step: Step) -> Iterator[Signal]:
        times = self._with_tests.get(step.key, Counter())
        points = {path: self._changed[path] * times[path] / (self._edits[path] + 1) for path in sorted(times)}
        if points:
            path = max(points, key=lambda path: (not path.endswith("/"), points[path]))
            often = "once" if times[path] == 1 else count(times[path], "time")
            what = f"files of {path}" if path.endswith("/") else path
            yield Signal(sum(points.values()), f"its tests were edited with {what} {often}")


def _by_record(choice: Choice | None, changed: FileIndex) -> Iterator[Signal]:
    if choice and choice.rows and (files := sorted(file for file in choice.reached_by if file in changed)):
        share = len(choice.running) / len(choice.rows)
        yield Signal(1 + share, f"its tests use {files[0]}, going by their record")


def _by_failures(failed: int, runs: int) -> Iterator[Signal]:
    if failed:
        text = f"it failed in {failed:,} of its last {count(runs, 'run')} on the default branch"
        yield Signal(failed / (runs + _PASSES_ASSUMED), text)


def _by_misses(misses: Sequence[Miss], changed: FileIndex) -> Iterator[Signal]:
    if files := sorted(file for miss in misses for file in miss.files if file in changed):
        yield Signal(_MISS_WEIGHT, f"a change of {files[0]} broke it once, after it was deferred")


def _folder(file: str) -> str:
    return f"{file.rpartition('/')[0] or '.'}/"


@lru_cache(maxsize=10_000)
def _words(text: str) -> frozenset[str]:
    """Split a path or a label into words, in lower case and without a plural's s."""
    return frozenset(
        word.lower() if word.endswith("ss") else word.lower().removesuffix("s") for word in _WORD.findall(text)
    )
