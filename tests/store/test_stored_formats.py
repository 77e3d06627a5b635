"""Files as each released version stored them. Add to these; never change one."""

import json

import pytest

from bk_dynamic.model.history import Fingerprint, Ledger, PastBuild, PlannedSweep, StepRun
from bk_dynamic.reuse.in_store import load_ledger
from bk_dynamic.reuse.ledger_format import StoredLedger, read_ledger, write_ledger
from bk_dynamic.store.store import Store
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


RECORD_1 = """{"format": "bk-dynamic-shard", "version": 1, "build": "", "job": "j", "step": "t", "count": 1, "index": 0,
"attempt": 0, "job_began": 100.0, "began": 103.0, "ended": 110.0, "status": 0, "collected": ["a.py::t", "a.py::u"],
"ran": {"a.py::t": [104.0, 4.5, "passed"], "a.py::u": [108.5, 0.5, "skipped"]}}"""
RECORD_2 = """\
{"format": "bk-dynamic-shard", "version": 2, "build": "", "job": "j", "step": "t", "count": 1, "index": 0, "attempt": 0, "job_began": 100.0, "command": "c", "after": [], "began": 103.0}
{"collected": {"a.py::t": 0, "a.py::u": 0}, "left_out": [], "broken": [], "at": 104.0}
{"test": "a.py::t", "start": 104.0}
{"test": "a.py::t", "seconds": 4.5, "outcome": "passed"}
{"test": "a.py::u", "start": 108.5}
{"test": "a.py::u", "seconds": 0.5, "outcome": "skipped", "why": "no GPU"}
{"status": 0, "at": 110.0}
"""
SHARDED = {"steps": [{"key": "t", "shards": 1, "sharding": {"timings_key": "t"}}], "closes": ["t"]}


@pytest.mark.parametrize(
    ("name", "record"), [("t-0-0-1.json", RECORD_1), ("t-0-0-100-1.jsonl", RECORD_2)], ids=["1", "2"]
)
def test_a_shards_record_is_checked_and_its_times_are_kept(repo, buildkite, name, record):
    build = buildkite.new_build("HEAD")
    job = buildkite.job(build)
    repo.write({"bk-dynamic-plan.json": json.dumps(json.loads(PLAN) | SHARDED), f".bk-dynamic-shards/{name}": record})
    for pattern in ("*.json", ".bk-dynamic-shards/*"):
        repo.spawn("artifact", "upload", pattern, command=["buildkite-agent"], env=job)
    build.meta_data["bk-dynamic:stored"] = job["BUILDKITE_JOB_ID"]
    assert (
        "t: 1 test ran, each in exactly one of 1 shard; 1 skipped" in repo.spawn("close", env=buildkite.job(build)).out
    )
    timings = json.loads(build.artifact("bk-dynamic-timings.json"))["steps"]
    assert timings == {"t": {"setup": [5], "tests": {"a.py::t": [4.5], "a.py::u": [0.5]}}}


LEDGER = """{"format": "bk-dynamic-ledger", "version": 1, "checksum": 1068992784,
"builds": [["b-1", 7, "https://ci.example/7", "c0ffee", 1000.5]],
"runs": [["a", "a-nightly", ["d1", "f1", "v1"], 0, 2, false, "passed", 1900.0, 12.5], ["b", "b", ["d2", "f2", "v1"], 0, 0, true, "open", 0.0, null]],
"planned": [["sweep", 0]], "void_before": 900.0, "covers": ["9999998999499-aa.json"]}"""


LEDGER_2 = b"""{"format":"bk-dynamic-ledger","version":2,"kinds":[["a","a-nightly","d1","v1",2,[]],["b","b","d2","v1",0,["conditional"]],["c","c","d","v",0,["offered","retryable","unverified","deploys","up_to_date","deferred"]]],"builds":[{"build":["b-1",7,"https://ci.example/7","c0ffee",1000.5],"kinds":[0,1,2],"files":["f1","f2","f"],"outcomes":[2,0,4],"revisions":[0,0,2],"minutes":[12.5,null,null],"after":{"2":[[6,"failed"]]},"sweeps":["sweep"]}],"variables":{"v":{"MODE":"abc"}},"lost_through":3,"forgotten_through":{"a":4},"covers":["9999998999499-news-aa.json"],"covers_from":"9999998999999-whole-bb.json","checksum":446494358}"""
BUILD = PastBuild(id="b-1", number=7, url="https://ci.example/7", commit="c0ffee", planned=1000.5)
RUNS = [
    StepRun("a", "a-nightly", Fingerprint("d1", "f1", "v1"), BUILD, "passed", minutes=12.5, shards=2),
    StepRun("b", "b", Fingerprint("d2", "f2", "v1"), BUILD, conditional=True),
]


def test_a_ledger_of_version_1_opens_whole(tmp_path):
    store = Store(str(tmp_path), tmp_path, {})
    store.write("part/ledgers/9999998999400-bb.json", LEDGER.encode())
    loaded = load_ledger(store, "part", 8)
    assert loaded.ledger == Ledger(RUNS, [PlannedSweep("sweep", BUILD)])
    assert loaded.losses == []


def test_a_ledger_of_version_2_opens_whole():
    flags = dict.fromkeys(("offered", "retryable", "unverified", "deploys", "up_to_date", "deferred"), True)
    runs = [
        *RUNS,
        StepRun("c", "c", Fingerprint("d", "f", "v"), BUILD, "cut-short", revision=2, after=((6, "failed"),), **flags),
    ]
    ledger = Ledger(runs, [PlannedSweep("sweep", BUILD)], {"v": {"MODE": "abc"}}, 3, {"a": 4})
    stored = StoredLedger(ledger, ["9999998999499-news-aa.json"], "9999998999999-whole-bb.json")
    assert read_ledger(LEDGER_2) == stored
    assert write_ledger(stored) == LEDGER_2


def test_a_stored_plan_still_says_where_to_note_outcomes(repo, buildkite, tmp_path):
    build = buildkite.new_build("HEAD")
    job = buildkite.job(build)
    memory = {
        "store": str(tmp_path / "store"),
        "part": "acme/ci/default-branch",
        "after": None,
        "ledger": json.loads(LEDGER),
    }
    repo.write({"bk-dynamic-plan.json": json.dumps(json.loads(PLAN) | {"memory": memory})})
    repo.spawn("artifact", "upload", "*.json", command=["buildkite-agent"], env=job)
    build.meta_data["bk-dynamic:stored"] = job["BUILDKITE_JOB_ID"]
    assert repo.spawn("upload", env=buildkite.job(build, RETRY_COUNT=1)).status == 0
    (noted,) = tmp_path.glob("store/acme/ci/default-branch/ledgers/*.json")
    assert [each.lane for each in read_ledger(noted.read_bytes()).ledger.sweeps] == ["sweep"]
