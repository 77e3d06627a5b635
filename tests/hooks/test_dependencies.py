"""How the launcher installs. Most tests install one tiny wheel from a folder, with the real pip and uv."""

import ast
import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import tomli

from tests.support.repo import ROOT

PYTHON = os.path.realpath(sys.executable)
UV = shutil.which("uv")


class Machine:
    """A copy of the hook's folder in which the group that holds `obstore` is our tiny wheel."""

    def __init__(self, folder):
        self.folder, self.cache, self.python = folder, folder / "cache", sys.executable
        shutil.copytree(ROOT / "hooks", folder / "hooks")
        wheel = folder / "obstore-1-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("obstore/__init__.py", "from obstore.part import NAME")
            archive.writestr("obstore/part.py", "NAME = 'tiny'")
            archive.writestr("obstore-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: obstore\nVersion: 1\n")
            archive.writestr(
                "obstore-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr("obstore-1.dist-info/RECORD", "")
        self.pin(hashlib.sha256(wheel.read_bytes()).hexdigest())
        self.env = {"PATH": str(folder / "bin"), "HOME": "/dev/null/home", "BK_DYNAMIC_CACHE": str(self.cache)}

    def pin(self, digest):
        pins = f"--no-index\n--find-links {self.folder}\nobstore==1 --hash=sha256:{digest}\n"
        (self.folder / "hooks/requirements-bucket.txt").write_text(pins)

    def without_pip(self):
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", self.folder / "bare"], check=True)
        self.python = self.folder / "bare/bin/python"

    def start(self, before=""):
        script = (
            f"import sys; sys.path += [{str(self.folder / 'hooks')!r}, {str(ROOT)!r}]\n"
            f"import dependency_groups, dependency_installers\n{before}\n"
            "sys.meta_path.append(dependency_groups.InstallOnImport())\n"
            "import obstore; print(obstore.NAME)"
        )
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        command = [self.python, "-I", "-S", "-c", script]
        return subprocess.Popen(command, env=self.env, text=True, start_new_session=True, **pipes)

    def run(self, before=""):
        return self.start(before).communicate()


@pytest.fixture
def machine(tmp_path, program):
    return Machine(tmp_path)


NO_BUNDLED_PIP = "dependency_installers._bundled_pip = lambda: None"
# Stands in for an installer where a test is about the cache.
QUICK_UV = f"""while [ "$1" != --target ]; do shift; done; exec "{PYTHON}" -I -m zipfile -e ../../obstore-*.whl "$2" """


def test_pip_alone_is_enough_whatever_it_is_told_about_users_and_virtualenvs(machine):
    machine.env |= {"PIP_USER": "1", "PIP_REQUIRE_VIRTUALENV": "1", "PIP_PREFIX": "/dev/null/prefix"}
    out, err = machine.run(NO_BUNDLED_PIP)
    assert out == "tiny\n", err


def test_a_python_with_venv_but_no_pip_uses_the_bundled_wheel(machine):
    pytest.importorskip("ensurepip")
    machine.without_pip()
    out, err = machine.run()
    assert out == "tiny\n", err


def test_the_pip_of_another_python_will_do_and_none_at_all_is_said(machine, program):
    machine.without_pip()
    assert "install pip or uv" in machine.run(NO_BUNDLED_PIP)[1]
    program("pip3", f'exec "{sys.executable}" -m pip "$@"')
    out, err = machine.run(NO_BUNDLED_PIP)
    assert out == "tiny\n", err


@pytest.mark.skipif(not UV, reason="uv is not on PATH")
def test_uv_alone_is_enough_when_home_cannot_be_written(machine):
    machine.without_pip()
    (machine.folder / "bin/uv").symlink_to(UV)
    machine.env["TMPDIR"] = str(machine.folder)
    del machine.env["BK_DYNAMIC_CACHE"]
    out, err = machine.run(NO_BUNDLED_PIP)
    assert (out, f"{machine.folder}/bk-dynamic-{os.getuid()}/bucket-" in err) == ("tiny\n", True), err


def test_a_wheel_with_another_hash_is_refused_by_every_installer_and_nothing_is_kept(program, machine):
    program("uv", "echo no way out >&2; exit 2")
    machine.pin("0" * 64)
    out, err = machine.run()
    assert (out, list(machine.cache.iterdir())) == ("", [])
    assert re.search("no way out.*DO NOT MATCH THE HASHES.*could not be installed", err, re.DOTALL), err


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: shutil.rmtree(folder / "obstore"),
        lambda folder: (folder / "obstore/part.py").unlink(),
        lambda folder: (folder / "obstore/part.py").write_text(""),
        lambda folder: (folder / "contents.json").write_text("{"),
    ],
)
def test_a_damaged_folder_is_installed_again_and_a_whole_one_is_not(program, machine, damage):
    program("uv", QUICK_UV)
    machine.run()
    assert machine.run() == ("tiny\n", "")
    damage(next(machine.cache.iterdir()))
    out, err = machine.run()
    assert (out, "installing" in err, len(list(machine.cache.iterdir()))) == ("tiny\n", True, 1)


def test_the_cache_survives_a_killed_job_and_two_at_once_install_once(program, machine):
    program("uv", f": > started; exec {shutil.which('sleep')} 60")
    killed = machine.start()
    while not list(machine.cache.glob("building-*/started")) and killed.poll() is None:
        time.sleep(0.01)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    program("uv", f"{shutil.which('sleep')} 0.3; {QUICK_UV}")
    outs, errs = zip(*(process.communicate() for process in [machine.start(), machine.start()]), strict=True)
    assert (outs, "".join(errs).count("installing its")) == (("tiny\n", "tiny\n"), 1)


def test_a_job_says_that_it_waits_for_the_lock_and_at_its_deadline_installs_without_it(program, machine):
    program("uv", QUICK_UV)
    machine.cache.mkdir()
    held = os.open(machine.cache, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX)
        out, err = machine.run("dependency_groups.LOCK_SECONDS = 0.2")
    finally:
        os.close(held)
    assert out == "tiny\n"
    assert re.search("waiting up to 0.2 s for another job.*goes on without it.*installing its", err, re.DOTALL), err


def pinned(path):
    return set(re.findall(r"^([\w-]+==\S+)", path.read_text(), re.MULTILINE))


def test_the_groups_hold_every_dependency_at_the_version_that_is_tested():
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = {re.match(r"[\w.-]+", each)[0] for each in project["dependencies"] + extras["bucket"] + extras["grpc"]}
    in_groups = set().union(*map(pinned, ROOT.glob("hooks/requirements*.txt")))
    assert {name.replace(".", "-") for name in wanted} <= {pin.partition("==")[0] for pin in in_groups}
    assert in_groups <= pinned(ROOT / ".ci/requirements.txt")


def test_every_package_that_the_source_imports_belongs_to_a_group(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "hooks")
    from dependency_groups import GROUP_OF_MODULE, pins_of

    nodes = [node for path in Path(ROOT, "bk_dynamic").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    packages = {name.partition(".")[0] for name in names if not name.startswith("bk_dynamic")}
    in_the_users_job = {"pytest", "_pytest", "pluggy", "xdist"}
    assert packages - sys.stdlib_module_names - {"tomllib"} - in_the_users_job <= set(GROUP_OF_MODULE)
    assert set(map(pins_of, GROUP_OF_MODULE.values())) == set(ROOT.glob("hooks/requirements*.txt"))
