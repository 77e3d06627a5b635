import json
import random

import pytest

from bk_dynamic.injob import ownership
from bk_dynamic.model.timings import groups_of
from bk_dynamic.shards.packing import Packer, load, slowest
from bk_dynamic.shards.pytest.prelude import MOST_CHARACTERS
from tests.support.jobs import plan_of
from tests.support.repo import step

FILES = {f"tests/test_{n}.py::test_a": 300 for n in range(8)}


def plan(repo, times, command="pytest tests", config=None, **fields):
    repo.write({"t.json": json.dumps(times)})
    steps = [step("t", command=command, **{"automatic_shard": True} | fields)]
    return repo.project(steps, **{"sharding": {"timings": "t.json"}} | (config or {})).plan(["x"])


@pytest.mark.parametrize(
    ("fields", "shards"),
    [
        ({}, 2),
        ({"automatic_shard": {"target_minutes": 10}}, 4),
        ({"automatic_shard": {"target_minutes": 1, "max_shards": 5}}, 4),
        ({"automatic_shard": {"setup_minutes": 5}}, 3),
        ({"timeout_in_minutes": 10}, 8),
        ({"parallelism": 7}, 7),
        ({"command": "pytest -n 2 tests"}, 1),
        ({"command": "pytest tests --ignore-glob 'tests/test_[0-3].py'"}, 1),
        ({"command": "pytest tests -k 'test_1 or test_2'"}, 1),
        ({"command": "pytest tests && pytest tests"}, 4),
    ],
)
@pytest.mark.parametrize("checked_out", [True, False])
def test_the_fewest_shards_that_fit(repo, fields, shards, checked_out):
    repo.write({name.split("::")[0]: "def test_a(): pass" for name in FILES if checked_out})
    made = plan(repo, FILES, **fields)
    assert made.step("t")["shards"] == made.uploaded["t"].get("parallelism", 1) == shards


def test_only_what_the_marks_select_is_weighed_and_new_files_count(repo):
    source = "import pytest\n@pytest.mark.slow\ndef test_slow(): pass\ndef test_a(): pass"
    repo.write(
        {"tests/test_a.py": source, "tests/test_new.py": source, "tests/test_none.py": "", "tests/pytest.ini": ""}
    )
    made = plan(
        repo,
        {"test_a.py::test_slow": 9000, "test_a.py::test_a": 60},
        'pytest -m "not slow"',
        working_dir="/w/tests",
        config={"container_paths": {"/w": "."}},
    )
    assert made.step("t")["sharding"]["minutes"] == [2]
    assert "1 file without timings counted as 60 s" in made.step("t")["sharding"]["note"]


def test_one_long_test_is_named(repo):
    sharding = plan(repo, FILES | {"tests/test_long.py::test_x": 3000}).step("t")["sharding"]
    assert sharding["minutes"] == [50, 40]
    assert "test_long.py::test_x alone takes 50.0 min" in sharding["note"]


def test_a_mirror_uses_its_own_timings_alone(repo):
    times = {
        "format": "bk-dynamic-timings",
        "version": 1,
        "tests": FILES,
        "steps": {"m-t@b": {"tests": dict.fromkeys(FILES, (600, 9000, 600))}},
    }
    config = {"mirrors": {"m": {"device": "b"}, "n": {"device": "b"}}, "hardware": {"presets": {"b": {}}}}
    made = plan(repo, times, mirror={"m": {}, "n": {}}, config=config)
    assert [each["shards"] for each in made.steps] == [2, 4, 1]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("make test", "none of its commands is pytest"),
        ("pytest tests; coverage report", "follows the tests"),
        ("pytest tests --cov-fail-under 90", "needs all tests"),
        ("env -i pytest tests", "drops the variables"),
        ("python -I -m pytest tests", "drops the variables"),
        (". venv/bin/activate; PYTHONPATH=x pytest tests", "hide the plugin"),
        ("PYTEST_ADDOPTS=--sw pytest tests", "needs all tests"),
        ("pytest tests &", "background"),
        ("ls | xargs pytest; pytest tests", "may not reach"),
        ("pytest 'tests", "cannot be read"),
        ("torchrun --nproc-per-node 2 -m pytest tests", "several processes"),
        ("python -m torch.distributed.run -m pytest tests", "several processes"),
        ("sudo pytest tests", "drops the variables"),
        ("PYTHONPATH=x /v/bin/pytest tests", "hide the plugin"),
        ("PYTHONPATH=x $$PYTHON -m pytest tests", "hide the plugin"),
        ("export PATH=/v/bin:$$PATH; PYTHONPATH=x pytest tests", "hide the plugin"),
        ("PYTEST_PLUGINS=mine PYTEST_ADDOPTS=-q /v/bin/pytest tests", "hide the plugin"),
        ("pytest tests || exit 0; pytest more", "follows the tests"),
        ("pytest tests; cp results.xml /shared", "follows the tests"),
        ("pytest tests; uv run compare.py; pytest more", "follows the tests"),
    ],
)
def test_what_cannot_be_split_stays_as_written_and_says_why(repo, command, said):
    made = plan(repo, FILES, command)
    assert made.uploaded == {"t": {"key": "t", "command": command}}
    assert said in made.step("t")["sharding"]["note"]


