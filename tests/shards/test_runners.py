"""Steps that other runners split, planned and then run as their jobs would be."""

import hashlib
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bk_dynamic.model.config import ShardSettings
from bk_dynamic.model.documents import map_text
from bk_dynamic.shards.budget import Budget
from bk_dynamic.shards.runners.division import by_time, in_turn, parts_of
from bk_dynamic.syntax.interpolation import interpolate
from tests.support.jobs import run_job
from tests.support.repo import Repo, step

NAMES = [f"spec/{name}.rb" for name in "abcde"]
ODD = ["-n.rb", "a b.rb", "it's $HOME.rb", 'q"`id`\\$.rb', "two\nlines.rb", "*.rb", "{{matrix}}.rb", "é::@bk-dynamic:files@.rb"]  # fmt: skip
LIST = "printf '%s\\0' {{files}} >&2"


def plan(repo, command=LIST, files=NAMES, config=None, options=(), **fields):
    fields = {"automatic_shard": {"files": "**/*.rb", "initial": 2}} | fields
    written = step("t", commands=command, **{name: value for name, value in fields.items() if value is not None})
    repo.project([written], **config or {}).commit(files if isinstance(files, dict) else dict.fromkeys(files, ""))
    return repo.plan(["x"], *options)


def lists(repo, planned, key="t", **options):
    """What each job wrote to its standard error, as names."""
    uploaded = planned.uploaded[key]
    jobs = [run_job(uploaded, repo.path, index, **options) for index in range(uploaded.get("parallelism", 1))]
    assert [job.returncode for job in jobs] == [0] * len(jobs), jobs
    return [job.stderr.split("\0")[:-1] for job in jobs]


def refusal(repo, command, **fields):
    repo.project([step("t", commands=command, **fields)]).commit(dict.fromkeys(NAMES, ""))
    return repo.refusal()


def report(seconds, attribute="file"):
    cases = "".join(f'<testcase {attribute}="{name}" name="TestIt" time="{each}"/>' for name, each in seconds.items())
    return f"<testsuite>{cases}</testsuite>"


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize(
    "command",
    [
        LIST,
        ["set -- other", "IFS=,", f"run() {{ {LIST}; }}", "run"],
        ["for f in {{ files }}; do", "printf '%s\\0' \"$$f\" >&2", "done # {{files}}"],
        "sh -c 'printf \"%s\\0\" {{files}} >&2'",
        "sh -c \"printf '%s\\0' {{files}} >&2\"",
        "eval printf \"'%s\\0'\" {{files}} >&2",
        f"cat <<END\nit's\nEND\n{LIST}",
    ],
)
def test_any_name_stays_text_and_is_in_one_shard(repo, command, shell):
    shards = lists(repo, plan(repo, command, ODD), shell=shell)
    assert [len(each) for each in shards] == [4, 4]
    assert sorted(shards[0] + shards[1]) == sorted(["./-n.rb", *ODD[1:]])


def test_a_value_that_the_agent_fills_in_may_hold_a_quote(repo):
    uploaded = plan(repo, ['echo "$NOTE"', LIST]).uploaded["t"]
    job = run_job(map_text(uploaded, lambda text: interpolate(text, {"NOTE": "it's"})), repo.path, 0, interpolated=True)
    assert job.stdout.splitlines() == ["bk-dynamic: shard 1 of 2 runs spec/a.rb spec/c.rb spec/e.rb", "it's"]


@pytest.mark.parametrize("command", [["sh -c 'exit 7' {{files}}", "true"], "sh -c 'exit 7' {{files}} && true"])
def test_the_jobs_status_is_the_runners(repo, command):
    assert run_job(plan(repo, command).uploaded["t"], repo.path, 1).returncode == 7


@pytest.mark.parametrize("command", ["touch ran {{files}}", "touch ran {{shard}} {{shards}}"])
def test_a_job_that_cannot_tell_its_shard_runs_nothing(repo, command):
    uploaded = plan(repo, command).uploaded["t"]
    jobs = [
        run_job(uploaded, repo.path),
        run_job(uploaded | {"parallelism": 3}, repo.path, 0),
        run_job(uploaded | {"env": {}}, repo.path, 0),
    ]
    assert all(job.returncode and "forward" in job.stderr for job in jobs)
    assert not (repo.path / "ran").exists()


