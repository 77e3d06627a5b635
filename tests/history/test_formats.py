"""The history's objects as each released version stored them. Add to these; never change one."""

import gzip
import json

import pytest

from bk_dynamic.history.in_store import MOST_RESULTS_BYTES, read_results
from bk_dynamic.history.summary_folder import as_json, read_summary
from bk_dynamic.model.stored import UnreadableError
from tests.history.invented import failure, summary

BUILD = """{"id": "b", "number": 7, "url": "https://ci.example/7", "commit": "c7", "planned": 1800000000.5,
"lanes": ["nightly"], "variables": "0a1b2c", "variable_names": ["NIGHTLY"]}"""
FAILURE = """{"step": "t", "errored": true, "job": "j2", "tests": [["a.py::x", false, "4 is not 5", "j2"],
["a.py::y", true, "", "j1"]], "is_partial": true, "tests_run": 9, "device_minutes": 24.0, "retry_device_minutes": 8.0}"""
SUMMARY_1 = f"""{{"format": "bk-dynamic-summary", "version": 1, "stage": "closed", "build": {BUILD},
"config_lanes": ["merge", "nightly"], "hardware": [["gpu", 2, 0.5]],
"runs": [["t", "nightly", 0, "failed", 12.0, "measured", 2, true, 30.0, 20.0, 4.5, 1.5, 2, 4.0]],
"left_out": {{"deferred": [["u", "nightly", 0, 30.0, "timeout"]]}}, "deferrals": {{"u": "it runs later"}},
"would_defer": ["t"], "failures": [{FAILURE}], "slow_tests": [["t", "a.py::z", 3.0]]}}"""
RESULTS_1 = f"""{{"format": "bk-dynamic-results", "version": 1, "covers": ["name.json"], "builds": [
{{"build": {{"id": "a", "number": 6, "commit": "c6", "planned": 1.0, "lanes": ["merge"]}}, "position": 6, "passed": ["t"],
"failures": {{}}}}, {{"build": {BUILD}, "position": 7, "passed": [], "failures": {{"t": {FAILURE}}}}}],
"lanes": [{{"lanes": ["nightly"], "config_lanes": ["nightly"], "order": [7, 7], "steps": ["t"], "soft_fail": ["t"]}}],
"suspects": [{{"step": "t", "passed_at": "c6", "failed_at": "c7", "commits": [["c7", "Edit", true]], "is_partial": true}}]}}"""


def test_a_summary_of_version_1_opens_whole():
    found = read_summary(SUMMARY_1.encode())
    assert json.loads(as_json(found)) == json.loads(SUMMARY_1)
    assert found.runs[0]._asdict() == {
        "step": "t", "lane": "nightly", "hardware": 0, "outcome": "failed", "minutes": 12, "basis": "measured",
        "jobs": 2, "soft_fail": True, "timeout": 30, "target": 20, "longest": 4.5, "queued": 1.5, "attempts": 2,
        "retry_minutes": 4,
    }  # fmt: skip


def test_results_of_version_1_open_whole():
    found = read_results(gzip.compress(RESULTS_1.encode()))
    assert json.loads(as_json(found)) == json.loads(RESULTS_1)
    (broken,) = found.broken()
    assert broken.test == "a.py::x"
    assert found.suspects_of(broken).commits[0].subject == "Edit"


def test_the_name_of_a_stored_summary_is_understood(repo, tmp_path):
    folder = tmp_path / "acme/ci/default-branch/_summaries"
    folder.mkdir(parents=True)
    (folder / "0000000000001-closed-0123456789ab-ba9876543210-aabbccddeeff.json").write_text(
        SUMMARY_1.replace("1800000000.5", "9000000000")
    )
    assert repo.json("report", "--store", tmp_path, "--pipeline", "acme/ci")["minutes"]["spent"] == 24


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"nightly", 0, "failed"', '"nightly", 1, "failed"'),
        ("12.0", "-12.0"),
        ("12.0", "NaN"),
        ("1800000000.5", "1e18"),
    ],
    ids=["unlisted hardware", "negative minutes", "not a number", "no date"],
)
def test_a_summary_that_makes_no_sense_is_damaged(old, new):
    with pytest.raises(UnreadableError, match="is damaged"):
        read_summary(SUMMARY_1.replace(old, new).encode())


def test_results_that_unpack_to_too_much_are_refused():
    with pytest.raises(UnreadableError, match="larger than 32 MiB"):
        read_results(gzip.compress(b" " * 2 * MOST_RESULTS_BYTES, 1))


def test_a_name_that_is_not_unicode_can_be_read_back():
    written = as_json(summary(1, failure("t", "a.py::x[\udcff]")))
    assert read_summary(written).failures[0].tests[0].name == "a.py::x[?]"
