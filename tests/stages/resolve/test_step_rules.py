"""`step_rules`, `variables`, a lane's own `steps`, `run: none` and `if` in a priority rule."""

import pytest

from tests.support.jobs import run_job
from tests.support.repo import CONFIG, STEPS, step

HEADER = {"each_command": ['echo "+++ {{number}}/{{count}} {{preview}}"', "{{command}}"]}
GO_ON = {
    "before_commands": "status=0",
    "each_command": "{ {{command}}\n} || status=1",
    "after_commands": "exit $$status",
}


def uploaded(repo, steps, *rules, options=(), **config):
    return repo.project(steps, step_rules=list(rules), **config).plan(["x"], *options).uploaded


def test_every_rule_that_holds_applies_in_order(repo):
    steps = [
        step("a", env={"OWN": "1", "BOTH": "own"}, soft_fail=True),
        step("b", team="x"),
        {"trigger": "t", "key": "t"},
    ]
    rules = [
        {"set": {"env": {"BOTH": "rule", "KEY": "{{key}}"}, "priority": 1}},
        {"except": [{"key": "nothing"}, {"team": "x"}], "set": {"soft_fail": None, "priority": 2}},
        {"if": 'build.env("HIGH") == "1"', "match": {"key": "b"}, "set": {"priority": 3}},
    ]
    assert uploaded(repo, steps, *rules, extra_fields="team") == {
        "a": {"key": "a", "command": "run a", "env": {"OWN": "1", "BOTH": "rule", "KEY": "a"}, "priority": 2},
        "b": {"key": "b", "command": "run b", "env": {"BOTH": "rule", "KEY": "b"}, "priority": 1},
        "t": {"key": "t", "trigger": "t"},
    }
    assert repo.plan(["x"], "--env=HIGH=1").uploaded["b"]["priority"] == 3


def test_a_rule_gives_or_takes_the_working_dir(repo):
    steps = {"depends_on": "own", "steps": [step("none"), step("own", working_dir="a"), step("bare", working_dir="a")]}
    found = uploaded(
        repo,
        steps,
        {"match": {"file.depends_on": "*", "working_dir": None}, "set": {"working_dir": "tests"}},
        {"match": {"key": "bare"}, "set": {"working_dir": None}},
    )
    assert {key: each["command"] for key, each in found.items()} == {
        "none": ["cd tests", "run none"],
        "own": ["cd a", "run own"],
        "bare": "run bare",
    }


def test_a_rule_adds_a_prerequisite_from_a_lane_written_in_the_config(repo):
    lanes = {"ready": STEPS, "checks": {"when": "false", "steps": [step("style")]}}
    rules = [{"match": {"depends_on": "im*"}, "set": {"depends_on": "style"}}, {"set": {"depends_on": "image"}}]
    repo.write({STEPS: [step("image"), step("a", depends_on="image")], CONFIG: {"lanes": lanes, "step_rules": rules}})
    plan = repo.plan(["x"])
    assert [set(plan.edges(key)) for key in ("image", "style", "a")] == [set(), {"image"}, {"image", "style"}]
    assert repo.lint() == []
    repo.write({CONFIG: "lanes:\n  ready:\n    steps:\n      - {command: a, optionl: true}\n"})
    assert f'{CONFIG}:4: error: unknown field "optionl"' in repo.refusal()


def test_a_rule_adds_options_to_a_plugin_without_touching_other_steps(repo):
    hardware = {"presets": {"box": {"plugins": [{"docker#v5": {"image": "a"}}, "cache"]}}}
    rule = {"match": {"key": "a"}, "set": {"plugins": [{"docker": {"tty": False}}, "more"]}}
    found = uploaded(repo, [step("a", device="box"), step("b", device="box")], rule, hardware=hardware)
    assert found["a"]["plugins"] == [{"docker#v5": {"image": "a", "tty": False}}, "cache", "more"]
    assert found["b"]["plugins"] == [{"docker#v5": {"image": "a"}}, "cache"]


LOST, OWN = {"exit_status": -1, "limit": 1}, {"exit_status": 2, "limit": 3}


@pytest.mark.parametrize(
    ("own", "wanted"),
    [
        (None, {"automatic": [LOST]}),
        ({"automatic": OWN, "manual": False}, {"automatic": [LOST, OWN], "manual": False}),
        ({"automatic": [{"exit_status": [2, -1], "limit": 5}]}, {"automatic": [{"exit_status": [2, -1], "limit": 5}]}),
        ({"automatic": True}, {"automatic": True}),
        ({"automatic": False}, {"automatic": [LOST]}),
    ],
)
def test_retry_rules_are_added_to_a_steps_own(repo, own, wanted):
    assert uploaded(repo, [step("a", **({"retry": own} if own else {}))], {"retry_also": LOST})["a"]["retry"] == wanted


