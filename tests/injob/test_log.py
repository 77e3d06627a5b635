"""The file in which a job's processes say what was touched."""

import os

import pytest

from bk_dynamic.injob.masking import DEFAULT_PATTERNS, secret_variables
from bk_dynamic.injob.recording.digests import Secrets
from bk_dynamic.injob.recording.log import Log
from bk_dynamic.injob.recording.servers import ELSEWHERE, Sockets


@pytest.fixture
def path(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


def test_a_child_writes_at_once_and_holds_no_descriptor(path):
    descriptors = len(os.listdir("/dev/fd"))
    Log(str(path)).touch("dependent", "thing")
    assert "thing" in path.read_text()
    assert len(os.listdir("/dev/fd")) == descriptors


@pytest.mark.parametrize("write", [lambda _, data: len(data) - 1, lambda *_: os.close(-1)], ids=["short", "failed"])
def test_a_log_that_lost_a_line_is_removed(path, monkeypatch, write):
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write)
        log = Log(str(path))
    log.touch("dependent", "thing")
    assert not path.exists()


def test_every_value_that_the_agent_redacts_is_hidden():
    names = [*DEFAULT_PATTERNS.replace("*", "A").split(","), "OWN_1", "MY_PIN_CODE", "PLAIN"]
    env = {name: f"value-{number}-" for number, name in enumerate(names)} | {"BUILDKITE_REDACTED_VARS": "OWN_?,*PIN*E"}
    hidden = {name for name, value in env.items() if value not in Secrets(env).hide(f"a/{value}.json")}
    assert hidden >= secret_variables(env).keys() == set(names[:-1])
    assert Secrets({"PLAIN": "value-1-"}).hide("value-1-") == "value-1-"


def test_the_value_of_one_of_the_steps_own_secrets_is_hidden():
    env = {"BUILDKITE_SECRETS_CONFIG": '[{"key":"hub","environment_variable":"HUB"}]', "HUB": "value-1-"}
    assert "value-1-" not in Secrets(env).hide("a/value-1-.json")


@pytest.mark.parametrize("host", ["10.1.2.3", "172.17.0.2", "192.168.1.1", "100.64.0.1", "fd00::1", "database"])
def test_a_private_address_is_another_machines(host):
    assert Sockets().reached((host, 80)) == [ELSEWHERE]


@pytest.mark.parametrize("host", ["203.0.113.7", "172.32.0.1", "2001:db8::1"])
def test_a_public_address_is_no_dependency(host):
    assert Sockets().reached((host, 80)) == []
