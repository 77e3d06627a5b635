"""Measures the reuse of tests on a pytest project in a git repository. It exits 1 if a fault is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmark.reuse import commits, cost, faults
from tests.benchmark.reuse.project import Project

parser = argparse.ArgumentParser("python -m tests.benchmark.reuse", description=__doc__)
parser.add_argument("what", choices=["faults", "commits", "cost"])
parser.add_argument("project", type=Path)
parser.add_argument("--python", required=True, help="3.12 or newer, with pytest and all that the tests need")
parser.add_argument("--source", default="src", help="the folder of the code under test")
parser.add_argument("--count", type=int, default=50, help="of faults that the suite catches, commits, or rounds")
parser.add_argument("--every", type=int, default=1, help="record at one commit in so many")
parser.add_argument("--only-source", action="store_true", help="count only commits that change the source")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--testmon", action="store_true", help="run pytest-testmon too")
parser.add_argument("--pytest", action="append", default=[], metavar="ARGUMENT")
parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help="for the tests")
parser.add_argument("--keep", type=Path, help="a folder for the jobs' logs, which a later run uses again")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    python = os.path.abspath(options.python)
    project = Project(options.project, Path(scratch), python, options.source, options.pytest, options.env, options.keep)
    if options.what == "faults":
        sys.exit(bool(faults.measure(project, options.count, options.seed, options.testmon)["missed"]))
    elif options.what == "commits":
        commits.measure(project, options.count, options.every, options.testmon, options.only_source)
    else:
        cost.measure(project, options.count)
