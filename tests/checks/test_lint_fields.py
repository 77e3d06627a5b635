"""What Buildkite or its agent would refuse at upload."""

import pytest

from tests.support.repo import CONFIG, step

TRIGGER, BLOCK = {"trigger": "deploy"}, {"block": "Go?"}


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (step("py3.12"), 'refuses the key "py3.12"'),
        (step("a", soft_fail={"exit": 1}), "`soft_fail` is a mapping; give true or false, or a list"),
        (step("a", soft_fail=[1]), "`soft_fail[0]` is 1"),
        (step("a", soft_fail=[{"exit_status": "one"}]), "`soft_fail[0].exit_status` is one"),
        (step("a", retry=3), "`retry` is 3"),
        (step("a", retry={"automatic": [{"limit": "twice"}]}), "`retry.automatic[0].limit`"),
        (step("a", retry={"manual": {"allowed": "never"}}), "`retry.manual.allowed`"),
        (step("a", agents="gpu"), "`agents` is gpu"),
        (step("a", agents={"queue": ["a", "b"]}), "`agents.queue` is a list"),
        (step("a", artifact_paths={"logs": "*"}), "`artifact_paths`"),
        (step("a", plugins="docker#v5"), "`plugins`"),
        (step("a", matrix={"os": ["a"]}), "`matrix` has no `setup`"),
        (step("a", notify="slack"), "`notify`"),
        (step("a", timeout_in_minutes=1.5), "`timeout_in_minutes` is 1.5"),
        (step("a", concurrency=1, concurrency_group="g", concurrency_method="fast"), "ordered or eager"),
        (step("a", checkout={"depth": 0}), "`checkout.depth`"),
        (step("a", skip=["no"]), "`skip` is a list"),
        (step("a", matrix={"setup": ["x"], "adjustments": [{"with": "x", "skip": "y" * 71}]}), "70 characters"),
        ({"group": "g", "skip": "y" * 71, "steps": [step("a")]}, "70 characters"),
        (TRIGGER | {"async": "later"}, "`async`"),
        (TRIGGER | {"build": {"env": ["A=1"]}}, "`build.env` is a list"),
        ({"block": ["Go?"]}, "`block` is a list"),
        (BLOCK | {"blocked_state": "waiting"}, "passed or failed or running"),
        (BLOCK | {"fields": [{"text": "Name"}]}, "`fields[0]` has no `key`"),
        (BLOCK | {"fields": [{"select": "S", "key": "s", "options": ["a"]}]}, "`fields[0].options[0]`"),
    ],
)
def test_a_wrong_value(repo, item, said):
    errors = [finding["message"] for finding in repo.project([item]).lint() if finding["severity"] == "error"]
    assert len(errors) == 1
    assert said in errors[0]


def test_every_form_that_buildkite_takes(repo):
    steps = [
        step("a", soft_fail=[{"exit_status": "*"}, {"exit_status": 2}], agents=["queue=gpu"], cache="node_modules"),
        step("b", retry={"automatic": {"exit_status": [-1, 2], "limit": 2}, "manual": False}, parallelism="${N:-2}"),
        step("c", plugins={"docker#v5": {"image": "x", "volumes": ["a"]}}, secrets={"A": "B"}, soft_fail="true"),
        step("d", plugins=["a#v1", {"b#v1": None}], notify=["github_check", {"slack": {"channels": ["#c"]}}]),
        step("e", matrix={"setup": {"os": ["a", 1]}, "adjustments": [{"with": {"os": "a"}, "soft_fail": True}]}),
        TRIGGER | {"async": True, "build": {"meta_data": {"a": 1}}, "skip": "$" + "LONG_NAME" * 10},
        BLOCK | {"fields": [{"select": "S", "key": "a/b", "options": [{"label": "A", "value": 1}]}]},
    ]
    assert repo.project(steps).lint() == []


def test_a_misspelt_inner_field_is_found_at_its_line(repo):
    (finding,) = repo.project("- command: x\n  retry:\n    manual: false\n    automatc: true\n").lint()
    assert (finding["line"], finding["severity"], '"automatic"?' in finding["message"]) == (4, "warning", True)


def test_a_presets_value_is_checked(repo):
    repo.project([step("a", device="gpu")], hardware={"presets": {"gpu": {"retry": True}}})
    assert [finding["rule"] for finding in repo.lint()] == ["refused"]


SECRETS = [
    ({"DB_PASSWORD": "postgres"}, True),
    ({"DB_PASSWORD": "short"}, False),
    ({"DB_PASSWORD": "$$FROM_THE_JOB"}, False),
    ({"DB_PASSWORD": "$${FROM_THE_JOB:-postgres}"}, True),
    ({"PASSWORD": "postgres"}, False),
    ({"URL": "https://$MADE_UP_API_KEY@host"}, True),
]


@pytest.mark.parametrize(("env", "is_refused"), SECRETS)
def test_what_the_agent_takes_for_a_secret(repo, env, is_refused):
    findings = repo.project([step("a", env=env)]).lint()
    assert [finding["rule"] for finding in findings] == ["secret-in-env"] * is_refused
    assert "postgres" not in str(findings)


def test_a_secret_in_the_config_is_reported_there_once(repo):
    (finding,) = repo.project([step("a"), step("b")], env={"DB_PASSWORD": "postgres"}).lint()
    assert finding["file"] == CONFIG
