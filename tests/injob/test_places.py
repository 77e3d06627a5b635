"""The repository's names for the paths that a test uses, whose reads count, and which programs do."""

import os
from types import SimpleNamespace

import pytest

from bk_dynamic.injob.recording import places
from bk_dynamic.injob.recording.places import Places
from bk_dynamic.injob.recording.programs import program_names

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
        (["/repo/pkg/coverage/rates.py", "/repo/test_a.py"], False),
        (["/repo/coverage/rates.py", "/repo/test_a.py"], False),
        (["/env/site-packages/coverage/files.py", "/repo/test_a.py"], True),
        ([places.__file__, "/repo/test_a.py"], True),
    ],
)
def test_a_read_counts_unless_the_nearest_caller_is_a_tool(callers, by_a_tool):
    frame = None
    for file in reversed(callers):
        name = file.rpartition("site-packages/")[2].removeprefix("/repo/").removesuffix(".py").replace("/", ".")
        frame = SimpleNamespace(f_code=SimpleNamespace(co_filename=file), f_globals={"__name__": name}, f_back=frame)
    assert (Places({"/repo": ""}, set()).asker(frame) is None) == by_a_tool


@pytest.mark.parametrize(
    ("command", "names"),
    [
        (["/usr/bin/file", "-b", "/usr/bin/python"], []),
        (["/env/site-packages/jit/bin/ptxas", "-v", "/tmp/a.ptx"], []),
        (["any-smi", "-L"], []),
        (["git", "--version"], []),
        (["/bin/sh", "-c", "nvcc --version 2>&1"], []),
        (["sh", "-c", "lscpu | grep 'Model name' | head -1"], []),
        (["cat", "/proc/cpuinfo"], []),
        (["sh", "-c", "lscpu | make"], ["sh"]),
        (["git", "status"], ["git"]),
        (["sh", "-c", "make all"], ["sh", "make"]),
        (["sh", "-c", "uname; make"], ["sh"]),
        (["sh", "-c", "TOKEN=abc make"], ["sh"]),
        (["file", "pkg/m.py"], ["file"]),
        (["/repo/tools/build", "--version"], ["build"]),
        (["my-pkg", "--version"], ["my-pkg"]),
    ],
)
def test_a_program_is_named_unless_it_is_harmless(command, names):
    assert program_names(command, Places({"/repo": ""}, {"my_pkg"})) == names
