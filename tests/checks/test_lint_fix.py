import json
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bk_dynamic.checks.fixes import with_additions, with_removals
from bk_dynamic.checks.lint_report import Addition, ListAddress, Removal
from bk_dynamic.model.findings import Place
from tests.support.repo import CONFIG, STEPS, step

# A step watches the list that it names, but lint has to ask for what is listed.
FILES = {"todo.txt": "run.sh", "run.sh": "true", "src/a.py": "", "src/moved/b.py": ""}


def fixed(repo, text, **config):
    repo.project(textwrap.dedent(text), **config).commit(FILES)
    assert repo.run("lint", "--fix").status == 0
    after = (repo.path / STEPS).read_bytes()
    assert "Nothing to fix" in repo.run("lint", "--fix").out
    return after.decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n    # Above.\n    - src/  # Beside.\n    # Below.", "\n    # Above.\n    - src/  # Beside.\n    - run.sh\n    # Below."),
        ("\n  - gone/\n  -   'src/'\n  - lost/ # Why.", "\n  -   'src/'\n  -   'run.sh'\n  # Why."),
        ("\n  - gone/", "\n  - run.sh"),
        ("\n  - src/b.py\n  - src/a", "\n  - src/moved/b.py\n  - src/a.py\n  - run.sh"),
        (" [gone/, src/, lost/]  # Kept.", " [src/, run.sh]  # Kept."),
        (' ["src/", "!lost/", gone/]', ' ["src/", "run.sh"]'),
        (" [\n    gone/,  # One.\n    src/,  # Two.\n  ]", " [\n    # One.\n    src/,  # Two.\n    run.sh,\n  ]"),
        (" []", " [todo.txt, run.sh]"),
        (" src/  # Kept.", "\n    - src/  # Kept.\n    - run.sh"),
        ("\n    src/", "\n    - src/\n    - run.sh"),
    ],
)  # fmt: skip
def test_only_the_list_changes(repo, before, after):
    around = "# Über.\n- command:   xargs sh < todo.txt\n  source_file_dependencies:{}\n\n\n- {{command: gone/}}"
    assert fixed(repo, around.format(before)) == around.format(after)


def test_anchors_groups_mirrors_and_if_changed(repo):
    text = """
        x-base: &base {source_file_dependencies: [src/]}
        steps:
          - {key: owner, command: "true", source_file_dependencies: &paths [src/]}
          - {key: alias, command: xargs sh < todo.txt, source_file_dependencies: *paths}
          - {key: merged, command: xargs sh < todo.txt, <<: *base}
          - {key: keyed, command: xargs sh < todo.txt, source_file_dependencies: core}
          - {key: other, command: "true", source_file_dependencies: core}
          - {key: agent, command: xargs sh < todo.txt, if_changed: {include: src/**, exclude: src/a.py}}
          - {key: parent, command: "true", if_changed: src/**, mirror: {m: {command: xargs sh < todo.txt, agents: {}, source_file_dependencies: [src/]}}}
          - group: g
            source_file_dependencies: [src/]
            steps:
              - {key: inherits, command: xargs sh < todo.txt}
              - {key: both, command: xargs sh < todo.txt, source_file_dependencies: [src/a.py]}
    """
    fixed(repo, text, registry={"core": ["src/"]}, mirrors={"m": {}})
    repo.commit()
    assert repo.plan(["run.sh"]).running == {"alias", "merged", "keyed", "agent", "m-parent", "inherits", "both"}


def test_a_list_of_nothing_but_dead_paths_stays_and_what_skips_is_never_widened(repo):
    config = {"registry": {"core": ["gone/", "!src/b.py", "src/"]}, "skip_if_only": ["src/b.py", "run.sh"]}
    text = "- {command: x, source_file_dependencies: [lost/]}\n- {command: y, source_file_dependencies: core}\n"
    assert fixed(repo, text, **config) == text
    written = yaml.safe_load((repo.path / CONFIG).read_text())
    assert written["registry"] == {"core": ["src/"]}
    assert written["skip_if_only"] == ["run.sh"]


def test_what_is_silenced_accepted_or_not_yet_in_git_stays(repo):
    repo.project([step("a", ["src/", "old/"])]).commit(FILES)
    repo.run("lint", "--write-baseline")
    text = "- key: a\n  command: x\n  source_file_dependencies:\n  - src/\n  - old/\n  - new/\n  - x/ # bk-dynamic: ignore[dead-path]\n"
    repo.project(text).write({"new/a": ""}).run("lint", "--fix")
    assert (repo.path / STEPS).read_text() == text


def test_a_file_keeps_its_line_ends_mark_mode_and_link(repo):
    text = "\ufeff- command: xargs sh < todo.txt\r\n  source_file_dependencies:\r\n  - gone/\r\n  - src/\r\n"
    repo.project([]).write({"real.yml": text.encode()})
    (repo.path / STEPS).unlink()
    (repo.path / STEPS).symlink_to("../real.yml")
    (repo.path / "real.yml").chmod(0o640)
    repo.commit(FILES)
    repo.run("lint", "--fix")
    assert (repo.path / "real.yml").read_bytes() == (text.replace("  - gone/\r\n", "") + "  - run.sh\r\n").encode()
    assert (repo.path / STEPS).is_symlink() is True
    assert (repo.path / "real.yml").stat().st_mode & 0o777 == 0o640


