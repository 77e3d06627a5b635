"""How often a search blames the wrong commit, if its step fails one sound run in five. It runs no build."""

import random
from collections import Counter

from tests.defer.bisection.searching import search_through

COMMITS, TRIALS, FLAKES = 12, 20_000, 0.2
choose = random.Random(0)


def trial(culprit):
    def outcome_at(commit):
        return "failed" if (culprit and commit >= culprit) or choose.random() < FLAKES else "passed"

    result, _ = search_through(COMMITS, outcome_at)
    if result.commit is None:
        return f"no commit ({result.cause})"
    return "the true commit" if result.commit == str(culprit) else "a wrong commit"


for about, culprits in (("a commit broke it", range(1, COMMITS + 1)), ("the failure was a flake", [None])):
    results = Counter(trial(choose.choice(culprits)) for _ in range(TRIALS))
    print(f"{about}:", ", ".join(f"{name} {times / TRIALS:.1%}" for name, times in results.most_common()))
