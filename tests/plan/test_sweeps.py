import pytest
import yaml

from tests.support.jobs import run_job
from tests.support.repo import CONFIG, step

CATALOG = {
    "a-1": {
        "gpu": "l4",
        "multi": False,
        "kinds": {"short": [{"n": 1, "rows": [{"from": 4, "to": 48}, {"tp": 1, "list": [64, 2]}]}]},
    },
    "a-2": {
        "gpu": "l4",
        "multi": True,
        "kinds": {"short": [{"rows": [{"list": [8, 3]}]}], "long": [{"rows": [{"list": [1]}]}]},
    },
}
OLD = "- keys: [retired]\n  description: old\n"
SWEEP = {
    "catalog": "catalog.yml",
    "rows": "kinds.{kind}[].rows[]",
    "changelog": {"file": "log.yml", "keys": "keys", "filters": "kind", "skip_if": "evals"},
    "defaults": {"tp": 1},
    "axes": {
        "conc": {
            "list": "list",
            "range": {"from": "from", "to": "to"},
            "one_job_when": {"multi": True, "kind": "short"},
        }
    },
    "canary": {"multi": False},
    "pins": [{"fields": ["REPO", "REF"], "commit": "REF"}],
    "step": {"command": "bench {{conc}} {{n|0}}", "device": "{{gpu}}"},
}
WHEN = [
    {"if": 'build.pull_request.labels includes "low"', "points": "lowest"},
    {"if": 'build.pull_request.labels includes "careful"', "canary": True, "fail_fast": True},
    {"if": "build.pull_request.id == null || !(build.pull_request.labels includes /./)"},
]


@pytest.fixture
def change(repo):
    def make(entries, catalog=CATALOG, log=None, sweep=None, when=WHEN, **config):
        lane = {"sweep": SWEEP | (sweep or {}), "when": when, "exclusive": True}
        config = {
            "lanes": {"sweep": lane},
            "hardware": {"presets": {"l4": {"agents": {"queue": "{{gpu}}-{{tp}}"}}}},
        } | config
        repo.commit({CONFIG: config, "catalog.yml": CATALOG, "log.yml": OLD})
        repo.commit({"catalog.yml": catalog, "log.yml": log or OLD + yaml.safe_dump(entries) * bool(entries)})
        return repo

    return make


def points(plan):
    return [(each["fields"]["key"], each["fields"]["conc"]) for each in plan.steps]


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
        ({"log": OLD + "  evals: true\n"}, "changelog-edited"),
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