def test_json_stays_json_and_odd_names_stay_names(repo):
    names = ("a [1].txt", "core", "1.10", "!x")
    steps = [step("a", ["src/"], command="cat todo.txt"), step("b", "core")]
    repo.project(json.dumps(steps), registry={"core": ["src/"]})
    repo.commit(FILES | dict.fromkeys(names, "") | {"todo.txt": "\n".join(names)})
    repo.run("lint", "--fix")
    repo.commit()
    assert len(json.loads((repo.path / STEPS).read_text())[0]["source_file_dependencies"]) == 5
    assert [repo.plan([name]).running for name in names] == [{"a"}] * 4


@pytest.mark.parametrize(
    "data",
    [
        b"- command: xargs sh < todo.txt\n  source_file_dependencies: |\n    src/\n",
        "- command: xargs sh < todo.txt\n  source_file_dependencies: [src/]\n".encode("utf-16"),
        b"- command: xargs sh < todo.txt\n  source_file_dependencies: [src/]\n  depends_on: gone\n",
    ],
)
def test_a_file_that_cannot_be_fixed_stays_whole(repo, data):
    repo.project([]).commit(FILES | {STEPS: data})
    result = repo.run("lint", "--fix")
    assert result.status == 1
    assert "was not fixed" in result.out
    assert (repo.path / STEPS).read_bytes() == data


def test_the_cost_is_replayed(repo):
    repo.project([step("a", ["src/"], command="xargs sh < todo.txt", timeout_in_minutes=10)]).commit(FILES)
    for name in ("src/a.py", "run.sh", "docs.md"):
        repo.commit({name: "true "})
    said = repo.run("lint", "--fix").out
    assert "the last 4 commits in ready, merge: 2 -> 3 (+50.0%) step runs; 20 -> 30 (+50.0%) minutes" in said


def test_the_cost_is_that_of_the_lane_that_was_edited(repo):
    slow = step("slow", ["src/"], command="xargs sh < todo.txt", timeout_in_minutes=10)
    repo.commit(FILES | {CONFIG: {"lanes": {"ready": {"steps": [step("quick")]}, "merge": {"steps": [slow]}}}})
    repo.commit({"run.sh": "true "})
    assert "commits in merge: 1 -> 2 (+100.0%) step runs" in repo.run("lint", "--fix").out


@pytest.mark.parametrize("importer", ["conftest.py", "test_{}.py"])
@pytest.mark.parametrize(
    ("registry", "files"),
    [
        ("", {}),
        ("registry:  # Kept.\n  core: [src/]\n", {}),
        ("registry: {}\n", {}),
        ("registry: keys.yml\n", {"keys.yml": "source_file_dependencies:\n  core: [src/]"}),
    ],
)
def test_what_many_steps_lack_becomes_one_key(repo, importer, registry, files):
    modules = {f"lib_{name}.py": "" for name in "abc"}
    steps = [step(f"s{n}", ["src/"], command=f"pytest test_{n}.py") for n in range(4)]
    repo.write({f"test_{n}.py": "def test_x(): pass" for n in range(4)})
    repo.write({importer.format(n): "import lib_a, lib_b, lib_c\ndef test_x(): pass" for n in range(4)})
    repo.project([*steps, step("other", ["src/"])])
    repo.commit(FILES | modules | files | {CONFIG: f"{registry}lanes: {{ready: {STEPS}}}\n"})
    assert "1 new registry key" in repo.run("lint", "--fix").out
    assert "lib_" not in (repo.path / STEPS).read_text()
    assert repo.plan(["lib_b.py"]).running == {"s0", "s1", "s2", "s3"}


def test_a_later_import_joins_its_conftests_key(repo):
    steps = [step(f"s{n}", ["src/"], command=f"pytest test_{n}.py") for n in range(4)]
    repo.write({f"test_{n}.py": "def test_x(): pass" for n in range(4)} | {f"lib_{name}.py": "" for name in "abc"})
    repo.project(steps).commit(FILES | {"conftest.py": "import lib_a, lib_b"})
    repo.run("lint", "--fix")
    before = (repo.path / STEPS).read_text()
    repo.commit({"conftest.py": "import lib_a, lib_b, lib_c"})
    repo.run("lint", "--fix")
    assert (repo.path / STEPS).read_text() == before
    assert repo.plan(["lib_c.py"]).running == {"s0", "s1", "s2", "s3"}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=5),
    st.sampled_from(["block", "brackets", "one line"]),
    st.sampled_from(["", "'", '"']),
    st.booleans(),
)
def test_any_list_keeps_its_comments_and_its_other_items(items, layout, quote, last_comma):
    names = [f"p{number}/" for number in range(len(items))]
    comments = [f"  # c{n}" * (noted and layout != "one line") for n, (_, noted) in enumerate(items)]
    commas = [","] * (len(items) - 1) + ["," * last_comma]
    forms = {"block": "\n  - {0}{2}", "brackets": "\n    {0}{1}{2}", "one line": "{0}{1} "}
    body = "".join(
        forms[layout].format(quote + n + quote, *rest) for n, *rest in zip(names, commas, comments, strict=True)
    )
    text = (
        "if_changed: " + {"block": "{}", "brackets": "[{}\n  ]", "one line": "[{}]"}[layout].format(body) + "\nz: 1\n"
    )
    dead = [name for name, (is_dead, _) in zip(names, items, strict=True) if is_dead]
    removals = [Removal(Place("f", text[: text.index(name)].count("\n") + 1), name) for name in dead]
    text = with_removals(text, removals, False).text
    text = with_additions(text, [Addition(ListAddress("f", (0, "if_changed")), "new/")]).text
    kept = [name for name in names if name not in dead] or names
    assert yaml.safe_load(text) == {"if_changed": [*kept, "new/"], "z": 1}
    assert all(comment.strip() in text for comment in comments)
