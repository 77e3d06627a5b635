"""Whole-process CPU time and memory, against a baseline that is measured in the same run."""

import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

from tests.support.repo import Repo

# Memory is read by a small process in between, since a child starts out with its parent's peak.
_MEASURE = """
import os, subprocess, sys, time
began = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(status, usage.ru_utime + usage.ru_stime, time.monotonic() - began, memory)
"""


class Run(NamedTuple):
    repo: Repo
    command: list
    stdin: str = ""
    env: dict | None = None
    largest_object: Callable[[], float] = float  # In MiB, of those in its store once it has run.


class Usage(NamedTuple):
    seconds: float  # Of CPU, with that of every process that it waited for.
    waited: float  # By the clock.
    memory: float
    largest_object: float


class Row(NamedTuple):
    about: str
    work: Callable[..., Run]  # Called with the Bench before each round; what it does itself is not measured.
    baseline: Callable[..., Run]
    most_times: float | None = None
    most_memory: int | None = None
    rounds: int = 7
    beyond: Callable[..., Run] | None = None  # If given, the figures are what `work` takes more than this.
    most_stored: int | None = None  # MiB in one object.


def measure(run):
    result = run.repo.spawn("-S", "-c", _MEASURE, *run.command, command=[sys.executable], stdin=run.stdin, env=run.env)
    status, *figures = result.out.split() or ["not started"]
    assert status == "0", result.err[-2000:]
    return Usage(*map(float, figures), run.largest_object())


def _less(whole, part=(0, 0, 0, 0)):
    return Usage(*(figure - other for figure, other in zip(whole, part, strict=True)))


def _median(usages):
    return Usage(*map(statistics.median, zip(*usages, strict=True)))


def report(name, row, bench, rounds=None):
    """Prints the medians, and returns whether a bound is missed.

    A ratio is taken within each round, since a shared machine's speed changes between rounds.
    """
    sides = [row.baseline, row.work, *([row.beyond] if row.beyond else [])]
    turns = [[measure(side(bench)) for side in sides] for _ in range(rounds or row.rounds)]
    base, own = _median(turn[0] for turn in turns), _median(_less(*turn[1:]) for turn in turns)
    times = statistics.median(_less(*turn[1:]).seconds / turn[0].seconds for turn in turns)
    missed = times > (row.most_times or times) or own.memory > (row.most_memory or own.memory)
    bounds = [f"{row.most_times} x"] * bool(row.most_times) + [f"{row.most_memory} MiB"] * bool(row.most_memory)
    stored = ""
    if row.most_stored:
        missed, stored = missed or own.largest_object > row.most_stored, f", objects of {own.largest_object:.1f} MiB"
        bounds.append(f"objects of {row.most_stored} MiB")
    print(
        f"{name}: {row.about}\n"
        f"  {own.seconds:.2f} s = {times:.2f} x {base.seconds:.2f} s ({row.baseline.__name__.replace('_', ' ')}), "
        f"{own.memory:.0f} MiB{stored}; by the clock {own.waited:.2f} s and {base.waited:.2f} s"
        f"{'; at most ' * bool(bounds)}{', '.join(bounds)}{'  MISSED' * missed}",
        flush=True,
    )
    return missed
