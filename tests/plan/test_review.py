"""What an edit of the CI files does to each step: `simulate --against`, the annotation, and a step's reason."""

import pytest

from tests.support.repo import CONFIG, STEPS

PRESETS, REGISTRY, NIGHTLY, SUPPORT = (f".buildkite/{name}.yml" for name in ("presets", "keys", "nightly", "support"))
FILES = {
    CONFIG: f"""
        lanes:
          ready: {STEPS}
          nightly: {NIGHTLY}
        support: {SUPPORT}
        registry: {REGISTRY}
        hardware:
          presets: {PRESETS}
        env:
          LEVEL: low
          IMAGE: app:1
        """,
    PRESETS: """
        mirror_hardwares:
          cpu:
            agents: {queue: plain}
          gpu:
            agents:
              queue: small
            plugins:
              - docker#v1:
                  image: $IMAGE
        """,
    REGISTRY: """
        source_file_dependencies:
          core:
            - src/
        """,
    STEPS: """
        env: {SHARED: one}
        steps:
          - key: a
            device: gpu
            depends_on: image
            source_file_dependencies: [core]
            commands:
              - make
              - make test
          - key: b
            device: cpu
            source_file_dependencies: [b/]
            command: make b
        """,
    NIGHTLY: "steps:\n  - {key: slow, command: sleep 1}\n",
    SUPPORT: "steps:\n  - key: image\n    command: build\n",
}


@pytest.fixture
def edit(repo):
    repo.commit(FILES)

    def edit(file, old, new):
        text = (repo.path / file).read_text()
        assert old in text
        (repo.path / file).write_text(text.replace(old, new))

    return edit


def reviewed(repo):
    steps = repo.json("simulate", "--against", "main")["against"]["steps"]
    return {
        (step["key"], each["field"]): (each["before"], each["after"], f"{each['file']}:{each['line']}")
        for step in steps
        for each in step["fields"]
        if step["change"] == "changed"
    }


EDITS = {
    ("a", "agents.queue"): ((PRESETS, "small", "large"), ("small", "large", f"{PRESETS}:6")),
    ("a", "plugins.list"): ((PRESETS, "#v1", "#v2"), (["docker#v1"], ["docker#v2"], f"{PRESETS}:9")),
    ("a", "source_file_dependencies"): (
        (REGISTRY, "src/\n", "src/\n    - lib/\n"),
        (["src/"], ["lib/", "src/"], f"{REGISTRY}:4"),
    ),
    ("a", "commands"): (
        (STEPS, "make test", "make check"),
        (["make", "make test"], ["make", "make check"], f"{STEPS}:9"),
    ),
    ("b", "timeout_in_minutes"): ((STEPS, "make b\n", "make b\n    timeout_in_minutes: 5\n"), (None, 5, f"{STEPS}:14")),
    ("image", "commands"): ((SUPPORT, "build", "bake"), (["build"], ["bake"], f"{SUPPORT}:3")),
    ("slow", "commands"): ((NIGHTLY, "sleep 1", "sleep 2"), (["sleep 1"], ["sleep 2"], f"{NIGHTLY}:2")),
}


@pytest.mark.parametrize("field", EDITS, ids=" ".join)
def test_one_edit_is_one_field_at_its_line(repo, edit, field):
    made, shown = EDITS[field]
    edit(*made)
    assert reviewed(repo) == {field: shown}


def test_edits_of_several_files_are_each_traced_to_their_own(repo, edit):
    for made, _ in EDITS.values():
        edit(*made)
    edit(CONFIG, "app:1", "app:2")
    edit(STEPS, "SHARED: one", "SHARED: two")
    found = reviewed(repo)
    assert {field: found[field] for field in EDITS} == {field: shown for field, (_, shown) in EDITS.items()}
    assert found["a", "plugins.docker.image"] == ("app:1", "app:2", f"{CONFIG}:10")
    assert found["b", "env.SHARED"] == ("one", "two", f"{STEPS}:1")


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        ([EDITS["a", "agents.queue"][0]], f"its definition changed: agents.queue ({PRESETS}:6)"),
        ([EDITS["image", "commands"][0]], f"its prerequisite image changed: commands ({SUPPORT}:3)"),
        (
            [EDITS["a", "agents.queue"][0], EDITS["a", "commands"][0]],
            f"its definition changed: agents.queue, commands ({PRESETS}:6, {STEPS}:9)",
        ),
    ],
)
def test_the_reason_names_the_fields_and_their_files(repo, edit, made, reason):
    for each in made:
        edit(*each)
    plan = repo.plan("")
    assert (plan.step("a")["reason"], plan.running) == ({"code": "definition", "text": reason}, {"a", "image"})


def test_a_step_that_moves_to_another_preset_is_its_own_cause(repo, edit):
    edit(STEPS, "device: cpu", "device: new")
    edit(PRESETS, "  gpu:", "  new: {agents: {queue: fresh}}\n  gpu:")
    assert reviewed(repo) == {("b", "agents.queue"): ("plain", "fresh", f"{STEPS}:11")}


def test_added_and_removed_steps_and_a_lane_that_cannot_be_compared(repo, edit):
    edit(STEPS, "key: b", "key: c")
    edit(NIGHTLY, "command", "depends_on: gone, command")
    against = repo.json("simulate", "--against", "main")["against"]
    assert [(step["change"], step["key"], step["lanes"], step["line"]) for step in against["steps"]] == [
        ("added", "c", ["ready"], 10),
        ("removed", "b", ["ready"], 10),
    ]
    assert {"field": "commands", "before": None, "after": ["make b"], "file": STEPS, "line": 10} in against["steps"][0][
        "fields"
    ]
    assert against["not_compared"] == ["nightly"]


def test_a_comment_or_a_step_without_a_key_that_moves_is_no_difference(repo):
    steps = [{"label": "same", "command": "one"}, {"label": "same", "command": "two"}]
    repo.project(steps).commit()
    repo.project(steps[::-1])
    assert repo.run("simulate", "--against", "main").out == "Against main: no step differs\n"


def test_the_text_shows_an_edit_once_for_all_its_steps_and_a_long_value_where_it_differs(repo, edit):
    edit(CONFIG, "low", f"{'x' * 300}low")
    repo.commit()
    edit(CONFIG, "low", "high")
    said = repo.run("simulate", "--against", "main").out.splitlines()
    assert said[0] == "Against main: 4 steps changed"
    assert said[5:] == [f'      env.LEVEL: ...{"x" * 40}low" -> ...{"x" * 40}high"  ({CONFIG}:9)']


def test_the_pull_requests_annotation_and_log_show_the_same(repo, edit, buildkite):
    base = repo.git("rev-parse", "HEAD")[:10]
    edit(STEPS, "make test", "make <b>")
    build = buildkite.new_build(repo.branch().commit(), branch="change")
    result = repo.spawn("upload", env=buildkite.job(build, PULL_REQUEST="1", PULL_REQUEST_BASE_BRANCH="main"))
    markdown, text = (repo.run("simulate", "--against", base, "--format", form).out for form in ("markdown", "text"))
    assert "<code>- make test</code><br><code>+ make &lt;b&gt;</code>" in markdown
    assert (markdown in build.annotations["bk-dynamic"]["body"], f"--- {text}" in result.out) == (True, True)
    assert b"+ make &lt;b&gt;" in build.artifact("bk-dynamic-plan.html")


def test_against_nothing_usable_is_an_error(repo):
    repo.commit()
    repo.write(FILES)
    assert "neither a file nor a commit" in repo.refusal("--against", "nowhere")
    assert f"main has no {CONFIG}" in repo.refusal("--against", "main")
