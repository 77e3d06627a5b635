import pytest

from bk_dynamic.model.build import Build, ServerEnv
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.stages.conditions import judge, judge_rule
from bk_dynamic.syntax.conditions import ConditionError
from tests.support.repo import step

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
    assert judge(text, build) == in_a_step
    assert judge_rule(text, build, Place("a"), Findings()) == in_a_rule


def test_variables_are_left_to_a_server_that_does_not_say_which_it_has():
    build = Build({"A": "1", "BUILDKITE_BRANCH": "main"}, ServerEnv(None))
    assert judge('build.env("A") == null', build) is None
    assert judge('build.env("BUILDKITE_BRANCH") == "x"', build) is False


FORK = {"PULL_REQUEST": "7", "REPO": "git@example.com:acme/app.git", "PULL_REQUEST_REPO": "https://example.com/ann/app"}
QUEUE = {"BRANCH": "gh-readonly-queue/main/pr-7"}


@pytest.mark.parametrize(
    ("text", "variables", "verdict"),
    [
        ('build.branch == "fix"', {"PULL_REQUEST": "7", "BRANCH": "fix"}, True),
        ('build.tag == "v1"', {"TAG": "v1"}, True),
        ('env("BUILDKITE_TAG") == "v1"', {"TAG": "v1"}, True),
        ('build.source == "schedule"', {"SOURCE": "schedule"}, True),
        ('build.source == "schedule"', {}, None),
        ("build.pull_request.id == null", {"PULL_REQUEST": "false"}, True),
        ('build.pull_request.base_branch == "main"', {"PULL_REQUEST": "7", "PULL_REQUEST_BASE_BRANCH": "main"}, True),
        ('build.pull_request.base_branch == "main"', {"PULL_REQUEST": "7"}, None),
        ("build.pull_request.repository =~ /ann/", FORK, True),
        ("build.pull_request.repository =~ /ann/", {"PULL_REQUEST": "7"}, None),
        ("build.pull_request.repository.fork", FORK, True),
        ("build.pull_request.repository.fork", FORK | {"PULL_REQUEST_REPO": "https://example.com/acme/app"}, False),
        ("build.pull_request.repository.fork", {"PULL_REQUEST": "7"}, None),
        ("!(build.pull_request.labels includes /.*/)", {"PULL_REQUEST": "7"}, True),
        ('build.merge_queue.base_branch == "main"', {"MERGE_QUEUE_BASE_BRANCH": "main"}, True),
        ('build.merge_queue.base_branch == "main"', QUEUE, None),
        ("build.merge_queue.base_branch == null", {"BRANCH": "main"}, True),
    ],
)
def test_what_the_job_is_told_is_judged_and_the_rest_is_left_open(text, variables, verdict):
    build = Build({f"BUILDKITE_{name}": value for name, value in variables.items()})
    assert judge(text, build) == verdict
    assert judge_rule(text, build, Place("a"), Findings()) == verdict


@pytest.mark.parametrize(
    ("text", "labels", "verdict"),
    [
        ('build.pull_request.labels == ["a"]', "a", True),
        ('build.pull_request.labels == ["a,b"]', "a,b", None),
        ("build.pull_request.labels != null", "a,b", True),
    ],
)
def test_labels_are_compared_whole_only_if_they_can_be_told_apart(text, labels, verdict):
    assert judge(text, Build({"BUILDKITE_PULL_REQUEST": "7", "BUILDKITE_PULL_REQUEST_LABELS": labels})) is verdict


def test_a_hook_that_rewrites_a_variable_of_buildkite_does_not_change_a_steps_condition():
    build = Build({"BUILDKITE_COMMIT": "abc123"}, ServerEnv({"BUILDKITE_COMMIT": "HEAD"}))
    assert judge('build.env("BUILDKITE_COMMIT") == "HEAD"', build) is True


@pytest.mark.parametrize(
    ("branches", "runs"),
    [("!main", True), ("v*", True), ("v* !v1", True), ("v* !v2", False), ("!v*", False), ("main", False)],
)
def test_a_step_whose_branches_allow_the_build_gets_its_prerequisites(repo, branches, runs):
    repo.project([step("image", ["i/"]), step("t", branches=branches, depends_on="image")])
    assert repo.plan(["x"], "--branch=v2").running == ({"image", "t"} if runs else set())
