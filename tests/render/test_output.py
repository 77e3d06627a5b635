import re
import sys

import pytest

from tests.support.repo import CONFIG, STEPS, step


def test_the_text_says_what_a_contributor_needs(demo):
    said = demo.run("simulate", "--diff", "glowworm/kernels/blur.py", "tools/new.py").out
    for part in (
        "glowworm/kernels/blur.py matches glowworm/kernels/ (key kernels)",
        "3 shards of 11.8, 12.1, 11.2 min; timings from .buildkite/timings.json",
        "nightly  not triggered; it needs NIGHTLY=1; or the label nightly-test",
        "Changed files that no step watches (1)\n  tools/new.py",
    ):
        assert part in said
    assert said.splitlines()[-2].split() == ["l4", "3", "3"]


def test_users_text_stays_text(repo):
    repo.project([step("a", ["src/"], label="</script><img src=x>\x1b[2J")])
    for form in ("text", "markdown", "html"):
        said = repo.run("simulate", "--diff=-", f"--format={form}", stdin="src/<img src=y>\n").out
        assert ("\x1b" in said, "<img" in said) == (False, form == "text")


def test_the_page_is_self_contained_and_marks_the_critical_path(demo):
    page = demo.run("simulate", "--diff=Dockerfile", "--format=html").out
    assert not re.search(r"src=|href=|url\(|@import", page)
    assert re.findall(r'title="([^"]*)">[^<]*</span><div class="lane"><i class="bar hot', page) == [
        "Build ROCm image",
        "ROCm: Kernels",
    ]


@pytest.mark.parametrize(
    ("second", "figure"),
    [
        ({"command": "pytest tests", "automatic_shard": True}, "<b>20 min</b>critical path, estimated"),
        ({"timeout_in_minutes": 600}, "<b>up to 610 min</b>critical path, bounded by timeouts"),
        ({}, "<b>not known</b>"),
    ],
)
def test_only_timings_make_the_critical_path_an_estimate(repo, second, figure):
    steps = [step("a", command="pytest tests", automatic_shard=True), step("b", depends_on="a", **second)]
    repo.project(steps, sharding={"timings": "t.json"}).write({"t.json": '{"tests/test_a.py::test": 600}'})
    assert figure in repo.run("simulate", "--diff=a.py", "--format=html").out


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_a_warning_is_said_once_with_all_its_places(repo, form):
    repo.project([step(key, mirror={"other": {}}) for key in "abc"])
    said = repo.run("simulate", "--diff=a.py", f"--format={form}").out
    assert (said.count("is not configured"), "9,13" in said) == (1, True), said


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_the_changed_files_are_listed_and_long_labels_keep_their_ends(repo, form):
    repo.project([step(key, ["src/"], label=f"{'long ' * 200}end-{key}") for key in "ab"])
    said = repo.run("simulate", "--diff", "src/a.py", "src/second.py", f"--format={form}").out
    assert all(part in said for part in ("Changed files (2)", "src/second.py", "end-a", "end-b"))


def test_the_annotation_fits_whatever_the_build(repo):
    steps = [step(f"s{n}", [f"{n % 2}/"], label="<é>" * 200) for n in range(3000)]
    said = (
        repo.project(steps)
        .run("simulate", "--diff=-", "--format=markdown", stdin="0/a\n" + "".join(f"x/{n}\n" for n in range(20000)))
        .out
    )
    assert len(said.encode()) < 2**20
    assert said.count("more; the job's log") == 4


def test_init_keeps_the_steps_and_overwrites_nothing(repo):
    original = "# Mine.\nsteps:\n  - {key: a, command: make}\n"
    result = repo.write({".buildkite/pipeline.yml": original}).run("init")
    assert [(repo.path / name).read_text() for name in (STEPS, ".buildkite/pipeline.yml")] == [original] * 2
    repo.write({".buildkite/pipeline.yml": result.out})
    assert repo.plan(["x"]).running == repo.plan(["x"], "--event=push").running == {"a"}
    (repo.path / CONFIG).unlink()
    assert (repo.run("init").status, (repo.path / CONFIG).exists()) == (1, False)


def test_init_in_an_empty_repository(repo):
    assert (repo.run("init").status, repo.plan(["x"]).running) == (0, {"tests"})


def test_exit_statuses(demo):
    assert demo.spawn("--version").out.startswith("bk-dynamic 0.")
    assert [demo.spawn("simulate", option).status for option in ("--diff", "--lane=x", "--env=x")] == [0, 1, 2]
    bug = "import bk_dynamic.plan.planner as p; p.plan = None; from bk_dynamic.cli.main import main; main()"
    assert demo.spawn("-c", bug, "simulate", command=[sys.executable]).status == 70
