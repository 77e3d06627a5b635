"""Files as each released version stored them. Add to these; never change one."""

import json

from tests.support.repo import step

TIMINGS = """{"format": "bk-dynamic-timings", "version": 1, "tests": {"a.py::t": [1.0, 9.0, 2.0]},
"steps": {"s@gpu": {"setup": [3.0], "tests": {"b.py::t": [4.0]}}}}"""
BASELINE = '{"format": "bk-dynamic-audit-baseline", "version": 1, "orphans": ["test_a.py::test_a"]}'
LINT_BASELINE = """{"format": "bk-dynamic-lint-baseline", "version": 1, "warnings": {".buildkite/steps.yml": {"a": {
"dead-path": ["\\"gone/\\" matches no tracked file"], "uncovered-target": ["test_a.py"]}}}}"""
PLAN = """{"format": "bk-dynamic-plan", "version": 1, "steps": [], "uploads": [{"steps": [{"key": "stored", "command": "x"}]}],
"annotation": {"style": "info", "body": "planned"}, "proofs": {"merge": "complete"}, "closes": [], "traceparent": null}"""


def test_timings_open_whole(repo):
    assert repo.write({"old.json": TIMINGS}).run("timings", "import", "old.json", "-o", "new.json").status == 0
    assert json.loads((repo.path / "new.json").read_text()) == json.loads(TIMINGS)


def test_a_baseline_still_accepts(repo):
    repo.project([step("a")]).write({"test_a.py": "def test_a(): pass", ".buildkite/audit-baseline.json": BASELINE})
    assert "1 orphan (1 in the baseline)" in repo.run("audit").out


def test_a_lint_baseline_still_accepts(repo):
    repo.project([step("a", ["gone/"], command="pytest")]).commit({"test_a.py": "def test_a(): pass"})
    assert repo.run("lint", "--write-baseline", "--baseline", repo.path / "new.json").status == 0
    assert json.loads((repo.path / "new.json").read_text()) == json.loads(LINT_BASELINE)
    assert repo.write({".buildkite/lint-baseline.json": LINT_BASELINE}).lint() == []


def test_a_stored_plan_is_resumed(repo, buildkite):
    build = buildkite.new_build("HEAD")
    first = buildkite.job(build)
    repo.write({"bk-dynamic-plan.json": PLAN}).spawn(
        "artifact", "upload", "*.json", command=["buildkite-agent"], env=first
    )
    build.meta_data["bk-dynamic:stored"] = first["BUILDKITE_JOB_ID"]
    assert repo.spawn("upload", env=buildkite.job(build, RETRY_COUNT=1)).status == 0
    assert (list(build.steps), build.meta_data["bk-dynamic:lane:merge"]) == (["stored"], "complete")