def test_a_folder_is_never_parted_and_no_shard_is_empty(repo):
    files = ["top.rb", "a/1.rb", "a/2.rb", "a/b/3.rb"]
    planned = plan(repo, LIST.replace("files", "folders"), files, automatic_shard={"files": "**/*.rb", "initial": 5})
    assert sorted(lists(repo, planned)) == [["."], ["./a"], ["./a/b"]]
    assert "too few folders for 5 shards" in planned.step("t")["sharding"]["note"]


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        (LIST, {"working_dir": "spec"}),
        (f"cd spec && {LIST}", {}),
        ("sh -c 'cd spec; env printf %s\\\\0 {{files}} >&2'", {}),
        (["cd spec", LIST, "cd ..", "ls"], {}),
        (["echo {{files}}", "cd spec", "find {{files}} -print0 >&2", "cd ..", "ls"], {}),
    ],
)
def test_names_start_where_the_runner_does(repo, command, fields):
    assert lists(repo, plan(repo, command, ["spec/a.rb", "z.rb"], **fields)) == [["a.rb"], ["../z.rb"]]


def test_exclusions_and_registry_keys(repo):
    settings = {"files": ["specs", "!spec/[bcd].rb"]}
    planned = plan(repo, config={"registry": {"specs": ["spec/"]}}, automatic_shard=settings)
    assert lists(repo, planned) == [["spec/a.rb", "spec/e.rb"]]


OWN = "printf '%s\\0' {{shard}}/{{shards}} \"{{shard}}\" '{{shard}}' >&2"


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"automatic_shard": {"initial": 3}}, 3),
        ({"automatic_shard": {"initial": 8, "files": "spec/[ab].rb"}}, 2),
        ({"automatic_shard": True}, 1),
        ({"automatic_shard": False}, 1),
        ({"automatic_shard": None, "config": {"sharding": {"automatic_shard": True}}}, 1),
        ({"automatic_shard": False, "parallelism": 2}, 2),
        ({"automatic_shard": True, "parallelism": "${JOBS:-3}"}, 3),
        ({"automatic_shard": {"initial": 3}, "matrix": ["a", "b"]}, 1),
    ],
)
def test_a_runners_own_split_is_always_filled(repo, fields, count):
    planned = plan(repo, OWN, label="Unit {{shard}} of {{shards}}", **fields)
    assert lists(repo, planned) == [[f"{n}/{count}", str(n), str(n)] for n in range(1, count + 1)]
    assert planned.uploaded["t"]["label"] == ("Unit %N of %t" if count > 1 else "Unit 1 of 1")


@pytest.mark.parametrize(
    ("fields", "options", "sizes"),
    [
        ({"optional": True}, (), [3, 2]),
        ({"optional": True}, ("--only", "t"), [3, 2]),
        ({"skip": "later"}, (), [3, 2]),
        ({"matrix": ["a", "b"]}, (), [5]),
        ({"parallelism": 9}, (), [1] * 5),
        ({"matrix": ["a", "b"], "parallelism": 2}, (), [5]),
        ({"plugins": [{"docker#v5": {"image": "a", "command": ["rspec"]}}]}, (), [5]),
    ],
)
def test_every_uploaded_step_has_its_lists(repo, fields, options, sizes):
    planned = plan(repo, options=options, **fields)
    assert [len(each) for each in lists(repo, planned)] == sizes
    assert "{{files}}" not in str(planned.uploads)


@pytest.mark.parametrize(("own", "sizes"), [({}, [3, 2]), ({"automatic_shard": False}, [5])])
def test_a_mirror_keeps_its_parents_files(repo, own, sizes):
    planned = plan(
        repo, config={"mirrors": {"arm": {"device": "arm"}}, "hardware": {"presets": {"arm": {}}}}, mirror={"arm": own}
    )
    assert [len(each) for each in lists(repo, planned, "arm-t")] == sizes
    assert "{{files}}" not in str(planned.uploads)


