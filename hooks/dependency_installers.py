"""Installs pinned wheels into a plain folder, with whichever of uv and pip this machine has.

No virtualenv is made. Debian and Ubuntu ship Python without the part that puts pip in one, and that part is slow. An
externally managed Python does not object to a folder either.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bk_dynamic.model.findings import UserError

_PINNED = ("--quiet", "--require-hashes", "--only-binary", ":all:", "--no-deps")
# Python compiles the few modules that a build imports. A machine's own pip.conf may ask for --user.
_PIP_INSTALL = ("install", "--no-compile", "--no-user", "--disable-pip-version-check", "--no-input")
_PIP_SETTINGS = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}


class NotInstalledError(UserError, ImportError):
    """Code that can do without a package catches ImportError. Anywhere else, this ends the command with its message."""


def install(pins: Path, scratch: Path, seconds: float) -> Path:
    """Install the packages, and return the folder within `scratch` that holds them."""
    ends, fix = time.monotonic() + seconds, "install pip or uv"
    env = {name: value for name, value in os.environ.items() if name != "PIP_PREFIX"} | _PIP_SETTINGS
    for attempt, installer in enumerate(_installers(scratch)):
        target = scratch / f"packages-{attempt}"
        command = [*installer, *_PINNED, "--target", str(target), "-r", str(pins)]
        try:
            # Not in the checkout, whose uv.toml or pyproject.toml would otherwise be obeyed.
            done = subprocess.run(
                command, cwd=scratch, env=env, input=b"", capture_output=True, timeout=ends - time.monotonic()
            )
        except subprocess.TimeoutExpired:
            fix = f"the package index gave no answer in {seconds:g} s, so check the way to it"
            break
        if done.returncode == 0 and target.is_dir():
            return target
        print((done.stdout + done.stderr).decode(errors="replace")[-4000:].strip(), file=sys.stderr)
        fix = "check the way to the package index"
    raise NotInstalledError(f"its dependencies could not be installed; {fix}, or put bk-dynamic on the agent's PATH")


def _installers(scratch: Path) -> Iterator[list[str]]:
    """Give the commands to try: uv, which is faster, and then pip, since uv does not read a pip.conf's index."""
    if uv := shutil.which("uv"):
        yield [uv, "pip", "install", "--no-cache", "--python", sys.executable]  # Its cache needs a writable HOME.
    if pip := _pip(scratch):
        yield [*pip, *_PIP_INSTALL]


def _pip(scratch: Path) -> list[str] | None:
    python = [sys.executable, "-I"]
    if subprocess.run([*python, "-c", "import pip"], cwd=scratch, input=b"", capture_output=True).returncode == 0:
        return [*python, "-m", "pip"]
    if wheel := _bundled_pip():
        return [*python, f"{wheel}/pip"]  # pip runs from within its own wheel.
    if other := shutil.which("pip3") or shutil.which("pip"):
        return [other, "--python", sys.executable]
    return None


def _bundled_pip() -> Path | None:
    """Find the wheel that `venv` would install. Distributions keep it outside the standard library."""
    import sysconfig

    folders = (sysconfig.get_config_var("WHEEL_PKG_DIR"), Path(os.__file__).parent / "ensurepip" / "_bundled")
    return next((wheel for folder in folders if folder for wheel in Path(folder).glob("pip-*.whl")), None)
