"""What `{go: ...}` and `{workspace: ...}` add to planning, beside the same steps with a folder each."""

import json
import random
from functools import cache

from tests.benchmark.measuring import Row, Run
from tests.support.repo import COMMAND, Repo, step

_BODY = "".join(f"\n// F{n} returns its number.\nfunc F{n}() int {{\n\treturn {n}\n}}\n" for n in range(60))


def _dependencies(packages):
    """Each package needs the one before it, and four earlier ones."""
    choose = random.Random(0)
    return [sorted({n - 1, *choose.choices(range(n), k=4)}) if n else [] for n in range(packages)]


def _go_files(packages):
    files = {"go.mod": b"module shop.example/shop\n"}
    for n, needed in enumerate(_dependencies(packages)):
        imports = "".join(f'\t"shop.example/shop/p/{other}"\n' for other in needed)
        text = f'// Package p is invented.\npackage p\n\nimport (\n\t"fmt"\n\n{imports})\n{_BODY}'
        files |= {f"p/{n}/{name}.go": text.encode() for name in ("a", "b", "a_test")}
    return files


def _workspace_files(packages):
    files = {"package.json": b'{"workspaces": ["p/*"]}'}
    for n, needed in enumerate(_dependencies(packages)):
        dependencies = {f"p{other}": "*" for other in needed} | {f"outside{other}": "^1.0.0" for other in range(10)}
        files[f"p/{n}/package.json"] = json.dumps({"name": f"p{n}", "dependencies": dependencies}).encode()
        files[f"p/{n}/a.js"] = b""
    return files


@cache
def _repo(folder, kind, packages):
    """One step for every tenth package, in two configs."""
    repo, tested = Repo(folder / f"{kind}-{packages}"), range(9, packages, 10)
    for name, paths in (("entries", lambda n: {kind: f"./p/{n}"}), ("folders", lambda n: ["p/0/", f"p/{n}/"])):
        steps = [step(f"s{n}", paths(n)) for n in tested]
        repo.write({f"{name}.yml": {"lanes": {"ready": {"steps": steps}}, "limits": {"jobs_per_build": 100_000}}})
    repo.git("config", "gc.auto", "0")  # So many files would start one in the background.
    repo.commit(_go_files(packages) if kind == "go" else _workspace_files(packages))
    return repo


def what_entries_add(kind, packages, baseline, most_times):
    def simulate(config):
        words = [*COMMAND, "simulate", "--config", f"{config}.yml", "--diff", "-", "--format", "json"]
        return lambda bench: Run(_repo(bench.folder, kind, packages), words, "p/0/a.go\n")

    about = f"what {packages // 10:,} `{kind}` entries over {packages:,} packages add, when all are selected"
    return Row(about, simulate("entries"), baseline, most_times, beyond=simulate("folders"))
