import json
import os

import pytest
import yaml

from tests.support.repo import CONFIG, ROOT, STEPS, step

PIPELINE = ".buildkite/pipeline.yml"


def adopted(repo, pipeline):
    """What init said."""
    result = repo.write({PIPELINE: pipeline}).run("init", "--write")
    assert result.status == 0, result.err
    return result.err


def planning(repo):
    return yaml.safe_load((repo.path / PIPELINE).read_text())


@pytest.mark.parametrize(
    "build",
    [
        "--event=pr",
        "--event=push",
        "--event=queue",
        "--event=tag",
        "--event=schedule --env=NIGHTLY=1",
        "--event=schedule --env=WEEKLY=1",
        "--event=schedule --branch=next --env=NIGHTLY=1",
        "--label=merge-test",
    ],
)
def test_each_kind_of_build_runs_each_step_once(repo, build):
    adopted(repo, {"steps": [step("a"), "wait", step("b")]})
    assert list(repo.plan(["x"], *build.split()).uploaded) == ["a", "b"]


def test_if_changed_keeps_its_meaning(repo, pipeline):
    steps = [
        step("api", if_changed="api/**"),
        step("web", if_changed="web/**"),
        step("tell", depends_on=["api", "web"]),
    ]
    adopted(repo, {"steps": steps})
    repo.commit()
    assert pipeline.plan({"README.md": ""}).plan.running == {"tell"}
    assert pipeline.plan({"api/a": ""}).plan.running == {"api", "tell"}
    assert pipeline.plan(SOURCE="schedule", env={"NIGHTLY": "1"}).plan.running == {"api", "tell"}


def test_write_keeps_a_copy_and_every_comment(repo):
    original = b"# Mine.\r\nsteps:\r\n    -   {key: a, command: make}  # Quick.\r\n"
    result = repo.write({PIPELINE: original}).run("init", "--write", "--plugin=acme/bk-dynamic#v9")
    assert (result.out, (repo.path / f"{PIPELINE}.orig").read_bytes()) == ("", original)
    assert (repo.path / STEPS).read_bytes() == original.replace(b"\r", b"")
    assert planning(repo)["steps"][0]["plugins"] == [{"acme/bk-dynamic#v9": {}}]


def test_a_second_pipeline_gets_files_of_its_own(repo):
    adopted(repo, [step("a")])
    assert repo.write({"ci/e2e.json": json.dumps([step("b")])}).run("init", "ci/e2e.json").status == 1
    assert repo.run("init", "ci/e2e.json", "--config=ci/e2e.yml", "--write").status == 0
    (plugin,) = json.loads((repo.path / "ci/e2e.json").read_text())["steps"][0]["plugins"]
    assert list(plugin.values()) == [{"config": "ci/e2e.yml"}]
    assert (repo.plan(["x"]).running, repo.plan(["x"], "--config=ci/e2e.yml").running) == ({"a"}, {"b"})


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({PIPELINE: ""}, "pipeline.yml:1: error: the pipeline is empty"),
        ({PIPELINE: "# Soon.\n"}, "pipeline.yml:1: error: the pipeline is empty"),
        ({PIPELINE: "#!/bin/sh\necho steps\n"}, "pipeline.yml:1: error: expected `steps:`"),
        ({PIPELINE: "steps:\n- command: a\n  commands: [b]\n"}, "pipeline.yml:2: error: the step has both"),
        ({PIPELINE: "steps:\n- command: a\n  if_changed: $DIR/**\n"}, "pipeline.yml:3: error: variables"),
        ({PIPELINE: "steps:\n\t- command: a\n"}, "pipeline.yml:2: error"),
        ({PIPELINE: "- command: a\n", f"{PIPELINE}.orig": "older"}, "orig already exists"),
        ({PIPELINE: "- plugins: [acme/bk-dynamic#v1]\n"}, "already runs bk-dynamic"),
    ],
)
def test_a_refusal_names_the_line_and_writes_nothing(repo, files, said):
    result = repo.write(files).run("init", "--write")
    assert (result.status, said in result.err) == (1, True), result.err
    assert {f".buildkite/{path.name}": path.read_text() for path in (repo.path / ".buildkite").iterdir()} == files


