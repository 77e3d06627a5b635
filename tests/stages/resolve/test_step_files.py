import codecs
import json
import os
import subprocess

import pytest
import yaml

from bk_dynamic.model.step_fields import OUR_FIELDS
from tests.support.repo import CONFIG, STEPS, step

SCALARS = r"""
steps:
  - key: a
    label: "🔥 {{matrix}} \x85 \u2028 \x7f"
    matrix: [x]
    commands:
      - python -c 'print("hi")'
      - echo $$X \$X $OUTER $(date) \\$OUTER
    env: {A: no, B: on, C: 010, D: 0x1F, E: 1e3, F: 1.10, G: 12:30, H: ~, I: 1_000, J: "010", K: 089, N: 1}
"""


def test_scalars_mean_what_they_mean_to_buildkite(repo):
    env = repo.project(SCALARS.replace("N: 1", "N: 2026-01-02")).plan(["x"]).uploaded["a"]["env"]
    assert list(env.values()) == ["no", "on", 8, 31, 1000, 1.1, "12:30", None, 1000, "010", 89, "2026-01-02"]


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_the_real_agent_makes_the_same_of_our_upload_as_of_the_file(repo, real_agent, form):
    from bk_dynamic.external.agent import pipeline_text

    def through_agent(text):
        env = os.environ | {"BUILDKITE_AGENT_ACCESS_TOKEN": "not-a-token", "OUTER": "out"}
        words = [real_agent, "pipeline", "upload", "--dry-run"]
        return json.loads(
            subprocess.run(words, input=text, env=env, capture_output=True, text=True, check=True).stdout
        )["steps"]

    top = "env: {V: 1e8, W: '$V-$OUTER', T: 'a\\', U: $$V}\n"
    written = top + SCALARS + "  - {key: b, command: 'echo $V ${W} $OUTER${V} ${V:1:2} ${Z:-$W} $T$U $T$OUTER $$V'}\n"
    repo.project(written)
    ours = (
        pipeline_text(repo.plan(["x"]).uploads[0])
        if form == "json"
        else repo.run("simulate", "--diff=a.py", "--format=yaml").out
    )
    shared = {"V": "1e+08", "W": "1e+08-out", "T": "a\\", "U": "$V"}
    assert through_agent(ours) == [each | {"env": shared | each.get("env", {})} for each in through_agent(written)]


def test_what_we_do_not_own_passes_through_and_what_we_own_does_not(repo):
    plugins = {"key": "p", "plugins": [{"x#v1": {"a": None}}], "added_last_week": {"deep": [1]}}
    ours = step("o", ["x"], optional=False, after=[], automatic_shard=False, no_plugin=True, working_dir="my dir")
    plan = (
        repo.write({"x": ""})
        .project([plugins, ours, {"trigger": "other", "id": "t", "async": True}], extra_fields=["no_plugin"])
        .plan(["x"])
    )
    assert plan.uploads[0]["steps"] == [
        plugins,
        {"key": "o", "command": ["cd 'my dir'", "run o"]},
        {"trigger": "other", "async": True, "key": "t"},
    ]
    assert [warning["rule"] for warning in plan.warnings] == ["unknown-field"]


def test_every_way_to_write_a_step(repo):
    steps = [
        {"command": {"command": "nested", "key": "n"}},
        {"type": "script", "command": "typed"},
        "waiter",
        {"wait": {"continue_on_failure": True}},
        "block",
        {"input": {"fields": [{"text": "A", "key": "a"}]}},
        {"group": None, "label": "Named", "steps": [{"name": "By name", "command": "x"}]},
    ]
    plan = repo.project(steps).plan(["x"])
    assert [each["kind"] for each in plan.steps] == ["command", "command", "block", "input", "command"]
    assert plan.uploads[0]["steps"][-1]["group"] == "Named"


@pytest.mark.parametrize(
    ("wait", "may_fail"), [({"type": "wait"}, False), ({"wait": {"continue_on_failure": True}}, True)]
)
def test_a_wait_holds_however_it_is_written(repo, wait, may_fail):
    assert repo.project([step("a"), wait, step("b")]).plan(["x"]).edges("b") == {"a": may_fail}


def test_a_files_top_level_stays_with_its_steps(repo):
    top = {
        "env": {"IMAGE": "app:$TAG"},
        "agents": ["queue=a", "os=x"],
        "priority": 2,
        "notify": [{"email": "a@b.invalid"}],
    }
    steps = [step("push", command="docker push $IMAGE $$IMAGE $OTHER", agents={"queue": "b"}, env={"N": 1})]
    repo.write({"a.yml": top | {"steps": steps}, "b.yml": [step("b", command="echo $IMAGE")]})
    plan = repo.write({CONFIG: {"lanes": {"ready": ["a.yml", "b.yml"]}, "env": {"TAG": "v1"}}}).plan(["x"])
    assert plan.uploaded["push"] == {
        "key": "push",
        "command": "docker push app:v1 $$IMAGE $OTHER",
        "agents": {"queue": "b", "os": "x"},
        "priority": 2,
        "env": {"TAG": "v1", "IMAGE": "app:v1", "N": 1},
    }
    assert plan.uploaded["b"] == {"key": "b", "command": "echo $IMAGE", "env": {"TAG": "v1"}}
    assert plan.uploads[0].keys() == {"notify", "steps"}


def test_a_rules_variable_reaches_the_variables_built_from_it(repo):
    repo.project(
        [step("a", command="pull $IMAGE")],
        {"when": [{"env": {"REPO": "$REPO-post"}}]},
        env={"REPO": "r", "IMAGE": "$REPO:1"},
    )
    assert repo.plan(["x"]).uploaded["a"]["command"] == "pull r-post:1"