def test_a_matrix_is_not_split(repo):
    made = plan(repo, FILES, matrix=["a", "b"])
    assert made.uploaded["t"] == {"key": "t", "command": "pytest tests", "matrix": ["a", "b"]}


def test_what_the_repositorys_own_files_hide(repo):
    repo.write(
        {
            ".coveragerc": "[report]\nfail_under = 90",
            "env.sh": ". v/bin/activate\nexport PYTHONPATH=x",
            "run.sh": "pytest --shard-id=1",
        }
    )
    for command, said in (("pytest --cov", "threshold"), (". ./env.sh; pytest", "hide the plugin")):
        assert said in plan(repo, FILES, command).step("t")["sharding"]["note"]
    assert (
        plan(repo, FILES, "pip list | grep pytest; /v/bin/pytest tests", env={"PYTHONPATH": "x"}).step("t")["shards"]
        == 2
    )
    assert "--shard-id" in repo.project([step("t", command="bash run.sh", automatic_shard=True)]).refusal()


def test_leftover_flags(repo):
    flags = "pytest tests --shard-id=$$BUILDKITE_PARALLEL_JOB"
    assert plan(repo, FILES, flags, parallelism=3).uploaded["t"] == {"key": "t", "command": flags, "parallelism": 3}
    assert "--shard-id" in repo.project([step("t", command=flags, automatic_shard=True)]).refusal()


@pytest.mark.parametrize("command", ['if [ "$$BUILDKITE_PARALLEL_JOB" = 0 ]; then pytest tests; fi', "bash part.sh"])
def test_a_split_of_the_steps_own_is_not_split_again(repo, command):
    made = plan(repo.write({"part.sh": "pytest tests --splits 2 --group $GROUP"}), FILES, command, parallelism=2)
    assert made.uploaded["t"] == {"key": "t", "command": command, "parallelism": 2}


@pytest.mark.parametrize("command", ["pytest tests", "jest --shard={{shard}}/{{shards}}", "pytest --splits 2"])
def test_sharding_uploads_no_step_that_is_not_selected(repo, command):
    assert plan(repo, FILES, command, source_file_dependencies=["src/"], parallelism=2).uploaded == {}


def test_the_closing_step_waits_for_running_shards_alone(repo):
    steps = [step(key, command="pytest") for key in "ab"] + [
        step("o", command="pytest", optional=True),
        step("no", automatic_shard=False),
    ]
    made = repo.project([*steps, "block", step("gated", command="pytest")], sharding={"automatic_shard": True}).plan(
        ["x"]
    )
    assert made.edges("bk-dynamic-close") == {"a": True, "b": True}


def test_broken_timings_do_not_stop_the_build(repo):
    made = plan(repo, {"a": "fast"})
    assert made.running == {"t"}
    assert made.warnings[0]["rule"] == "bad-timings"


@pytest.mark.parametrize("name", ["tests/test_a.py::test_x[{}]", "tests/test_{}.py::test_x"])
def test_a_huge_plan_still_fits_in_a_variable(repo, name):
    choose = random.Random(1)
    made = plan(repo, {name.format(f"{choose.getrandbits(128):x}"): 1 + choose.random() for _ in range(6000)})
    assert len(made.uploaded["t"]["env"]["BK_DYNAMIC_SHARD"]) <= MOST_CHARACTERS
    assert "keep the plan small" in made.step("t")["sharding"]["note"]


@pytest.mark.parametrize(
    ("seconds", "count", "loads"),
    [([100, 1, 1], 7, [100, 2]), ([3, 3, 2, 2, 2], 2, [6, 6]), ([10] * 4, 3, [20, 20]), ([0, 0], 2, [0])],
)
def test_no_shard_is_empty_or_saves_nothing(seconds, count, loads):
    assert list(map(load, Packer({f"{n}::t": each for n, each in enumerate(seconds)}).into(count))) == loads


