"""Runs this copy of bk-dynamic, building a cached virtualenv of its pinned dependencies first if there is none.

The virtualenv is built under a temporary name and renamed when it is whole. So two jobs can build at once, and one
that is killed leaves nothing that a later job would use.
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

PLUGIN = Path(__file__).resolve().parent.parent
RUN = "import sys; sys.path.append(sys.argv.pop(1)); from bk_dynamic.cli.main import main; main()"
A_DAY = 24 * 3600


def requirements() -> Path:
    """gRPC is large, so it is installed only for a collector that may want it."""
    settings = " ".join(value for name, value in os.environ.items() if name.startswith("OTEL_EXPORTER_OTLP_"))
    return (
        PLUGIN
        / "hooks"
        / ("requirements-grpc.txt" if "grpc" in settings or ":4317" in settings else "requirements.txt")
    )


def cache_folder() -> Path:
    if given := os.environ.get("BK_DYNAMIC_CACHE"):
        Path(given).mkdir(parents=True, exist_ok=True)
        return Path(given).resolve()
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "bk-dynamic")
    for folder in (usual, Path(tempfile.gettempdir(), f"bk-dynamic-{os.getuid()}")):
        # Within the checkout a pull request could bring its own, and in /tmp another user could.
        if folder.resolve().is_relative_to(Path.cwd()) and Path(".git").exists():
            continue
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder.resolve()
    sys.exit("bk-dynamic: there is no folder to keep its dependencies in; set BK_DYNAMIC_CACHE to a writable one")


def build(folder: Path, pins: Path) -> None:
    python = str(folder / "bin" / "python")
    pinned = ["--quiet", "--require-hashes", "--only-binary", ":all:", "--no-deps", "-r", str(pins)]
    bare = [sys.executable, "-I", "-m", "venv", "--without-pip", str(folder)]
    if uv := shutil.which("uv"):
        commands = [bare, [uv, "pip", "install", "--compile-bytecode", "--python", python, *pinned]]
    else:
        commands = [bare, [python, "-I", "-m", "ensurepip"], [python, "-I", "-m", "pip", "install", *pinned]]
    for command in commands:
        # Not in the checkout, whose uv.toml or pyproject.toml would otherwise be obeyed.
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            print(done.stdout[-2000:], done.stderr[-2000:], sep="", file=sys.stderr)
            fix = (
                "install uv or Python's venv package"
                if "ensurepip" in command
                else "check the way to the package index"
            )
            sys.exit(
                f"bk-dynamic: its dependencies could not be installed; {fix}, or put bk-dynamic on the agent's PATH"
            )


def environment() -> Path:
    pins, cache = requirements(), cache_folder()
    identity = f"{sys.version} {os.path.realpath(sys.executable)} {sysconfig.get_platform()}".encode()
    final = cache / hashlib.sha256(identity + pins.read_bytes()).hexdigest()[:20]
    if not (final / "bin" / "python").exists():
        print(f"bk-dynamic: installing its dependencies in {final}", file=sys.stderr)
        for leftover in cache.glob("building-*"):
            with contextlib.suppress(OSError):
                if time.time() - leftover.stat().st_mtime > A_DAY:
                    shutil.rmtree(leftover)
        folder = Path(tempfile.mkdtemp(prefix="building-", dir=cache))
        try:
            build(folder, pins)
            if final.exists() and not (final / "bin" / "python").exists():  # Damaged, as by a cleaner of old files.
                shutil.rmtree(final, ignore_errors=True)
            folder.rename(final)
        except OSError:
            if not (final / "bin" / "python").exists():  # Otherwise another job was faster.
                raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    return final


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("bk-dynamic needs Python 3.10 or newer")
    try:
        interpreter = str(environment() / "bin" / "python")
    except OSError as error:
        sys.exit(f"bk-dynamic: its dependencies could not be installed: {error}")
    os.execv(interpreter, [interpreter, "-I", "-c", RUN, str(PLUGIN), *sys.argv[1:]])
