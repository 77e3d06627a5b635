"""A baseline knows a warning by its subject, whatever its message says."""

import json

import pytest

from bk_dynamic.model.findings import Findings
from tests.support.repo import CONFIG, STEPS, step

BASELINE = ".buildkite/lint-baseline.json"
FILES = {"src/a.py": "", "lib/b.py": "", "tests/test_a.py": "import lib.b\ndef test_a(): pass\n"}
# As version 0.2.0 wrote it for `faulty(repo)`.
VERSION_1 = {
    ".buildkite/dynamic.yml": {
        "": {
            "unmatched-name": [
                '"x group" in `groups` matches no group of the lane "merge"',
                '"x group" in `groups` matches no group of the lane "ready"',
                '"x-step" in `always` matches no step of a lane',
            ],
            "unused-key": ['no step names the registry key "x-key"'],
        }
    },
    ".buildkite/steps.yml": {
        "fields": {
            "unknown-field": [
                "`retry.x_tries` is no field that Buildkite documents",
                'unknown field "x_note" is uploaded as written',
            ],
            "unknown-mirror": ['the mirror "x" is not configured, so it does not run'],
        },
        "paths": {
            "dead-path": ['"x; y/" matches no tracked file'],
            "excluded-path": ['all that "lib/" matches is excluded by "lib/b.py", whatever their order'],
            "unsupported-glob": ['"[a-z]x" has a range, which is not supported'],
        },
        "quotes": {
            "broken-quoting": ['in "echo "unclosed", a " is never closed'],
            "never-split": [
                '`automatic_shard` will never split "echo "unclosed": its commands cannot be read: a " is never closed'
            ],
            "no-hardware": ["`num_devices` picks no preset, so the step goes to the default queue"],
        },
        "tests": {
            "empty-selection": [
                "`pytest tests -m x` selects no test",
                "`pytest tests tests/x.py` names tests/x.py, which is not in the repository",
            ]
        },
        "variables": {
            "early-variable": ["$x is replaced at upload, before the job has its own value"],
            "secret-in-env": [
                "x_TOKEN is named like a secret and has its value in the pipeline, so agent v4 refuses the upload"
            ],
        },
    },
}


def faulty(repo, name="x"):
    """Write a project with warnings of many rules. Most are about something called `name`."""
    steps = [
        step("paths", ["src/", f"{name}; y/", f"[a-z]{name}", "lib/", "!lib/b.py"]),
        step("fields", **{f"{name}_note": 1}, retry={f"{name}_tries": 1}, mirror={name: {}}),
        step("variables", command=f"echo ${name}", env={name: 1, f"{name}_TOKEN": "made-up-value"}),
        step("tests", ["tests/"], commands=[f"pytest tests -m {name}", f"pytest tests tests/{name}.py"]),
        step("quotes", command='echo "unclosed', automatic_shard=True, num_devices=2),
    ]
    lane = {"when": [{"if": "true", "groups": [f"{name} group"]}]}
    repo.project(steps, lane, always=[f"{name}-step"], registry={f"{name}-key": ["src/"]}).commit(FILES)
    return repo


def write_baseline(repo, version):
    if version == 1:
        repo.write({BASELINE: json.dumps({"format": "bk-dynamic-lint-baseline", "version": 1, "warnings": VERSION_1})})
    else:
        repo.run("lint", "--write-baseline")


@pytest.mark.parametrize("version", [1, 2])
def test_no_accepted_warning_revives_when_its_message_is_reworded(repo, monkeypatch, version):
    write_baseline(faulty(repo), version)
    monkeypatch.setattr(
        Findings, "__iter__", lambda self: (each._replace(message="other words") for each in list(self._seen))
    )
    assert len({finding["rule"] for finding in repo.lint("--all")}) >= 13
    assert repo.lint() == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_warning_about_something_else_in_the_same_step_is_new(repo, version):
    write_baseline(faulty(repo), version)
    about_z = [finding for finding in faulty(repo, "z").lint("--all") if finding["rule"] not in NOT_ABOUT_THE_NAME]
    assert {finding["file"] for finding in about_z} == {CONFIG, STEPS}
    assert repo.lint() == about_z


NOT_ABOUT_THE_NAME = ("broken-quoting", "excluded-path", "never-split", "no-hardware", "uncovered-import")


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ('{\n "format": "bk-dynamic-lint-baseline",\n<<<<<<< HEAD\n', 3, "not JSON"),
        ('{"format": "bk-dynamic-lint-baseline", "version": 2, "warnings": []}', 1, "is damaged; write it again"),
        ('{"format": "bk-dynamic-lint-baseline", "version": 3}', 1, "newer bk-dynamic; upgrade"),
    ],
)
def test_a_baseline_that_cannot_be_read(repo, text, line, said):
    (finding,) = repo.project([step("a")]).write({BASELINE: text}).lint()
    assert (finding["file"], finding["line"]) == (BASELINE, line)
    assert said in finding["message"]