def test_files_are_cut_by_function_then_by_case_only_as_needed():
    packer = Packer({"a::f[1]": 4, "a::f[2]": 4, "a::g": 4, "b::f": 1, "b::g": 1})
    depths = [
        {
            unit.path[0]: len(unit.path)
            for shard in packer.within(budget, 9)
            for unit in sorted(shard, key=lambda u: len(u.path))
        }
        for budget in (12, 8)
    ]
    assert depths == [{"a": 1, "b": 1}, {"a": 2, "b": 1}]
    assert ("a", "f", "[1]") in {unit.path for shard in packer.within(6, 9) for unit in shard}


@pytest.mark.parametrize("seed", range(40))
def test_any_packing_holds_each_test_once_and_meets_a_reachable_target(seed):
    choose = random.Random(seed)
    seconds = {
        f"{choose.randrange(9)}::{choose.randrange(5)}[{n}]": choose.paretovariate(1.2)
        for n in range(choose.randint(1, 150))
    }
    budget = max(seconds.values()) * choose.uniform(1, 4)
    shards = Packer(seconds).within(budget, 500)
    assert sorted(test for shard in shards for unit in shard for test in unit.tests) == sorted(seconds)
    assert slowest(shards) <= budget * 1.000001
    assert len(shards) == 1 or slowest(Packer(seconds).into(len(shards) - 1)) > budget * 0.99


def note(made):
    return made.step("t")["sharding"]["note"]


@pytest.mark.parametrize(
    "setting", ["fail_under: 99", "  fail_under=0.5", 'report.fail_under = "80"', "fail_under = $MIN"]
)
def test_a_coverage_threshold_however_it_is_written(repo, setting):
    assert "threshold" in note(plan(repo.write({".coveragerc": f"[report]\n{setting}"}), FILES, "pytest --cov"))
    assert (
        plan(repo.write({".coveragerc": "[report]\nfail_under: 0.0"}), FILES, "pytest --cov").step("t")["shards"] == 2
    )


@pytest.mark.parametrize(
    "command", ["pytest --cov --cov-config app/rc", "COVERAGE_RCFILE=app/rc pytest --cov", "cd app; pytest --cov"]
)
def test_a_coverage_threshold_wherever_it_is_kept(repo, command):
    repo.write(dict.fromkeys(["app/rc", "app/.coveragerc"], "[report]\nfail_under = 90"))
    assert "threshold in app/" in note(plan(repo, FILES, command))


@pytest.mark.parametrize(
    ("plugin", "split"),
    [
        ({"kubernetes": {"podSpec": {"containers": [{"image": "x", "command": ["pytest"]}]}}}, False),
        ({"kubernetes": {"podSpecPatch": {"containers": [{"name": "container-0", "command": ["x"]}]}}}, False),
        ({"docker-compose#v5": {"run": "app", "command": ["pytest"]}}, False),
        ({"kubernetes": {"podSpec": {"containers": [{"image": "x"}]}, "sidecars": [{"command": ["db"]}]}}, True),
    ],
)
def test_a_container_with_its_own_command_is_not_split(repo, plugin, split):
    made = plan(repo, FILES, plugins=[plugin])
    assert ("parallelism" in made.uploaded["t"]) == split
    assert ("`command` of its own" in note(made)) == (not split)


def test_numbers_from_variables(repo):
    assert plan(repo, FILES, parallelism="${JOBS:-3}").uploaded["t"]["parallelism"] == 3
    assert plan(repo, FILES, timeout_in_minutes="${LIMIT:-10}").uploaded["t"]["parallelism"] == 8
    steps = [step("t", command="pytest", automatic_shard=True, parallelism="$JOBS")]
    assert "give the variable a default" in repo.project(steps).refusal()


def test_work_that_each_shard_repeats_is_named(repo):
    command = "pip install -e .; export A=1; python e2e.py; pytest tests"
    assert note(plan(repo, FILES, command)) == "each shard repeats `python e2e.py`"
    assert note(plan(repo, {"tests/test_a.py::test_a": 1}, command)) == ""


def test_a_command_that_the_plan_quotes_has_no_secret_filled_in(repo):
    plan(repo, FILES, "python e2e.py $HUB_TOKEN $MODE; pytest tests")
    planned = repo.plan(["x"], "--env", "HUB_TOKEN=made-up-value", "--env", "MODE=thorough")
    assert note(planned) == "each shard repeats `python e2e.py {redacted:HUB_TOKEN} thorough`"


