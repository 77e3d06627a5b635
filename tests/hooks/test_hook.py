"""The hook: sourced by bash, and under the real agent. Tests marked `installs` need the package index."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from bk_dynamic.gather.plugin_options import PluginOptions
from tests.support.buildkite import TOKEN
from tests.support.repo import ROOT, Repo, step

HOOK = ROOT / "hooks/pre-command"
TRAP = dict.fromkeys(
    ("yaml.py", "json.py", "venv.py", "pip.py", "sitecustomize.py"), "raise SystemExit('imported from the checkout')"
)


def source(repo, env):
    script = f'before="$- $PWD"; source "{HOOK}"; status=$?; [ "$before" = "$- $PWD" ] && echo "alive ${{plugin-}}$PYTHONPATH"; exit $status'
    return repo.spawn("-c", script, command=[shutil.which("bash")], env=env)


def copy_of_plugin(folder):
    for name in ("hooks", "bk_dynamic"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("plugin.yml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def job(repo, server):
    build = server.new_build(repo.project([step("a")]).commit(TRAP))
    return build, server.job(build)


def test_it_uses_the_command_on_path_and_leaves_the_shell_alone(repo, buildkite, job, tmp_path):
    build, env = job
    result = source(repo, env | {"PYTHONPATH": ".", "BK_DYNAMIC_CACHE": str(tmp_path / "cache")})
    assert (result.status, result.out.splitlines()[-1], list(build.steps)) == (0, "alive .", ["a"])
    assert not (tmp_path / "cache").exists()


def test_a_failed_upload_fails_the_hook(repo, buildkite, job):
    buildkite.fail("/pipelines", 422)
    assert source(repo, job[1]).status == 1


def test_no_python_gets_one_line(repo, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("sed", "dirname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    result = source(repo, {"PATH": str(tmp_path / "bin")})
    assert (result.status, result.err.count("\n"), "Python 3.10" in result.err) == (1, 1, True)


@pytest.mark.parametrize(("wrapper", "starts"), [("", 1), ("3>&- 4>&-", 2)])
def test_the_command_on_path_starts_once_unless_a_wrapper_hides_the_offer(
    repo, buildkite, program, tmp_path, wrapper, starts
):
    program("bk-dynamic", f'echo >> "{tmp_path}/starts"; exec "{sys.executable}" -m bk_dynamic "$@" {wrapper}')
    build = buildkite.new_build(repo.project([step("a", command="ls $PWD")]).commit())
    result = source(repo, buildkite.job(build))
    assert (result.status, "uploaded" in result.err, build.steps["a"]["command"]) == (0, True, f"ls {repo.path}")
    assert (tmp_path / "starts").read_text().count("\n") == starts


@pytest.mark.parametrize("other", ["echo bk-dynamic 0.0.1", "echo broken >&2; exit 1", "this version"])
def test_another_version_or_a_broken_command_is_passed_over_and_a_failed_install_is_said(
    repo, program, tmp_path, other
):
    plugin = copy_of_plugin(tmp_path / "plugin")
    (plugin / "bk_dynamic/__init__.py").write_text('__version__ = "99.0"\n')
    if other != "this version":
        program("bk-dynamic", other)
    program("python3", "echo SyntaxError >&2; exit 1")  # As an old one would.
    (tmp_path / "file").touch()
    env = {"BK_DYNAMIC_CACHE": str(tmp_path / "file/cache")}
    result = repo.spawn(plugin / "hooks/pre-command", command=["bash"], env=env)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert result.err.startswith("bk-dynamic: its dependencies could not be installed")


@pytest.mark.installs
def test_a_build_installs_only_what_it_uses_and_can_do_without_the_extras(repo, buildkite, job, program, tmp_path):
    program("bk-dynamic", "echo bk-dynamic 0.0.1")
    cache = tmp_path / "cache"

    def plan(**env):
        build = buildkite.new_build("HEAD")
        result = source(repo, buildkite.job(build) | {"BK_DYNAMIC_CACHE": str(cache), "PYTHONPATH": "."} | env)
        assert (result.status, list(build.steps)) == (0, ["a"]), result
        return result

    def groups():
        return sorted(path.name.partition("-")[0] for path in cache.iterdir())

    plan()
    assert groups() == ["core"]
    extras = {"OTEL_EXPORTER_OTLP_ENDPOINT": buildkite.url, "BUILDKITE_API_TOKEN": TOKEN}
    offline = plan(**extras, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path), UV_OFFLINE="1")
    assert ("REST client is missing" in offline.out, "spans were not exported" in offline.err) == (True, True)
    plan(**extras)
    assert (groups(), len(buildkite.traces)) == (["core", "otlp", "rest"], 1)
    assert any(request.startswith("GET /v2/") for request in buildkite.requests)


@pytest.mark.parametrize("kind", ["file", "vendored"])
@pytest.mark.parametrize("sound", [True, False])
def test_under_the_real_agent(repo, server, real_agent, tmp_path, kind, sound):
    if kind == "file":
        plugin = Repo(copy_of_plugin(tmp_path / "renamed"))
        name = f"file://{plugin.path}#{plugin.commit()}"
    else:
        repo.write({".gitignore": "store/\n*.txt\n"}).run("init", "--vendor", "--write")
        pipeline = yaml.safe_load((repo.path / ".buildkite/pipeline.yml").read_text())
        (name,) = pipeline["steps"][0]["plugins"][0]
    steps = [
        step("a", ["src/"], command="pytest", automatic_shard=True),
        step("b", ["b/"], depends_on=[] if sound else "gone"),
    ]
    repo.project(steps)
    (repo.path / ".buildkite/dynamic.yml").rename(repo.path / "ci.yml")
    repo.commit(TRAP)
    build = server.new_build(repo.branch().commit({"src/a.py": ""}), branch="change")

    def bootstrap(step_id, plugins):
        paths = {name: tmp_path / name.lower() for name in ("BUILD_PATH", "PLUGINS_PATH", "HOOKS_PATH")}
        more = {
            "REPO": repo.path,
            "AGENT_NAME": "test",
            "PIPELINE_PROVIDER": "custom",
            "AGENT_META_DATA_QUEUE": "small",
        }
        env = server.job(build, step_id, PLUGINS=json.dumps(plugins), COMMAND="echo the command ran", **paths, **more)
        return repo.spawn("bootstrap", "--no-job-api", command=[real_agent], env=env)

    result = bootstrap("planner", [{name: {"config": "ci.yml"}}])
    assert (result.status, "\nthe command ran" in result.out + result.err) == (1 - sound, sound), result
    assert list(build.steps) == ["a", "bk-dynamic-close"] * sound
    if sound:
        closing = build.steps["bk-dynamic-close"]
        assert (closing["plugins"], closing["agents"]) == (
            [{name: {"config": "ci.yml", "closing": True}}],
            {"queue": "small"},
        )
        assert "no record reached" in str(bootstrap("closing", closing["plugins"]))


def test_this_repository_plans_itself(repo, server, real_agent, tmp_path):
    shutil.copytree(ROOT / ".buildkite", copy_of_plugin(repo.path) / ".buildkite", symlinks=True)
    build = server.new_build(repo.commit())
    plugins = yaml.safe_load((ROOT / ".buildkite/pipeline.yml").read_text())["steps"][0]["plugins"]
    more = {"REPO": repo.path, "AGENT_NAME": "test", "PIPELINE_PROVIDER": "custom", "BUILD_PATH": tmp_path / "builds"}
    env = server.job(build, PLUGINS=json.dumps(plugins), COMMAND="true", PLUGINS_PATH=tmp_path / "plugins", **more)
    result = repo.spawn("bootstrap", "--no-job-api", command=[real_agent], env=env)
    assert (result.status, list(build.steps)) == (0, ["checks"]), result


@pytest.mark.parametrize(
    ("theirs", "given"),
    [
        ("git://example.invalid/acme/app.git", True),
        ("https://example.invalid/acme/app", True),
        ("ssh://git@example.invalid:22/acme/app.git", True),
        ("git://example.invalid/fork/app.git", False),
        ("git://example.invalid/acme/app.git.fork.git", False),
        ("", False),
    ],
)
def test_the_manuals_snippet_gives_the_token_to_no_fork(repo, program, theirs, given):
    program("your-secret-store", "echo secret")
    snippet = re.search(r"```sh\n(# One URL.*?)```", "".join(map(Path.read_text, ROOT.glob("docs/*.md"))), re.DOTALL)[1]
    env = {"PULL_REQUEST": "1", "PULL_REQUEST_REPO": theirs, "REPO": "git@example.invalid:acme/app.git"}
    env = {f"BUILDKITE_{name}": value for name, value in env.items()}
    result = repo.spawn("-c", f"{snippet}printenv BUILDKITE_API_TOKEN", command=["sh"], env=env)
    assert result.out == "secret\n" * given


def test_plugin_yml_describes_the_options_that_are_read():
    schema = yaml.safe_load((ROOT / "plugin.yml").read_text())["configuration"]
    assert schema["properties"].keys() == PluginOptions.model_fields.keys()
    jsonschema.validate({"config": "a.yml", "lanes": ["ready"], "dry_run": True, "checks": "gate"}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"dryrun": True}, schema)


@pytest.mark.installs
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_installed_outside_the_checkout(demo, tmp_path, kind):
    plugin = Repo(copy_of_plugin(tmp_path / "plugin"))
    plugin.commit()
    pip, wanted = [sys.executable, "-m", "pip", "--quiet"], f"git+file://{plugin.path}"
    if kind == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, plugin.path], check=True)
        wanted = next(tmp_path.glob("*.whl"))
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", wanted], check=True
    )
    shutil.rmtree(plugin.path)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    where = demo.spawn("-c", "import bk_dynamic; print(bk_dynamic.__file__)", command=[sys.executable], env=env)
    result = demo.spawn(
        "simulate", "--diff=Dockerfile", "--format=html", command=[tmp_path / "site/bin/bk-dynamic"], env=env
    )
    assert where.out.startswith(str(tmp_path))
    assert "3 shards" in result.out, result
    assert demo.spawn("init", "--vendor", command=[tmp_path / "site/bin/bk-dynamic"], env=env).status == 0
    vendored = demo.path / ".buildkite/plugins/bk-dynamic"
    assert (vendored / "hooks/pre-command").read_bytes() == HOOK.read_bytes()
    assert (
        demo.spawn(
            "--version",
            command=[sys.executable, vendored / "hooks/launch.py"],
            env={"BK_DYNAMIC_CACHE": str(tmp_path / "cache")},
        ).status
        == 0
    )
