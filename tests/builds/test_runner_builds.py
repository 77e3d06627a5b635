"""Builds of steps that other runners split: what they learn, and what they reuse."""

import os

import pytest

from bk_dynamic.external.agent import Agent
from bk_dynamic.jobs import stored_plan
from bk_dynamic.model.build import Build
from bk_dynamic.shards.closing import EarlierShards, closed_steps
from bk_dynamic.shards.failures import TestFailure
from tests.support.jobs import PLUGIN, ShardedBuild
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
    assert red.close().status == 0
    assert sorted(red.statuses.values()) == [0, 0, 1]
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


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_listed_file_that_no_report_names_fails_the_closing_step(repo, buildkite, branch):
    project(repo).write({"run.sh": RUNNER.replace("for file; do", 'for file; do [ "$file" != spec/c.rb ] || continue')})
    build = ShardedBuild(repo, buildkite, branch=branch).run()
    assert "soft_fail" not in build.build.steps["bk-dynamic-close"]
    assert "1 file ran in no shard, going by the reports: spec/c.rb" in build.close().err


def test_a_report_that_names_no_files_is_not_checked(repo, buildkite):
    project(repo).write({"run.sh": RUNNER.replace("file='./$file'", "classname='Cart'")})
    assert ShardedBuild(repo, buildkite, branch="topic").run().close().status == 0


def test_a_later_build_makes_the_check_for_one_that_was_cancelled(repo, buildkite):
    project(repo).write({"run.sh": RUNNER.replace("for file; do", "shift; for file; do")})
    build = ShardedBuild(repo, buildkite, branch="topic").run()
    agent = Agent(str(repo.path), os.environ | buildkite.job(buildkite.new_build("later")))
    assert EarlierShards(agent).closed_step(build.build.id, "t", 2, "passed").faults.lost == ["spec/a.rb", "spec/b.rb"]


def test_a_refused_upload_of_a_report_fails_no_job(repo, buildkite):
    build = ShardedBuild(project(repo), buildkite, PLUGIN, branch="topic")
    build.shard(0)
    buildkite.fail("/artifacts", 403)
    build.shard(1)
    assert build.statuses == {0: 0, 1: 0}
    assert build.close().status == 0
    assert "2 files cannot be checked: spec/b.rb, spec/d.rb" in build.annotation("shards")["body"]


class TestJunitOnAnyStep:
    COMMAND = """
        mkdir -p 'out/a b'; failure=${BAD_LUCK:+"<failure message='refused $HUB_TOKEN'/>"}
        echo "<testsuite><testcase file='a.rb' name='logs in' time='2'>$failure</testcase></testsuite>" >"out/a b/$BUILDKITE_JOB_ID.xml"
        exit ${BAD_LUCK:-0}
    """

    def build(self, repo, server, env=PLUGIN, junit="out/**/$$BUILDKITE_JOB_ID.{xml,junit}", **fields):
        repo.project([step("t", command="sh run.sh", junit=junit, **fields)]).write({"run.sh": self.COMMAND})
        return ShardedBuild(repo, server, env, branch="topic")

    def failures(self, build):
        agent = Agent(str(build.repo.path), os.environ | build.job("bk-dynamic-close"))
        (closed,) = closed_steps(agent, Build(build.job("bk-dynamic-close")), stored_plan.load(agent))
        return closed.failures

    def test_a_failed_commands_report_arrives_masked_and_a_retry_shows_a_flake(self, repo, either_agent):
        build = self.build(repo, either_agent).run(BAD_LUCK="7", HUB_TOKEN="made-up-value")
        assert build.statuses == {0: 7}
        assert b"made-up-value" not in b"".join(artifact["data"] for artifact in build.build.artifacts)
        jobs = [build.build.artifacts[-1]["job_id"]]
        assert self.failures(build) == [TestFailure("a.rb::logs in", "failed", 2, "refused {redacted:HUB_TOKEN}", jobs)]
        build.shard(0, 1)
        assert self.failures(build) == [TestFailure("a.rb::logs in", "passed", 2, "refused {redacted:HUB_TOKEN}", jobs)]

    def test_a_sharded_pytest_step_may_have_another_runners_report(self, repo, buildkite):
        repo.project([step("t", commands=["sh run.sh", "pytest"], junit="out/*/*.xml", automatic_shard=True)])
        build = ShardedBuild(repo.write({"run.sh": self.COMMAND}), buildkite, PLUGIN).run(BAD_LUCK="1")
        assert "BK_DYNAMIC_SHARD" in build.step["env"]
        assert [failure.test for failure in self.failures(build)] == ["a.rb::logs in"]

    def test_without_the_plugin_the_agent_uploads_it(self, repo, buildkite):
        build = self.build(repo, buildkite, {}, "out/*/*.xml").run(BAD_LUCK="1")
        assert [failure.test for failure in self.failures(build)] == ["a.rb::logs in"]

    def test_a_report_that_the_step_uploads_itself_arrives_once_and_masked(self, repo, buildkite):
        build = self.build(repo, buildkite, junit="out/*/*.xml", artifact_paths=["out/**/*.xml"])
        build.run(BAD_LUCK="7", HUB_TOKEN="made-up-value")
        (report,) = (artifact["data"] for artifact in build.build.artifacts if artifact["path"].endswith(".xml"))
        assert b"'refused {redacted:HUB_TOKEN}'" in report

    def test_of_a_report_that_cannot_be_rewritten_a_masked_copy_is_read(self, repo, either_agent, program):
        program("cp", '[ "$1" != -f ] && exec /bin/cp "$@"')  # No mode would stop root, who may run these tests.
        build = self.build(repo, either_agent, junit="out/*/*.xml", artifact_paths=["out/**/*.xml"])
        build.run(BAD_LUCK="7", HUB_TOKEN="made-up-value")
        assert [failure.message for failure in self.failures(build)] == ["refused {redacted:HUB_TOKEN}"]

    def test_the_closing_step_cannot_fail_the_build(self, repo, buildkite):
        assert self.build(repo, buildkite).build.steps["bk-dynamic-close"]["soft_fail"] is True


def test_a_pass_holds_for_any_count_of_shards_but_not_for_other_files(pipeline):
    def steps(initial):
        return [step("t", ["app/"], command="run {{files}}", automatic_shard={"files": "spec/", "initial": initial})]

    pipeline.repo.write(FILES | {"app/x": ""})
    assert pipeline.project(steps(2)).build().plan.step("t")["shards"] == 2
    assert pipeline.project(steps(3)).build().plan.why("t") == "reused"
    assert pipeline.build({"spec/e.rb": "1"}).plan.running == {"t"}
    assert pipeline.build({"README.md": "a"}).plan.why("t") == "reused"
