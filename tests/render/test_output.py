import re
import sys

import pytest

from bk_dynamic.render.annotation import report_annotation
from bk_dynamic.render.labels import plain_label
from tests.support.repo import CONFIG, STEPS, step


def test_the_text_says_what_a_contributor_needs(demo):
    said = demo.run("simulate", "--diff", "glowworm/kernels/blur.py", "tools/new.py").out
    for part in (
        "glowworm/kernels/blur.py matches glowworm/kernels/ (key kernels)",
        "3 shards of 11.8, 12.1, 11.2 min; timings from .buildkite/timings.json",
        "Changed files that no step watches (1)\n  tools/new.py",
    ):
        assert part in said
    assert ["l4", "3", "3"] in [line.split() for line in said.splitlines()]


def shown(repo, form, changed, *options):
    """The words that a reader sees."""
    result = repo.run("simulate", "--diff=-", f"--format={form}", *options, stdin=changed.replace(" ", "\n"))
    assert result.status == 0, result.err
    said = result.out
    return said if form == "text" else re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", said)


FORMS = pytest.mark.parametrize("form", ["text", "markdown", "html"])


@FORMS
def test_it_opens_on_what_runs_and_what_that_saves(repo, form):
    steps = [step("a", ["a/"]), step("b", ["b/"], timeout_in_minutes=30, parallelism=2), step("c", ["c/"])]
    repo.project([*steps, step("never", optional=True, timeout_in_minutes=99), {"block": "Go"}])
    said = shown(repo, form, "a/x tools/x")
    saving = said.index("That saves 3 of 4 jobs, or up to 60 min and the time of 1 untimed step")
    assert saving < said.index("Changed files that no step watches") < said.index("a/x matches")


def test_an_offered_step_saves_its_timings_and_not_its_shards_timeouts(demo):
    assert "or up to 85 min" in demo.run("simulate", "--diff", "tests/test_tensor.py").out  # 35 + 30 + 20


def test_a_block_is_no_job_and_a_verdict_that_no_step_has_is_not_counted(repo):
    repo.project([step("a"), {"block": "Go"}])
    assert shown(repo, "text", "a/x").splitlines()[0].endswith("2 steps to run as 1 job")


def test_a_report_keeps_the_indentation_of_yaml_and_sets_backticks_as_code():
    body = report_annotation("checks", ["add `audit` for <b>", "audit:", "", "  commands:", "    - {runs: []}", "done"])
    assert "add <code>audit</code> for &lt;b&gt;</li>" in body
    assert "<pre><code>audit:\n  commands:\n    - {runs: []}</code></pre>" in body


def test_a_report_that_is_too_long_keeps_its_start():
    body = report_annotation("checks", ["Orphans", *(f"  tests/test_{n}.py: test_a" for n in range(50_000))])
    assert "tests/test_1000.py" in body
    assert len(body.encode()) < 2**20


def test_lanes_that_are_not_triggered_are_folded_or_left_out_unless_none_is(repo):
    repo.write({STEPS: [step("a")], CONFIG: {"lanes": {"ready": STEPS, "nightly": STEPS}}})
    assert "nightly" not in shown(repo, "text", "a/x")
    assert "<details><summary>Lanes: ready<" in repo.run("simulate", "--diff=-", "--format=markdown", stdin="a/x").out
    assert "nightly  not triggered; it needs NIGHTLY=1" in shown(repo, "text", "a/x", "--event=push")


@FORMS
def test_unwatched_files_are_listed_only_if_a_step_was_left_out(repo, form):
    repo.project([step("a", ["a/"]), step("b", optional=True)])
    assert "no step watches" not in shown(repo, form, "a/x tools/x")
    assert "no step watches" in shown(repo, form, "tools/x")


@FORMS
def test_a_project_without_presets_hears_nothing_of_devices(repo, form):
    repo.project([step("a", ["a/"], timeout_in_minutes=5), step("b", ["b/"])])
    assert not re.search("device|preset|hardware", shown(repo, form, "a/x"), re.IGNORECASE)


@FORMS
def test_labels_hold_no_codes(repo, form):
    repo.project([step("a", label=":docker: Build {{matrix}}", matrix=["arm", "x86"])])
    said = shown(repo, form, "a/x")
    assert "Build arm|x86" in said
    assert not re.search(r":docker:|\{\{", said)


@pytest.mark.parametrize(
    ("label", "plain"),
    [
        (":go::lock: Vet :rocket:", "Vet"),
        (":docker:", "docker"),
        ("Test {{ matrix.os }} (%N/%t)", "Test *"),
        ("Shard %n", "Shard"),
        ("test:unit:fast a::b::c at 12:30:45, 50%Nodes", "test:unit:fast a::b::c at 12:30:45, 50%Nodes"),
    ],
)
def test_a_plain_label(label, plain):
    assert plain_label(label) == plain


def with_a_budget(repo, **settings):
    steps = [step(key, ["src/"], timeout_in_minutes=minutes) for key, minutes in (("a", 5), ("late", 60))]
    return repo.project([*steps, step("extra", optional=True)], store="store", defer={"budget": 10, **settings})


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_deferred_steps_are_counted_in_the_first_line_and_shown_apart(repo, form):
    said = shown(with_a_budget(repo), form, "src/x")
    assert "1 step to run as 1 job; 1 deferred (about 60 min), 1 offered" in said.splitlines()[0]
    assert (
        said.index("Deferred") < said.index(repo.plan(["src/x"]).step("late")["reason"]["text"]) < said.index("Offered")
    )


def test_deferred_steps_on_the_page_and_in_json(repo):
    page = with_a_budget(repo).run("simulate", "--diff=-", "--format=html", stdin="src/x").out
    assert page.count('<tr data-verdict="deferred">') == 1
    plan = repo.plan(["src/x"])
    assert plan.deferred == ["late"]
    assert plan.step("late")["deferral"]["device_minutes"] == 60


def test_a_step_that_only_the_shadow_defers_says_so(repo):
    assert "shadow: would be deferred" in shown(with_a_budget(repo, shadow=True), "text", "src/x")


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
    bug = "import bk_dynamic.plan.planner as p; p.decide = None; from bk_dynamic.cli.main import main; main()"
    assert demo.spawn("-c", bug, "simulate", command=[sys.executable]).status == 70
