"""The repository's names for the paths that a test uses, and whose reads count."""

import os
from types import SimpleNamespace

import pytest

from bk_dynamic.injob.recording import places
from bk_dynamic.injob.recording.places import Places, asked_by_a_tool

STANDARD = os.path.dirname(os.__file__)


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("data/a.txt", ["data/a.txt"]),
        ("./data/deep/..//a.txt", ["data/a.txt"]),
        (".", ["."]),
        ("data/near", ["data/a.txt", "data/near"]),
        ("data/far", ["data/a.txt", "data/far"]),
        ("short/../a.txt", ["data/a.txt", "a.txt"]),
        ("../mounted/a.txt", ["lib/a.txt"]),
        ("../repository/a.txt", []),
        ("../elsewhere/pkg/a.txt", ["~/pkg/a.txt"]),
        (".venv/site-packages/pkg/a.py", ["~/pkg/a.py"]),
        (".venv/site-packages/other/a.py", []),
    ],
)
def test_a_path_is_named_for_what_it_leads_to_and_for_its_link(tmp_path, monkeypatch, path, names):
    root = tmp_path.resolve() / "repo"
    (root / "data/deep").mkdir(parents=True)
    (root / "data/near").symlink_to("a.txt")
    (root / "data/far").symlink_to(root / "data/a.txt")
    (root / "short").symlink_to("data/deep")
    monkeypatch.chdir(root)
    assert Places({str(root): "", str(root.with_name("mounted")): "lib"}, {"pkg"}).names(path) == names


def test_a_link_that_leads_to_itself_is_still_named(tmp_path):
    loop = tmp_path.resolve() / "loop"
    loop.symlink_to("loop")
    assert "loop" in Places({str(loop.parent): ""}, set()).names(str(loop))


@pytest.mark.parametrize(
    ("callers", "by_a_tool"),
    [
        ([f"{STANDARD}/pathlib.py", "/repo/test_a.py", "/env/site-packages/_pytest/python.py"], False),
        ([f"{STANDARD}/site-packages/yaml/reader.py", f"{STANDARD}/warnings.py"], False),
        ([f"{STANDARD}/pathlib.py", f"{STANDARD}/threading.py"], False),
        ([f"{STANDARD}/pathlib.py", "/env/site-packages/_pytest/python.py"], True),
        ([f"{STANDARD}/linecache.py", f"{STANDARD}/warnings.py", "/repo/test_a.py"], True),
        ([f"{STANDARD}/importlib/metadata/__init__.py", "/repo/test_a.py"], True),
        ([places.__file__, "/repo/test_a.py"], True),
    ],
)
def test_a_read_counts_unless_the_nearest_caller_is_a_tool(callers, by_a_tool):
    frame = None
    for file in reversed(callers):
        frame = SimpleNamespace(f_code=SimpleNamespace(co_filename=file), f_back=frame)
    assert asked_by_a_tool(frame) == by_a_tool