@pytest.mark.parametrize(
    "preset",
    [
        {"commands": ['env -i PATH="$$PATH" sh -c {{commands}}']},
        {"env": {"SCRIPT": "{{commands}}"}, "commands": ['env -i PATH="$$PATH" sh -c "$$SCRIPT"']},
    ],
)
def test_lists_get_through_a_presets_wrapper(repo, preset):
    planned = plan(repo, files=ODD[1:], config={"hardware": {"presets": {"box": preset}}}, device="box")
    assert sorted(name for each in lists(repo, planned) for name in each) == sorted(ODD[1:])


def test_docker_is_told_to_forward_the_lists_and_another_container_gets_them_in_the_command(repo):
    options = plan(repo, plugins=[{"docker#v5": {"image": "a", "mount-checkout": False}}]).uploaded["t"]["plugins"][0]
    forwarded = ["BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT", "BK_DYNAMIC_LIST_1"]
    assert options["docker#v5"] == {"image": "a", "mount-checkout": False, "environment": forwarded}
    planned = plan(repo, plugins=[{"podman#v1": {"image": "a"}}])
    assert "env" not in planned.uploaded["t"]
    assert lists(repo, planned) == [NAMES[::2], NAMES[1::2]]


def test_long_lists_pass_no_limit_of_linux_or_are_refused(repo):
    names = sorted(f"spec/{hashlib.sha512(bytes(n)).hexdigest()}.rb" for n in range(2400))
    planned = plan(repo, "env " + LIST, names)
    assert len(planned.uploaded["t"]["env"]) > 2
    assert "too long for npx" in planned.step("t")["sharding"]["note"]
    assert lists(repo, planned) == [names[::2], names[1::2]]
    settings = {"files": "spec/"}
    assert "can reach its jobs" in refusal(repo, LIST, automatic_shard=settings, plugins=[{"podman": {"image": "a"}}])


def test_a_sparse_checkout_lists_every_file(repo):
    plan(repo)
    repo.git("sparse-checkout", "set", ".buildkite")
    assert not (repo.path / "spec").exists()
    assert lists(repo, repo.plan(["x"])) == [NAMES[::2], NAMES[1::2]]


def test_a_submodules_files_are_listed_or_missed_aloud(repo, tmp_path):
    inner = Repo(tmp_path / "inner")
    inner.commit({"z.rb": ""})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "spec/shared")
    planned = plan(repo, files=NAMES[:1])
    assert lists(repo, planned) == [["spec/a.rb"], ["spec/shared/z.rb"]]
    assert planned.warnings == []
    assert "submodule spec/shared" in str(repo.clone(tmp_path / "bare").plan(["x"]).warnings)
    shutil.rmtree(repo.path / "spec/shared")
    assert "submodule spec/shared" in str(repo.plan(["x"]).warnings)


def test_a_name_that_is_not_text_is_refused_rather_than_left_out(repo):
    repo.write({os.fsdecode(b"spec/\xe9.rb"): ""})
    assert "is not UTF-8" in refusal(repo, LIST, automatic_shard={"files": "spec/"})


def test_an_offered_step_without_files_fails_only_when_it_is_started(repo):
    planned = plan(repo, optional=True, automatic_shard={"files": "gone/*.rb"})
    job = run_job(planned.uploaded["t"], repo.path)
    assert job.returncode == 1
    assert "matches no file" in job.stderr
    assert "matches no file" in str(planned.warnings)


@pytest.mark.parametrize(
    ("command", "fields", "message"),
    [
        (LIST, {"automatic_shard": {"files": "gone/*.rb"}}, "matches no file that git tracks"),
        (LIST, {"automatic_shard": {"files": "*.rb"}, "working_dir": "spec"}, "as in spec/..."),
        (LIST, {"automatic_shard": True}, "has no files to list"),
        (LIST, {"automatic_shard": False}, "has no files to list"),
        ("run --spec={{files}}", {}, "only its first name"),
        ("sh -c 'run \"{{files}}\"'", {}, "quotes within quotes"),
        ("echo `run {{files}}`", {}, "backticks"),
        ("sh <<END\nrun {{shard}}/{{shards}}\nEND", {}, "here-document"),
        ("run " + "{{files}} " * 101, {}, "more than 100 placeholders"),
        ("jest --shard={{shard}}/4", {}, "needs both"),
        ("jest {{files}} \\\n --shard={{shard}}/{{shards}}", {}, "would lose tests"),
        (["run {{files}}", "cd spec", "run {{files}}"], {}, "the root and spec"),
        ("jest", {"env": {"PART": "{{shard}}/{{shards}}"}}, "{{shard}} in `env`"),
        (LIST, {"automatic_shard": {"files": ["spec/", "{{matrix}}/*.rb"]}}, "cannot hold a variable"),
        (LIST, {"automatic_shard": {"files": "spec/", "junit": "/tmp/r.xml"}}, "within the checkout"),
    ],
)
def test_what_could_lose_a_test_is_refused(repo, command, fields, message):
    fields = {
        name: value for name, value in ({"automatic_shard": {"files": "spec/"}} | fields).items() if value is not None
    }
    said = refusal(repo, command, **fields)
    assert message in said
    assert "steps.yml:" in said
    assert any(message in each["message"] for each in repo.lint())


