"""Measures time and memory, and exits 1 if a figure misses its bound. The hook's rows need a package index."""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmark.bench import Bench
from tests.benchmark.measuring import report
from tests.benchmark.rows import ROWS
from tests.support.repo import ROOT

parser = argparse.ArgumentParser("python -m tests.benchmark", description=__doc__, epilog=f"Rows: {', '.join(ROWS)}")
parser.add_argument("checkout", nargs="?", type=Path, help="a folder with vLLM's .buildkite/; else steps are invented")
parser.add_argument("--only", action="append", metavar="NAME", help="only the rows whose names start with this")
parser.add_argument("--rounds", type=int, help="how often to run each")
options = parser.parse_args()
if unknown := [start for start in options.only or () if not any(name.startswith(start) for name in ROWS)]:
    parser.error(f"no row starts with {unknown[0]}; the rows are {', '.join(ROWS)}")

for name in [name for name in os.environ if name.startswith(("BUILDKITE", "BK_DYNAMIC_", "OTEL_", "TRACEPARENT"))]:
    del os.environ[name]  # Those of a build that runs the benchmark.
os.environ |= {
    f"GIT_{who}_{what}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
compileall.compile_dir(ROOT / "bk_dynamic", quiet=1)  # As an install does.
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(Path(scratch), options.checkout)
    chosen = {name: row for name, row in ROWS.items() if name.startswith(tuple(options.only or [""]))}
    misses = [report(name, row, bench, options.rounds) for name, row in chosen.items()]
sys.exit(any(misses))