def test_a_retry_loop_is_weighed_once(repo):
    assert plan(repo, FILES, "for i in 1 2 3; do pytest tests && break; done").step("t")["shards"] == 2
    assert plan(repo, FILES, "pytest tests || pytest -v tests").step("t")["shards"] == 2
    for command in ("pytest fast || pytest slow", "if pytest -m a; then pytest -m b; fi"):
        assert "how earlier tests went" in note(plan(repo, FILES, command))


@pytest.mark.parametrize("tests", [1, 2, 3, 5, 8, 40])
@pytest.mark.parametrize("layout", ["a file each", "one file"])
@pytest.mark.parametrize("timed", [True, False])
def test_no_shard_is_idle(repo, tests, layout, timed):
    ids = [
        ownership.Test(*[f"tests/test_{n if layout == 'a file each' else 0}.py"] * 2, f"test_{n}") for n in range(tests)
    ]
    repo.write({test.file: "".join(f"def {t.function}(): pass\n" for t in ids if t.file == test.file) for test in ids})
    job = plan(repo, {test.id: 100 for test in ids if timed}, parallelism=8).uploaded["t"]
    assert job.get("parallelism", 1) == min(tests, 8)
    assert {ownership.owner(plan_of(job), test) for test in ids} == set(range(min(tests, 8)))


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("tests/test_a.py", "import pytest\n@pytest.mark.dependency()\ndef test_a(): pass\ndef test_b(): pass"),
        ("tests/test_a.ipynb", "{}"),
    ],
)
def test_a_file_that_the_job_would_keep_whole_gets_one_shard(repo, file, source):
    times = {"t": {"tests": {f"{file}::test_{name}": 1000 for name in "ab"}}}
    made = plan(repo.write({file: source}), {"format": "bk-dynamic-timings", "version": 1, "steps": times})
    assert made.step("t")["shards"] == 1
    assert f"{file} alone takes 33.3 min" in note(made)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("names", ["ab", "ac", "abc", "abcd"])
def test_no_file_is_parted_if_the_step_says_so(repo, timed, names):
    files = [f"tests/test_{name}.py" for name in names]
    ids = [ownership.Test(file, file, f"test_{n}") for file in files for n in range(8)]
    repo.write(dict.fromkeys(files, "".join(f"def test_{n}(): pass\n" for n in range(8))))
    times = {test.id: 100 for test in ids if timed}
    job = plan_of(plan(repo, times, parallelism=8, automatic_shard={"cut_files": False}).uploaded["t"])
    places = {(test.file, ownership.owner(job, test)) for test in ids}
    assert len(places) == len({shard for _, shard in places}) == len(files)


def test_cases_that_differ_only_in_a_position_share_a_shard(repo):
    def owners(size):
        cases = (ownership.Test(file, file, "test_a", f"[kind{n}-{size}]") for n in range(4))
        return {ownership.owner(job, case) for case in cases}

    file = "tests/test_a.py"
    times = {f"{file}::test_a[kind{n}-{size}]": 300 for n in range(3) for size in (8, 16)}
    job = plan_of(plan(repo, times).uploaded["t"])
    assert job["positional"] == ["kind"]
    assert sorted([*owners(8), *owners(16)]) == [0, 1]


def test_commands_are_told_apart_by_the_variables_that_they_set(repo):
    """A retry leaves out what passed under the same command, and the closing step compares shards by command."""
    commands = [
        "export PATH=$$PATH:/opt",
        "cd tests",
        "MODE=eager pytest",
        "MODE=graph TOKEN=$$SECRET COPY=$$GIVEN pytest",
    ]
    job = plan_of(plan(repo, FILES, commands, env={"GIVEN": "hidden"}).uploaded["t"])
    assert job["variables"] == ["COPY", "MODE", "TOKEN"]
    assert job["literals"] == {"MODE": ["eager", "graph"]}


def test_the_records_are_uploaded_beside_the_steps_own_artifacts(repo):
    job = plan(repo, FILES, artifact_paths="logs/*").uploaded["t"]
    assert job["artifact_paths"] == ["logs/*", ".bk-dynamic-shards/*"]


