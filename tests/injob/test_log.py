"""The file in which a job's processes say what was touched."""

import os

import pytest

from bk_dynamic.injob.recording.log import Log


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
