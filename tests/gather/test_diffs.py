"""`simulate --diff` in each of its forms."""

import subprocess

import pytest

from tests.support.repo import CONFIG, STEPS, step

NAMES = ["core", "src", "link", "sub", "mode", "blob", "gone", "idle"]


@pytest.fixture
def changed(repo):
    """A branch with one awkward change for each step but `idle`."""
    repo.project([step(name, [f"./{name}"]) for name in NAMES], skip_if_only=["docs/"])
    repo.write({"core/a.py": "x\n" * 9, "link": "file", "mode": "", "gone/x y": "1\n", "idle/a": "-- a/idle/a\n"})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    (repo.path / "sub").mkdir()
    repo.commit()
    repo.branch().write({"src/é 1.py": "diff --git a/idle/a b/idle/a\n", "blob": b"\0\1", "docs/x": ""})
    repo.git("mv", "core/a.py", "docs/a.py")
    repo.git("rm", "-q", "link", "gone/x y")
    (repo.path / "link").symlink_to("mode")
    (repo.path / "mode").chmod(0o755)
    repo.git("update-index", "--cacheinfo", f"160000,{'2' * 40},sub")
    repo.commit()
    return repo


def git_output(repo, words):
    return subprocess.run(["git", *words.split()], cwd=repo.path, capture_output=True, check=True).stdout


@pytest.mark.parametrize("spec", ["main...change", "main..HEAD", "main", "main...", ""])
def test_ranges(changed, spec):
    changed.write({"idle/leftover": ""})
    plan = changed.plan(spec)
    assert plan.running == set(NAMES) - {"idle"}
    assert plan.changes["base"] == changed.git("rev-parse", "main")


@pytest.mark.parametrize(
    "words",
    [
        "diff main",
        "diff --binary --color=always main",
        "diff --no-prefix main",
        "-c diff.mnemonicPrefix=true -c core.quotePath=false diff main",
        "diff --submodule=log main",
        "format-patch --stdout main",
        "diff --name-status main",
        "diff --name-status -z main",
        "diff --raw main",
        "diff --numstat main",
        "diff --name-only --no-renames main",
        "diff --name-only --no-renames -z main",
    ],
)
def test_whatever_git_prints(changed, words):
    plan = changed.json("simulate", "--diff", "-", stdin=git_output(changed, words))
    assert plan["changes"]["files"] == changed.plan("main").changes["files"]


def test_git_status(changed):
    wanted = changed.plan("main").changes["files"]
    changed.git("reset", "--soft", "main")
    for words in ("status --short --branch", "status --porcelain -z"):
        assert changed.json("simulate", "--diff", "-", stdin=git_output(changed, words))["changes"]["files"] == wanted
    assert "git diff --name-only" in changed.refusal(changed=git_output(changed, "status"))
    assert "git diff --name-only" in changed.refusal(changed=git_output(changed, "diff --stat main"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_lists_as_people_save_them(repo, tmp_path, encoding):
    (tmp_path / "list").write_bytes(f"./src/é.py\r\n\r\nlib\\b.py  \r\n{repo.path}/c.py\r\n".encode(encoding))
    assert repo.project([]).plan(str(tmp_path / "list")).changes["files"] == ["c.py", "lib/b.py", "src/é.py"]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("docs/x src/a.py\n", ["docs/x", "src/a.py"]),
        ("docs/x,src/a.py,src/new.py", ["docs/x", "src/a.py", "src/new.py"]),
        ("docs/x;\tsrc/a.py,\n", ["docs/x", "src/a.py"]),
        ("\"gone one\" 'gone two'\n", ["gone one", "gone two"]),
        ('["src/a.py", "docs/x y"]', ["docs/x y", "src/a.py"]),
        ('[\n  "./src/a.py"\n]\n', ["src/a.py"]),
        ("[]\n", []),
        ("[id]/page.tsx\n", ["[id]/page.tsx"]),
        ("docs/x src/b.py\n", ["docs/x src/b.py"]),
        ("docs/Old Notes/it's gone, too.md\n", ["docs/Old Notes/it's gone, too.md"]),
        ("M\0a\0", ["a"]),
    ],
)
def test_names_that_do_not_come_one_to_a_line(repo, text, files):
    repo.project([]).write(dict.fromkeys(("docs/x", "src/a.py", "docs/x src/b.py"), ""))
    assert repo.json("simulate", "--diff", "-", stdin=text)["changes"]["files"] == files


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("src/a.py\nnew/a.py other/b.py\n", "<stdin>:2: error: this may be one path or several"),
        ("gone src/gone\n", "one path or several"),
        ("- src/a.py\n", "one path or several"),
        ('[\n"src/a.py",\n]', "cannot be read as it"),
        ("['src/a.py']", "cannot be read as it"),
        ('[{"filename": "src/a.py"}]', "something other than paths"),
        ('{"files": ["src/a.py"]}', "something other than paths"),
        ("[" * 100_000, "cannot be read as it"),
    ],
    ids=range(8),
)
def test_a_list_that_can_be_read_two_ways_is_refused(repo, text, said):
    assert said in repo.project([]).write({"src/a.py": ""}).refusal(changed=text)


