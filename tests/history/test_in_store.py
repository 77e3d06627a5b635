"""The recent results, read for only some steps."""

import gzip
import random

import pytest

from bk_dynamic.history.flakes import find_flakes
from bk_dynamic.history.in_store import HistoryFolder
from bk_dynamic.store.store import Store
from tests.history.invented import failure, results, summary


def folder_of(path, kind):
    return HistoryFolder(Store(str(path), path, {}), f"acme/ci/{kind}")


def told_of_a(found):
    """What an annotation can say of the step a."""
    breakages = [found.breakage("a", "", test) for test in (None, "x")]
    return [each and (each.span, each.latest.build.id) for each in breakages], find_flakes(found.builds, {"a"})


@pytest.mark.parametrize("seed", range(10))
def test_results_for_some_steps_tell_the_same_of_them(tmp_path, seed):
    choose = random.Random(seed)

    def build(number):
        steps = choose.sample("abcd", choose.randint(0, 3))
        runs = [
            choose.choice([step, failure(step), failure(step, "x"), failure(step, "x?", passed=True)]) for step in steps
        ]
        return summary(number, *runs, commit=f"commit-{choose.randint(1, 12)}")

    stored, later = results(*map(build, range(1, 40))), list(map(build, range(40, 46)))
    main, requests = folder_of(tmp_path, "default-branch"), folder_of(tmp_path, "pull-requests/1")
    main.add_results(stored, ())
    requests.add_results(stored, ())
    narrowed = main.load_results(steps={"a"}).results
    assert {step for each in narrowed.builds for step in (*each.passed, *each.failures)} == {"a"}
    assert told_of_a(narrowed.with_summaries(later)) == told_of_a(stored.with_summaries(later))
    assert told_of_a(requests.load_results(steps={"a"}).results)[1] == told_of_a(stored)[1]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        ('{"format": "bk-dynamic-results", "version": 1, "builds": [{"passed": [[]]}]}', "is damaged"),
        ('{"format": "bk-dynamic-results", "version": 2, "builds": []}', "is from a newer bk-dynamic"),
    ],
)
def test_unreadable_results_say_why_when_read_for_some_steps(tmp_path, text, why):
    (folder := tmp_path / "acme/ci/default-branch/_results").mkdir(parents=True)
    (folder / "0000000000001-a.json.gz").write_bytes(gzip.compress(text.encode()))
    loaded = folder_of(tmp_path, "default-branch").load_results(steps={"a"})
    assert loaded.losses == [f"acme/ci/default-branch/_results/0000000000001-a.json.gz {why}"]
