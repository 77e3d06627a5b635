import pytest

from tests.support.repo import CONFIG, STEPS, step


@pytest.fixture
def four(repo):
    names = ("ready", "merge", "nightly", "weekly")
    repo.write({f"{name}.yml": {"steps": [step(name, ["src/"])]} for name in names})
    return repo.write({CONFIG: {"lanes": {name: f"{name}.yml" for name in names}, "skip_if_only": ["docs/"]}})


@pytest.mark.parametrize(
    ("options", "lanes"),
    [
        ("", ["ready"]),
        ("--branch feature", ["ready"]),
        ("--event pr --branch main", ["ready"]),
        ("--event push", ["merge"]),
        ("--event queue", ["merge"]),
        ("--event tag", ["ready"]),
        ("--event schedule --env NIGHTLY=1", ["nightly"]),
        ("--event schedule --env WEEKLY=1 --env NIGHTLY=1", ["nightly", "weekly"]),
        ("--label merge-test --label weekly-test", ["ready", "merge", "weekly"]),
        ("--lane weekly", ["weekly"]),
    ],
)
def test_default_rules(four, options, lanes):
    plan = four.plan(["src/a"], *options.split())
    assert plan.lanes == lanes
    assert plan.running == set(lanes)


def test_nightly_runs_whole_after_a_docs_commit_but_a_label_filters(four):
    assert four.plan(["docs/a"], "--event=schedule", "--env=NIGHTLY=1").running == {"nightly"}
    assert four.plan(["other"], "--label=nightly-test").running == set()


def test_a_forks_main_is_not_main_in_a_rule_but_is_in_a_steps_if(repo):
    repo.write({STEPS: {"steps": [step("a", **{"if": 'build.branch == "main"'})]}})
    repo.write({CONFIG: {"lanes": {"ready": STEPS, "deploy": {"files": STEPS, "when": 'build.branch == "main"'}}}})
    plan = repo.plan(["x"], "--event=pr", "--branch=main")
    assert plan.lanes == ["ready"]
    assert plan.running == {"a"}


def test_the_first_rule_wins_and_groups_narrow_it(repo):
    steps = [{"group": "The E2E Tests [x]", "steps": [step("e", ["e/"], depends_on="u")]}, step("u", ["u/"]), step("v")]
    rules = [{"if": 'build.env("W") == "1"', "run": "all", "groups": ["*E2E Test*"]}, {"if": "true"}]
    repo.project(steps, {"when": rules})
    plan = repo.plan(["x"], "--env=W=1")
    assert plan.running == {"e", "u"}
    assert plan.lane_details[0]["complete"] is False
    assert repo.plan(["x"]).running == {"v"}


def test_a_rule_that_cannot_be_judged_runs_all_that_it_or_a_later_one_would(repo):
    rules = [{"if": 'build.creator.teams includes "ops"', "groups": ["none"]}, {"if": "true", "run": "all"}]
    plan = repo.project([step("a", ["a/"])], {"when": rules}).plan(["x"])
    assert plan.running == {"a"}
    assert plan.warnings[0]["rule"] == "unjudged-condition"


def test_misspelt_groups_are_no_green_build(repo):
    repo.project([{"group": "E2E Tests", "steps": [step("a")]}], {"when": [{"groups": "E2E Test"}]}, always="b")
    assert 'did you mean "E2E Tests"' in repo.refusal()
    assert [each["rule"] for each in repo.lint()] == ["unmatched-name"] * 3


def test_no_lane_is_a_warning(repo):
    plan = repo.project([step("a")], {"when": "false"}).plan(["x"])
    assert plan.uploads == []
    assert [warning["rule"] for warning in plan.warnings] == ["no-lane"]
    assert plan.changes["files"] == ["x"]