def test_a_plain_unified_diff(repo):
    patch = "--- old/src/a.py\t2026\n+++ new/src/a.py\t2026\n@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+x\n"
    assert repo.project([]).json("simulate", "--diff", "-", stdin=patch)["changes"]["files"] == ["n.py", "src/a.py"]


def test_a_file_is_the_change_unless_it_lists_changes(repo):
    repo.project([]).commit({"requirements.txt": "torch\n", "src/a.py": "import os\n"})
    repo.write({"changed.txt": "new/b.py\n", "changed.json": '["src/a.py"]', "package.json": '{"name": "x"}'})
    given = {
        "requirements.txt": ["requirements.txt"],
        "src/a.py": ["src/a.py"],
        "changed.txt": ["new/b.py"],
        "changed.json": ["src/a.py"],
        "package.json": ["package.json"],
        "src": ["src/a.py"],
    }
    for spec, files in (given | {"a.py,b.py": ["a.py", "b.py"], "src/new.py": ["src/new.py"]}).items():
        assert repo.plan(spec).changes["files"] == files


@pytest.mark.parametrize("spec", ["mian...HEAD", "origin/mian", "chnages.txt", "v9.9.9"])
def test_a_mistyped_spec_is_an_error_not_a_changed_file(repo, spec):
    repo.project([step("a")]).commit()
    result = repo.run("simulate", f"--diff={spec}")
    assert (result.status, "neither a commit" in result.err) == (1, True)


def test_another_branch_is_planned_with_its_own_steps(repo):
    repo.project([step("a", ["a/"])]).commit()
    repo.branch().commit({STEPS: [step("a", ["a/"]), step("b", ["b/"])]})
    repo.git("checkout", "-q", "main")
    assert repo.plan("main...change").running == {"b"}


def test_the_working_tree_counts_and_no_merge_base_is_unknown(repo):
    repo.project([step("a", ["a/"]), step("b", ["b/"])]).commit({"a/x": "1"})
    assert repo.write({"a/x": "2"}).plan("").running == {"a"}
    plan = repo.plan("", "--target=absent")
    assert (plan.changes["files"], plan.running) == (None, {"a", "b"})


def test_from_a_subfolder_and_with_another_config(repo):
    repo.project([step("a", ["src/"])]).commit({"src/a.py": ""})
    (repo.path / CONFIG).rename(repo.path / "ci.yml")
    assert (
        repo.json("simulate", "-C", repo.path / "src", "--config", "ci.yml", "--diff", "a.py")["steps"][0]["verdict"]
        == "run"
    )
    assert "bk-dynamic init" in repo.refusal()


def test_a_new_step_file_counts_before_it_is_added(repo):
    repo.commit({"steps/a.yml": [step("a", ["a/"])], CONFIG: {"lanes": {"ready": "steps/"}}})
    assert repo.write({"steps/b.yml": [step("b", ["b/"])], "a/leftover": ""}).plan("").running == {"b"}
