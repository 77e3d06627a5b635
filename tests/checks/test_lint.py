import pytest

from tests.support.repo import CONFIG, STEPS, step

FILES = {"src/a.py": "", "src/b.py": "", "tests/test_a.py": "from src import a\ndef test_a(): pass"}
SOUND = {"paths": ["src/", "tests/"], "command": "pytest tests"}


def rules(repo):
    return [(finding["rule"], finding["severity"]) for finding in repo.lint()]


def test_the_demo_is_clean(demo):
    assert (demo.lint(), demo.run("audit").status, demo.spawn("-q", command=["pytest"]).status) == ([], 0, 0)


@pytest.mark.parametrize(
    ("fields", "rule", "said"),
    [
        ({"paths": ["src/", "tests/", "tests/test_a"]}, "dead-path", 'did you mean "tests/test_a.py"'),
        ({"paths": ["src/", "tests/", "!src/*.md"]}, "dead-path", "src/*.md"),
        ({"paths": ["src/", "!tests/"]}, "uncovered-target", "stop excluding tests/test_a.py"),
        ({"paths": ["tests/", "src/b.py"]}, "uncovered-import", "add src/a.py"),
        ({"command": "pytest tests -m gpu"}, "empty-selection", "selects no test"),
        ({"command": "pytest tests tests/gone.py"}, "empty-selection", "tests/gone.py"),
        ({"command": "pytest tests tests/test_a.py::test_gone"}, "empty-selection", "test_gone"),
        ({"lable": "x"}, "unknown-field", 'did you mean "label"'),
        ({"command": "for f in a; do echo $f; done"}, "early-variable", "write $$f"),
        ({"command": "echo ${N}", "env": {"N": 1}}, "early-variable", "write $$N"),
        ({"command": "echo $BUILDKITE_PARALLEL_JOB"}, "early-variable", "PARALLEL_JOB"),
        ({"command": "bash -c 'pytest tests -m 'not_this or that''"}, "broken-quoting", "ends it early"),
        ({"command": 'echo "unclosed'}, "broken-quoting", "never closed"),
        ({"command": "pytest tests -k a and b"}, "broken-quoting", "`and`"),
    ],
)
def test_warnings(repo, fields, rule, said):
    repo.project([step("a", **SOUND | fields)]).commit(FILES)
    (finding,) = [each for each in repo.lint() if each["rule"] == rule or rule != "broken-quoting"]
    assert (finding["rule"], finding["severity"], finding["file"], said in finding["message"]) == (
        rule,
        "warning",
        STEPS,
        True,
    )
    assert repo.run("lint", "--strict").status == 1


@pytest.mark.parametrize(
    "command",
    [
        "echo $$HOME $BUILDKITE_COMMIT $TOP",
        "docker build --build-arg V=$V .",
        "bash -c 'echo '$$X",
        "pytest tests/$$X",
        "pytest --doctest-modules src",
    ],
)
def test_sound_commands_draw_no_warning(repo, command):
    repo.project([step("a", **SOUND | {"command": command})], env={"TOP": "1"}).commit(FILES)
    assert repo.lint() == []


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"if": "build.branch = 1"}, "bad-condition"),
        ({"depends_on": "gone"}, "dangling-key"),
        ({"depends_on": "a"}, "cycle"),
        ({"paths": "nokey"}, "unknown-key"),
        ({"device": "gpu"}, "unknown-device"),
        ({"parallelism": 501}, "limit"),
        ({"matrix": list(range(26))}, "limit"),
        ({"skip": "x" * 71}, "limit"),
        ({"retry": {"automatic": {"limit": 11}}}, "limit"),
        ({"concurrency": 1}, "refused"),
        ({"timeout_in_minutes": "soon"}, "refused"),
        ({"if": "true", "branches": "main"}, "refused"),
        ({"automatic_shard": True, "command": "run --shard-id=1"}, "shard-flags"),
    ],
)
def test_errors_in_a_lane_that_no_pull_request_runs(repo, fields, rule):
    repo.commit({STEPS: [step("a", **fields)], CONFIG: {"lanes": {"weekly": STEPS}}})
    assert rules(repo) == [(rule, "error")]


