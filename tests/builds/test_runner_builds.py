"""Builds of steps that other runners split: what they learn, and what they reuse."""

import json
import shutil

import pytest

from tests.support.jobs import ShardedBuild
from tests.support.repo import step

# Each file holds its own time, or `fail`. Every shard writes its report to the same path.
RUNNER = """
mkdir -p out
status=0
for file; do
  case $(cat "$file") in
  fail) status=1; echo "<testcase file='./$file' name='works' time='1'><failure/></testcase>" ;;
  *) echo "<testcase file='./$file' name='works' time='$(cat "$file")'/>" ;;
  esac
done >out/cases
{ echo '<testsuite>'; cat out/cases; echo '</testsuite>'; } >out/report.xml
exit $status
"""
FILES = {"run.sh": RUNNER, "spec/a.rb": "590", "spec/b.rb": "400", "spec/c.rb": "300", "spec/d.rb": "250"}


def project(repo, junit="out/*.xml", **config):
    settings = {"files": "spec/", "junit": junit, "initial": 2, "target_minutes": 10}
    return repo.project([step("t", command="sh run.sh {{files}}", automatic_shard=settings)], **config).write(FILES)


def test_with_a_store_and_no_token_the_next_plan_goes_by_the_reports(repo, either_agent, tmp_path):
    project(repo, store=str(tmp_path / "store")).git("remote", "add", "origin", repo.path)
    env = {"BUILDKITE_API_TOKEN": ""}
    first = ShardedBuild(repo, either_agent, env).run()
    assert first.close().status == 0
    assert first.timings == {f"{name}::works": [float(FILES[name])] for name in FILES if name != "run.sh"}
    assert "bk-dynamic-shards" not in first.build.annotations
    assert ShardedBuild(repo, either_agent, env).step["parallelism"] == 3


def test_with_a_token_a_failed_test_keeps_its_old_time_and_a_deleted_one_goes(repo, buildkite):
    ShardedBuild(project(repo), buildkite).run().close()
    (repo.write({"spec/a.rb": "fail"}).path / "spec/d.rb").unlink()
    red = ShardedBuild(repo, buildkite).run()
    assert (red.close().status, sorted(red.statuses.values())) == (0, [0, 0, 1])
    assert list(red.timings.values()) == [[590], [400, 400], [300, 300], [250]]
    green = ShardedBuild(repo.write({"spec/a.rb": "5"}), buildkite).run()
    green.close()
    assert list(green.timings.values()) == [[590, 5], [400] * 3, [300] * 3]


@pytest.mark.parametrize(
    ("junit", "warning"), [("elsewhere.xml", "2 of its 2 jobs"), ("out/cases", "gives no timings")]
)
def test_a_missing_or_broken_report_is_a_warning(repo, buildkite, junit, warning):
    build = ShardedBuild(project(repo, junit), buildkite).run()
    assert build.close().status == 0
    assert warning in build.annotation("shards")["body"]


def test_only_the_default_branch_gets_a_closing_step_for_reports(repo, buildkite):
    project(repo)
    assert ShardedBuild(repo, buildkite).build.steps["bk-dynamic-close"]["soft_fail"] is True
    assert "bk-dynamic-close" not in ShardedBuild(repo, buildkite, branch="topic").build.steps


def test_a_pass_holds_for_any_count_of_shards_but_not_for_other_files(pipeline):
    def steps(initial):
        return [step("t", ["app/"], command="run {{files}}", automatic_shard={"files": "spec/", "initial": initial})]

    pipeline.repo.write(FILES | {"app/x": ""})
    assert pipeline.project(steps(2)).build().plan.step("t")["shards"] == 2
    assert pipeline.project(steps(3)).build().plan.why("t") == "reused"
    assert pipeline.build({"spec/e.rb": "1"}).plan.running == {"t"}
    assert pipeline.build({"README.md": "a"}).plan.why("t") == "reused"


@pytest.mark.skipif(not shutil.which("go"), reason="go is not on PATH")
def test_real_go_runs_each_package_once(repo, buildkite):
    test = 'package p\nimport "testing"\nfunc TestIt(t *testing.T) {{ {} }}\n'
    bodies = {".": "", "api": "", "api/v2": "t.Fail()"}
    repo.write({f"{folder}/p_test.go": test.format(body) for folder, body in bodies.items()})
    settings = {"files": "**/*_test.go", "initial": 2}
    command = "go test -vet=off -json {{folders}} >$$LOG"
    repo.project([step("t", command=command, automatic_shard=settings)]).write({"go.mod": "module shop\n"})
    build, ended = ShardedBuild(repo, buildkite), []
    build.step["artifact_paths"] = ["none"]
    for index in range(2):
        build.shard(index, LOG=str(log := repo.path.parent / "log"))
        events = map(json.loads, log.read_text().splitlines())
        ended += [(e["Package"], e["Action"]) for e in events if "Test" in e and e["Action"] in ("pass", "fail")]
    assert sorted(ended) == [("shop", "pass"), ("shop/api", "pass"), ("shop/api/v2", "fail")]
    assert sorted(build.statuses.values()) == [0, 1]