def test_another_tools_template_is_left_alone(repo):
    command = "sed 's/{{shard}}/a/; s/{{files}}/b/' template"
    assert plan(repo, command, automatic_shard=None).uploaded["t"]["commands"] == command


def test_a_step_that_never_asks_for_shards_keeps_its_text(repo):
    planned = plan(repo, "render {{files}}", automatic_shard=None)
    assert planned.uploaded["t"]["commands"] == "render {{files}}"
    assert ["add `automatic_shard`" in warning["message"] for warning in planned.warnings] == [True]


def timed(repo, command, files, xml, /, **settings):
    config = {"sharding": {"timings": "r.xml", "target_minutes": 10}}
    return plan(repo, command, files | {"r.xml": xml}, config, automatic_shard=settings or True)


@pytest.mark.parametrize(
    ("pattern", "attribute"),
    [("./spec/{}.rb", "file"), ("/builds/7/spec/{}.rb", "file"), ("{}.rb", "classname"), ("spec.{}", "classname")],
)
def test_timings_decide_the_shards(repo, pattern, attribute):
    seconds = {pattern.format(name): each for name, each in {"a": 590, "b": 100, "c": 100, "d": 100, "x": 9e3}.items()}
    xml = report(seconds, attribute).replace("TestIt", "it works")
    planned = timed(repo, LIST, dict.fromkeys(NAMES, ""), xml, files="spec/")
    assert lists(repo, planned) == [NAMES[:1], NAMES[1:]]
    explained = "2 shards of 9.8, 6.7 min; timings from r.xml; 5 files split by time; 1 file without timings"
    assert explained in " ".join(repo.run("simulate", "--diff", "-", stdin="x\n").out.split())


def test_go_packages_find_their_folders(repo):
    files = dict.fromkeys(["svc/a_test.go", "svc/b_test.go", "svc/api/c_test.go", "svc/db/d_test.go"], "")
    xml = report({"shop.example/v2": 550, "shop.example/v2/api": 60, "shop.example/v2/db": 60}, "classname")
    command = "cd svc; " + LIST.replace("files", "folders")
    planned = timed(repo, command, files | {"svc/go.mod": "module shop.example/v2\n"}, xml, files="**/*_test.go")
    assert lists(repo, planned) == [["."], ["./api", "./db"]]


def learnt(repo, files, xml, /, **settings):
    """The minutes of each shard, by times that the step itself has recorded."""
    config = {"sharding": {"timings": "t.json", "target_minutes": 10}}
    repo.project([step("t", commands=LIST, automatic_shard=settings)], **config).write({"r.xml": xml})
    assert repo.run("timings", "import", "r.xml", "--step", "t").status == 0
    repo.commit(dict.fromkeys(files, ""))
    return sorted(repo.plan(["x"]).step("t")["sharding"]["minutes"])


def test_a_name_that_is_the_end_of_another_keeps_its_time(repo):
    seconds = {"cart.js": 540, "admin/cart.js": 60, "help.js": 120}
    assert learnt(repo, [f"e2e/{name}" for name in seconds], report(seconds), files="e2e/") == [3, 9]


def test_the_time_of_a_shared_example_counts_and_that_of_a_deleted_file_does_not(repo):
    seconds = {"spec/support/shared.rb": 240, "spec/a_spec.rb": 60, "spec/b_spec.rb": 420, "spec/gone_spec.rb": 600}
    assert learnt(repo, list(seconds)[:3], report(seconds), files="spec/*_spec.rb") == [3, 9]


