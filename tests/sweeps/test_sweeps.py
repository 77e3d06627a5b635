from functools import partial

import pytest

from tests.support.jobs import run_job
from tests.support.repo import CONFIG, STEPS, step
from tests.support.sweeps import CATALOG, OLD, commit_change, key, points


@pytest.fixture
def change(repo):
    return partial(commit_change, repo)


def test_new_entries_select_and_are_united(change):
    plan = change([{"keys": ["a-*"], "kind": ["short"]}, {"keys": ["a-1"]}, {"keys": ["a-2"], "evals": True}]).plan(
        "HEAD^.."
    )
    assert points(plan) == [*(("a-1", n) for n in (4, 8, 16, 32, 48, 64, 2)), ("a-2", [8, 3])]
    last = plan.uploaded[plan.steps[-1]["key"]]
    assert (last["command"], last["agents"], last["label"]) == ("bench '8 3' 0", {"queue": "l4-1"}, "a-2 conc=8 3")
    assert plan.steps[0]["reason"]["text"] == "log.yml:4 names a-1 through a-*"


def test_an_empty_matrix_is_a_success(change):
    assert (
        change([{"keys": ["a-1"], "kind": ["long"]}]).plan("HEAD^..").uploads
        == change([]).plan(["other.py"]).uploads
        == []
    )


def test_modes_and_stable_keys(change):
    repo = change([{"keys": ["*"]}])
    every, lowest, careful = (
        repo.plan("HEAD^..", *options) for options in ((), ("--label=low",), ("--label=careful",))
    )
    assert points(lowest) == [("a-1", 2), ("a-2", [3]), ("a-2", 1)]
    assert lowest.running < every.running == careful.running
    canary = lowest.steps[0]["key"]
    assert all(careful.edges(key) == ({} if key == canary else {canary: False}) for key in careful.running)
    assert all(each["cancel_on_build_failing"] for each in careful.uploaded.values())
    assert repo.run("simulate", "--diff=HEAD^..", "--label=low", "--label=careful").status == 1


def test_doubt_fails_instead_of_running_everything(change):
    assert "needs a base" in change([{"keys": ["*"]}]).refusal(changed="log.yml\n")
    assert "scheduled build has no base" in change([]).run("simulate", "--event=schedule").err
    assert "too costly" in change([], when="build.creator.verified").refusal()


def test_the_default_branch_compares_with_the_parent(change, buildkite):
    repo = change([{"keys": ["a-2"]}])
    build = buildkite.new_build("HEAD")
    assert (repo.spawn("upload", env=buildkite.job(build)).status, len(build.steps)) == (0, 2)


@pytest.mark.parametrize(
    "command",
    ["printf %s {{v}}", "printf %s '{{v}}'", 'printf %s "{{v}}"', 'printf %s "$(printf %s {{v}})"', 'printf %s "$$V"'],
)
def test_a_value_stays_text(change, command):
    value = "a'b\" $HOME \\$X `id` $(id); {{gpu}} * \\"
    repo = change(
        [{"keys": ["a-2"]}],
        CATALOG | {"a-2": CATALOG["a-2"] | {"v": value}},
        sweep={"step": {"command": command, "env": {"V": "{{v}}"}}},
    )
    assert run_job(next(iter(repo.plan("HEAD^..").uploaded.values())), repo.path).stdout == value


@pytest.mark.parametrize(
    ("command", "said"), [("bash -c 'run {{conc}}'", "put it in `env`"), ("run {{absent}}", "{{absent|default}}")]
)
def test_placeholders_that_cannot_be_filled(change, command, said):
    assert (
        said in change([{"keys": ["a-2"]}], sweep={"step": {"command": command}}).run("simulate", "--diff=HEAD^..").err
    )


def pinned(*settings):
    return CATALOG | {"a-2": CATALOG["a-2"] | {"worker": {"settings": list(settings)}}}


