import json
import re

import pytest
import yaml

from bk_dynamic.adopt.watch_paths import as_glob
from bk_dynamic.syntax.globs import glob_matches
from tests.adopt.test_init import PIPELINE, adopted, planning
from tests.support.repo import STEPS, step

API = {"path": "api/", "config": step("api")}


def diff(*watch, host=None, **options):
    return {"label": "Diff", **(host or {}), "plugins": [{"monorepo-diff#v1.5.0": {"watch": list(watch), **options}}]}


@pytest.mark.parametrize(
    ("path", "matched", "missed"),
    [
        ("api", ["api", "api/a/b", "api-docs/a"], ["web/api"]),
        ("api/", ["api/a/b"], ["api-docs/a"]),
        ("app/[id]/", ["app/[id]/a"], ["app/i/a"]),
        ("web/*", ["web/a"], ["web/a/b"]),
        ("**/*.go", ["a.go", "a/b/c.go"], ["a.md"]),
        ("**.go", ["a.go"], ["a/b.go"]),
        ("v[1-3]/**", ["v2/a/b"], ["v4/a", "v-/a"]),
        ("[!a]*", ["b"], ["a"]),
        ("{api,web}/**", ["web/a/b"], ["docs/a"]),
    ],
)
def test_paths(path, matched, missed):
    assert [file for file in matched + missed if glob_matches(as_glob(path), file)] == matched


@pytest.mark.parametrize(
    "written",
    [yaml.safe_dump, json.dumps, lambda steps: yaml.safe_dump(steps).replace("\n", "\r")],
    ids=["block", "flow", "cr"],
)
def test_what_each_change_runs(repo, written):
    web = {"path": ["web/"], "skip_path": "web/*.md", "except_path": "freeze", "config": [step("web"), step("e2e")]}
    group = {"path": "lib/", "config": {"group": "Lib", "steps": [step("lib")]}}
    default = {"default": {"config": step("rest")}}
    adopted(repo, written([step("first"), diff(API, web, group, API | {"path": "proto/"}, default), step("last")]))
    wanted = {
        "api/a": {"api"},
        "proto/a": {"api"},
        "web/a": {"web", "e2e"},
        "web/a.md": {"rest"},
        "web/a freeze": {"rest"},
        "web/a freeze lib/a": {"lib"},
        "README.md api/a": {"api"},
    }
    assert {files: repo.plan(files.split()).running - {"first", "last"} for files in wanted} == wanted


def test_triggers_and_variables(repo):
    trigger = {"key": "site", "trigger": "site", "build": {"branch": "live", "env": ["A=b=c", "TOKEN", "ALL=own"]}}
    command = {"key": "run", "command": "echo $ONE $$TWO $$$$THREE", "env": ["N=010"]}
    notify = [{"email": "dev@example.invalid"}]
    watch = {"path": "a/", "config": [trigger, command]}
    adopted(
        repo, [diff(watch, env=["ALL=1"], meta_data={"from": "ci"}, notify=notify, host={"agents": {"queue": "q"}})]
    )
    uploaded = repo.plan(["a/x"]).uploaded
    assert uploaded["site"]["build"] == {
        "message": "${BUILDKITE_MESSAGE}",
        "branch": "live",
        "commit": "${BUILDKITE_COMMIT}",
        "env": {"A": "b=c", "TOKEN": "${TOKEN}", "ALL": "1"},
        "meta_data": {"from": "ci"},
    }
    assert ("echo $ONE $TWO $$THREE" in str(uploaded["run"]), uploaded["run"]["env"]) == (
        True,
        {"N": "010", "ALL": "1"},
    )
    assert (planning(repo)["notify"], planning(repo)["steps"][0]["agents"]) == (notify, {"queue": "q"})


