"""Runs a command as a recording job would, and chooses tests as the planner would, with no build around them."""

import os
import shutil
import subprocess
import time
from typing import NamedTuple

from bk_dynamic.reuse_tests.choice import ReuseLimits, choose
from bk_dynamic.reuse_tests.logs import read_logs
from bk_dynamic.reuse_tests.records import TestRecord, write_record
from bk_dynamic.reuse_tests.repository_names import RepositoryNames
from bk_dynamic.reuse_tests.skip_list import Recorder, leave_list, orders, packages
from bk_dynamic.reuse_tests.sources import Changed, Code
from bk_dynamic.shards.journal import RECORDS
from bk_dynamic.shards.journal_reader import read_journal
from bk_dynamic.shards.pytest import prelude
from bk_dynamic.shards.pytest.split import Split


class Job(NamedTuple):
    status: int
    output: str
    logs: list
    runs: list

    @property
    def ran(self):
        return {test: result for run in self.runs for test, result in run.ran.items()}

    @property
    def failed(self):
        return {test for test, result in self.ran.items() if result.outcome in ("failed", "unfinished")}


def run_recording(folder, script, files, env, record=None, choice=None, timeout=None, recording=True):
    """A job that runs out of time has the status -9."""
    plan = {**Split(1, {}).ownership(), "step": "t", "name": "t", "container_paths": {}, "retry": "all"}
    plan |= {"variables": [], "literals": {}}
    if recording or choice:
        recorder = Recorder("", packages(files)) if recording else None
        plan["reuse"] = orders(leave_list(choice) if choice else [], record and record.python, False, recorder)
    shutil.rmtree(folder / RECORDS, ignore_errors=True)
    text = "\n".join([prelude.FROM_VARIABLE.replace("$$", "$"), script, prelude.FINISH])
    status, output = run_shell(folder, text, env | {prelude.VARIABLE: prelude.packed(plan, ["pytest"], 0)}, timeout)
    logs = [path.read_bytes() for path in (folder / RECORDS).glob("*.touches")]
    runs = [read_journal(path.read_bytes(), path.name) for path in (folder / RECORDS).glob("*.jsonl")]
    shutil.rmtree(folder / RECORDS)
    return Job(status, output, logs, runs)


def run_shell(folder, script, env, timeout=None):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words = ["bash", "-ec", script]
    with subprocess.Popen(words, cwd=folder, env=env, start_new_session=True, errors="replace", **streams) as shell:
        try:
            output = shell.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, 9)
            return -9, ""
    return shell.returncode, output


def recording_of(logs, files):
    return read_logs(logs, RepositoryNames(files, files.get), "", int(time.time()))


def record_of(job, files):
    return TestRecord(write_record(recording_of(job.logs, files)))


def choice_between(record, old, new, watched=lambda path: True, **limits):
    """`old` and `new` give each file's bytes."""
    paths = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    changed = Changed(Code(new, new.get), paths, new.keys() - old.keys(), old.get)
    return choose(record, changed, ReuseLimits(list(filter(watched, paths)), **limits))