ENTRY = "- keys: [a-2]\n"


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ({"log": OLD + "\n" + ENTRY}, None),
        ({"log": OLD.replace("old", "new") + ENTRY}, "changelog-edited"),
        ({"log": ENTRY + OLD}, "changelog-edited"),
        ({"log": OLD + "  pr-link: late\n"}, "changelog-edited"),
        ({"log": OLD + ENTRY.strip()}, "changelog-edited"),
        ({"log": OLD + "- keys: [a-?]\n"}, "unknown-key"),
        ({"log": OLD + "- keys: []\n"}, "bad-value"),
        ({"log": OLD + ENTRY + "  kind: [shrot]\n"}, "bad-value"),
        ({"log": OLD + ENTRY + "  kidn: [short]\n"}, "bad-field"),
        ({"log": OLD + ENTRY + "  append-only: true\n"}, "unsupported"),
        ({"catalog": CATALOG | {"b": CATALOG["a-1"]}}, "uncovered-key"),
        ({"catalog": CATALOG | {"a-1": CATALOG["a-2"]}}, "uncovered-key"),
        ({"catalog": {"a-2": CATALOG["a-1"]}}, None),
        ({"catalog": pinned("REPO=r", f"REF={'a' * 40}")}, None),
        ({"catalog": pinned("REPO=r")}, "bad-pin"),
        ({"catalog": pinned("REPO=r", "REF=main")}, "bad-pin"),
        ({"catalog": {"a-2": {"kinds": {"short": [{"rows": [{"list": [1], "from": 1, "to": 2}]}]}}}}, "bad-value"),
        ({"priority": {"rules": [{"by": "gpu", "prefixes": {"x-router": 1, "x": 1, "xy": 1}}]}}, None),
        ({"priority": {"rules": [{"by": "gpu", "prefixes": {"x": 1, "x-router": 1}}]}}, "hidden-prefix"),
    ],
)
def test_gates_hold_in_lint_and_before_upload(change, arguments, rule):
    repo = change([{"keys": ["a-2"]}], **arguments)
    assert {finding["rule"] for finding in repo.lint("--diff=HEAD^..")} == ({rule} if rule else set())
    result = repo.run("simulate", "--diff=HEAD^..")
    assert (result.status, f"[{rule}]" in result.err) == (int(bool(rule)), bool(rule))


def test_priority_for_any_step(repo):
    rules = [
        {"by": "event", "values": {"from": "adds.event"}},
        {"by": "lane", "values": {"merge": 0.5, "ready": 0.1}},
        {"by": "hardware", "prefixes": {"big": 0.005}},
        {"by": "label", "values": {"urgent": 3}},
        {"match": {"team": "core"}, "add": 1},
        {"labels": "later", "unless": "urgent", "total": -1},
    ]
    priority = {"policy": "p.yml", "base": {"from": "base"}, "scale": 100, "rules": rules}
    steps = [step("a", device="big-2", team="core"), step("own", priority=7), {"trigger": "x", "key": "t"}]
    repo.project(steps, priority=priority, extra_fields="team", hardware={"presets": {"big-2": {}}})
    repo.write({"p.yml": {"base": 1, "adds": {"event": {"push": 2}}}})
    for options, wanted in (
        ([], 211),
        (["--event=push"], 451),
        (["--label=later"], -100),
        (["--label=later", "--label=urgent"], 511),
    ):
        assert [each.get("priority") for each in repo.plan(["x"], *options).uploaded.values()] == [wanted, 7, None]
    assert (
        "priority 211 = (1 (base) + 0.1 (lane ready) + 0.005 (hardware big-2) + 1 (team core)) x 100"
        in repo.run("simulate", "--diff=a.py").out
    )
    assert 'no value at "base"' in repo.write({"p.yml": {"adds": 1}}).refusal()


def test_the_demos_sweep(demo):
    demo.commit(
        {
            "benchmarks/changelog.yml": (demo.path / "benchmarks/changelog.yml").read_text()
            + "- benchmarks: [resize-l4]\n"
        }
    )
    assert [each["fields"]["batch"] for each in demo.plan("HEAD^..", "--label=full-sweep").steps if each["fields"]] == [
        4,
        8,
        12,
    ]


def test_moving_the_catalog_and_the_changelog_runs_nothing(change):
    repo = change([{"keys": ["*"]}])
    repo.git("mv", "log.yml", "history.yml")
    repo.git("mv", "catalog.yml", "models.yml")
    repo.commit(
        {
            CONFIG: (repo.path / CONFIG)
            .read_text()
            .replace("catalog.yml", "models.yml")
            .replace("log.yml", "history.yml")
        }
    )
    assert repo.plan("HEAD^..").uploads == []


def test_lowest_spans_keys_and_fills_in_defaults_first(change):
    catalog = {
        "a": key({"list": [8], "worker": {"size": 2}, "share": 0.5}),
        "b": key({"from": 4, "to": 8, "tp": 1, "worker": {"size": 2, "pp": 1}, "share": 0.7}),
        "tie": key({"list": [4], "worker": {"size": 2}, "tp": None}),
        "shared": key({"list": [9], "offload": True, "share": 0.5}, {"list": [10], "offload": True, "share": "0.50"}),
        "more": key({"list": [11], "offload": True, "share": 0.7}),
    }
    sweep = {"defaults": {"tp": 1, "worker.pp": 1}, "compare": {"share": {"when": {"offload": True}, "as": "number"}}}
    plan = change([{"keys": ["a"]}, {"keys": ["*"]}], base=catalog, sweep=sweep).plan("HEAD^..", "--label=low")
    assert points(plan) == [("b", 4), ("shared", 9), ("more", 11)]
    assert "worker" not in plan.steps[1]["fields"]


