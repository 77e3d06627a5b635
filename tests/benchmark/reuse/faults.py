"""Seeds one small fault at a time, and counts those that the whole suite catches and a selection does not."""

import ast
import random
import shutil
import time
from collections import Counter
from typing import NamedTuple

from tests.support.recording import choice_between, record_of

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SWAPS = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.Lt: ast.GtE}


class Fault(NamedTuple):
    level: str  # "body", or "outer" for what runs on import: constants, defaults, decorators, bases, whole methods.
    path: str
    start: tuple
    end: tuple
    text: str

    def applied(self, source):
        lines = source.splitlines(keepends=True)
        start, end = (sum(map(len, lines[: line - 1])) + column for line, column in (self.start, self.end))
        return source[:start] + self.text.encode() + source[end:]


def faults_in(path, node, level="outer"):
    def replaced(target, text, start=None):
        start = start or (target.lineno, target.col_offset)
        return Fault(level, path, start, (target.end_lineno, target.end_col_offset), text)

    if (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)) or isinstance(node, ast.JoinedStr):
        return
    if isinstance(node, ast.Constant) and isinstance(value := node.value, bool | int | str):
        yield replaced(
            node, repr(not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value + "x")
        )
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        swapped = ast.Compare(node.left, [SWAPS[type(node.ops[0])](), *node.ops[1:]], node.comparators)
        yield replaced(node, f"({ast.unparse(swapped)})")
    elif isinstance(node, ast.If) and level == "body":
        yield replaced(node.test, f"(not ({ast.unparse(node.test)}))")
    elif (isinstance(node, ast.Return) and node.value) or isinstance(node, ast.Expr):
        yield replaced(node, "pass")
    elif isinstance(node, ast.ClassDef):
        yield from (replaced(base, "object") for base in node.bases[-1:])
        methods = (each for each in node.body if isinstance(each, ast.FunctionDef) and not each.decorator_list)
        yield from (replaced(method, "pass") for method in methods)
    yield from (replaced(each, "(lambda given: given)") for each in getattr(node, "decorator_list", ()))
    for field, value in ast.iter_fields(node):
        within = "body" if field == "body" and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else level
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from faults_in(path, child, within)


def measure(project, wanted, seed, with_testmon):
    """Stops when the whole suite has caught `wanted` faults. Every fourth that is seeded is at the outer level."""
    files, began = project.files(), time.monotonic()
    job = project.run(files)
    if job.status:
        raise SystemExit(f"the suite has to pass first; deselect {sorted(job.failed)}\n{job.output[-2000:]}")
    record, timeout = record_of(job, files), 30 + 5 * (time.monotonic() - began)
    if with_testmon:
        project.testmon()
        shutil.copy(project.scratch / "testmon", project.scratch / "testmon-clean")
    sources = sorted(path for path in record.code_files if path.startswith(f"{project.source}/"))
    found = [fault for path in sources for fault in _within_reach(path, ast.parse(files[path]), record)]
    random.Random(seed).shuffle(found)
    pools = {level: [fault for fault in found if fault.level == level] for level in ("outer", "body")}
    counts = Counter()
    while counts["caught"] < wanted and any(pools.values()):
        level = "outer" if counts["seeded"] % 4 == 0 else "body"
        fault = (pools[level] or pools["body"] or pools["outer"]).pop()
        project.write(fault.path, source := fault.applied(files[fault.path]))
        faulty = files | {fault.path: source}
        choice = choice_between(record, files, faulty)
        outcome = _judge(project, record, choice, faulty, timeout, with_testmon)
        for path in project.git("diff", "--name-only", "-z").split("\0")[:-1]:  # A fault may overwrite a test's data.
            project.write(path, files[path])
        counts.update(["seeded", *outcome, *([fault.level] if "caught" in outcome else [])])
        counts["sum of shares"] += round(1 - len(choice.left_out) / len(record.rows), 3) if "caught" in outcome else 0
        print(f"{fault.path}:{fault.start[0]} {fault.level} {fault.text[:30]!r} {outcome} | {dict(counts)}", flush=True)
    print(
        f"{counts['missed']} of {counts['caught']} missed; {counts['sum of shares'] / counts['caught']:.0%} of tests run"
    )
    return counts


def _within_reach(path, tree, record):
    """Leave out the faults that hardly any test could catch: those of a function, or a module, that none enters."""
    entered = {name.rpartition(".")[2] for name in record.functions(path)} - {""}
    idle = [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS) and node.name not in entered]
    lines = {line for node in idle for line in range(node.lineno, node.end_lineno + 1)}
    return [fault for fault in faults_in(path, tree) if fault.start[0] not in lines] if entered or not idle else []


def _judge(project, record, choice, faulty, timeout, with_testmon):
    """Run the whole suite. Only if no chosen test is seen to fail, run the pull request's job too. A hang is neither."""
    whole = project.run(faulty, timeout=timeout, recording=False)
    if whole.status in (0, -9):
        return ["hung"] if whole.status else []
    left_out = {test.id for test in choice.left_out}
    options = {"first_failure": True, "timeout": timeout, "recording": False}
    is_red = whole.failed - left_out or not left_out
    is_red = is_red or (not choice.nothing_to_run and project.run(faulty, record, choice, **options).status)
    if not is_red and not project.run(faulty, timeout=timeout, recording=False).status:
        print(whole.status, whole.output[-1000:])
        return ["flaky"]
    outcome = ["caught"] if is_red else ["caught", "missed"]
    if unseen := sorted(whole.failed & left_out):
        print("left out, and fails:", *unseen[:5])
        outcome += ["a left-out test fails"]
    if with_testmon:
        for stale in project.scratch.glob("testmon-[sw]*"):
            stale.unlink()
        shutil.copy(project.scratch / "testmon-clean", project.scratch / "testmon")
        outcome += ["testmon missed"] if project.testmon("-x", timeout=timeout)[0] in (0, 5) else []
    return outcome
