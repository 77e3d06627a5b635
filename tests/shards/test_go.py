"""`{{packages}}` ends as `./...` does, and runs each package in one shard."""

import json
import shutil

import pytest

from tests.support.jobs import run_job
from tests.support.repo import step

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is not on PATH")
OFFLINE = {"GOFLAGS": "-vet=off", "GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
TEST = 'package p\nimport "testing"\nfunc TestIt(t *testing.T) {}\n'
FILES = {
    "go.mod": "module shop\ngo 1.21\n",
    "p_test.go": TEST,
    "cart/p_test.go": TEST,
    "cart/v2/p_test.go": TEST,
    "cart/testdata/p_test.go": "not Go",
    "cmd/main.go": "package main\nfunc main() {}\n",
    "e2e/p_test.go": f"//go:build slow\n\n{TEST}",
    "tools/go.mod": "module tools\ngo 1.21\n",
    "tools/a/p_test.go": TEST,
    "tools/b/p_test.go": TEST,
}
PACKAGES = ["shop", "shop/cart", "shop/cart/v2", "shop/cmd"]


def planned(repo, command, files=FILES, initial=2, **config):
    repo.project([step("t", commands=command, automatic_shard={"initial": initial})], **config).commit(files)
    return repo.plan(["x"])


def jobs_of(repo, plan, shell="bash"):
    uploaded = plan.uploaded["t"]
    return [run_job(uploaded, repo.path, index, OFFLINE, shell) for index in range(uploaded.get("parallelism", 1))]


@needs_go
def test_real_go_tests_each_package_once_and_a_shard_without_any_passes(repo):
    jobs = jobs_of(repo, planned(repo, "go test {{packages}} -json", initial=9))
    assert [job.returncode for job in jobs] == [0] * 5
    events = [json.loads(line) for job in jobs for line in job.stdout.splitlines() if line.startswith("{")]
    assert sorted(each["Package"] for each in events if each["Action"] == "start") == [*PACKAGES, "unsafe"]


@needs_go
def test_a_package_without_tests_that_does_not_compile_fails_one_shard(repo):
    files = {"go.mod": FILES["go.mod"], "a/a.go": "package a", "cmd/main.go": "package main\nfunc main() { absent() }"}
    assert [job.returncode for job in jobs_of(repo, planned(repo, "go test {{packages}}", files))] == [0, 1]


@needs_go
@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("go list -tags slow {{packages}}", [*PACKAGES, "shop/e2e"]),
        (["TAGS='other slow'", 'timeout 60 go list --tags="$$TAGS" \\\n {{packages}}'], [*PACKAGES, "shop/e2e"]),
        ("GOFLAGS=-tags=slow go list {{packages}}", [*PACKAGES, "shop/e2e"]),
        ("sh -c 'cd tools && go list {{packages}}'", ["tools/a", "tools/b"]),
        ("go -C tools list {{packages}}", ["tools/a", "tools/b"]),
        (["mkdir -p made; echo 'package made' >made/a.go", "go list {{packages}}"], [*PACKAGES, "shop/made"]),
    ],
)
def test_the_list_is_gos_own_under_the_commands_tags_and_folder(repo, command, packages):
    jobs = jobs_of(repo, planned(repo, command), "sh")
    shards = [job.stdout.splitlines()[1:] for job in jobs]
    assert [bool(own) for own in shards] == [True, True]
    assert sorted(shards[0] + shards[1]) == packages


@needs_go
def test_gotestsum_gets_its_packages_as_one_value(repo, program):
    program("gotestsum", 'printf "%s\\n" "$@"')
    jobs = jobs_of(repo, planned(repo, 'gotestsum --packages="{{packages}}" -- -count=1'))
    values = [job.stdout.splitlines()[1] for job in jobs]
    assert values == ["--packages=shop/cart shop/cmd", "--packages=shop shop/cart/v2"]


def test_if_go_cannot_list_them_each_shard_gets_the_pattern(repo, program):
    program("go", '[ "$1" != list ] && echo "$@"')
    assert [job.stdout.splitlines()[1] for job in jobs_of(repo, planned(repo, "go test {{packages}}"))] == [
        "test ./..."
    ] * 2


def test_one_job_needs_no_list(repo):
    assert planned(repo, "go test {{packages}}", initial=1).uploaded["t"]["commands"] == "go test ./..."


def test_timings_split_the_packages(repo):
    seconds = {"shop": 540, "shop/cart": 60, "shop/cart/v2": 60, "shop/e2e": 0}
    cases = "".join(f'<testsuite name="{name}"><testcase classname="{name}" name="TestIt" time="{each}"/></testsuite>' for name, each in seconds.items())  # fmt: skip
    files = FILES | {"r.xml": f"<testsuites>{cases}</testsuites>"}
    plan = planned(repo, "go test {{packages}}", files, sharding={"timings": "r.xml", "target_minutes": 10})
    assert plan.step("t")["sharding"]["minutes"] == [9, 2.02]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("make test PACKAGES={{packages}}", "must be an argument of `go`"),
        ("go test {{packages}} {{files}}", "different ways"),
    ],
)
def test_what_could_lose_a_package_is_refused(repo, command, message):
    repo.project([step("t", commands=command, automatic_shard=True)]).commit(FILES)
    assert message in repo.refusal()


def test_the_recipe_with_folders_gets_a_warning(repo):
    repo.project([step("t", command="go test {{folders}}", automatic_shard={"files": "**/*_test.go"})]).commit(FILES)
    assert ["write {{packages}}" in warning["message"] for warning in repo.plan(["x"]).warnings] == [True]