def test_lane_mistakes(repo):
    repo.write(
        {
            STEPS: {"steps": []},
            CONFIG: {"lanes": {"nighly": STEPS, "x": {"files": "gone/", "when": "build.brunch == 'a'"}}},
        }
    )
    said = repo.refusal()
    assert all(
        part in said for part in ('did you mean "nightly"', 'did you mean "build.branch"', "gone does not exist")
    )
    assert "leaves the repository" in repo.write({CONFIG: {"lanes": {"ready": "../"}}}).refusal()
    assert 'has no lane "redy"' in repo.project([]).refusal("--lane=redy")


def test_folders_and_globs_take_both_endings_and_skip_the_config(repo):
    repo.write(
        {".buildkite/a.yaml": [step("a")], ".buildkite/sub/b.yml": [step("b")], "x/c.yml": [step("c")], "x/d.txt": "?"}
    )
    repo.write({CONFIG: {"lanes": {"ready": [".buildkite/", "x/*"]}}, ".buildkite/pipeline.yml": [step("plan")]})
    assert repo.plan(["z"]).running == {"a", "b", "c"}


class TestTwoLanes:
    @pytest.fixture
    def both(self, repo):
        def plan(ready, merge, **merge_lane):
            lanes = {"ready": "ready.yml", "merge": {"files": "merge.yml" if merge else "ready.yml", **merge_lane}}
            repo.write({"ready.yml": ready, "merge.yml": merge or [], "s.yml": [step("image", command="push $REPO")]})
            repo.write({CONFIG: {"lanes": lanes, "support": "s.yml", "env": {"REPO": "pre"}}})
            return repo.plan(["x"], "--label=merge-test")

        return plan

    def test_equal_steps_merge_and_equal_labels_do_not(self, both):
        same = {"label": "Same", "command": "a"}
        plan = both([same, {"label": "T", "command": "1"}], [same, {"label": "T", "command": "2"}])
        assert {s["key"]: s["lanes"] for s in plan.steps if s["lanes"]} == {
            "ready-same": ["ready", "merge"],
            "ready-t": ["ready"],
            "merge-t": ["merge"],
        }

    def test_run_wins(self, both):
        plan = both([step("a", ["a/"], depends_on="image")], None, when=[{"run": "all"}])
        assert list(plan.uploaded) == ["image", "a"]
        assert plan.step("image")["lanes"] == []

    def test_a_rules_variables_make_another_step_with_its_own_prerequisites(self, both):
        plan = both([step("a", depends_on="image")], None, when=[{"env": {"REPO": "post"}}])
        assert plan.edges("a") == {"image": False}
        assert plan.edges("a-merge") == {"image-merge": False}
        assert plan.uploaded["image-merge"]["command"] == "push post"

    def test_a_merge_never_puts_a_step_behind_the_other_lanes_gate(self, both):
        plan = both([step("t")], [{"block": "Go", "key": "go"}, step("t")])
        assert plan.edges("t") == {}
        assert plan.edges("t-merge") == {"go": False}

    def test_approvals_of_two_files_stay_apart(self, both):
        plan = both([{"block": "Deploy"}, step("staging")], [{"block": "Deploy"}, step("production")])
        assert plan.edges("staging").keys().isdisjoint(plan.edges("production"))

    def test_waits_do_not_keep_equal_steps_apart_unless_they_contradict(self, both):
        assert both([step("a"), "wait", step("b")], [step("b")]).running == {"a", "b"}
        assert both([step("a"), "wait", step("b")], [step("b"), "wait", step("a")]).running == {
            "a",
            "b",
            "a-merge",
            "b-merge",
        }

    def test_after_orders_across_lanes(self, both):
        assert both([step("a", after="b")], [step("b")]).edges("a") == {"b": False}

    def test_one_key_for_different_steps_names_both_places(self, repo, both):
        both([step("a")], [step("b")])
        repo.write({"merge.yml": [step("a", command="other")]})
        assert "ready.yml:1: error" in (said := repo.refusal("--label=merge-test"))
        assert "merge.yml:1" in said


