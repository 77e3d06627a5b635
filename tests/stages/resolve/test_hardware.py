import pytest

from tests.support.jobs import run_job
from tests.support.repo import CONFIG, step

PRESETS = {
    "l4_1": {
        "agents": {"queue": "l4"},
        "retry": {"manual": True},
        "plugins": ["docker#v5"],
        "env": {"A": "preset", "B": "b"},
    },
    "h100_{1,2,4}": {
        "agents": {"queue": "h100"},
        "plugins": [{"k8s": {"gpus": "{{num_devices}}", "note": "{{matrix}} {{.Id}}"}}],
    },
    "b200_2": {"agents": {"queue": "{{device}}"}},
    "cpu": {"setup": "prepare", "working_dir": "/work", "num_devices": 0, "depends_on": "image"},
    "npu": {"agents": {"queue": "npu"}},
}
INFER = {"chips": {"H100": "h100", "L4": "l4"}, "variable": "CHIP", "other_chips": {"B200": "b200"}}


def hardware(**more):
    return {"presets": PRESETS, **more}


def test_a_preset_lies_under_the_step(repo):
    own = step(
        "a",
        mirror_hardwares="l4_1",
        env={"A": "own"},
        retry={"automatic": True},
        plugins=["cache#v1"],
        command="echo {{device}}",
    )
    assert repo.project([own], hardware=hardware()).plan(["x"]).uploaded["a"] == {
        "key": "a",
        "command": "echo {{device}}",
        "agents": {"queue": "l4"},
        "retry": {"automatic": True},
        "plugins": ["docker#v5", "cache#v1"],
        "env": {"A": "own", "B": "b"},
    }


def test_families_counts_setup_and_the_summary(repo):
    steps = [step("a", device="h100", num_devices=4, parallelism=2), step("b", device="cpu"), step("image", ["i/"])]
    plan = repo.project(steps, hardware=hardware()).plan(["x"])
    assert plan.uploaded["a"]["plugins"] == [{"k8s": {"gpus": 4, "note": "{{matrix}} {{.Id}}"}}]
    assert plan.uploaded["b"]["command"] == ["prepare", "cd /work", "run b"]
    assert plan.edges("b") == {"image": False}
    assert plan.hardware["h100_4"] == {"jobs": 2, "devices": 8}


def test_the_first_rule_wins_and_never_hides_a_misspelt_device(repo):
    rules = [
        {"match": {"label": "Build*"}, "if": 'build.branch == "main"', "use": "npu"},
        {"match": {"device": None, "num_devices": [2, 4]}, "use": "h100_{{num_devices}}"},
        {"match": {"bare": True}, "use": "npu"},
    ]
    steps = [step("a", label="Build it", device="l4"), step("b", num_devices=2), step("c", bare=True)]
    repo.project(steps, hardware=hardware(rules=rules), extra_fields=["bare"])
    assert [each["hardware"] for each in repo.plan(["x"]).steps] == ["l4_1", "h100_2", "npu"]
    assert repo.plan(["x"], "--event=push").uploaded["a"]["agents"] == {"queue": "npu"}
    assert repo.plan(["x"], "--event=pr", "--branch=main").uploaded["a"]["agents"] == {"queue": "l4"}
    repo.project([step("c", bare=True, device="npv")], hardware=hardware(rules=rules), extra_fields=["bare"])
    assert 'did you mean "npu"' in repo.refusal()


@pytest.mark.parametrize(
    "wrapper",
    [
        {"commands": 'bash -c "$$SCRIPT"', "env": {"SCRIPT": "{{commands}}"}},
        {"commands": "bash -c {{commands}}"},
        {"commands": "bash -c '{{commands}}'"},
        {"commands": 'timeout 9 bash -c "true; {{commands}}"'},
        {"commands": ["true", "{{commands}}"]},
        {"commands": "true"},
    ],
)
@pytest.mark.parametrize("middle", ["X=1", "X=1 # note"])
def test_commands_keep_their_meaning_inside_a_wrapper(repo, wrapper, middle):
    commands = ["""echo 'a "b"' "c'd" '$$HOME'""", middle, "echo $$X", "false", "echo unreachable"]
    plan = repo.project([step("a", commands=commands, device="w")], hardware={"presets": {"w": wrapper}}).plan(["x"])
    done = run_job(plan.uploaded["a"], repo.path)
    assert done.returncode == 1
    assert done.stdout == 'a "b" c\'d $HOME\n1\n'


@pytest.mark.parametrize(
    ("marks", "usual", "moved"),
    [
        ("H100 and B200 and cards_2", "h100_2", "b200_2"),
        ("(L4 or H100) and (cards_1 or cards_4)", "h100_4", None),
        ("L4 and not H100 and not cards_2", "l4_1", None),
        ("B200 and cards_2", None, "b200_2"),
        ("cards_2", None, None),
        ("not cards_1", None, None),
    ],
)
def test_inference(repo, marks, usual, moved):
    repo.project(
        [step("a", command=f"timeout 9 bash -c \"python -m pytest -m '{marks}'\"")], hardware=hardware(infer=INFER)
    )
    for options, wanted in (((), usual), (("--env=CHIP=B200",), moved)):
        plan = repo.plan(["x"], *options)
        assert plan.step("a")["hardware"] == wanted
        assert plan.why("a") == ("undeclared" if wanted else "no-hardware")
        assert bool(plan.warnings) == (wanted is None)


