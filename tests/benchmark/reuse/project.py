"""A scratch clone of the project that is measured."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from bk_dynamic.reuse_tests.records import TestRecord, write_record
from tests.support.recording import recording_of, run_recording, run_shell

SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")


class Project:
    def __init__(self, path, scratch, python, source, arguments, env=(), keep=None):
        """`keep` is a folder for the jobs' logs, so that changed rules can be measured without running any test."""
        self.keep = keep
        self.folder, self.source, self.scratch = scratch / "checkout", source, scratch
        subprocess.run(["git", "clone", "-q", path, self.folder], check=True)
        above = self.folder / source if source == "src" else (self.folder / source).parent
        self.env = {"PATH": f"{Path(python).parent}:/usr/bin:/bin", "PYTHONPATH": str(above), "LANG": "C.UTF-8"}
        self.env |= {"HOME": str(scratch), "TMPDIR": str(scratch), "TESTMON_DATAFILE": str(scratch / "testmon")}
        self.env |= dict(each.split("=", 1) for each in env)
        self.pytest = shlex.join([python, "-m", "pytest", "-q", "--tb=no", *arguments])
        self._clock = 1_700_000_000

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def files(self):
        names = self.git("ls-files", "-z").split("\0")
        return {name: (self.folder / name).read_bytes() for name in names if (self.folder / name).is_file()}

    def watches(self, path):
        return path.startswith((f"{self.source}/", "tests/")) or path in SETTINGS

    def write(self, path, data):
        """With a time of its own, since Python takes a file of the same size and second for the same file."""
        (self.folder / path).write_bytes(data)
        self._clock += 10
        os.utime(self.folder / path, (self._clock, self._clock))

    def run(self, files, record=None, choice=None, first_failure=False, **options):
        """Options go in a variable, since the command's text is part of each test's name."""
        env = self.env | {"PYTEST_ADDOPTS": "-p no:pytest-testmon" + " -x" * first_failure}
        return run_recording(self.folder, self.pytest, files, env, record, choice, **options)

    def record(self, files):
        """Record the commit that is checked out, as a build of the default branch does."""
        kept = (self.keep or self.scratch) / f"{self.git('rev-parse', 'HEAD').strip()}.touches"
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            kept.write_bytes(self.run(files).logs[0])
        return TestRecord(write_record(recording_of([kept.read_bytes()], files)))

    def testmon(self, *options, timeout=None):
        """Its status, and the tests that it ran. Without `forceselect`, a `-m` in the settings makes it run all."""
        script = f"{self.pytest} -rA --testmon-forceselect {' '.join(options)}"
        status, output = run_shell(self.folder, script, self.env | {"PYTHONHASHSEED": "0"}, timeout)
        return status, set(re.findall(r"(?m)^(?:PASSED|FAILED|ERROR) (.*?)(?: - .*)?$", output))
