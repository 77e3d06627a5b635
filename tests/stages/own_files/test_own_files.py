"""A step watches its scripts, its tests and what its commands name."""

import pytest

from bk_dynamic.gather.project import load_project
from bk_dynamic.gather.workspace import find_workspace
from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings
from bk_dynamic.stages.file_index import FileIndex
from bk_dynamic.stages.own_files.finder import Owners, OwnFiles
from bk_dynamic.stages.resolve.definitions import Definitions
from tests.support.repo import step

TEST = "def test_x(): pass\n"
GPU_TEST = f"import pytest\n@pytest.mark.gpu\n{TEST}"


def resolved(repo, env=None):
    """The only step, and a reader of own files."""
    workspace, build = find_workspace(repo.path, None), Build(env or {})
    project = load_project(workspace.tree, workspace.config)
    [only] = Definitions(project, build, Findings()).graph("ready", {}).own
    return only, lambda: OwnFiles(project, build)


def assert_owns(repo, own, others, env=None):
    """Each file is asked about afresh, so that the quick test by names has to let it through."""
    only, reader = resolved(repo, env)
    files = [*own, *others]
    assert [file for file in files if Owners([only], reader()).of(FileIndex([file]), lambda _: True)] == own
    assert FileIndex(files).union(reader().of(only)) >= set(own)


