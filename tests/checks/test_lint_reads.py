"""What a step reads and does not watch; the baseline; and --diff."""

import pytest

from tests.support.repo import CONFIG, STEPS, step

TEST = "def test_x(): pass\n"
FILES = {"src/a.py": "", "src/b.py": "", "tests/unit/test_a.py": TEST}


def advised(repo, *options):
    return [(finding["rule"], finding.get("paths")) for finding in repo.lint(*options)]


@pytest.mark.parametrize(
    ("command", "files", "paths"),
    [
        ("bash ci/a.sh", {"ci/a.sh": ". ci/env.sh\ncd ci; ./b.sh", "ci/env.sh": "A=1", "ci/b.sh": "true"}, ["ci/a.sh", "ci/env.sh", "ci/b.sh"]),
        ("cd src; python ../run.py", {"run.py": "import src.a"}, ["run.py", "src/a.py"]),
        ("pip install -r req/test.txt", {"req/test.txt": "-r base.txt\nnumpy", "req/base.txt": ""}, ["req/test.txt", "req/base.txt"]),
        ("pytest tests --cases=data/small.txt", {"tests/unit/data/small.txt": "m.yml", "tests/unit/data/m.yml": ""}, ["tests/unit/data/small.txt", "tests/unit/data/m.yml"]),
        ("CASES=cases.json run $$(cat names)", {"cases.json": "", "names": ""}, ["cases.json", "names"]),
        ("echo src/a.py; rm src/b.py; pytest tests --ignore src/a.py; LICENSE", {"LICENSE": ""}, None),
    ],
)  # fmt: skip
def test_scripts_and_data(repo, command, files, paths):
    """`if_changed` matches only what it lists, so lint asks for the step's own files too."""
    repo.project([step("a", if_changed="tests/unit/test_a.py", command=command)]).commit(FILES | files)
    assert [(rule, sorted(found)) for rule, found in advised(repo)] == (
        [("uncovered-file", sorted(paths))] if paths else []
    )


def test_own_files_are_not_asked_for_but_what_they_import_is(repo):
    files = {"ci/a.sh": "python run.py; pytest tests", "run.py": "import src.a", "conftest.py": ""}
    repo.project([step("a", ["src/b.py"], command="sh ci/a.sh")]).commit(FILES | files)
    assert advised(repo) == [("uncovered-file", ["src/a.py"])]


def test_an_own_file_that_is_excluded_is_named(repo):
    repo.project([step("a", ["src/", "!tests/"], command="pytest")]).commit(FILES)
    [finding] = repo.lint()
    assert "stop excluding tests/unit/test_a.py" in finding["message"]


def test_conftests_their_plugins_and_their_imports(repo):
    conftests = {
        "conftest.py": "pytest_plugins = ['tests.fixtures']\nif TYPE_CHECKING: import src.b",
        "tests/fixtures.py": "def one():\n  import src.a",
        "tests/unit/conftest.py": "",
        "tests/other/conftest.py": "import src.b",
    }
    repo.project([step("a", ["tests/unit/test_a.py"], command="pytest tests/unit")]).commit(FILES | conftests)
    assert advised(repo) == [("uncovered-conftest", ["tests/fixtures.py", "src/a.py"])]


def test_a_step_gets_one_finding_and_never_a_broad_folder(repo):
    tests = {f"tests/{folder}test_{n}.py": f"import src.a, src.b\n{TEST}" for folder in ("", "deep/") for n in range(5)}
    repo.project([step("a", if_changed="run.sh", command="pytest tests")]).commit(FILES | tests | {"run.sh": ""})
    ((rule, paths),) = advised(repo)
    loose = [f"tests/test_{n}.py" for n in range(5)]
    assert rule == "uncovered-target"
    assert paths == ["tests/deep/", *loose, "tests/unit/test_a.py", "src/a.py", "src/b.py"]
    assert "- src/b.py" in repo.run("lint", "--all").out


def test_steps_that_miss_only_a_conftest_share_a_finding(repo):
    steps = [step(f"s{n}", [f"test_{n}.py"], command=f"pytest test_{n}.py") for n in range(3)]
    repo.project(steps).commit({f"test_{n}.py": TEST for n in range(3)} | {"conftest.py": "import lib", "lib.py": ""})
    assert advised(repo) == [("uncovered-conftest", ["lib.py"])]
    repo.run("lint", "--fix")
    assert repo.plan(["lib.py"]).running == {"s0", "s1", "s2"}


def test_silencing_one_kind_leaves_the_others(repo):
    repo.project([step("a", if_changed="src/b.py", command="pytest")], lint={"ignore": [{"rule": "uncovered-target"}]})
    repo.commit(FILES | {"tests/unit/test_a.py": f"import src.a\n{TEST}"})
    assert advised(repo) == [("uncovered-import", ["src/a.py"])]