@pytest.mark.parametrize("needs", [{}, {"depends_on": "first"}])
def test_order_and_conditions_of_the_plugins_step(repo, needs):
    host = {"key": "diff", "if": 'build.branch != "main"', **needs}
    watching = diff(API, {"path": "web/", "config": {"command": "web"}}, host=host, wait=True, hooks=[{"command": "x"}])
    adopted(repo, [step("first"), watching, step("last", depends_on="diff")])
    plan = repo.plan(["api/a"])
    assert plan.running == {"first", "api", "diff-hook-1", "diff", "last"}
    assert ("api" in plan.edges("diff-hook-1"), "diff-hook-1" in plan.edges("diff")) == (True, True)
    assert ("first" in plan.edges("api")) == bool(needs)
    assert repo.plan(["api/a"], "--event=push").running == {"first", "last"}


def test_comments_move_with_their_steps(repo):
    source = """
        # Top.
        steps:
          - label: Diff  # Chooses.
            plugins:
              - monorepo-diff#v1.5.0:
                  watch:
                    - path: api/
                      config: {command: "echo # not one"}
                    # The site.
                    - path: web/  # All of it.
                      config:
                        command: |  # Two lines.
                          # shell
                          make

          # Last.
          - command:   tidy
        """
    adopted(repo, source)
    assert (repo.path / STEPS).read_text() == (
        "# Top.\nsteps:\n"
        '  # Chooses.\n  - command: "echo # not one"\n    if_changed:\n      - api/**\n\n'
        "  # The site.\n  # All of it.\n  # Two lines.\n"
        "  - command: |\n      # shell\n      make\n    if_changed:\n      - web/**\n\n"
        "  # Last.\n  - command:   tidy\n"
    )


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([diff(API, diff="./since-last-release.sh")], "its own `diff`"),
        ([diff(API, diff="git diff --name-only $LAST_RELEASE...HEAD")], "its own `diff`"),
        ([diff(API | {"regex_paths": True})], "regex_paths"),
        ([diff(API, API | {"skip_path": "api/docs/"})], "two watches"),
        ([diff(API | {"path": "$DIR/"})], "has a variable"),
        ([diff(API, host={"parallelism": 2})], "`parallelism`"),
        ([diff(API, env=["TAG"], host={"env": {"TAG": "1"}})], "TAG from its own `env`"),
        ([step("a"), "block", diff({"path": "b/", "config": step("b", depends_on="a")})], "would pass the wait"),
    ],
)
def test_a_step_that_cannot_be_converted_stays_as_it_is(repo, steps, why):
    assert why in adopted(repo, steps)
    assert (repo.path / STEPS).read_text() == (repo.path / f"{PIPELINE}.orig").read_text()


def test_a_mistake_has_its_line_in_the_source(repo):
    lines = ["- plugins:", "  - monorepo-diff#v1:", "      watch:", "      - {path: a/, config: {command: a}}"]
    lines += ["      - {path: b/, config: {command: b, key: a b}}", "- {command: c, key: c d}", ""]
    said = repo.write({PIPELINE: "\n".join(lines)}).run("init").err
    assert [line.split(": ")[0] for line in said.split("\n")] == [f"{PIPELINE}:5", f"{PIPELINE}:6"]


@pytest.mark.parametrize(
    ("base", "variable"),
    [
        ("origin/${BASE}", "BASE"),
        ('"origin/$$BASE_BRANCH"', "BASE_BRANCH"),
        ("origin/${BASE:-release/1.x}", "BASE"),
        ("origin/${BUILDKITE_PULL_REQUEST_BASE_BRANCH:-${BUILDKITE_PIPELINE_DEFAULT_BRANCH}}", None),
    ],
)
def test_a_diff_since_a_branch_in_a_variable_is_converted(repo, base, variable):
    said = adopted(repo, [diff(API, diff=f"git diff --name-only {base}...HEAD")])
    assert repo.plan(["api/a"]).running == {"api"}
    assert re.findall(r"BUILDKITE_GIT_DIFF_BASE: origin/\$\{(\w+)", said) == ([variable] if variable else [])
