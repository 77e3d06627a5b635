import json
import re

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
        said[0] == "Against HEAD, today's config saves 2 jobs, 80 device-minutes (49.1%), 10.00 in money over 3 commits"
    )
    assert said[2].split() == ["wide", "-2", "-80", "-10.00"]
    page = history.run("replay", "start..", "--against=HEAD", "--format=html").out
    assert ("first &lt;b&gt;" in page, "first <b>" in page) == (True, False)


def test_a_costlier_edit_is_said_to_add(history):
    history.write(
        {STEPS: (history.path / STEPS).read_text().replace("timeout_in_minutes: 10", "timeout_in_minutes: 15")}
    )
    said = history.run("replay", "start..", "--against=HEAD").out
    assert said.startswith("Against HEAD, today's config adds 80 device-minutes (49.1%), 10.00 in money over")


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


def started(repo, steps, files=None, **config):
    repo.project(steps, **config).commit(files)
    repo.git("tag", "start")
    return repo


def steps_run(repo, *words):
    return [commit["steps"] for commit in repo.json("replay", *words)["commits"]]


def test_it_opens_on_what_is_saved(history):
    assert history.run("replay", "start..").out.startswith("Today's config saves 35% of the device-minutes")
    assert history.json("replay", "start..")["saved_share"] == round(1 - 163 / 249, 4)


def test_a_step_without_minutes_is_named_with_the_way_to_get_them(history):
    assert "timings or a timeout: bare; set `timeout_in_minutes`" in history.run("replay", "start..").out


@pytest.mark.parametrize("form", ["text", "html"])
@pytest.mark.parametrize("options", [[], ["--against=HEAD"], ["--reuse"]])
@pytest.mark.parametrize("timeout", [{}, {"timeout_in_minutes": 5}])
def test_a_project_without_presets_hears_nothing_of_devices(repo, form, options, timeout):
    started(repo, [step("a", ["src/"], **timeout), step("b", ["src/"])]).commit({"src/x/1": "", "src/y/1": ""})
    repo.project([step("a", ["src/"], **timeout)])
    said = repo.run("replay", "start..", "--format", form, *options).out.replace("width=device-width", "")
    assert "jobs" in said
    assert not re.search("device|preset|hardware", said, re.IGNORECASE)


class TestAnEditToACIFile:
    STEPS = (step("a", ["a/"], device="small"), step("b", ["b/"]))
    HARDWARE = {"presets": {"small": {"agents": {"queue": "one"}}}}

    def test_is_charged_to_the_steps_that_it_changed(self, repo):
        started(repo, list(self.STEPS), hardware=self.HARDWARE)
        repo.commit({STEPS: (repo.path / STEPS).read_text() + "# A note.\n"})
        repo.commit({STEPS: (repo.path / STEPS).read_text().replace("run b", "run b again")})
        repo.commit({CONFIG: (repo.path / CONFIG).read_text().replace("queue: one", "queue: two")})
        repo.commit({STEPS: (repo.path / STEPS).read_text() + "- {key: c, command: c, if_changed: c/**}\n"})
        assert steps_run(repo, "start..") == [[], ["b"], ["a"], ["c"]]

    def test_is_read_with_a_config_that_is_not_committed(self, repo):
        repo.commit({STEPS: [step("b", ["b/"]), step("c", ["c/"])]})
        repo.commit({STEPS: "steps: ["})
        repo.commit({STEPS: [step("b", ["b/"]), step("c", ["c/"])]})
        repo.commit({STEPS: [step("b", ["b/"], command="other"), step("c", ["c/"])]})
        repo.write({CONFIG: {"lanes": {"ready": STEPS}}})
        assert steps_run(repo, "main") == [["b", "c"], [], ["b", "c"], ["b"]]

    def test_stays_a_change_of_its_pull_request(self, repo):
        started(repo, list(self.STEPS), hardware=self.HARDWARE).branch()
        repo.commit({STEPS: (repo.path / STEPS).read_text().replace("run b", "run b again")})
        repo.commit({"a/x": ""})
        report = repo.json("replay", "main..change", "--reuse")
        assert (report["total"]["jobs"], report["against"]["total"]["jobs"]) == (2, 3)


def test_changes_that_no_step_watched_are_listed_by_their_widest_folder(repo):
    started(repo, [step("api", ["src/api/"])], {"src/api/a": "", "docs/a": ""}, skip_if_only=["docs/"])
    repo.commit({"shared/x/1": "", "docs/a": "2", "src/util.py": ""})
    repo.commit({"shared/y/2": "", "src/web/1": ""})
    repo.commit({"src/api/a": "2", "with-every-step/1": ""})
    assert repo.json("replay", "start..")["unwatched"] == [
        {"folder": "shared/", "commits": 2, "files": ["shared/x/1", "shared/y/2"]},
        {"folder": "src/util.py", "commits": 1, "files": ["src/util.py"]},
        {"folder": "src/web/", "commits": 1, "files": ["src/web/1"]},
    ]