@pytest.mark.parametrize(
    ("doubtful", "later", "running"),
    [
        ({"groups": "A"}, {"groups": "B"}, {"a", "b"}),
        ({"groups": "A"}, {}, {"a", "b", "c"}),
        ({"groups": "A"}, {"groups": "A", "optional": True}, {"a", "slow"}),
        ({"groups": "A", "run": "all"}, {"groups": "A"}, {"a", "far"}),
    ],
)
def test_a_doubtful_rule_and_the_next_that_holds_add_up(repo, doubtful, later, running):
    first = [step("a", ["x.py"]), step("slow", ["x.py"], optional=True), step("far", ["y/"])]
    steps = [{"group": "A", "steps": first}, {"group": "B", "steps": [step("b", ["x.py"])]}, step("c", ["x.py"])]
    rules = [{"if": 'build.creator.teams includes "ops"', **doubtful}, later]
    assert repo.project(steps, {"when": rules}).plan(["x.py"]).running == running


def test_one_idle_name_among_a_rules_groups_fails_nothing(repo):
    steps = [{"group": "A", "steps": [step("a")]}, {"group": "B", "steps": [step("b")]}]
    assert repo.project(steps, {"when": [{"groups": ["A", "Gone"]}]}).plan(["x.py"]).running == {"a"}


def test_a_step_that_two_lanes_share_runs_once_unless_their_approvals_differ(repo):
    shared = step("t", ["x.py"])
    repo.write({"one.yml": [shared], "two.yml": [shared], "held.yml": [{"block": "Go?", "key": "go"}, shared]})

    def uploaded(second):
        lanes = {"a": {"files": "one.yml", "when": "true"}, "b": {"files": second, "when": "true"}}
        return set(repo.project([], lanes=lanes).plan(["x.py"]).uploaded)

    assert uploaded("two.yml") == {"t"}
    assert uploaded("held.yml") == {"t", "go", "t-b"}


@pytest.fixture
def lanes(repo):
    """Plans lanes that all run, each from its own file."""

    def plan(**steps):
        repo.project([], lanes={name: {"files": f"{name}.yml", "when": "true"} for name in steps})
        return repo.write({f"{name}.yml": each for name, each in steps.items()}).plan(["x"])

    return plan


def test_equal_steps_of_one_lane_all_run_beside_another_lane(lanes):
    twice = [{"label": "Soak", "command": "soak"}] * 2
    assert len(lanes(one=twice, two=twice[:1]).uploaded) == 2


def test_a_step_that_one_lane_puts_behind_a_wait_runs_once(lanes):
    plan = lanes(one=[step("a"), "wait", step("t")], two=[step("t")])
    assert plan.running == {"a", "t"}
    assert plan.edges("t") == {"a": False}


def test_a_lane_that_is_named_runs_by_the_same_rule_as_if_it_were_triggered(repo):
    rules = [{"if": "build.creator.verified", "run": "all"}, {"if": "true"}]
    assert repo.project([step("a", ["a/"])], {"when": rules}).plan(["x"], "--lane=ready").running == {"a"}


def test_a_step_that_is_asked_for_gets_the_variables_of_the_rule_that_holds(repo):
    rules = [{"if": "false", "env": {"SUITE": "short"}}, {"if": "true", "env": {"SUITE": "full"}}]
    repo.project([], lanes={"ready": "ready.yml", "soak": {"files": "soak.yml", "when": rules}})
    repo.write({"ready.yml": [step("a")], "soak.yml": [step("long")]})
    assert repo.plan(["x"], "--lane=ready", "--only=long").uploaded["long"]["env"] == {"SUITE": "full"}


def test_groups_that_match_nothing_are_refused_in_a_build(repo):
    repo.project([{"group": "Unit", "steps": [step("a")]}], {"when": [{"groups": "Gone"}]})
    assert '"Gone" in `groups` matches no group' in repo.refusal()


def test_a_key_that_is_also_a_lanes_name_stands_for_its_step(lanes):
    plan = lanes(build=[step("lint")], images=[step("build")], tests=[step("t", after="build")])
    assert plan.edges("t") == {"build": False}
