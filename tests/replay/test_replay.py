import json

import pytest

from tests.support.buildkite import TOKEN
from tests.support.repo import CONFIG, STEPS, step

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
    said = history.run("replay", "start..", "--against=HEAD").out.splitlines()
    assert (
        said[0]
        == "Against HEAD, today's config saves 2 jobs, 80 device-minutes (-49.1%), 10.00 in money over 3 commits"
    )
    assert said[2].split() == ["wide", "-2", "-80", "-10.00"]
    page = history.run("replay", "start..", "--against=HEAD", "--format=html").out
    assert ("first &lt;b&gt;" in page, "first <b>" in page) == (True, False)


def test_a_costlier_edit_is_said_to_add(history):
    history.write(
        {STEPS: (history.path / STEPS).read_text().replace("timeout_in_minutes: 10", "timeout_in_minutes: 15")}
    )
    said = history.run("replay", "start..", "--against=HEAD").out
    assert said.startswith("Against HEAD, today's config adds 80 device-minutes (+49.1%), 10.00 in money over")


def test_a_broad_entry_is_broken_down_by_folder(repo):
    repo.project([step("all", ["src/", "!src/pkg/docs/"], timeout_in_minutes=10)]).commit()
    repo.git("tag", "start")
    for files in (["a/1", "docs/1"], ["a/deep/2", "b/1"], ["top.py"], ["a/3"]):
        repo.commit({f"src/pkg/{file}": "" for file in files})
    (trigger,) = repo.json("replay", "start..")["by_trigger"]
    assert [
        (f["folder"], f["commits"], f["device_minutes"], f["device_minutes_alone"]) for f in trigger["by_folder"]
    ] == [
        ("src/pkg/a/", 3, 25, 20),
        ("src/pkg/top.py", 1, 10, 10),
        ("src/pkg/b/", 1, 5, 0),
    ]
    assert all("Within src/" in repo.run("replay", "start..", "--format", form).out for form in ("text", "html"))


def test_real_job_times_come_before_timings_and_timeouts(history, server, monkeypatch):
    def job(key, minutes, state="passed", **more):
        times = {"started_at": "2026-01-01T00:00:00.000Z", "finished_at": f"2026-01-01T00:{minutes:02}:00.000Z"}
        return {"type": "script", "step_key": key, "state": state, **times, **more}

    for jobs in (
        [job("wide", 1), job("wide", 2), job("wide", 59, "failed", retried=True), job(None, 7, name="timed")],
        [job("wide", 2), job("wide", 3)],
        [job("wide", 9), job("wide", 1, "canceled")],
    ):
        server.new_build("HEAD", branch="any", state="failed", extra={"jobs": jobs})
    history.write({STEPS: (history.path / STEPS).read_text().replace("key: timed", "key: t\n  label: timed")})
    monkeypatch.setenv("BK_DYNAMIC_API_URL", f"{server.url}/v2")
    assert "no API token" in history.run("replay", "start..", "--pipeline", "acme/ci").err
    monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
    steps = history.json("replay", "start..", "--pipeline", "acme/ci")["by_step"]
    assert [(each["key"], each["minutes_from"], each["device_minutes"]) for each in steps] == [
        ("wide", "jobs", 2 * 4 * 4),
        ("t", "jobs", 7),
    ]


@pytest.mark.parametrize(
    "words",
    [["nowhere..main"], ["main..main"], ["main", "--against=nothing"], ["main", "--event=schedule", "--env=WEEKLY=1"]],
)
def test_nothing_to_replay_is_an_error(history, words):
    assert history.run("replay", *words)[:2] == (1, "")
