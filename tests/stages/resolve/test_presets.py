"""What a preset brings to a step: its own values, its commands and its prerequisites."""

import pytest

from tests.support.jobs import run_job
from tests.support.repo import step

BOX = {"device": "box"}


def uploaded(repo, steps, presets, rules=(), **config):
    repo.project(steps, hardware={"presets": presets, "rules": list(rules)}, extra_fields="suite", **config)
    return repo.plan(["x"]).uploaded


def test_steps_that_share_a_preset_each_fill_it_with_their_own_values(repo):
    steps = [step("a", suite="not slow", **BOX), step("b", suite="$$SLOW", **BOX), step("c", **BOX)]
    found = uploaded(repo, steps, {"box": {"env": {"SUITE": "{{suite|1.10}}"}}})
    assert [each["env"]["SUITE"] for each in found.values()] == ["not slow", "$$SLOW", "1.10"]


def test_steps_that_share_a_rule_each_get_the_preset_that_they_name(repo):
    presets = {name: {"env": {"SUITE": name, "ON": "{{device}}"}} for name in ("unit", "slow")}
    steps = [step("a", suite="unit"), step("b", suite="slow")]
    found = uploaded(repo, steps, presets, [{"use": "{{suite}}"}])
    assert [each["env"] for each in found.values()] == [{"SUITE": name, "ON": name} for name in ("unit", "slow")]


@pytest.mark.parametrize(
    ("fields", "rules"),
    [
        ({"suite": "gpv"}, [{"use": "{{suite}}"}]),
        ({"device": "gpv"}, [{"match": {"device": "old"}, "use": "gpu"}, {"use": "cpu"}]),
    ],
)
def test_a_misspelt_preset_never_sends_a_step_to_other_hardware(repo, fields, rules):
    hardware = {"presets": {"gpu": {}, "cpu": {}}, "rules": rules}
    assert (
        'did you mean "gpu"' in repo.project([step("a", **fields)], hardware=hardware, extra_fields="suite").refusal()
    )


@pytest.mark.parametrize("field", ["command", "commands"])
def test_a_presets_commands_go_before_the_steps(repo, field):
    found = uploaded(repo, [step("a", **BOX)], {"box": {"setup": "first", field: "second"}})
    assert found["a"] == {"key": "a", "command": ["first", "second", "run a"]}


def test_a_wrapper_that_a_later_preset_removes_leaves_the_commands(repo):
    presets = {"far": {"env": {"RUN": "{{commands}}"}}, "near": {"env": {"RUN": "no"}}}
    found = uploaded(repo, [step("a")], presets, [{"use": ["far", "near"]}])
    assert found["a"] == {"key": "a", "command": "run a", "env": {"RUN": "no"}}


def test_a_wrapper_runs_the_commands_once_among_its_own(repo):
    presets = {"box": {"commands": ["echo before", "{{commands}}", "echo after"]}}
    found = uploaded(repo, [step("a", command="echo tests", **BOX)], presets)
    assert run_job(found["a"], repo.path).stdout.split() == ["before", "tests", "after"]


def test_a_step_whose_plugin_does_the_work_gets_no_command(repo):
    plugins = [{"suite#v1": {"run": "all"}}]
    steps = [{"key": "a", "plugins": plugins, **BOX}, {"key": "b", "plugins": plugins, "device": "far"}]
    presets = {"box": {"setup": "prepare"}, "far": {"env": {"RUN": "{{commands}}"}, "working_dir": "tests"}}
    found = uploaded(repo, steps, presets, step_rules=[{"before_commands": "first"}])
    assert found == {"a": {"key": "a", "plugins": plugins}, "b": {"key": "b", "plugins": plugins, "env": {"RUN": ""}}}


def test_a_plugin_that_the_step_and_its_preset_name_runs_once(repo):
    own = [{"docker#v5": {"image": "own"}}]
    found = uploaded(repo, [step("a", plugins=own, **BOX)], {"box": {"plugins": [{"docker#v5": {"image": "usual"}}]}})
    assert found["a"]["plugins"] == own


@pytest.mark.parametrize("config", [{}, {"step_rules": [{"max_timeout": 5}]}])
def test_the_setup_and_prerequisites_of_presets_add_up(repo, config):
    presets = {
        "one": {"setup": ["both", "first"], "depends_on": "image", "env": {"ALL": "1"}},
        "two": {"setup": ["both", "second"], "depends_on": "data"},
        "three": {"depends_on": None, "env": None},
    }
    steps = [step("image", []), step("data", []), step("a")]
    found = uploaded(repo, steps, presets, [{"match": {"key": "a"}, "use": list(presets)}], **config)
    assert found.keys() == {"image", "data", "a"}
    assert found["a"]["command"] == ["both", "first", "second", "run a"]
    assert found["a"]["env"] == {"ALL": "1"}


@pytest.mark.parametrize(
    ("setup", "value", "printed"),
    [
        ("printf '<%s>' {{suite}} tests", "", "<><tests>"),
        ("printf '<%s>' \"$$(echo in) {{suite}}\"", "a  b", "<in a  b>"),
        ("printf '<%s>' \"it's {{suite}}\"", 'a "b"', '<it\'s a "b">'),
        ("printf '<%s>' '$$(' {{suite}}", "a  b", "<$(><a  b>"),
        ("# a lone `\nprintf '<%s>' {{suite}}", "a  b", "<a  b>"),
        ("case a in a) printf '<%s>' {{suite}};; esac", "a  b", "<a  b>"),
    ],
)
def test_a_value_in_a_command_stays_one_argument(repo, setup, value, printed):
    found = uploaded(repo, [step("a", command="true", suite=value, **BOX)], {"box": {"setup": setup}})
    assert run_job(found["a"], repo.path).stdout == printed


@pytest.mark.parametrize("setup", ["ssh far run {{suite}}", "echo `run {{suite}}`", 'sh -c "run $$(echo {{suite}})"'])
def test_a_value_that_the_shell_would_take_apart_is_refused(repo, setup):
    hardware = {"presets": {"box": {"setup": setup}}}
    repo.project([step("a", suite="a; exit", **BOX)], hardware=hardware, extra_fields="suite")
    assert "cannot be kept as text" in repo.refusal()


def test_without_an_earlier_version_an_edit_to_a_file_of_presets_runs_its_steps(repo):
    repo.write({"presets.yml": {"mirror_hardwares": {"box": {"agents": {"queue": "q"}}}}})
    repo.project([step("a", ["a/"], **BOX), step("b", ["b/"])], hardware={"presets": ["presets.yml"]})
    assert repo.plan(["presets.yml"]).running == {"a"}