@pytest.mark.parametrize(("seconds", "minutes"), [([500] * 3, [8.33] * 3), ([3000, 600], [30, 30]), ([1, 1], [0.03])])
def test_timings_decide_the_count_of_a_runners_own_split(repo, seconds, minutes):
    planned = timed(repo, OWN, {}, report(dict(zip(NAMES, seconds, strict=False)) | {"tests/test_other.py": 9e3}))
    assert planned.step("t")["sharding"]["minutes"] == minutes


@pytest.mark.parametrize(
    ("command", "fields", "why"),
    [
        ("go test ./...", {"automatic_shard": True}, "none of its commands is pytest or has a placeholder"),
        ("pytest --lf", {"automatic_shard": True}, "--lf"),
        (OWN, {"automatic_shard": True}, "no source of timings"),
        (OWN, {"automatic_shard": {"initial": 2}, "matrix": ["a"]}, "matrix"),
        ("go test {{folders}}", {"automatic_shard": {"files": "spec/", "initial": 2}}, "matches one folder"),
        (OWN, {"automatic_shard": {"junit": "r.xml"}}, None),
        (LIST, {"automatic_shard": {"files": "spec/", "max_shards": 1}}, None),
        ("pytest", {"automatic_shard": True}, None),
        ("make", {}, None),
    ],
)
def test_lint_says_what_will_never_be_split(repo, command, fields, why):
    repo.project([step("t", commands=command, **fields)], sharding={"automatic_shard": True})
    repo.commit(dict.fromkeys(NAMES, ""))
    found = [each["message"] for each in repo.lint() if each["rule"] == "never-split"]
    assert [why in message for message in found] == [True] if why else found == []


def test_lint_finds_settings_without_effect(repo):
    settings = {"files": "spec/", "initial": 2}
    repo.project(
        [
            step("t", ["app/"], command=OWN, automatic_shard=settings),
            step("u", command="pytest", automatic_shard=settings),
        ]
    )
    repo.commit(dict.fromkeys([*NAMES, "app/x"], "") | {"test_a.py": "def test_it(): pass"})
    assert [each["rule"] for each in repo.lint()] == ["shard-files"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    times=st.dictionaries(st.text("ab/:[", min_size=1, max_size=5), st.none() | st.floats(0, 3000), min_size=1),
    fixed=st.none() | st.integers(1, 12),
    by_folder=st.booleans(),
)
def test_whatever_the_timings_each_file_has_one_shard_and_each_shard_a_file(times, fixed, by_folder):
    parts, seconds = (
        parts_of(sorted(times), by_folder),
        {file: each for file, each in times.items() if each is not None},
    )
    budget = Budget(ShardSettings(initial=5), None, 0.0, fixed)
    shards = (by_time(parts, seconds, budget, "file") if seconds else in_turn(parts, budget, "file")).files
    assert sorted(file for shard in shards for file in shard) == sorted(times)
    assert all(shards)
    assert all(any(set(files) <= set(shard) for shard in shards) for files in parts.values())


def test_the_audit_says_that_it_knows_pytest_alone_and_reads_a_list_given_to_pytest(repo):
    plan(repo)
    assert "knows pytest alone" in repo.run("audit").out
    tests = dict.fromkeys(["tests/test_a.py", "tests/test_b.py"], "def test_it(): pass\n")
    plan(repo, "pytest {{files}}", tests, automatic_shard={"files": "tests/*_a.py"})
    assert [test["verdict"] for test in repo.json("audit", status=1)["tests"]] == ["runs", "orphan"]


def test_editing_the_files_behind_a_registry_key_runs_the_step(repo):
    written = [step("t", ["app/"], command="run {{files}}", automatic_shard={"files": "specs"})]
    repo.project(written, registry={"specs": ["spec/a.rb"]}).commit(dict.fromkeys([*NAMES, "app/x"], ""))
    repo.branch().project(written, registry={"specs": ["spec/a.rb"], "other": ["app/"]}).commit()
    assert repo.plan("main...change").running == set()
    repo.project(written, registry={"specs": ["spec/"]}).commit()
    assert repo.plan("main...change").running == {"t"}
