"""Which edits change a step's fingerprint."""

import pytest

from bk_dynamic.reuse.fingerprints import Fingerprinter
from tests.reuse.past import at_head
from tests.support.repo import STEPS, step

CONFIG = {
    "reuse": {"ignore_variables": ["REPO", "NIGHTLY"]},
    "run_all": ["setup.py"],
    "fallback": ["ci/"],
    "env": {"REPO": "premerge", "IMAGE": "$REPO:$BUILDKITE_COMMIT", "SHA": "$BUILDKITE_COMMIT"},
    "hardware": {"presets": {"small": {"agents": {"queue": "q"}}, "large": {"agents": {"queue": "q"}}}},
    "mirrors": {"m": {"device": "large", "run_all": ["m.txt"]}},
}
TEST = step(
    "t",
    ["src/", "!src/notes/"],
    command="pytest $IMAGE ${SHA:0:7} $BUILDKITE_JOB_ID $SEED ${UNSET:-$INNER} $$LATE $NIGHTLY",
    device="small",
    depends_on="image",
    automatic_shard=True,
    mirror={"m": {"source_file_dependencies": ["m/"]}},
)
IMAGE = step("image", ["Dockerfile"], command="build $BASE")


def fingerprints(inputs, resolved, listing):
    return Fingerprinter(inputs, resolved).of(listing)


@pytest.fixture
def differences(repo):
    """The parts that differ from those of the project above, for the step and for its mirror."""

    def of(files=None, test=None, image=None, config=None, env=None, started=None, group=None):
        group = {"group": "G", "source_file_dependencies": ["group/"], "steps": [TEST | (test or {})], **(group or {})}
        repo.project([IMAGE | (image or {}), group], **CONFIG | (config or {})).commit(files)
        return fingerprints(*at_head(repo, env, started))["ready"]

    repo.write({"src/a.py": "1", "shared/data": "1"})
    (repo.path / "src/linked").symlink_to("../shared")
    before = of()

    def compared(key="t", **edit):
        after = of(**edit)[key]
        return " ".join(name for name in after._fields if getattr(after, name) != getattr(before[key], name))

    return compared


@pytest.mark.parametrize(
    ("edit", "parts"),
    [
        *(({"files": {name: "2"}}, "files") for name in ("src/a.py", "src/new", "group/a", "setup.py", "ci/a", "shared/data")),
        *(({"files": {name: "2"}}, "") for name in ("notes", "src/notes/a", "m/a", "m.txt")),
        ({"files": {"Dockerfile": "2"}}, "files"),
        *(({"key": "m-t", "files": {name: "2"}}, "files") for name in ("src/a.py", "m/a", "m.txt")),
        *(({"test": fields}, "definition") for fields in ({"env": {"A": "1"}}, {"device": "large"}, {"working_dir": "x"}, {"automatic_shard": False})),
        *(({"test": fields}, "") for fields in ({"priority": 3}, {"parallelism": 3}, {"automatic_shard": {"initial": 3}}, {"env": {"REPO": "x"}})),
        ({"test": {"source_file_dependencies": ["!src/notes/", "absent/", "src/"]}}, ""),
        ({"group": {"notify": [{"github_commit_status": {"context": "gpu"}}]}}, "definition"),
        ({"config": {"container_paths": {"/app": "."}}}, "definition"),
        ({"image": {"parallelism": 2}}, "definition"),
        ({"image": {"source_file_dependencies": ["src/"]}, "files": {"src/notes/a": "2"}}, "files"),
        ({"image": {"command": "build --fast $BASE"}}, "definition"),
        ({"config": {"env": CONFIG["env"] | {"REPO": "postmerge"}}}, ""),
        ({"config": {"env": CONFIG["env"] | {"IMAGE": "$REPO:latest"}}}, "definition"),
        *(({"env": {name: "1"}}, "variables") for name in ("SEED", "INNER", "BASE")),
        *(({"env": {name: "1"}}, "") for name in ("LATE", "OF_THE_AGENT", "NIGHTLY", "BUILDKITE_COMMIT", "BUILDKITE_JOB_ID")),
        ({"started": {"MODE": "fast"}}, "variables"),
        ({"started": dict.fromkeys(("NIGHTLY", "TRACEPARENT", "BUILDKITE_MESSAGE", "BK_DYNAMIC_LOG_FORMAT"), "1")}, ""),
    ],
    ids=str,
)  # fmt: skip
def test_an_edit(differences, edit, parts):
    assert differences(**edit) == parts


def test_a_files_mode_and_name(repo, differences):
    (repo.path / "src/a.py").chmod(0o755)
    assert differences() == "files"
    (repo.path / "src/a.py").chmod(0o644)
    assert differences() == ""
    repo.git("mv", "src/a.py", "src/b.py")
    assert differences() == "files"


def test_what_has_no_fingerprint_and_so_no_pass(repo):
    gate = {"block": "Go?", "key": "gate", "source_file_dependencies": ["src/"]}
    steps = [step("usual", ["src/"]), step("bare"), step("off", ["src/"], skip="$OFF"), gate]
    sweep = {"catalog": "catalog.yml", "changelog": {"file": "log.yml", "keys": "keys"}, "step": {"command": "x"}}
    lanes = {"ready": STEPS, "sweep": {"when": [{"if": "true", "run": "all"}], "sweep": sweep}}
    repo.project(steps, lanes=lanes, reuse="steps").commit({"catalog.yml": {"a": {}}, "log.yml": "[]"})
    found = fingerprints(*at_head(repo, {"OFF": "true"}))
    assert {lane: list(steps) for lane, steps in found.items()} == {"ready": ["usual"]}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"reuse": "step"}, 'did you mean "steps"'),
        ({"reuse": {"max_age": 3}}, 'did you mean "max_age_days"'),
        ({"reuse": {"max_age_days": -1}}, "max_age_days"),
        ({"store": "s3:/bucket"}, "s3://BUCKET/PREFIX"),
        ({"store": "https://bucket.example"}, "s3://BUCKET/PREFIX"),
    ],
)
def test_mistakes_in_the_config(repo, config, said):
    refusal = repo.project([step("a")], **config).refusal()
    assert (refusal.startswith(".buildkite/dynamic.yml:"), said in refusal) == (True, True)


def test_one_steps_exclusion_hides_no_file_from_another_with_the_same_path(pipeline):
    steps = [step("narrow", ["src/", "!src/notes/"]), step("wide", ["src/"])]
    pipeline.project(steps).build({"src/a.py": "1", "src/notes/a": "1"}, "topic")
    assert pipeline.plan({"src/notes/a": "2"}).plan.running == {"wide"}