@pytest.mark.parametrize("env", [["MODE=a=b", "BARE"], [{"MODE": "a=b"}]])
def test_env_written_as_a_list_is_kept_so_until_something_is_added_to_it(repo, env):
    adopted(repo, [step("a", env=env)])
    assert repo.lint() == []
    assert repo.plan(["x"]).uploaded["a"]["env"] == env
    repo.write({STEPS: {"env": {"TOP": "1"}, "steps": [step("a", env=env)]}})
    assert repo.plan(["x"]).uploaded["a"]["env"] == {"TOP": "1", "MODE": "a=b"}


def test_a_named_file_must_exist(repo):
    assert "cannot be read" in repo.run("init", "gone.yml").err
    assert not (repo.path / CONFIG).exists()


def test_the_top_level_reaches_the_planning_step_and_later_uploads(repo):
    env = {"QUEUE": "${QUEUE:-small}", "FLAGS": "$FLAGS -v", "MORE": "$FLAGS!", "BUILDKITE_SKIP_CHECKOUT": "true"}
    top = {"env": env, "agents": {"queue": "$QUEUE"}, "image": "node:22", "cache": "node_modules"}
    said = adopted(repo, top | {"steps": [step("a")]})
    (plan,) = planning(repo)["steps"]
    assert (plan["agents"], plan["image"], "cache" in plan) == ({"queue": "$QUEUE"}, "node:22", False)
    assert planning(repo)["env"] == {"QUEUE": "${QUEUE:-small}"}
    assert [name for name in env if f"`env.{name}`" in said] == list(env)[1:]
    body = repo.plan(["x"]).uploaded["a"]
    assert (body["cache"], list(body["env"])) == ("node_modules", list(env))


def test_outside_keys_and_a_large_matrix_go_into_the_config(repo):
    matrix = {"setup": {"x": list(range(8)), "y": list(range(9))}}
    said = adopted(repo, {"steps": [step("a", depends_on="build-linux", matrix=matrix)]})
    assert 'pipeline.yml:4: note: no step here has the key "build-linux"' in said
    assert (repo.lint(), repo.plan(["x"]).edges("a")) == ([], {"build-linux": False})


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([step("deploy-api", if_changed="api/**")], "`deploys: true`"),
        ([step("a", label=":rocket: DeployProd")], "`deploys: true`"),
        ([step("prod_deployment")], "`deploys: true`"),
        ([{"group": "Release", "steps": [step("a")]}], '"Release" looks like a deploy'),
        ([step("a", if_changed="api/")], 'write "api/**"'),
        ([step("a", if_changed="a/**"), step("b", command="buildkite-agent pipeline upload b.yml")], "depend on a"),
        ([step("a", agents={"queue": "own"})], "give the planning step `agents`"),
        ([step("a", ["kernels"])], "neither a registry key"),
    ],
)
def test_notes(repo, steps, said):
    assert said in adopted(repo, steps)


def test_a_plain_pipeline_needs_no_note(repo):
    source = "common:\n- retries: &again {automatic: true}\nsteps:\n- {command: deploy, retry: *again}\n"
    assert "note:" not in adopted(repo, source)


def test_neither_a_button_nor_a_marked_deploy_is_asked_about(repo):
    steps = [{"block": "Go", "key": "deploy-gate"}, {"group": "g", "deploys": True, "steps": [step("deploy")]}]
    assert "note:" not in adopted(repo, [*steps, step("relationship")])


def test_it_ends_by_pointing_to_the_draft(repo):
    assert adopted(repo, [step("a")]).endswith("bk-dynamic lint --fix --draft\n")


def contents(repo):
    return {path: path.read_bytes() for path in (repo.path / ".buildkite").rglob("*") if path.is_file()}


