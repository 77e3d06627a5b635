import pytest

from tests.support.repo import CONFIG, step


@pytest.mark.parametrize(
    ("entries", "changed", "runs"),
    [
        (["src/"], ["src/a/b.py"], True),
        (["./src"], ["src/a.py"], True),
        (["src/./a/../b"], ["src/b/c.py"], True),
        (["src//b"], ["src/b/c.py"], True),
        (["src/a"], ["src/ab.py"], False),
        (["setup.py"], ["setup.py.bak"], False),
        (["app/", "!app/**/*.md"], ["web/x.ts"], False),
        (["app/", "!app/**/*.md"], ["app/README.md"], False),
        (["lib/", "!lib/kv/"], ["lib/kv/a.py"], False),
        (["!lib/kv/", "lib/"], ["lib/kv/a.py", "lib/b.py"], True),
        (["*.go"], ["cmd/a.go"], False),
        (["**.go"], ["cmd/a.go"], True),
        (["**/*.go"], ["a.go"], True),
        (["{**.go,go.{mod,sum}}"], ["go.sum"], True),
        (["a/[c-g].txt"], ["a/d.txt"], False),
        (["a/[^x]?.txt"], ["a/bc.txt"], True),
        (["models/*/"], ["models/a/b/c.py"], True),
        (["app/[id]/"], ["app/[id]/page.tsx"], True),
        ([[["deep/"]]], ["deep/a"], True),
        ("one/", ["one/a"], True),
        ([], ["a.py"], False),
        (["."], ["a.py"], True),
    ],
)
def test_matching(repo, entries, changed, runs):
    assert bool(repo.project([step("a", entries)]).plan(changed).running) == runs


def test_reason_names_the_file_the_entry_and_the_key(repo):
    repo.project([step("a", ["all", "other/"])], registry={"lora": ["lora/"], "all": ["lora", "x/"]})
    assert repo.plan(["lora/a.py"]).step("a")["reason"] == {
        "code": "matched",
        "text": "lora/a.py matches lora/ (key all)",
    }


def test_a_key_does_not_exclude_what_another_key_watches(repo):
    repo.project([step("a", ["lib", "kv"])], registry={"lib": ["lib/", "!lib/kv/"], "kv": ["lib/kv/"]})
    assert repo.plan(["lib/kv/a.py"]).running == {"a"}


def test_a_key_may_list_the_folder_of_its_own_name(repo):
    repo.write({"lib/a.py": ""}).project([step("a", "lib")], registry={"lib": ["lib", "shared/"]})
    assert repo.plan(["lib/a.py"]).running == repo.plan(["shared/a.py"]).running == {"a"}


def test_keys_can_exclude(repo):
    registry = {"no_docs": ["!**/*.md"], "kv": ["lib/kv/"]}
    repo.project([step("a", ["lib/", "no_docs"]), step("b", ["lib/", "!kv"])], registry=registry)
    assert repo.plan(["lib/a.md"]).running == {"b"}
    assert repo.plan(["lib/kv/a.py"]).running == {"a"}


def test_a_bare_word_is_a_key_then_a_root_name_then_an_error(repo):
    repo.write({"Makefile": "", "tests/a.py": ""})
    repo.project([step("a", "Makefile"), step("b", "tests")], registry={"tests": ["checks/"], "diffusion": ["d/"]})
    assert repo.plan(["Makefile", "tests/a.py"]).running == {"a"}
    repo.project([step("a", "difusion")], registry={"diffusion": ["d/"]})
    assert 'did you mean "diffusion"?' in repo.refusal()


def test_registry_files_with_anchors(repo):
    repo.project([step("a", "one"), step("b", "two")], registry=["r1.yml", "r2.yaml"])
    repo.write({"r1.yml": "x-core: &c [core/]\nsource_file_dependencies:\n  one: [*c, one/]\n"})
    repo.write({"r2.yaml": "source_file_dependencies:\n  two: two/\n"})
    assert repo.plan(["core/x", "two/y"]).running == {"a", "b"}
    repo.write({"r2.yaml": "source_file_dependencies:\n  one: two/\n"})
    assert 'r2.yaml:2: error: "one" is defined twice, here and at r1.yml:3' in repo.refusal()


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        (["../x"], "leaves the repository"),
        (["a/{b"], "unfinished {"),
        (["!a/"], "only excludes"),
        ([{"path": "a/"}], "expected a path"),
        (["a/", "!"], "expected a path"),
        (["src\\lib"], "with /"),
    ],
)
def test_bad_entries(repo, entries, said):
    assert said in repo.project([step("a", entries)]).refusal()


def test_keys_that_name_one_another(repo):
    said = repo.project([step("a", "x")], registry={"x": ["y"], "y": ["x"]}).refusal()
    assert CONFIG in said
    assert "x -> y -> x" in said


def test_if_changed_is_judged_here_and_not_uploaded(repo):
    repo.project([step("a", if_changed={"include": "foo/**", "exclude": "foo/baz"}), step("b", if_changed=["*.txt"])])
    assert repo.plan(["foo/baz"]).running == set()
    plan = repo.plan(["foo/baz/x", "a.txt"])
    assert plan.running == {"a", "b"}
    assert "if_changed" not in plan.uploaded["a"]


def test_a_groups_paths_gate_its_steps(repo):
    repo.project([{"group": "G", "source_file_dependencies": ["g/"], "steps": [step("a"), step("b", ["b/"])]}])
    assert repo.plan(["b/x"]).running == set()
    assert repo.plan(["g/x"]).running == {"a"}
    assert repo.plan(["g/x", "b/x"]).running == {"a", "b"}


@pytest.mark.parametrize("entry", ["src/**/*.cu", "src/**/gemm*", "**/gemm.cu"])
def test_a_glob_finds_its_one_file_among_many(repo, entry):
    many = [f"src/part{n}/code.py" for n in range(100)]
    repo.project([step("a", [entry])])
    assert repo.plan([*many, "src/part7/gemm.cu"]).running == {"a"}
    assert repo.plan(many).running == set()


def test_a_docs_change_runs_a_step_that_names_docs_among_other_things(repo):
    repo.project([step("site", ["{docs,src}/*.txt"]), step("all", ["**"])], skip_if_only=["docs/"])
    assert repo.plan(["docs/a.txt"]).running == {"site"}