def test_a_timeout_is_capped_or_removed(repo):
    steps = [step("none"), *(step(f"t{n}", timeout_in_minutes=t) for n, t in enumerate((5, "90", 0)))]
    rules = [
        {"max_timeout": 60},
        {"max_timeout": 70},
        {"if": 'build.env("X") == "1"', "set": {"timeout_in_minutes": None}},
    ]
    assert [each["timeout_in_minutes"] for each in uploaded(repo, steps, *rules).values()] == [60, 5, 60, 60]
    assert not any("timeout_in_minutes" in each for each in repo.plan(["x"], "--env=X=1").uploaded.values())


def test_text_around_each_command_leaves_the_commands_as_they_were(repo):
    commands = [
        "X='a \"b\" `id` $$(id) \\'; printf '%s\\n' \"$$X\" # a comment",
        "# only a comment",
        "if true; then",
        "  false",
        "fi",
        "echo one \\",
        "two",
        "cat <<END",
        "text",
        "END",
    ]
    done = run_job(uploaded(repo, [step("a", commands=commands)], GO_ON, HEADER)["a"], repo.path)
    assert done.returncode == 1
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "+++ 1/4 X=a b id (id) ; printf %sn X # a comment",
        'a "b" `id` $(id) \\',
        "+++ 2/4 if true; then   false fi",
        "+++ 3/4 echo one  two",
        "one two",
        "+++ 4/4 cat <<END text END",
        "text",
    ]


def test_a_command_in_quotes_stays_one_argument(repo):
    rule = {"each_command": "bash -c '{{command}}' && echo {{preview}}"}
    body = uploaded(repo, [step("a", commands=["echo 'a  b'; true"])], rule)["a"]
    assert run_job(body, repo.path).stdout == "a  b\necho a  b; true\n"


@pytest.mark.parametrize(
    ("commands", "wanted"),
    [(["(a || b)", "c\n"], "(a || b) && c"), (["a # why", "b"], "set -e\na # why\nb")],
)
def test_commands_are_chained_for_a_wrapper_unless_that_would_lose_one(repo, commands, wanted):
    hardware = {"presets": {"far": {"commands": "remote", "env": {"RUN": "{{commands}}"}}}}
    found = uploaded(repo, [step("a", commands=commands, device="far")], {"chain_commands": True}, hardware=hardware)
    assert found["a"]["env"] == {"RUN": wanted}


def test_a_rule_refuses_a_build_or_a_step(repo):
    rules = [
        {"if": "build.branch !~ /^[a-z\\/]+$/", "refuse": "rename the branch"},
        {"match": {"key": "old*"}, "if": 'build.env("STRICT") == "1"', "refuse": "move it"},
    ]
    assert uploaded(repo, [step("a"), step("old")], *rules, options=["--branch=a/b"]).keys() == {"a", "old"}
    for branch in ("a;b", "a\n$(b)"):
        assert "error: rename the branch [refused]" in repo.refusal(f"--branch={branch}")
    assert f"{STEPS}:4: error: move it" in repo.refusal("--branch=a", "--env=STRICT=1")


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("text", "must be a mapping"),
        ("{match: {key: a}}", "changes nothing"),
        ("{sett: {}}", 'did you mean "set"'),
        ("{set: {timeout_in_minute: 1}}", 'did you mean "timeout_in_minutes"'),
        ("{set: {command: x}}", "write it in the steps"),
        ("{set: {env: [a]}}", "must be a mapping"),
        ("{set: {image: '{{absent}}'}}", "has no value"),
        ("{max_timeout: 0}", "greater than or equal to 1"),
        ("{retry_also: {exit_stats: 1}}", 'did you mean "exit_status"'),
        ("{if: 'false', each_command: echo}", "commands would be lost"),
        ("{each_command: '{{comand}}'}", 'did you mean "command"'),
        ("{each_command: '# {{command}}'}", "in a comment"),
        ("{if: 'build.branch ==', max_timeout: 1}", "bad condition"),
    ],
)
def test_a_wrong_rule_gets_its_line_and_a_fix(repo, rule, said):
    repo.write({STEPS: [step("a")], CONFIG: f"lanes: {{ready: {STEPS}}}\nstep_rules:\n  - {rule}\n"})
    assert any(line.startswith(f"{CONFIG}:3: ") and said in line for line in repo.refusal().splitlines())


