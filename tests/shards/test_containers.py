"""A shard's variables get into its container, and its records out, with the step's own settings kept."""

import pytest

from tests.support.repo import step

OURS = [f"BUILDKITE_{name}" for name in ("PARALLEL_JOB", "PARALLEL_JOB_COUNT", "RETRY_COUNT", "JOB_ID", "BUILD_ID")]
OURS += ["BUILDKITE_REDACTED_VARS", "BUILDKITE_SECRETS_CONFIG", "BK_DYNAMIC_SHARD"]
RECORDS = "./.bk-dynamic-shards:/bk-dynamic-shards"


def plugins_of(repo, *plugins):
    steps = [step("t", command="pytest", automatic_shard={"initial": 2}, plugins=list(plugins))]
    return repo.project(steps).plan(["x"]).uploaded["t"]["plugins"]


@pytest.mark.parametrize(
    ("plugin", "given", "changed"),
    [
        ("docker#v5", {"image": "a", "environment": ["SLOW=1"]}, {"environment": ["SLOW=1", *OURS]}),
        (
            "docker#v5",
            {"image": "a", "mount-checkout": False, "volumes": ["./tests:/tests"]},
            {"environment": OURS, "volumes": ["./tests:/tests", RECORDS]},
        ),
        ("docker-compose#v5", {"run": "a"}, {"env": OURS, "volumes": [RECORDS]}),
        ("docker-compose#v5", {"run": "a", "env": {"SLOW": 1}}, {"environment": OURS, "volumes": [RECORDS]}),
        (
            "docker-compose#v5",
            {"run": "a", "mount-checkout": True, "environment": ["BUILDKITE_PARALLEL_JOB"]},
            {"environment": OURS},
        ),
        (
            "docker-compose#v5",
            {"run": "a", "mount-checkout": True, "env": {"GPU": 1}, "environment": {"SLOW": 1}},
            {"environment": ["SLOW=1", *OURS]},
        ),
    ],
)
def test_what_a_container_plugin_is_told(repo, plugin, given, changed):
    assert plugins_of(repo, {plugin: given}) == [{plugin: given | changed}]


def test_plugins_that_start_no_container_stay_as_written(repo):
    plugins = [{"docker-compose#v5": {"build": "a"}}, {"acme/cache#v1": {"run": "restore"}}, "acme/login#v1"]
    assert plugins_of(repo, *plugins) == plugins
