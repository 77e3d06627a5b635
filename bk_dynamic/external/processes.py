"""Runs a program with a deadline."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bk_dynamic.model.findings import UserError


class ProcessError(UserError):
    """The program could not start, hung, was killed or failed."""


class Finished(NamedTuple):
    status: int
    output: bytes
    errors: str


def deadline(variable: str, default: float, env: Mapping[str, str]) -> float:
    """Seconds, from a variable if it is set."""
    try:
        seconds = float(env.get(variable) or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds < 10**6:
        raise UserError(f'{variable} is "{env[variable]}"; expected a number of seconds')
    return seconds


def run(
    words: Sequence[str], cwd: str, env: Mapping[str, str], seconds: float, stdin: bytes = b"", name: str = ""
) -> Finished:
    name, pipe = name or words[0], subprocess.PIPE
    try:
        # In a group of its own, so that a hung helper (ssh, for git) ends with it.
        process = subprocess.Popen(
            words, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise ProcessError(f"{words[0]} cannot be started ({error}); put it on PATH") from None
    with process:
        try:
            output, errors = process.communicate(stdin, seconds)
        except BaseException as error:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            if isinstance(error, subprocess.TimeoutExpired):
                raise ProcessError(f"{name} gave no answer in {seconds:g} s") from None
            raise
    if process.returncode < 0:
        raise ProcessError(f"{name} was killed by signal {-process.returncode}")
    return Finished(process.returncode, output, errors.decode(errors="replace").strip())