class TestOldWarnings:
    @pytest.fixture
    def old(self, repo):
        repo.project([step("a", ["tests/", "gone/"], command="pytest")])
        repo.commit(FILES | {"tests/unit/test_a.py": f"import src.a\n{TEST}"})
        return repo.branch()

    @pytest.mark.parametrize("options", [["--diff=main"], []])
    def test_only_what_is_new_is_shown(self, old, options):
        if not options:
            old.run("lint", "--write-baseline")
        old.project([step("first", ["src/"]), step("a", ["tests/", "gone/"], command="pytest")]).commit()
        assert old.run("lint", "--strict", *options).status == 0
        old.project([step("first", ["src/", "gone/"]), step("a", ["tests/", "gone/"], command="pytest")])
        old.commit({"tests/unit/test_a.py": f"import src.a, src.b\n{TEST}"})
        assert advised(old, *options) == [("dead-path", None), ("uncovered-import", ["src/b.py"])]
        assert len(old.lint("--all")) == 3

    def test_a_commit_is_read_as_the_files_on_disk_are(self, old):
        old.project([step("a", commands=["pytest gone.py", "find . -name test_a.py | xargs pytest -m gpu"])]).commit()
        assert len(old.lint()) == 2
        assert old.lint("--diff=HEAD") == []

    def test_deleting_a_file_adds_a_warning(self, old):
        old.project([step("a", ["src/a.py", "src/b.py"])]).commit()
        (old.path / "src/b.py").unlink()
        assert advised(old, "--diff=HEAD") == [("dead-path", None)]

    def test_an_old_error_is_still_shown_and_cannot_be_accepted(self, old):
        old.project([step("a", concurrency=1)]).commit()
        assert advised(old, "--diff=HEAD") == [("refused", None)]
        assert old.run("lint", "--write-baseline").status == 1

    @pytest.mark.parametrize(
        ("text", "said"),
        [
            ("<<<<<<< HEAD", "not JSON"),
            ('{"format": "bk-dynamic-lint-baseline", "version": 99}', "upgrade"),
            ('{"format": "bk-dynamic-lint-baseline", "version": 1, "warnings": {"f": {"s": {"r": "x"}}}}', "damaged"),
        ],
    )
    def test_a_broken_baseline_is_named_and_can_be_written_again(self, old, text, said):
        (finding,) = old.write({".buildkite/lint-baseline.json": text}).lint()
        assert finding["file"] == ".buildkite/lint-baseline.json"
        assert said in finding["message"]
        assert old.run("lint", "--write-baseline").status == 0
        assert old.lint() == []


def test_a_long_run_of_one_warning_is_cut_short_in_text_alone(repo):
    repo.project([step("a", [f"gone{n}/" for n in range(30)])]).commit()
    short, whole = (repo.run("lint", *options).out for options in ([], ["--all"]))
    assert short.count("[dead-path]") == 6
    assert whole.count("[dead-path]") == 30
    assert len(repo.lint()) == 30
    assert f"{STEPS}: 25 more at lines" in short


@pytest.mark.parametrize(
    "config",
    [
        {"audit": {"tests": "key"}},
        {"audit": {"routes": [{"tests": "key", "must_run": {}}]}},
        {"audit": {"commands": [{"match": "x", "runs": "key"}]}},
        {"lint": {"ignore": [{"rule": "dead-path", "files": "key"}]}},
    ],
)
def test_a_key_that_only_the_checks_name_is_used(repo, config):
    repo.project([step("a")], registry={"key": ["tests/"]}, **config).commit(FILES)
    assert repo.lint() == []


@pytest.mark.parametrize(
    ("paths", "rule"),
    [
        (["src/{*,!(old|tmp)/**/*}"], "unsupported-glob"),
        (["src/@(a|b).py"], "unsupported-glob"),
        (["src/", "!(old|tmp)/**"], "unsupported-glob"),
        (["src/[a-c].py"], "unsupported-glob"),
        (["src/[!a].py"], "unsupported-glob"),
        (["src/{a, b}.py"], "unsupported-glob"),
        (["(admin)/[user-id]/"], None),
        (["(admin)/[user-id]/*.js"], "unsupported-glob"),
        (["tests/", "!src/", "src/a.py"], "excluded-path"),
        (["hiding"], "excluded-path"),
        (["both", "!src/"], None),
        (["src/", "!src/a.py"], None),
    ],
)
def test_entries_that_do_not_match_what_they_seem_to(repo, paths, rule):
    registry = {"both": ["src/", "tests/"], "hiding": ["tests/", "src/a.py", "!src/"]}
    repo.project([step("a", paths)], registry={key: registry[key] for key in registry if key in paths})
    repo.commit(FILES | {"(admin)/[user-id]/page.js": ""})
    assert advised(repo) == ([(rule, None)] if rule else [])
    before = [(repo.path / name).read_text() for name in (STEPS, CONFIG)]
    repo.run("lint", "--fix")
    assert [(repo.path / name).read_text() for name in (STEPS, CONFIG)] == before


def test_what_lies_in_a_submodule_or_behind_a_link_is_not_dead(repo):
    paths = ["vendor/lib/src/", "vendor/**/*.c", "linked/test_a.py", "vendor/gone/"]
    repo.project([step("a", paths, commands=["pytest tests/unit", "pytest vendor/lib/tests"])])
    (repo.path / "linked").symlink_to("tests/unit")
    (repo.path / "vendor/lib").mkdir(parents=True)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.commit(FILES)},vendor/lib")
    assert [finding["message"].partition(";")[0] for finding in repo.lint()] == [
        '"vendor/gone/" matches no tracked file'
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--ignore=tests/test_a.py", 'has it moved to "tests/unit/test_a.py"?'),
        ("--deselect tests/gone.py::test_x", "there is no tests/gone.py"),
        ("--ignore 'tests/*_a.py'", "use --ignore-glob"),
        ("--ignore tests/unit/test_b.py --deselect tests/unit/test_c --ignore $$X --ignore /opt/x", None),
    ],
)
def test_an_option_that_leaves_out_nothing(repo, options, said):
    repo.project([step("a", ["tests/"], command=f"pytest tests {options}")])
    repo.commit(FILES | {f"tests/unit/test_{name}.py": TEST for name in "bc"})
    assert [said in finding["message"] for finding in repo.lint()] == ([True] if said else [])
