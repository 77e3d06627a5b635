"""Reuse on a laptop, with pushes that are made up."""

from tests.support.repo import step

STEPS = [step("a", ["a/"], timeout_in_minutes=10), step("b", ["b/"], timeout_in_minutes=1)]


def test_the_demos_second_push(demo):
    first = demo.plan(["glowworm/kernels/blur.py"])
    second = demo.plan(["glowworm/kernels/blur.py"], "--then", "glowworm/serving/batcher.py")
    reused = {each["key"] for each in second.steps if each["reason"]["code"] == "reused"}
    assert reused and reused <= first.running and second.minutes_saved > 0
    assert second.running - first.running == demo.plan(["glowworm/serving/batcher.py"]).running - first.running != set()
    assert demo.plan(["glowworm/kernels/blur.py"], "--then", "glowworm/kernels/blur.py").running == first.running


def test_replay_takes_each_commit_as_a_push(repo):
    repo.project(STEPS).commit({"a/x": "0"})
    repo.branch()
    for files in ({"a/x": "1"}, {"b/x": "1"}, {"a/x": "2"}, {"a/x": "1"}, {"a/x": "0"}):
        repo.commit(files)
    report = repo.json("replay", "main..change", "--reuse")
    assert [each["steps"] for each in report["commits"]] == [["a"], ["b"], ["a"], [], []]
    assert (report["total"]["device_minutes"], report["against"]["total"]["device_minutes"]) == (21, 44)


def test_replay_takes_each_merged_branch_as_a_pull_request(repo):
    start = repo.project(STEPS).commit()
    for name in ("one", "two"):
        repo.branch(name).commit({"a/x": name})
        repo.commit({"notes": name})
        repo.git("checkout", "-q", "main")
        repo.git("merge", "-q", "--no-ff", "--no-edit", name)
    assert [each["steps"] for each in repo.json("replay", f"{start}..main", "--reuse")["commits"]] == [["a"], []] * 2