def test_a_variable_sees_the_latest_value_of_another(repo):
    top = {"env": {"OLD": "$SUITE", "SUITE": "all", "NEW": "$SUITE"}, "steps": [step("a", command="run $OLD $NEW")]}
    assert repo.project(top, env={"SUITE": "few"}).plan(["x"]).uploaded["a"]["command"] == "run few all"


def test_an_if_still_sees_the_files_variables(repo):
    plan = repo.project({"env": {"ON": "it's"}, "steps": [step("a", **{"if": 'build.env("ON") == "it\'s"'})]}).plan(
        ["x"]
    )
    assert plan.uploaded["a"]["if"] == "'it\\'s' == \"it's\""


@pytest.mark.parametrize(
    "save",
    [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.replace("\n", "\r\n").encode(), lambda t: t.encode("utf-16")],
)
def test_files_as_editors_save_them(repo, save):
    text = "x-base: &base\n  label: é\n  key: no\nsteps:\n  - key: a\n    <<: *base\n    command: |\n      one\n      two\n"
    repo.write({STEPS: save(text), CONFIG: save(f"lanes:\n  ready: {STEPS}\n")})
    assert repo.plan(["x"]).uploads == [{"steps": [{"key": "a", "label": "é", "command": "one\ntwo\n"}]}]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("optinal: true", 'did you mean "optional"'),
        ("source_file_dependency: [a/]", 'did you mean "source_file_dependencies"'),
        ("device: h10O", 'did you mean "h100"'),
        ("source_file_dependencies: [lib/, !lib/kv/ ]", 'quote it: "!lib/kv/"'),
        ("source_file_dependencies: **/*.py", "quote a value that starts with *"),
        ("command: again", f"set twice, here and at {STEPS}:2"),
        ("commands: [y]", None),
        ("optional: perhaps", "must be true or false"),
        ("depends_on: [{stp: a}]", 'did you mean "step"'),
        ("env: {A: [1]}", "a variable holds text"),
        ("automatic_shard: {target: 3}", 'did you mean "target_minutes"'),
        ("\tlabel: x", "tab"),
        ("label:\xa0x", "no-break space"),
        ('label: "\\0"', "no path or command"),
        ("label: *nowhere", "names no anchor"),
        ("label: a\x01b", "control character"),
    ],
)
def test_a_mistake_has_its_line_and_a_fix(repo, line, said):
    repo.project(f"steps:\n  - command: x\n    {line}\n", hardware={"presets": {"h100": {}}})
    message = repo.refusal()
    assert (f"{STEPS}:3: error" in message and said in message) if said else "both `command` and `commands`" in message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"", "the file is empty"),
        (b"step: []", "expected `steps:`"),
        (b"steps: [wiat]", 'did you mean "wait"'),
        (b"steps: [{label: x}]", "has no command"),
        (b"steps:\n- command: caf\xe9", ":2: error: byte 0xe9"),
        (b"steps: [{command: 'echo ${A%x}'}]", "write $${A%x}"),
        (b"steps:\n- commands:\n  - echo a: b", 'quote text that holds ": "'),
        (b"steps: " + b"[" * 200, "nest more than 64"),
        (b"a: &a [*a]", "names no anchor"),
        (
            b"x0: &x0 [a, a]\n" + b"".join(b"x%d: &x%d [*x%d, *x%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "aliases expanded",
        ),
        (b"#" * (17 * 2**20), "larger than 16 MiB"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_files_that_cannot_be_used(repo, text, said):
    assert said in repo.project(text).refusal()


def test_mistakes_in_the_config_and_the_steps_come_together(repo):
    repo.project([step("a", optinal=True)], {"unselected": "blok"}, run_al=["x/"], sharding={"max_shards": 0})
    lines = repo.refusal().split("\n")
    assert len(lines) == 5
    assert all(word in "".join(lines) for word in ('"block"', '"run_all"', "max_shards", '"optional"'))


def test_a_mistake_in_a_lane_that_does_not_run_warns_and_fails_lint(repo):
    nested = [{"group": "A", "steps": [{"group": "B", "steps": [step("n")]}]}]
    repo.write({"r.yml": [step("a")], "n.yml": nested, CONFIG: {"lanes": {"ready": "r.yml", "nightly": "n.yml"}}})
    assert [warning["rule"] for warning in repo.plan(["x"]).warnings] == ["nested-group"]
    assert "nested-group" in repo.refusal("--env=NIGHTLY=1")
    assert [(finding["rule"], finding["severity"]) for finding in repo.lint()] == [("nested-group", "error")]


def test_yaml_output_is_the_uploads(repo):
    repo.project([step(f"s{n}", command="a\nb\n") for n in range(3)], limits={"jobs_per_upload": 2})
    assert (
        list(yaml.safe_load_all(repo.run("simulate", "--diff=a.py", "--format=yaml").out))
        == repo.plan(["a.py"]).uploads
    )


def test_a_type_of_the_projects_own_keeps_the_command(repo):
    plan = repo.project([step("a", type="gpu")], extra_fields="type").plan(["x"])
    assert plan.uploaded["a"] == {"key": "a", "command": "run a"}


@pytest.mark.parametrize("name", sorted(OUR_FIELDS))
def test_a_field_of_the_projects_own_wins_over_ours(repo, name):
    rule = {"match": {name: "staging"}, "set": {"env": {"SEEN": f"{{{{{name}}}}}"}}}
    steps = [{"group": "g", name: "staging", "steps": [step("a", **{name: "staging"})]}]
    plan = repo.project(steps, extra_fields=[name], step_rules=[rule]).plan(["a.txt"])
    assert plan.uploaded["a"] == {"key": "a", "command": "run a", "env": {"SEEN": "staging"}}
    assert plan.running == {"a"}
