import re
import sys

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
    assert "<b>42 min</b>" in page


def test_the_annotation_fits_whatever_the_build(repo):
    steps = [step(f"s{n}", [f"{n % 2}/"], label="<é>" * 200) for n in range(3000)]
    said = (
        repo.project(steps)
        .run("simulate", "--diff=-", "--format=markdown", stdin="0/a\n" + "".join(f"x/{n}\n" for n in range(20000)))
        .out
    )
    assert len(said.encode()) < 2**20
    assert said.count("more; the job's log") == 3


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