class TestTheEditsThatWouldSaveMost:
    def edits(self, repo):
        listed = repo.json("replay", "start..")["edits"]
        return [(each["kind"], each["subject"], each["saves_at_most"]["device_minutes"]) for each in listed]

    def test_after_saves_what_it_is_said_to(self, repo):
        tests = [step(key, [f"{key}/"], depends_on="image", timeout_in_minutes=10) for key in "abc"]
        others = [step("image", [], timeout_in_minutes=7), step("also", ["a/"], depends_on="b")]
        started(repo, [*others, *tests, step("report", depends_on=list("abc"), timeout_in_minutes=1)])
        for name in ("a/1", "c/1", "notes"):
            repo.commit({name: ""})
        assert ("after", "report", 10 + 20 + 37) in self.edits(repo)
        assert "write `after` in place of its `depends_on`" in repo.run("replay", "start..").out.split("\n\n")[-1]
        repo.project([*others, *tests, step("report", after=list("abc"), timeout_in_minutes=1)])
        assert repo.json("replay", "start..", "--against=HEAD")["against"]["change"]["device_minutes"] == -67

    def test_they_are_three_and_the_largest_is_first(self, repo):
        steps = [step(key, ["src/"], timeout_in_minutes=10) for key in "ab"]
        steps += [step("lint", timeout_in_minutes=5), step("tiny", timeout_in_minutes=1)]
        started(repo, steps, run_all=["setup.py"])
        for name in ("src/x/1", "src/x/2", "src/y/1", "setup.py"):
            repo.commit({name: ""})
        assert self.edits(repo) == [("exclude", "src/x/", 40), ("run_all", "setup.py", 26), ("paths", "lint", 15 + 3)]


class TestPullRequestsUnderReuse:
    @pytest.fixture
    def repo(self, repo):
        return started(repo, [step(key, [f"{key}/"]) for key in "abc"])

    def jobs(self, repo, *words):
        report = repo.json("replay", *words, "--reuse")
        return report["total"]["jobs"], report["against"]["total"]["jobs"]

    def test_each_commit_of_a_squashed_main_is_one(self, repo):
        for key in "abc":
            repo.commit({f"{key}/x": ""})
        assert self.jobs(repo, "start..main") == (3, 3)
        assert "can reuse nothing" in repo.run("replay", "start..main", "--reuse").out

    @pytest.mark.parametrize(("subject", "options"), [("change (#7)", []), ("change", ["--target=develop"])])
    def test_so_is_each_of_another_branch_that_takes_them(self, repo, subject, options):
        repo.branch("develop")
        for key in "abc":
            repo.commit({f"{key}/x": ""}, subject)
        assert self.jobs(repo, "start..develop", *options) == (3, 3)

    @pytest.mark.parametrize(("merged", "jobs"), [("main", (2, 5)), ("colleague", (3, 6))])
    def test_a_topic_owns_all_that_it_merges_but_its_target(self, repo, merged, jobs):
        repo.git("checkout", "-qB", merged)
        repo.commit({"c/x": ""})
        repo.git("checkout", "-qb", "topic", "start")
        repo.commit({"a/x": ""})
        repo.commit({"b/x": ""})
        repo.git("merge", "-q", "--no-edit", merged)
        assert self.jobs(repo, "main..topic") == jobs


@pytest.mark.parametrize(("others", "edits"), [([], []), ([step("b", ["src/"])], ["exclude"])])
def test_a_step_and_its_mirror_are_not_told_to_exclude_their_own_code(repo, others, edits):
    steps = [step("a", ["src/"], mirror={"amd": {}}), *others]
    repo.project(steps, mirrors={"amd": {"device": "gpu_4"}}, hardware={"presets": PRESETS}).commit()
    repo.commit({"src/x/a": ""})
    repo.commit({"src/y/a": ""})
    assert [each["kind"] for each in repo.json("replay", "HEAD~2..HEAD")["edits"]] == edits


def test_the_page_says_which_config_runs_a_step_and_whose_minutes_are_not_known(history):
    history.write({STEPS: [step("bare", ["a/"]), step("timed", ["b/"], timeout_in_minutes=60)]})
    page = history.run("replay", "start..main", "--against", "HEAD", "--format=html").out
    assert "config leaves out wide" in page
    assert "<code>bare</code> </td><td>+1 </td><td>not known" in page