class TestRunningItAgain:
    @pytest.mark.parametrize("options", [[], ["--write"]])
    def test_follows_the_pipeline(self, repo, options):
        repo.write({PIPELINE: [step("a")]}).run("init")
        assert repo.write({PIPELINE: [step("b", if_changed="**")]}).run("init", *options).status == 0
        assert "key: b" in (repo.path / STEPS).read_text()
        assert "if_changed_as" in (repo.path / CONFIG).read_text()

    def test_after_write_follows_the_copy(self, repo):
        adopted(repo, [step("a")])
        assert repo.write({f"{PIPELINE}.orig": [step("b")]}).run("init").status == 0
        assert repo.run("init", "--write", "--plugin=acme/bk-dynamic#v9").status == 0
        assert planning(repo)["steps"][0]["plugins"] == [{"acme/bk-dynamic#v9": {}}]
        assert repo.plan(["x"]).running == {"b"}
        assert yaml.safe_load((repo.path / f"{PIPELINE}.orig").read_text()) == [step("b")]

    def test_in_an_empty_repository_and_with_other_line_ends(self, repo):
        repo.run("init", "--write")
        repo.write({CONFIG: (repo.path / CONFIG).read_bytes().replace(b"\n", b"\r\n")})
        assert repo.run("init", "--write", "--plugin=acme/bk-dynamic").status == 0

    @pytest.mark.parametrize("edited", [CONFIG, STEPS, PIPELINE])
    def test_replaces_nothing_once_a_file_is_edited(self, repo, edited):
        adopted(repo, [step("a")])
        before = contents(repo.write({edited: (repo.path / edited).read_text() + "# Mine.\n"}))
        assert repo.run("init", "--write", "--plugin=acme/bk-dynamic").err.startswith(f"{edited} already exists")
        assert contents(repo) == before

    def test_keeps_steps_that_the_pipeline_no_longer_has(self, repo):
        printed = repo.write({PIPELINE: [step("a")]}).run("init").out
        before = contents(repo.write({PIPELINE: printed}))
        assert "holds its steps" in repo.run("init").err
        assert contents(repo) == before


class TestVendoring:
    FOLDER = ".buildkite/plugins/bk-dynamic"

    def test_git_gets_the_whole_plugin_whatever_the_repository_ignores(self, repo):
        repo.write({PIPELINE: [step("a")], ".gitignore": "store/\n*.txt\n"}).run("init", "--vendor", "--write")
        repo.write({f"{self.FOLDER}/hooks/__pycache__/a.pyc": ""}).commit()
        assert planning(repo)["steps"][0]["plugins"] == [{f"./{self.FOLDER}": {}}]
        tracked = {name.removeprefix(f"{self.FOLDER}/") for name in repo.git("ls-files", self.FOLDER).split()}
        hooks = {f"hooks/{path.name}" for path in (ROOT / "hooks").iterdir() if path.is_file()}
        assert {name for name in tracked if name.startswith("hooks/")} == hooks, "link it in adopt/plugin_files/"
        assert {"plugin.yml", "LICENSE", "bk_dynamic/store/store.py", "bk_dynamic/render/page.css"} <= tracked
        assert os.access(repo.path / self.FOLDER / "hooks/pre-command", os.X_OK)
        assert repo.json("audit")["tests"] == []

    def test_in_a_project_that_has_moved_on_only_the_copy_is_renewed(self, repo, monkeypatch):
        repo.write({PIPELINE: [step("a")]}).run("init", "--vendor", "--write")
        repo.write({STEPS: [step("mine")]})
        monkeypatch.setattr("bk_dynamic.__version__", "99.0")
        assert repo.run("init", "--vendor").status == 0
        assert "99.0" in (repo.path / self.FOLDER / "VENDORED").read_text()
        assert repo.plan(["x"]).running == {"mine"}

    def test_an_edited_copy_stays(self, repo):
        repo.run("init", "--vendor")
        before = contents(repo.write({f"{self.FOLDER}/hooks/environment": "mine"}))
        assert "is not as init left it" in repo.run("init", "--vendor").err
        assert contents(repo) == before

    def test_a_pipeline_with_a_mistake_gets_no_copy(self, repo):
        assert repo.write({PIPELINE: "steps: ["}).run("init", "--vendor").status == 1
        assert not (repo.path / self.FOLDER).exists()
