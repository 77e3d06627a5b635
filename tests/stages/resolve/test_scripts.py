"""Whatever rules, wrappers and sharding put around a step's commands, each runs once and its failure counts."""

import os

import pytest

from tests.support.jobs import run_job
from tests.support.repo import step

FAR = {"presets": {"far": {"commands": 'bash -c "$$RUN"', "env": {"RUN": "{{commands}}"}}}}
HEADER = {"each_command": ["echo +", "{{command}}"]}
CHAIN = {"chain_commands": True}
TESTS = {f"tests/test_{name}.py": "def test_one(): pass\n" for name in "ab"}


def uploaded(repo, commands, *rules, **fields):
    repo.project([step("a", commands=commands, **fields)], step_rules=list(rules), hardware=FAR)
    return repo.plan(["x"]).uploaded["a"]


def test_the_commands_of_several_rules_add_up(repo):
    rules = [{"before_commands": f"before {n}", "after_commands": f"after {n}"} for n in (1, 2)]
    assert uploaded(repo, ["own"], *rules)["commands"] == ["before 1", "before 2", "own", "after 1", "after 2"]


@pytest.mark.parametrize("quote", ["'", '"'])
def test_nothing_is_put_into_a_quote_that_spans_items(repo, quote):
    body = uploaded(repo, [f"echo {quote}one", f"two{quote}"], HEADER)
    assert run_job(body, repo.path).stdout.split() == ["+", "one", "two"]


def test_a_script_that_we_cannot_follow_keeps_all_its_commands(repo):
    commands = ["echo $$((1 <<ONE))", "echo last"]
    assert uploaded(repo, commands, HEADER)["commands"] == ["echo +", commands[0], "echo +", commands[1]]


def test_a_line_with_only_a_preview_does_not_run_the_command(repo):
    body = uploaded(repo, ["echo once"], {"each_command": ["echo \\", "{{preview}}", "{{command}}"]})
    assert body["commands"] == ["echo \\", "'echo once'", "echo once"]


def test_a_failure_within_a_line_fails_a_wrapped_step(repo):
    assert run_job(uploaded(repo, ["false; true", "true"], device="far"), repo.path).returncode == 1


@pytest.mark.parametrize(
    "commands",
    [["cat <<END\ntext\nEND"], ["if true", "then true", "fi"], ["true &"], ["true;"]],
)
def test_a_chain_never_swallows_the_commands_that_follow(repo, commands):
    body = uploaded(repo, [*commands, "exit 7"], CHAIN, device="far")
    assert run_job(body, repo.path).returncode == 7


@pytest.mark.parametrize("fields", [{}, {"device": "far"}])
def test_a_shard_fails_if_its_pytest_never_took_its_part(repo, fields):
    repo.write(TESTS | {"bin/pytest": "#!/bin/sh\necho no tests\n"})
    (repo.path / "bin/pytest").chmod(0o755)
    body = uploaded(repo, ["pytest tests"], automatic_shard={"initial": 2}, **fields)
    assert body["parallelism"] == 2
    done = run_job(body, repo.path, 0, {"PATH": f"{repo.path}/bin:{os.environ['PATH']}"})
    assert "no tests" in done.stdout
    assert done.returncode != 0


def test_a_runners_shards_are_not_chained_and_keep_their_other_variables(repo):
    commands = ["echo $$SUITE {{shard}}/{{shards}}", "false; true"]
    body = uploaded(repo, commands, CHAIN, device="far", automatic_shard={"initial": 2}, env={"SUITE": "all"})
    done = run_job(body, repo.path, 1)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1] == "all 2/2"


def test_sharding_by_default_leaves_a_step_with_parallelism_alone(repo):
    written = step("a", command="pytest tests", parallelism=3)
    repo.write(TESTS).project([written], sharding={"automatic_shard": True, "initial": 2})
    assert repo.plan(["x"]).uploaded["a"] == written