@pytest.mark.parametrize(
    "effect", [HEADER, {"max_timeout": 5}, {"retry_also": LOST}, {"set": {"working_dir": "b"}}, {"after_commands": "x"}]
)
def test_an_edit_to_a_rule_runs_the_steps_that_it_changes(repo, effect):
    steps = [step("a", ["src/"]), step("b", ["src/"])]
    repo.project(steps).commit()
    repo.project(steps, step_rules=[{"match": {"key": "a"}, **effect}]).commit()
    assert repo.plan("HEAD^..").running == {"a"}


def test_sharding_and_the_checks_see_through_the_rules(repo):
    tests = {f"tests/test_{name}.py": "def test_one(): pass\n" for name in "ab"}
    steps = [step("t", ["tests/"], commands=["pytest ."], automatic_shard={"initial": 2})]
    rules = [{"if": 'build.env("GO_ON") == "1"', **GO_ON}, {"set": {"working_dir": "tests"}, **HEADER}]
    repo.project(steps, step_rules=rules).commit(tests | {"other/test_c.py": "def test_c(): pass\n"})
    assert repo.plan(["tests/test_a.py"]).uploaded["t"]["parallelism"] == 2
    # Its `exit` would come before the check that each shard ran its tests.
    assert "parallelism" not in repo.plan(["tests/test_a.py"], "--env=GO_ON=1").uploaded["t"]
    assert repo.lint() == []
    report = repo.run("audit").out
    assert "other/test_c.py" in report
    assert "test_a.py" not in report


def test_variables_are_replaced_but_not_handed_on(repo):
    variables = [{"REPO": "test"}, {"if": 'build.branch == "main"', "REPO": "main"}, {"IMAGE": "r/$REPO"}]
    lane = {"when": [{"if": 'build.env("X") == "1"', "env": {"REPO": "rule"}}, "true"]}
    repo.project([step("a", commands=["run $IMAGE $$IMAGE"])], lane, variables=variables, env={"SEEN": "$REPO"})
    for options, name in (([], "test"), (["--event=push"], "main"), (["--event=push", "--env=X=1"], "rule")):
        found = repo.plan(["x"], *options).uploaded["a"]
        assert found["commands"] == [f"run r/{name} $$IMAGE"]
        assert found["env"] == {"SEEN": name}
    repo.project({"env": {"REPO": "file"}, "steps": [step("a")]}, variables={"REPO": "x", "OTHER": "y"})
    assert repo.plan(["x"]).uploaded["a"]["env"] == {"REPO": "file"}
    assert "holds text" in repo.project([step("a")], variables={"A": [1]}).refusal()


def test_a_rule_that_offers_everything_proves_nothing(repo, buildkite):
    lane = {"when": [{"if": 'build.env("BY_HAND") == "1"', "run": "none"}, "true"]}
    steps = [step("image"), step("a", ["src/"], depends_on="image"), step("b", ["other/"])]
    repo.project(steps, lane, always="image", run_all=["src/"]).commit()
    plan = repo.plan(["src/a"], "--env=BY_HAND=1")
    assert plan.running == set()
    assert plan.offered == {"image", "a", "b"}
    assert plan.why("a") == "none"
    for variables in ({}, {"BY_HAND": "1"}, {}):
        build = buildkite.new_build(repo.commit({"other/x": "1"} if variables else {}))
        env = buildkite.job(build, API_TOKEN="made-up") | variables
        assert repo.spawn("upload", env=env).status == 0
        build.state = "passed"
    assert "b" in build.steps


def test_a_priority_rule_may_have_a_condition(repo):
    repo.project([step("a")], priority={"base": 1, "rules": [{"if": 'build.env("HIGH") == "1"', "add": 9}]})
    assert [repo.plan(["x"], *more).uploaded["a"]["priority"] for more in ([], ["--env=HIGH=1"])] == [1, 10]
    assert "bad condition" in repo.project([step("a")], priority={"rules": [{"if": "a ==", "add": 1}]}).refusal()


def test_lint_finds_a_commands_line_among_the_added_ones(repo):
    repo.project([step("a", commands=["echo $$HOME", "true", "echo $HOME"])], step_rules=[GO_ON, HEADER])
    assert [(each["rule"], each["line"]) for each in repo.lint()] == [("early-variable", 6)]


def test_a_sharded_step_is_not_chained(repo):
    hardware = {"presets": {"far": {"commands": "remote", "env": {"RUN": "{{commands}}"}}}}
    steps = [step("t", commands=["(true || true)", "pytest tests"], device="far", automatic_shard={"initial": 2})]
    repo.write({f"tests/test_{name}.py": "def test_one(): pass\n" for name in "ab"})
    found = uploaded(repo, steps, {"chain_commands": True}, hardware=hardware)["t"]
    assert found["parallelism"] == 2
    assert found["env"]["RUN"].startswith("set -e\n")