def test_timings_from_another_folder_get_a_warning(repo):
    repo.write({"tests/test_0.py": "def test_a(): pass", "other/test_x.py": ""})
    (warning,) = plan(repo, {"app/tests/test_0.py::test_a": 9000, "other/test_x.py::test_x": 1}).warnings
    assert "they name app/tests/test_0.py where the repository has tests/test_0.py" in warning["message"]
    assert "match no test" in plan(repo, {"test_gone.py::test_a": 9000}, "pytest").warnings[0]["message"]
    assert plan(repo, {"other/test_x.py::test_x": 1, "other/test_gone.py::test_x": 1}).warnings == []


def test_an_absurd_time_is_left_out_with_a_warning(repo):
    made = plan(repo, FILES | {"tests/test_z.py::test_frozen": 1.9e9})
    assert made.step("t")["shards"] == 2
    assert "test_frozen is 1.9e+09" in made.warnings[0]["message"]


def test_the_code_leaves_most_of_the_prelude_to_the_plan(repo):
    assert len(plan(repo, FILES).uploaded["t"]["env"]["BK_DYNAMIC_SHARD"]) < MOST_CHARACTERS / 2


def with_shared_setup(repo, seconds, **settings):
    """A class of four tests of 4 min, and a test of 1 min beside it."""
    tests = {f"tests/test_a.py::TestA::test_{n}": [240] for n in range(4)} | {"tests/test_a.py::test_b": [60]}
    own = {"tests": tests, "shared": {"tests/test_a.py::TestA": [seconds], "tests/test_gone.py": [999]}}
    times = {"format": "bk-dynamic-timings", "version": 1, "steps": {"t": own}}
    return sorted(plan(repo, times, automatic_shard=settings).step("t")["sharding"]["minutes"])


@pytest.mark.parametrize(
    ("seconds", "settings", "minutes"),
    [
        (600, {"target_minutes": 30}, [27]),
        (600, {"target_minutes": 20}, [18, 19]),
        (600, {"target_minutes": 15}, [14, 14, 14, 15]),
        (600, {"target_minutes": 20, "cut_files": False}, [27]),
    ],
)
def test_each_shard_is_planned_with_the_shared_setup_that_it_pays(repo, seconds, settings, minutes):
    assert with_shared_setup(repo, seconds, **settings) == minutes


def test_a_shards_load_is_its_tests_and_each_setup_once():
    generator = random.Random(7)
    for _ in range(100):
        tests = {
            f"f{generator.randrange(4)}.py::C{generator.randrange(2)}::t{n}": generator.random() for n in range(20)
        }
        shared = {group: generator.random() * 3 for test in tests for group in groups_of(test)[:2]}
        shards = Packer(tests, shared=shared).over(generator.randrange(1, 7))
        held = [[test for unit in shard for test in unit.tests] for shard in shards]
        assert sorted(test for own in held for test in own) == sorted(tests)
        for shard, own in zip(shards, held, strict=True):
            setup = sum(shared[group] for group in {group for test in own for group in groups_of(test)[:2]})
            assert load(shard) == pytest.approx(sum(map(tests.get, own)) + setup)


@pytest.mark.parametrize(
    ("times", "fields", "fix"),
    [
        (FILES, {"automatic_shard": {"max_shards": 2}}, "raise `max_shards`"),
        (FILES, {"parallelism": 2}, "raise `parallelism`"),
        ({"tests/test_0.py::test_a": 1200}, {}, "more shards would not help"),
        (FILES, {"command": "run {{files}}", "automatic_shard": {"max_shards": 2, "files": "tests/"}}, "`max_shards`"),
    ],
)
def test_the_plan_and_lint_warn_of_shards_past_the_timeout(repo, times, fields, fix):
    repo.commit({name.split("::")[0]: "def test_a(): pass" for name in times})
    (warning,) = plan(repo, times, timeout_in_minutes=15, **fields).warnings
    assert "20.0 min, past its timeout of 15" in warning["message"]
    assert fix in warning["message"]
    assert warning["message"] in [finding["message"] for finding in repo.lint()]


def test_shards_within_the_timeout_get_no_warning(repo):
    assert plan(repo, FILES, timeout_in_minutes=20, parallelism=2).warnings == []


@pytest.mark.parametrize("grouped", [False, True])
def test_uploads_are_divided_by_their_size_too(repo, grouped):
    steps = [step(f"s{n}", command="true", env={"BULK": "x" * 60_000}) for n in range(40)]
    made = repo.project([{"group": "All", "steps": steps}] if grouped else steps).plan(["x"])
    assert [len(json.dumps(upload)) < 2**20 for upload in made.uploads] == [True] * 3
    assert len(made.uploaded) == 40
