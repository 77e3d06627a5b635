"""Which `{{files}}`, `{{shard}}` and `{{shards}}` are ours to fill, and with which files."""

import pytest

from tests.support.jobs import run_job
from tests.support.repo import step

LIST = "printf '%s\\n' {{files}} >&2"
FILES = ["arm/c.rb", "spec/a.rb", "spec/b b.rb"]
SPECS = {"files": "spec/", "initial": 2}


def project(repo, written, **config):
    repo.project([written], **config).commit(dict.fromkeys(FILES, ""))
    return repo


def listed(repo, key="t"):
    uploaded = repo.plan(["x"]).uploaded[key]
    return [run_job(uploaded, repo.path, index).stderr.splitlines() for index in range(uploaded.get("parallelism", 1))]


@pytest.mark.parametrize("own", [{}, {"automatic_shard": {"initial": 1}}])
def test_the_configs_files_are_the_default(repo, own):
    assert listed(project(repo, step("t", command=LIST, **own), sharding={"files": "spec/"})) == [FILES[1:]]


@pytest.mark.parametrize(
    ("own", "wanted"),
    [
        ({}, [["spec/a.rb"], ["spec/b b.rb"]]),
        ({"automatic_shard": False}, [FILES[1:]]),
        ({"automatic_shard": {"files": "arm/"}}, [["arm/c.rb"]]),
        ({"automatic_shard": True, "command": LIST}, [FILES]),
    ],
)
def test_a_mirror_lists_its_parents_files_unless_it_has_its_own_files_or_commands(repo, own, wanted):
    written = step("t", command=LIST, automatic_shard=SPECS, mirror={"arm": own})
    project(repo, written, mirrors={"arm": {"agents": {"queue": "arm"}}}, sharding={"files": "**/*.rb", "initial": 1})
    assert listed(repo, "arm-t") == wanted


@pytest.mark.parametrize(
    "command",
    [
        "render {{shard}}",
        "render --list={{files}}",
        "render ' {{files}} '",
        "cat <<END\n{{shard}} {{shards}}\nEND",
        "render # {{shard}} {{shards}}",
    ],
)
def test_the_configs_default_leaves_another_tools_template_alone(repo, command):
    project(repo, step("t", command=command), sharding=SPECS | {"automatic_shard": True})
    assert repo.plan(["x"]).uploaded["t"] == {"key": "t", "command": command}


def test_placeholders_in_a_comment_do_not_run_the_whole_suite_in_each_shard(repo):
    project(repo, step("t", command="jest # --shard={{shard}}/{{shards}}", automatic_shard={"initial": 2}))
    assert "parallelism" not in repo.plan(["x"]).uploaded["t"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"command": "run {{files}}.snap"}, "joined to other text"),
        ({"command": "echo `run {{files}}`"}, "backticks"),
        ({"command": "jest --shard={{shard}}/4 # of {{shards}}"}, "needs both"),
        ({"command": "run {{files}}", "env": {"PART": "{{shard}}"}}, "{{shard}} in `env`"),
        ({"command": "run", "env": {"PART": "{{shard}}"}}, "{{shard}} in `env`"),
        ({"command": "run {{files}}", "automatic_shard": {"files": ["spec/", "$DIR/*.rb"]}}, "cannot hold a variable"),
    ],
)
def test_a_placeholder_that_would_lose_tests_is_refused(repo, fields, said):
    assert said in project(repo, step("t", **{"automatic_shard": SPECS} | fields)).refusal()