def test_lowest_keeps_each_key_when_the_step_is_handed_the_key(change):
    repo = change([{"keys": ["*"]}], base={"a": key([1, 2]), "b": key([1])}, sweep={"step": {"command": "run {{key}}"}})
    assert points(repo.plan("HEAD^..", "--label=low")) == [("a", 1), ("b", 1)]


def test_values_stay_as_written(change):
    catalog = "3.10: {image: 3.10, id: 010, deep: {v: 1.0}, cards: 2, rates: [1e-2, 0.0010]}\n"
    template = {"command": "run {{key}} {{image}} {{id}} {{deep}} {{python}} {{conc}}", "parallelism": "{{cards}}"}
    sweep = {"rows": "", "axes": {"conc": {"list": "rates"}}, "defaults": {"python": "PYTHON"}, "step": template}
    hardware = {"presets": {"new": {"agents": {"queue": "new"}}}, "rules": [{"match": {"image": 3.10}, "use": "new"}]}
    repo = change([], base=catalog, log=OLD + "- keys: [3.10]\n", sweep=sweep, hardware=hardware)
    repo.write({CONFIG: (repo.path / CONFIG).read_text().replace("PYTHON", "3.20")})
    (job,) = repo.plan("HEAD^..", "--label=low").uploaded.values()
    assert job["command"] == """run 3.10 3.10 010 '{"v": "1.0"}' 3.20 0.0010"""
    assert (job["parallelism"], job["agents"]) == (2, {"queue": "new"})


@pytest.mark.parametrize(
    ("row", "config", "meant"),
    [
        ({"dp-atn": True}, {}, "dp-attn"),
        ({"dp_attn": True}, {}, "dp-attn"),
        ({"worker": {"sizes": 2}}, {}, "size"),
        ({"gpus": "l4"}, {}, "gpu"),
        ({"dp-atn": True, "dp-attn": True}, {}, None),
        ({"dp-atn": True}, {"extra_fields": "dp-atn"}, None),
        ({"comment": "x"}, {}, None),
    ],
)
def test_a_near_miss_of_a_field_is_reported(change, row, config, meant):
    sweep = {"defaults": {"tp": 1, "dp-attn": False, "worker.size": 1}}
    repo = change([{"keys": ["a"]}], base={"a": key({"list": [1], **row})}, sweep=sweep, **config)
    said = [f"{each['file']} {each['message']}" for each in repo.lint()]
    assert len(said) == bool(meant)
    assert all(text.startswith("catalog.yml") and f'did you mean "{meant}"' in text for text in said)
    assert ("unknown-field" in str(repo.plan("HEAD^..")["warnings"])) == bool(meant)


@pytest.mark.parametrize("options", [["--event=schedule"], ["--label=other"]], ids=["triggered", "untriggered"])
def test_a_catalog_key_runs_by_name_without_an_entry_or_a_base(change, options):
    repo = change([], lanes={}, base={"a.1": key([2, 4]), "b": key([1])})
    assert points(repo.plan(["log.yml"], "--only=a.1", *options)) == [("a.1", 2), ("a.1", 4)]
    assert 'did you mean "a.1"' in repo.run("simulate", "--diff=HEAD^..", "--only=a.11", *options).err


def test_a_step_comes_after_a_whole_lane(change, repo):
    repo.write({STEPS: [step("collect", ["log.yml"], after="sweep", allow_dependency_failure=True), step("unit")]})
    change([{"keys": ["a-2"]}], lanes={"ready": STEPS})
    plan = repo.plan("HEAD^..")
    assert plan.edges("collect").keys() == plan.running - {"collect", "unit"} != set()
    assert repo.plan("HEAD^..", "--label=other").edges("collect") == {}
    assert repo.lint() == []
    repo.write({STEPS: [step("collect", after="swep")]})
    assert 'did you mean "sweep"' in repo.run("simulate", "--diff=HEAD^..").err
    repo.write({STEPS: [step("collect", after="ready"), step("unit"), step("other", ["src/"])]})
    assert repo.plan("HEAD^..").edges("collect") == {"unit": False}


def test_a_catalog_that_cannot_be_read_is_the_only_mistake(change):
    found = change([{"keys": ["a-1"]}], "a-1:\n\tgpu: l4\n").lint("--diff=HEAD^..")
    assert [(each["file"], each["rule"]) for each in found] == [("catalog.yml", "bad-yaml")]
