import json
import math

import pytest

from bk_dynamic.defer.bisection.in_store import Searches, misses_of
from bk_dynamic.model.build import Build
from bk_dynamic.model.inputs import Miss
from bk_dynamic.store.store import Store
from tests.defer.bisection.searching import broken_from, search_through


@pytest.mark.parametrize("commits", [*range(1, 18), 128])
def test_each_culprit_is_found_and_confirmed_within_the_bound(commits):
    for culprit in range(1, commits + 1):
        result, probed = search_through(commits, broken_from(culprit))
        assert result.commit == str(culprit)
        assert probed[-2:] == [culprit, culprit - 1]
        assert len(probed) <= math.ceil(math.log2(commits)) + 2


@pytest.mark.parametrize(("outcome", "cause"), [("passed", "flaky"), ("failed", "outside")])
def test_no_commit_is_blamed_if_all_fare_alike(outcome, cause):
    result, _ = search_through(8, lambda _: outcome)
    assert (result.cause, result.commit) == (cause, None)


def test_a_parent_that_passes_and_then_fails_is_flaky():
    outcomes = iter(["passed", "failed", "failed"])
    assert search_through(2, lambda _: next(outcomes))[0].cause == "flaky"


def test_a_range_too_long_for_the_chain_ends_with_suspects():
    result, probed = search_through(2000, broken_from(777))
    assert (result.cause, len(probed)) == (None, 9)
    assert "777" in result.suspects
    assert len(result.suspects) <= 4


def test_a_neighbour_takes_the_place_of_a_commit_that_cannot_be_tested():
    result, probed = search_through(8, lambda commit: "untestable" if commit == 4 else broken_from(7)(commit))
    assert (result.commit, probed[:2]) == ("7", [4, 3])


def test_a_commit_beside_one_that_cannot_be_probed_is_only_a_suspect():
    result, probed = search_through(8, broken_from(5), unfit=[4])
    assert (result.cause, result.suspects) == (None, ["5", "4"])
    assert 4 not in probed


VERSION_1 = """{"format": "bk-dynamic-searches", "version": 1, "searches": [{"step": "a-merge", "asked": "a",
"lane": "merge", "variables": "", "source": "webhook", "build": 7, "url": "https://ci.example/7", "began": 1000.0,
"tests": ["t.py::t"], "commits": ["c0", "c2"], "probes": [["c1", "failed"]], "probes_left": 6, "is_mended": true,
"result": {"cause": "commit", "commit": "c1", "subject": "Break", "is_merge": true, "missed": "paths", "files": ["x"]}}]}"""
PIPELINE = Build({"BUILDKITE_ORGANIZATION_SLUG": "acme", "BUILDKITE_PIPELINE_SLUG": "ci"})


@pytest.fixture
def stored(tmp_path):
    store = Store(str(tmp_path), tmp_path, {})
    store.write("acme/ci/default-branch/searches/9999999999990-next.json", VERSION_1.encode())
    return store


def test_version_1_opens_whole_and_teaches_for_90_days(stored):
    [search] = found = Searches(stored, PIPELINE, pytest.fail).read()
    assert search.model_dump(mode="json", exclude_defaults=True) == json.loads(VERSION_1)["searches"][0]
    assert misses_of(found, 1000 + 89 * 86400) == {"a": [Miss("paths", "c1", ["x"])]}
    assert misses_of(found, 1000 + 91 * 86400) == {}


def test_a_damaged_object_gives_way_to_the_one_before(stored):
    stored.write("acme/ci/default-branch/searches/9999999999989-next.json", b"{")
    assert len(Searches(stored, PIPELINE, (warnings := []).append).read()) == 1
    assert "is damaged" in warnings[0]


def test_a_build_that_another_overtakes_decides_again(stored):
    searches, seen = Searches(stored, PIPELINE, pytest.fail), []

    def change(known):
        seen.append(len(known))
        if len(seen) == 1:
            searches.update(lambda known: [known[0].changed(build=8)])
        return [known[0].changed(build=9)]

    searches.update(change)
    assert seen == [1, 2]
    assert [search.build for search in searches.read()] == [7, 8, 9]
