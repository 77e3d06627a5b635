"""The edits to the CI files that would save most. Each figure is a bound, and holds for that edit made alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bk_dynamic.model.stages import Resolved
from bk_dynamic.model.steps import Step
from bk_dynamic.model.text import some
from bk_dynamic.replay.model import Cost, Replay, Saving, costliest

_MOST = 3
Codes = Mapping[str, str]  # Each step that a commit ran -> the code of its reason.


def best_savings(replay: Replay, codes: Sequence[Codes], resolved: Resolved) -> list[Saving]:
    steps = _Steps(replay, resolved)
    mirrors = {step.key for lane in resolved.lanes.values() for step in lane.graph.steps if step.mirror}
    found = [*steps.by_edits_to_steps(codes), *_by_narrower_paths(replay, codes, mirrors)]
    worthwhile = [saving for saving in found if replay.size(saving.cost) > 0]
    return sorted(worthwhile, key=lambda saving: (-replay.size(saving.cost), saving.text))[:_MOST]


class _Steps:
    def __init__(self, replay: Replay, resolved: Resolved) -> None:
        self._replay = replay
        self._by_key: dict[str, Step] = {}
        self._needs: dict[str, list[str]] = {}
        for lane in resolved.lanes.values():
            for step in lane.graph.steps:
                self._by_key[step.key] = step
                self._needs[step.key] = [other.key for other in lane.graph.links[step].requires]

    def by_edits_to_steps(self, codes: Sequence[Codes]) -> Iterator[Saving]:
        by_after: dict[str, Counter[str]] = defaultdict(Counter)  # Step to edit -> how often each step would not run.
        by_paths: dict[str, Counter[str]] = defaultdict(Counter)
        for ran in codes:
            needed_by = Counter(need for key in ran for need in self._needs.get(key, ()))
            for key in ran.keys() & self._by_key.keys():
                # A prerequisite without paths of its own, such as an image, is there to be depended on.
                pulled_in = [need for need in self._needs[key] if ran.get(need) == "needed"]
                if with_paths := [need for need in pulled_in if not self._by_key[need].undeclared]:
                    by_after[key].update(self._no_longer_needed(with_paths, ran, needed_by))
                if ran[key] == "undeclared" and not needed_by[key]:
                    by_paths[key].update([key, *self._no_longer_needed(pulled_in, ran, needed_by)])
        for key, spared in by_after.items():
            needs = some([need for need in self._needs[key] if need in spared])
            text = f"If {key} only has to follow {needs}, write `after` in place of its `depends_on`"
            yield Saving("after", key, text, self._cost(spared), self._by_key[key].place)
        if by_paths:  # One command mends them all, so they are one edit.
            costs = {key: self._cost(spared) for key, spared in by_paths.items()}
            keys = [key for key, _ in costliest(costs)]
            text = f"Give paths to {some(keys)}, which every commit runs; try `bk-dynamic lint --fix --draft`"
            yield Saving("paths", keys[0], text, Cost.sum(list(costs.values())), self._by_key[keys[0]].place)

    def _no_longer_needed(self, dropped: Iterable[str], ran: Codes, needed_by: Counter[str]) -> Iterator[str]:
        """The steps that nothing pulls in once one step stops needing those that are `dropped`."""
        waiting, lost = list(dropped), Counter[str]()
        while waiting:
            key = waiting.pop()
            lost[key] += 1
            if lost[key] == needed_by[key] and ran.get(key) == "needed":
                yield key
                waiting += self._needs[key]

    def _cost(self, runs: Counter[str]) -> Cost:
        total = Cost()
        for key, times in runs.items():
            total.add(self._replay.steps[key].cost, times)
        return total


def _by_narrower_paths(replay: Replay, codes: Sequence[Codes], mirrors: set[str]) -> Iterator[Saving]:
    in_run_all: set[str] = set()
    watchers: dict[str, set[str]] = defaultdict(set)
    for replayed, ran in zip(replay.commits, codes, strict=True):
        for key, trigger in zip(replayed.steps, replayed.triggers, strict=True):
            watchers[trigger].add(key)
            if ran[key] == "run-all":
                in_run_all.add(trigger)
    for trigger in in_run_all:
        text = f"If only some steps need {trigger}, move it from `run_all` to their paths"
        yield Saving("run_all", trigger, text, replay.by_trigger[trigger])
    for trigger in replay.by_folder.keys() - in_run_all:
        # What only one step and its mirrors watch is most likely its own code.
        if len(watchers[trigger] - mirrors) > 1:
            folder, cost = max(costliest(replay.by_folder[trigger]), key=lambda pair: replay.size(pair[1].alone))
            text = f"{trigger} selects {len(watchers[trigger]):,} steps; exclude {folder} from those that do not use it"
            yield Saving("exclude", folder, text, cost.alone)
