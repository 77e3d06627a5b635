"""The keys and fields that let an adopted pipeline keep its meaning."""

import pytest

from tests.support.repo import CONFIG, STEPS, step

CHAIN = [step("api", if_changed="api/**"), step("tell", depends_on="api")]


@pytest.mark.parametrize(("meaning", "running"), [("paths", {"api", "tell"}), ("buildkite", {"tell"})])
def test_a_skipped_step_satisfies_a_dependency_only_when_asked_to(repo, meaning, running):
    repo.project(CHAIN, if_changed_as=meaning)
    assert repo.plan(["README.md"]).running == running
    assert repo.plan(["api/a"]).edges("tell") == {"api": False}


def test_nothing_waits_for_a_skipped_step_that_is_offered(repo):
    plan = repo.project(CHAIN, {"unselected": "block"}, if_changed_as="buildkite").plan(["README.md"])
    assert (plan.running, plan.offered, plan.edges("tell")) == ({"tell"}, {"api"}, {})


def test_an_approval_holds_through_a_skipped_step(repo):
    plan = repo.project([{"block": "Go", "key": "go"}, *CHAIN], if_changed_as="buildkite").plan(["README.md"])
    assert plan.edges("tell") == {"go": False}


def test_a_group_is_skipped_too_but_our_own_paths_still_pull_in(repo):
    group = {"group": "G", "key": "g", "if_changed": "g/**", "steps": [step("inner")]}
    repo.project(
        [group, step("image", ["docker/"]), step("tell", depends_on=["g", "image"])], if_changed_as="buildkite"
    )
    assert repo.plan(["README.md"]).running == {"image", "tell"}


@pytest.mark.parametrize(("meaning", "running"), [("paths", {"a"}), ("buildkite", set())])
def test_buildkite_matches_whole_paths(repo, meaning, running):
    assert repo.project([step("a", if_changed="api")], if_changed_as=meaning).plan(["api/x"]).running == running


def test_unless(repo):
    group = {"group": "G", "unless_changed": ["b/"], "steps": [step("always")]}
    repo.project([step("a", ["a/"], unless_changed="b/"), group, step("rest", unless_matched="a")])
    assert repo.plan(["a/x"]).running == {"a", "always"}
    assert repo.plan(["c/x"]).running == {"always", "rest"}
    both = repo.plan(["a/x", "b/x"])
    assert (both.running, both.why("a")) == ({"rest"}, "unless")
    assert repo.json("simulate", "--event=schedule")["steps"][0]["verdict"] == "run"
    assert 'no step of this lane has the key "b"' in repo.project([step("a", unless_matched="b")]).refusal()


def test_outside_keys(repo):
    steps = [step("a", depends_on=["build-linux", "build-ours"], after="build-mac")]
    lanes = {"ready": STEPS, "merge": {"steps": [step("build-ours")]}}
    repo.write({STEPS: steps, CONFIG: {"lanes": lanes, "outside_keys": "build-*"}})
    plan = repo.plan(["x"])
    assert (plan.running, set(plan.edges("a"))) == ({"a", "build-ours"}, {"build-linux", "build-mac", "build-ours"})
    assert "outside_keys" in repo.project([step("a", depends_on="elsewhere")], outside_keys="build-*").refusal()


def test_a_files_cache_joins_each_steps(repo):
    other = {"name": "gems", "paths": ["vendor"]}
    steps = [step("a"), step("b", cache=".build"), step("c", cache=other), {"key": "d", "trigger": "site"}]
    shared = {"paths": ["node_modules"], "size": "40g"}
    uploaded = repo.project({"cache": shared, "steps": steps}).plan(["x"]).uploaded
    joined = {"paths": ["node_modules", ".build"], "size": "40g"}
    assert [uploaded[key].get("cache") for key in "abcd"] == [shared, joined, other, None]


def test_the_limit_of_a_matrix_can_be_raised(repo):
    steps = [step("a", matrix={"setup": {"x": list(range(8)), "y": list(range(9))}})]
    assert "limits.jobs_per_matrix" in repo.project(steps).lint()[0]["message"]
    assert repo.project(steps, limits={"jobs_per_matrix": 72}).lint() == []


def test_other_names_of_fields_are_known_and_never_uploaded_twice(repo):
    steps = [step("a", timeout=5, artifacts="*.log", agent_query_rules=["queue=own"]), {"block": "Go", "submit": "Yes"}]
    assert repo.project({"agents": {"queue": "shared"}, "steps": steps}).lint() == []
    body = repo.plan(["x"]).uploaded["a"]
    assert (body["agents"], body["timeout"], "agent_query_rules" in body) == ({"queue": "own"}, 5, False)


@pytest.mark.parametrize(
    ("fields", "config", "advice"),
    [
        *(({name: ["a/"]}, {}, "source_file_dependencies") for name in ("path", "paths", "watch")),
        ({"automatic_shard": 4}, {}, "`parallelism: 4`"),
        ({"if": '(build.pull_request.labels !includes "a")'}, {}, "!(a includes b)"),
        ({}, {"default_branch": "trunk"}, "the pipeline's settings"),
    ],
)
def test_habits_from_other_tools_get_advice(repo, fields, config, advice):
    result = repo.project([step("a") | fields], **config).run("lint")
    assert advice in result.out + result.err


def test_replay_says_how_short_the_history_is(repo, tmp_path):
    repo.project([step("a")]).commit()
    repo.commit({"a": ""})
    assert "main has only 2 commits in this clone; to replay them all" in repo.run("replay", "main~500..main").err
    assert "--unshallow" in repo.clone(tmp_path / "clone", "--depth=1").run("replay", "HEAD~1..").err
    assert '"trunk" is not a commit' in repo.run("replay", "trunk~5..trunk").err
    assert repo.run("replay", "main").status == 0


@pytest.mark.parametrize("entry", ["./api", "api/", "api", "api/*/", "./api/**"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_entry_that_matches_nothing_in_if_changed_still_matches_in_our_own_paths(repo, entry, order):
    steps = [step("theirs", if_changed=entry), step("ours", [entry])][::order]
    repo.project(steps, if_changed_as="buildkite").commit({"api/v1/x": ""})
    assert repo.plan(["api/v1/x"]).running == {"ours"}


@pytest.mark.parametrize(
    ("fields", "lane", "options"),
    [({"optional": True}, {}, []), ({}, {"when": [{"groups": "Tests"}]}, []), ({}, {}, ["--only=t"])],
    ids=["optional", "in another group", "not asked for"],
)
def test_a_prerequisite_that_if_changed_did_not_skip_is_pulled_in(repo, fields, lane, options):
    steps = [step("api", if_changed="api/**", **fields), {"group": "Tests", "steps": [step("t", depends_on="api")]}]
    plan = repo.project(steps, lane, if_changed_as="buildkite").plan(["api/x"], *options)
    assert (plan.running, plan.edges("t")) == ({"api", "t"}, {"api": False})