def test_moving_the_build_reports_pinned_steps_and_leaves_other_hardware(repo):
    repo.project(
        [step("a", device="l4_1"), step("b", device="npu"), step("c", command="pytest -m fast")],
        hardware=hardware(infer=INFER),
    )
    plan = repo.plan(["x"], "--env=CHIP=b200")
    assert plan.running == {"b", "c"}
    assert plan.why("a") == "no-hardware"
    assert "CHIP=b2000 names no chip" in repo.refusal("--env=CHIP=b2000")
    assert "no count" in repo.project([step("a", command="pytest -m H100")], hardware=hardware(infer=INFER)).refusal()


@pytest.mark.parametrize(
    ("fields", "chip", "runs"),
    [
        ({"device": "b200_2"}, "", True),
        ({"device": "b200_2"}, "b200", True),
        ({"command": "pytest -m 'H100 and cards_2'", "agents": {"queue": "own"}}, "b200", True),
        ({"command": "pytest -m B200"}, "", False),
    ],
)
def test_only_a_step_that_needs_another_chip_is_left_out(repo, fields, chip, runs):
    plan = repo.project([step("a", **fields)], hardware=hardware(infer=INFER)).plan(["x"], f"--env=CHIP={chip}")
    assert bool(plan.running) == runs
    assert bool(plan.warnings) == (not runs)


class TestMirrors:
    @pytest.fixture
    def mirrored(self, repo):
        defaults = {
            "group": "Other",
            "label": "O: {{label}} ({{device}})",
            "depends_on": ["image2"],
            "run_all": ["D.o"],
            "run_all_with_optional": ["B.o"],
        }
        own = {"device": "npu", "source_file_dependencies": ["npu/"], "env": {"M": "1"}, "soft_fail": True}
        parent = step(
            "t",
            ["src/"],
            label="T",
            device="l4",
            env={"P": "1"},
            timeout_in_minutes=5,
            retry={"manual": False},
            parallelism=2,
        )
        steps = [
            parent | {"mirror": {"o": own, "unlisted": {}}},
            step("rare", optional=True, mirror={"o": {"device": "npu", "commands": ["own"]}}),
        ]
        repo.write({"s.yml": [step("image"), step("image2")]})
        group = {"group": "G", "depends_on": "image", "if": "build.creator.verified", "steps": steps}
        return repo.project(
            [group], {"unselected": "block"}, hardware=hardware(), mirrors={"o": defaults}, support="s.yml"
        )

    def test_what_is_inherited(self, mirrored):
        plan = mirrored.plan(["src/a"])
        assert plan.uploaded["o-t"] == {
            "key": "o-t",
            "label": "O: T (npu)",
            "command": "run t",
            "agents": {"queue": "npu"},
            "env": {"P": "1", "M": "1"},
            "parallelism": 2,
            "soft_fail": True,
            "if": "build.creator.verified",
            "depends_on": ["image2"],
        }
        assert plan.step("o-t")["mirror"] == "o"
        assert plan.step("o-t")["group"] == "Other"
        assert plan.uploaded["o-rare"]["commands"] == ["own"]
        assert [warning["rule"] for warning in plan.warnings] == ["unknown-mirror"]

    def test_selected_separately(self, mirrored):
        assert mirrored.plan(["npu/a"]).running == mirrored.plan(["D.o"]).running == {"o-t", "image2"}
        assert mirrored.plan(["B.o"]).running == {"o-t", "o-rare", "image2"}
        assert "bk-dynamic-offer-o-t" in mirrored.plan(["x"]).edges("o-t")
        assert mirrored.plan(["x"], "--only=o-rare").running == {"o-rare", "image2"}

    def test_table(self, mirrored):
        lines = mirrored.run("simulate", "--mirrors", "--diff=src/a.py").out.splitlines()
        assert [cell.strip() for cell in lines[2].split("|")[2:-1]] == [
            "O: T (npu)",
            "o",
            "npu",
            "no (soft fail)",
            "run",
        ]
        assert lines[-1] == "- npu: 2 mirrors, 0 gating"

    @pytest.mark.parametrize(("own", "wanted"), [({"device": "npu"}, ["suite#v1"]), ({}, None)])
    def test_plugins_come_only_from_a_step_with_a_preset(self, repo, own, wanted):
        written = step("a", plugins=["suite#v1"], mirror={"o": {"device": "npu"}}, **own)
        plan = repo.project([written], hardware=hardware(), mirrors={"o": None}).plan(["x"])
        assert plan.uploaded["o-a"].get("plugins") == wanted

    @pytest.mark.parametrize(
        ("steps", "mirrors"),
        [
            ([step(key, label="T", command="t", mirror={"o": {}}) for key in "ab"], {"o-a", "o-b"}),
            ([{"command": "t", "mirror": {"o": {"key": key}}} for key in "ab"], {"a", "b"}),
        ],
    )
    def test_mirrors_that_differ_only_in_their_keys_both_run(self, repo, steps, mirrors):
        lanes = {name: {"steps": [each], "when": "true"} for name, each in zip(("one", "two"), steps, strict=True)}
        repo.write({CONFIG: {"lanes": lanes, "hardware": hardware(), "mirrors": {"o": {"device": "npu"}}}})
        assert repo.plan(["x"]).running >= mirrors

    def test_a_mirror_needs_a_device(self, repo):
        assert "has no `device`" in repo.project([step("a", mirror={"o": None})], mirrors={"o": None}).refusal()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"hardware": {"presets": {"g": {"agent": {"queue": "g"}}}}}, 'did you mean "agents"'),
        ({"hardware": {"presets": {"g": {"optional": True}}}}, "move it to the steps"),
        ({"mirrors": {"m": {"runall": ["a/"]}}}, 'did you mean "run_all"'),
    ],
)
def test_mistakes_in_presets_and_mirror_defaults(repo, config, said):
    assert said in repo.project([], **config).refusal()