def test_lanes_that_clash_only_together(repo):
    repo.commit(
        {"a.yml": [step("a", after="b"), step("k")], "b.yml": [step("b", after="a"), step("k", command="other")]}
    )
    repo.write({CONFIG: {"lanes": {"ready": "a.yml", "weekly": "b.yml"}}})
    assert sorted(rules(repo)) == [("cycle", "error"), ("repeated-key", "error")]


def test_an_import_that_another_step_watches_is_covered(repo):
    repo.project([step("a", ["tests/"], command="pytest tests"), step("b", **SOUND)]).commit(FILES)
    assert repo.lint() == []


def test_unused_keys_and_untracked_files(repo):
    repo.project([step("a", "used")], registry={"used": ["new/"], "spare": ["src/"]}).commit(FILES)
    assert sorted(rules(repo.write({"new/x": ""}))) == [("dead-path", "warning"), ("unused-key", "warning")]


def test_a_wait_behind_offers(repo):
    repo.write({".buildkite/pipeline.yml": [{"command": "true", "plugins": ["o/bk-dynamic#v1"]}, "wait", step("z")]})
    assert rules(repo.project([step("a")])) == []
    assert rules(repo.project([step("a", optional=True)])) == [("held-wait", "warning")]


def test_silencing_by_name_and_place(repo):
    text = """
        - command: x
          source_file_dependencies:
            - a/  # bk-dynamic: ignore[dead-path]
            - b/
            # bk-dynamic: ignore[cycle, dead-path]
            - c/
            - d/
    """
    ignore = [{"rule": "dead-path", "files": STEPS, "text": "d/"}, {"rule": "dead-path", "files": "other.yml"}]
    assert [finding["line"] for finding in repo.project(text, lint={"ignore": ignore}).lint()] == [4]
    assert (
        'did you mean "dead-path"' in repo.project([], lint={"ignore": [{"rule": "dead-paths"}]}).lint()[0]["message"]
    )


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("!build.branch =~ /main/", "applies to build.branch alone"),
        ('!build.pull_request.labels includes "x"', "in brackets"),
        ('!build.env("A") == "1"', "in brackets"),
        ('build.env("BUILDKITE_SOURCE") == "ui"', "write build.source"),
        ("env('BUILDKITE_RETRY_COUNT') == '0'", 'write "${BUILDKITE_RETRY_COUNT}"'),
        ('build.env("MY-FLAG") == "1"', "not the name of a variable"),
        ("build.source =~ /web/", "a choice, not text"),
        ('"ui" == build.source', "a choice, not text"),
        ('["ui", "api"] includes build.source', "a choice, not text"),
        ('build.state == "faild"', 'did you mean "failed"'),
        ("build.branch =~ /(?<!x)main/", "a lookbehind"),
        ("build.branch =~ /(?P<name>main)/", "a named group"),
    ],
)
def test_a_condition_that_buildkites_library_refuses_is_a_warning_and_is_still_uploaded(repo, condition, said):
    (finding,) = repo.project([step("a", **{"if": f"true || {condition}"})]).lint()
    assert (finding["rule"], finding["severity"]) == ("refused-condition", "warning")
    assert said in finding["message"]
    assert repo.plan(["x"]).uploaded["a"]["if"] == f"true || {condition}"


@pytest.mark.parametrize(
    "condition",
    [
        "!(build.branch =~ /main/) && !build.pull_request.draft",
        'build.env("BUILDKITE_TAG") != null && null != build.source && build.source != "ui"',
        r"build.message =~ /[*+]\(?<!x\++(?!y)/ // !build.branch",
        'build.env("BUILDKITE_OWN") == "1"',
    ],
)
def test_a_condition_that_it_takes_is_none(repo, condition):
    assert repo.project({"env": {"BUILDKITE_OWN": "1"}, "steps": [step("a", **{"if": condition})]}).lint() == []


def test_the_conditions_of_groups_waits_and_notifications_are_checked_too(repo):
    refused = {"if": "build.source =~ /web/"}
    steps = [{"group": "g", **refused, "steps": [step("a")]}, {"wait": None, **refused}, step("b")]
    repo.project({"notify": [{"email": "ci@example.invalid", **refused}], "steps": steps})
    assert rules(repo) == [("refused-condition", "warning")] * 3


def test_a_broken_config_is_a_finding(repo):
    assert rules(repo.write({CONFIG: "lanes: ["})) == [("bad-yaml", "error")]
