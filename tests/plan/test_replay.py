import json

import pytest

from tests.support.repo import CONFIG, step

PRESETS = {"gpu_4": {"price_per_minute": 0.5}}


@pytest.fixture
def history(repo):
    steps = [
        step("wide", "core", device="gpu_4", timeout_in_minutes=10, parallelism=2),
        step("timed", ["b/"], command="pytest tests", timeout_in_minutes=60),
        step("bare", ["c/"]),
    ]
    repo.project(steps, registry={"core": ["a/", "b/"]}, hardware={"presets": PRESETS}, sharding={"timings": "t.json"})
    repo.commit({"t.json": json.dumps({"tests/test_a.py::t": 180}), "b/old": "x"})
    repo.git("tag", "start")
    repo.commit({"a/é 1": ""}, "first <b>")
    repo.commit()
    repo.branch().git("mv", "b/old", "moved")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "change")
    return repo


def test_costs_against_running_everything(history):
    replay = history.json("replay", "start..main")
    assert [commit["steps"] for commit in replay["commits"]] == [["wide"], [], ["wide", "timed"]]
    assert replay["total"] == {"runs": 3, "jobs": 5, "device_minutes": 163, "money": 20}
    assert (replay["everything"]["device_minutes"], replay["everything"]["jobs"]) == (249, 12)
    assert [(each["key"], each["minutes_from"]) for each in replay["by_step"]] == [
        ("wide", "timeout"),
        ("timed", "timings"),
    ]
    assert [(each["trigger"], each["device_minutes"]) for each in replay["by_trigger"]] == [("core", 160), ("b/", 3)]
    assert replay["by_hardware"][0]["hardware"] == "gpu_4"


def test_against_a_ref_or_a_file(history):
    before = (history.path / CONFIG).read_text()
    history.write({"old.yml": before, CONFIG: before.replace("  - b/\n", "")})
    for against in ("HEAD", "old.yml"):
        differences = history.json("replay", "start..main", "--against", against)["against"]["differences"]
        assert differences == [{"sha": history.git("rev-parse", "HEAD"), "only_here": [], "only_there": ["wide"]}]
    assert (
        "today's config saves 2 jobs, 80 device-minutes, 10.00 in money over HEAD"
        in history.run("replay", "start..", "--against=HEAD").out
    )
    page = history.run("replay", "start..", "--against=HEAD", "--format=html").out
    assert ("first &lt;b&gt;" in page, "first <b>" in page) == (True, False)


@pytest.mark.parametrize(
    "words",
    [["nowhere..main"], ["main..main"], ["main", "--against=nothing"], ["main", "--event=schedule", "--env=WEEKLY=1"]],
)
def test_nothing_to_replay_is_an_error(history, words):
    assert history.run("replay", *words)[:2] == (1, "")
