"""What lint says of `reuse`'s settings, and of passes that can never serve a pull request."""

import json

import pytest

from tests.support.repo import step

ON_MAIN, FORK = 'build.branch == "main"', "build.pull_request.repository.fork == true"
STEPS = [step("image", command="make $REPO"), step("style"), step("t", ["pkg/"], depends_on="image")]
QUEUE = {"step_rules": [{"if": ON_MAIN, "match": {"key": "image"}, "set": {"agents": {"queue": "trusted"}}}]}
GATE = {"step_rules": [{"if": FORK, "match": {"key": "t"}, "set": {"depends_on": "style"}}]}
REPOSITORY = {"variables": [{"REPO": "early"}, {"if": ON_MAIN, "REPO": "late"}]}
TIMEOUT = {"step_rules": [{"if": ON_MAIN, "match": {"key": "t"}, "set": {"timeout_in_minutes": 5}}]}


def findings(repo, reuse, config=None):
    repo.project(STEPS, reuse=reuse, **config or {}).commit({"pkg/a.py": ""})
    found = json.loads(repo.run("lint", "--format=json").out)["findings"]
    return [f"{each['rule']}: {each['message']}" for each in found]


@pytest.mark.parametrize(
    ("config", "said", "fix"),
    [
        (QUEUE, 'a pull request, since their prerequisite "image" differs in its `agents`', {"ignore_steps": "image"}),
        (GATE, 'a fork\'s pull request, since their prerequisite "style" is needed in', {"ignore_steps": ["sty*"]}),
        (REPOSITORY, "they differ in $REPO", {"ignore_variables": ["REPO"]}),
        (TIMEOUT, "they differ in their `timeout_in_minutes`", {"by": "off"}),
    ],
)
def test_lint_names_what_keeps_the_default_branchs_passes_from_serving(repo, config, said, fix):
    assert any(said in each for each in findings(repo, "steps", config) if each.startswith("never-reused"))
    assert not [each for each in findings(repo, fix, config) if each.startswith("never-reused")]


@pytest.mark.parametrize(
    ("reuse", "said"),
    [
        ({"ignore_steps": ["imgae"]}, '"imgae" in `reuse.ignore_steps` matches no step; did you mean "image"?'),
        ({"ignore_steps": "image, style"}, "is no step's key"),
        ({"ignore_steps": {"image": True}}, "bad-value: `ignore_steps`"),
        ({"ignore_programs": ["/usr/bin/git"]}, "is no program's name"),
        ({"ignore_programs": ["git status"]}, "is no program's name"),
        ({"ignore_programs": [""]}, "is no program's name"),
    ],
)
def test_a_wrong_value_is_named(repo, reuse, said):
    assert any(said in each for each in findings(repo, reuse))
