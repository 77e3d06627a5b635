"""hooks/launch.py is the same program as `bk-dynamic`, though it sees nothing but its pinned packages."""

import shutil
import sys

import click
import pytest

from bk_dynamic.cli.main import cli
from tests.support.repo import ROOT, Repo

pytestmark = pytest.mark.installs
LAUNCHER = [sys.executable, ROOT / "hooks/launch.py"]
# What gets a command to do its work on the demo. One that is not listed here is run without arguments.
ARGUMENTS = {
    "simulate": "--diff Dockerfile --format html",
    "replay": "main --format html",
    "init": "--vendor",
    "shard": "--timings .buildkite/timings.json --count 2",
    "timings import": "report.xml -o ../timings.json",
    "timings show": ".buildkite/timings.json",
    "reuse report": "--store .. --pipeline acme/ci",
}


def commands(group=cli, above=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands(command, (*above, name)) if isinstance(command, click.Group) else [" ".join((*above, name))]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return {"BK_DYNAMIC_CACHE": str(tmp_path_factory.mktemp("cache"))}


@pytest.mark.parametrize("command", list(commands()))
def test_each_command_does_what_it_does_when_installed(demo, env, command):
    words = f"{command} {ARGUMENTS.get(command, '')}".split()
    twin = Repo(shutil.copytree(demo.path, demo.path.with_name("twin")), new=False)
    launched, installed = demo.spawn(*words, command=LAUNCHER, env=env), twin.spawn(*words)
    assert "Traceback" not in launched.err
    assert (launched.status, launched.out) == (installed.status, installed.out), launched.err
    if command in ARGUMENTS:
        assert launched.status == 0, launched.err


def test_every_module_can_be_imported(demo, env):
    """That reaches the features that a command imports only when it is asked for them."""
    script = f"""
import importlib, pkgutil, sys
sys.path += [{str(ROOT / "hooks")!r}, {str(ROOT)!r}]
import bk_dynamic, dependency_groups
sys.meta_path.append(dependency_groups.InstallOnImport())
for module in pkgutil.walk_packages(bk_dynamic.__path__, "bk_dynamic."):
    if not module.name.startswith(("bk_dynamic.injob.", "bk_dynamic.__main__", "bk_dynamic.shards.pytest_plugin")):
        importlib.import_module(module.name)
"""
    result = demo.spawn("-I", "-S", "-c", script, command=[sys.executable], env=env)
    assert result.status == 0, result.err
