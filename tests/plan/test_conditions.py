import pytest

from bk_dynamic.model.build import Build, ServerEnv
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.plan.conditions import judge, judge_rule
from bk_dynamic.syntax.conditions import ConditionError

VALUES = {
    "BRANCH": "feature/x",
    "PULL_REQUEST": "7",
    "PULL_REQUEST_LABELS": "ready,gpu-l4",
    "MESSAGE": "Fix\n[Skip CI]",
    "BUILD_NUMBER": "3",
}
BUILD = Build({f"BUILDKITE_{name}": value for name, value in VALUES.items()} | {"EMPTY": ""})
UNKNOWN = 'build.creator.teams includes "a"'


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("build.branch == 'feature/x' // a comment", True),
        (r"build.branch =~ /^feature\/x$$/ && build.tag == null", True),
        (r"build.message !~ /\[skip ci\]/i", False),
        ("build.tag =~ /v/", False),
        ("build.tag !~ /v/", True),
        ('build.pull_request.labels includes "read"', False),
        ("build.pull_request.labels includes /^gpu-[[:alnum:]]+/", True),
        ('["a", "feature/x"] includes build.branch', True),
        ('build.env("EMPTY") == "" && build.env("NONE") == null && env("NONE") == ""', True),
        ("!build.pull_request.draft && build.number == 3", True),
        ("true || false && false", True),
        ('build.pull_request.id == "7" ? false : true', False),
        ('"$BUILDKITE_BRANCH" == build.branch', True),
        (UNKNOWN, None),
        (f"!({UNKNOWN})", None),
        ("!build.branch =~ /main/", None),
        ("!build.branch =~ /main/ || true", True),
        (f"{UNKNOWN} && false", False),
        (f"{UNKNOWN} || true", True),
        (r"build.message =~ /^\[Skip/", None),
    ],
)
def test_verdicts(text, verdict):
    assert judge(text, BUILD) is verdict


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("build.branch = 'a'", "write =="),
        ("true and true", "write &&"),
        ("build.branch == main", "put text in quotes"),
        ('build.env("N") == 1', "quote the number"),
        ("build.branch", "expected true or false"),
        ("build.source == 'scheduled'", 'did you mean "schedule"'),
        ("build.branch =~ /(/", "not a regular expression"),
        ("(true", "expected )"),
        ("build.branch == 'a", "never closed"),
        ("(" * 500 + "true" + ")" * 500, "nests"),
        ("true || " * 2000 + "true", "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes(text, said):
    with pytest.raises(ConditionError) as caught:
        judge(text, BUILD)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("text", "env", "in_a_step", "in_a_rule"),
    [
        ('build.env("AGENT") == null', {"AGENT": "1"}, True, False),
        ('build.env("SHARED") == "server"', {"SHARED": "hook"}, True, False),
        ('build.env("OF_STEP") == null', {"OF_STEP": "1"}, None, False),
        ('build.env("BUILDKITE_AGENT_NAME") == null', {"BUILDKITE_AGENT_NAME": "a"}, None, False),
        ('build.pull_request.labels includes "a,b"', {"BUILDKITE_PULL_REQUEST_LABELS": "a,b"}, None, False),
        ('build.pull_request.labels includes "a, b"', {"BUILDKITE_PULL_REQUEST_LABELS": "a, b"}, True, False),
        ('build.pull_request.labels includes "a,c"', {"BUILDKITE_PULL_REQUEST_LABELS": "a,b"}, False, False),
        ('build.creator.teams includes "private"', {"BUILDKITE_BUILD_CREATOR_TEAMS": "a:b"}, None, False),
        ('build.creator.teams includes "b"', {"BUILDKITE_BUILD_CREATOR_TEAMS": "a:b"}, True, True),
        (r"build.branch !~ /^\w+$$/", {"BUILDKITE_BRANCH": "café"}, None, False),
        (r"build.branch !~ /^caf/", {"BUILDKITE_BRANCH": "café"}, False, False),
    ],
)
def test_a_steps_condition_sees_what_the_server_sees(text, env, in_a_step, in_a_rule):
    build = Build(env, ServerEnv({"SHARED": "server", "OF_STEP": "1"}, {"OF_STEP"}))
    assert (judge(text, build), judge_rule(text, build, Place("a"), Findings())) == (in_a_step, in_a_rule)


def test_variables_are_left_to_a_server_that_does_not_say_which_it_has():
    build = Build({"A": "1", "BUILDKITE_BRANCH": "main"}, ServerEnv(None))
    assert (judge('build.env("A") == null', build), judge('build.env("BUILDKITE_BRANCH") == "x"', build)) == (
        None,
        False,
    )