@pytest.mark.parametrize(
    ("command", "files", "own", "others"),
    [
        ("bash ci/a.sh", {"ci/a.sh": ". ci/env\ncd ci; ./b.sh", "ci/env": "A=1", "ci/b.sh": "cat d.json"}, ["ci/a.sh", "ci/env", "ci/b.sh", "ci/d.json"], ["d.json", "ci/c.sh"]),
        ("ci/a", {"ci/a": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"', "ci/lib.sh": "./gone.sh"}, ["ci/lib.sh", "gone.sh"], []),
        ("X=$$(sh ci/list.sh)", {"ci/list.sh": "cat names"}, ["ci/list.sh", "names"], []),
        ("sh $$ROOT/ci/a.sh", {"ci/a.sh": "sh ci/b.sh"}, ["ci/a.sh", "ci/b.sh"], ["a.sh"]),
        ("sh /app/ci/a.sh", {"ci/a.sh": "sh ci/b.sh"}, ["ci/a.sh", "ci/b.sh"], []),
        ("for f in spec/*.sh; do sh $$f; done", {"spec/a.sh": "cat a.txt"}, ["spec/new.sh", "a.txt"], ["spec/deep/a.sh"]),
        ("for n in a b; do python run_$$n.py; done", {}, ["run_a.py", "run_b.py"], ["run_c.py"]),
        ("cat conf/{a,b}.yml 'my file.txt' 'app/[id]/x.js'", {}, ["conf/b.yml", "my file.txt", "app/[id]/x.js"], ["conf/c.yml"]),
        ("tool --config=conf/a.yml < in.sql > out.txt", {}, ["conf/a.yml", "in.sql"], ["out.txt"]),
        ("CASES=cases.json python -m tools.check", {}, ["cases.json", "tools/check.py"], ["tools/other.py"]),
        ("docker run -w /w -v $$PWD:/w img sh ci/a.sh", {"ci/a.sh": "sh ci/b.sh"}, ["ci/a.sh", "ci/b.sh"], []),
        ("find ci -type f -exec sh {} +", {"ci/one": "true"}, ["ci/one"], []),
        ("sh ci/a.sh", {"ci/a.sh": "sh ci/b.sh\nif true; then", "ci/b.sh": "cat c.txt"}, ["ci/b.sh", "c.txt"], []),
        ('[[ $$A == *" "* || -f a.txt ]]; case $$A in\n*) true;; esac; echo $$((2 * 3)) > n; sed "s/.*//" n; ls ci/*', {}, ["a.txt", "ci/b"], ["README.md", ".gitignore"]),
        ("make -C lib test", {}, ["lib/Makefile"], ["Makefile"]),
        ("make -Clib --directory=deep test", {}, ["lib/deep/Makefile"], ["Makefile"]),
        ("compute-sanitizer --tool memcheck pytest tests/a", {"tests/a/test_a.py": TEST}, ["tests/a/test_a.py"], ["tests/test_b.py"]),
        ("echo a.txt; ruff check lib; make test", {"lib/a.py": ""}, [], ["a.txt", "lib/a.py", "test/a.py", "make"]),
        ("pytest tests/a --ignore tests/a/slow", {"tests/a/test_a.py": TEST}, ["tests/a/deep/test_new.py", "tests/a/deep/conftest.py", "conftest.py"], ["tests/a/slow/test_b.py", "tests/a/helper.py", "tests/b/test_b.py", "tests/b/conftest.py"]),
        ("pytest tests --ignore-glob '*_gpu.py'", {"tests/test_a.py": TEST}, ["tests/test_a.py"], ["tests/deep/test_gpu.py"]),
        ("cd tests; pytest check.py::test_x gone", {"tests/check.py": TEST}, ["tests/check.py", "tests/gone/test_a.py"], ["tests/test_a.py"]),
        ("pytest", {"pytest.ini": "[pytest]\ntestpaths = spec\npython_files = check_*.py", "spec/check_a.py": TEST}, ["spec/check_b.py"], ["spec/test_a.py", "check_a.py"]),
        ("pytest -c ci/p.toml spec", {"ci/p.toml": "[pytest]\npython_files = ['s_*.py']", "spec/s_a.py": TEST}, ["spec/s_a.py", "ci/p.toml"], []),
        ("pytest -v -m 'a b' --junitxml out/a.xml", {"test_a.py": "def ("}, ["test_a.py"], []),
        ("cd tests\npytest -x unit ..", {"tests/unit/test_a.py": TEST}, ["other/test_a.py"], []),
        ("pytest -q a", {"pytest.ini": "[pytest]\naddopts = b", "a/test_a.py": TEST, "b/test_b.py": TEST}, ["b/test_b.py"], ["c/test_c.py"]),
        ("find ci -name '*.sql' -o -name x | xargs cat", {"ci/a.sql": ""}, ["ci/a.sql"], []),
        ("find ci -name 'test_*.py' | xargs pytest", {"ci/test_a.py": TEST}, ["ci/test_a.py"], ["test_a.py"]),
        ("pytest --doctest-modules lib", {"lib/a.py": ""}, ["lib/a.py"], ["other/a.py"]),
        ("pytest tests/$$PART", {"tests/a/test_a.py": TEST}, ["tests/a/test_a.py"], ["other/test_a.py"]),
        ("cd /app/tests; pytest a", {"tests/a/test_a.py": TEST}, ["tests/a/test_a.py"], ["tests/b/test_a.py"]),
        ("pytest tests -m gpu", {"tests/test_gpu.py": GPU_TEST, "tests/test_cpu.py": TEST, "tests/test_bad.py": "def ("}, ["tests/test_gpu.py", "tests/test_bad.py", "tests/test_gone.py"], ["tests/test_cpu.py"]),
    ],
)  # fmt: skip
def test_what_commands_use(repo, command, files, own, others):
    repo.project([step("a", ["src/"], command=command)]).write(files)
    assert_owns(repo, own, others)


@pytest.mark.parametrize(
    ("fields", "config", "own", "others"),
    [
        ({"command": "pytest a", "working_dir": "/w/tests"}, {"container_paths": {"/w": "py"}}, ["py/tests/a/test_a.py"], ["a/b.py"]),
        ({"command": "sh ci/{{matrix}}.sh", "matrix": ["a", "b"]}, {}, ["ci/a.sh", "ci/b.sh"], ["ci/c.sh"]),
        ({"command": "run", "env": {"CONFIG": "ci/a.yml"}}, {}, ["ci/a.yml"], []),
        ({"command": None, "plugins": [{"docker#v5": {"command": ["sh", "ci/a b.sh"]}}]}, {}, ["ci/a b.sh"], []),
        ({"command": None, "plugins": {"docker#v5": {"command": ["pytest a"]}}}, {}, ["a/test_a.py"], ["test_b.py"]),
        ({"command": "sh $SCRIPT"}, {}, ["ci/given.sh"], []),
        ({"command": "run {{files}}", "automatic_shard": {"files": "spec/*.js"}}, {}, ["spec/new.js"], ["spec/a.txt"]),
        ({"command": "sh b.sh", "device": "d"}, {"hardware": {"presets": {"d": {"commands": ["sh wrap.sh {{commands}}"], "setup": ". env.sh"}}}}, ["wrap.sh", "env.sh", "b.sh"], []),
    ],
)  # fmt: skip
def test_what_the_rest_of_a_step_adds(repo, fields, config, own, others):
    repo.project([step("a", ["src/"], **fields)], **config)
    assert_owns(repo, own, others, {"SCRIPT": "ci/given.sh"})


def test_which_steps_watch_their_own_files(repo):
    run = {"command": "sh ci/a.sh"}
    steps = [
        step("plain", ["src/"], mirror={"m": {"agents": {}}, "n": {"agents": {}, "source_file_dependencies": "!ci/"}}, **run),
        step("by-key", ["most"], **run),
        step("excludes", ["src/", "!ci/"], **run),
        step("no-paths", **run),
        step("empty", [], **run),
        step("agent", if_changed="src/**", **run),
        step("held", ["src/"], unless_changed="ci/", **run),
        step("optional", ["src/"], optional=True, **run),
        step("deploy", ["src/"], deploys=True, **run),
        {"group": "g", "source_file_dependencies": ["src/"], "steps": [step("inherits", **run), step("both", ["src/a"], **run)]},
        {"group": "h", "source_file_dependencies": ["src/", "!ci/"], "steps": [step("group-excludes", ["src/a"], **run)]},
        {"group": "i", "if_changed": "src/**", "steps": [step("group-agent", ["src/a"], **run)]},
    ]  # fmt: skip
    repo.project(steps, {"undeclared": "skip"}, mirrors={"m": {}, "n": {}}, registry={"most": ["src/", "!ci/"]})
    plan = repo.plan(["ci/a.sh"])
    assert plan.running == {"plain", "m-plain", "by-key", "inherits", "both"}
    assert plan.offered == {"optional", "deploy"}
    assert plan.step("plain")["reason"] == {"code": "own-file", "text": "ci/a.sh is named by its commands"}
    assert plan.unwatched == []


def test_steps_that_open_alike_keep_their_own_folders_and_variables(repo):
    opening = ["cd ci", "export NAME=one", "(sh probe || true)"]
    steps = [
        step("moves", ["src/"], commands=[*opening, "cd deep; NAME=two", "cat $$NAME.txt"]),
        step("stays", ["src/"], commands=[*opening, "cat $$NAME.txt"]),
    ]
    repo.project(steps).write({"ci/probe": "true"})
    assert repo.plan(["ci/probe"]).running == {"moves", "stays"}
    assert repo.plan(["ci/deep/two.txt", "ci/one.txt"]).running == {"moves", "stays"}
    assert repo.plan(["ci/one.txt"]).running == {"stays"}


def test_an_own_file_does_not_switch_off_the_fallback(repo):
    repo.project([step("a", ["src/"], command="sh a.sh"), step("b", ["lib/"])], fallback=["tools/"])
    assert repo.plan(["a.sh", "tools/x"]).running == {"a", "b"}


def test_an_own_file_within_skip_if_only_runs_its_step_unless_it_only_gains_skips(repo):
    steps = [step("docs", ["src/"], command="sh docs/build.sh"), step("tests", ["src/"], command="pytest tests")]
    repo.project(steps, skip_if_only=["docs/", {"skip_marks": "tests/"}]).commit({"tests/test_a.py": TEST})
    repo.commit({"docs/build.sh": "true", "tests/test_a.py": f"import pytest\n@pytest.mark.skip\n{TEST}"})
    assert repo.plan("HEAD~1..HEAD").running == {"docs"}


def test_a_script_is_watched_through_a_link_and_a_submodule(repo):
    repo.project([step("a", ["src/"], command="sh run.sh"), step("b", ["src/"], command="pytest vendor/lib/tests")])
    (repo.path / "run.sh").symlink_to("ci/real.sh")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.commit({'ci/real.sh': 'true'})},vendor/lib")
    assert repo.plan(["ci/real.sh"]).running == {"a"}
    assert repo.plan(["vendor/lib"]).running == {"b"}


@pytest.mark.parametrize(
    ("fields", "uploads"),
    [
        ({"command": "gen | buildkite-agent pipeline upload"}, True),
        ({"command": "sh ci/outer.sh"}, True),
        ({"command": "python ci/gen.py"}, True),
        ({"command": "make steps"}, True),
        ({"command": "true", "plugins": ["monorepo-diff#v1"]}, True),
        ({"command": "buildkite-agent artifact upload a.txt"}, False),
        ({"command": "sh ci/plain.sh"}, False),
    ],
)
def test_a_step_that_uploads_steps(repo, fields, uploads):
    files = {
        "ci/outer.sh": "sh ci/inner.sh",
        "ci/inner.sh": "$AGENT pipeline \\\n upload",
        "ci/gen.py": 'run(["buildkite-agent", "pipeline", "upload"])',
        "ci/plain.sh": "true",
        "Makefile": "steps:\n\tbuildkite-agent pipeline upload",
    }
    only, reader = resolved(repo.project([step("a", ["src/"], **fields)]).write(files))
    assert reader().uploads_steps(only) is uploads


def test_a_pattern_for_text_is_no_input_of_a_pass(repo):
    only, reader = resolved(repo.project([step("a", ["src/"], command='[[ $$A == *" "* ]]')]))
    assert FileIndex(["README.md"]).union(reader().of(only)) == set()
