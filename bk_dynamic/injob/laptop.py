"""The pytest command that runs one shard's tests anywhere, without bk-dynamic."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .job import Job
from .masking import MASKED
from .ownership import Test

_LONGEST_LIST = 1500  # Characters. More goes to an artifact.


def laptop_command(
    job: Job, config: Any, parser: Any, mine: Sequence[Test], others: Sequence[Test], listing: Path
) -> str:
    """Return the step's own command, with this shard's tests in place of its paths."""
    worker = getattr(config, "workerinput", {})
    given = [str(word) for word in worker.get("bk_dynamic_arguments", config.invocation_params.args)]
    folder = job.in_repository(config.invocation_params.dir) or "."
    literals = job.plan["literals"]
    words = [f"{name}={shlex.quote(os.environ[name])}" for name in literals if os.environ.get(name) in literals[name]]
    as_module = worker.get("mainargv", sys.argv)[0].endswith("__main__.py")
    program = "python -m pytest" if as_module else "pytest"
    start = "" if folder == "." else f"cd {shlex.quote(folder)} && "
    if not others:
        return start + " ".join([*words, program, *map(shlex.quote, given)])
    named = {os.path.basename(word.partition("::")[0]) for word in config.args if "::" in word}
    tests = shlex.join(os.path.relpath(file, folder) + rest for file, rest in shortest_ids(mine, others, named))
    options = list(map(shlex.quote, _without_paths(given, parser)))
    if len(tests) > _LONGEST_LIST:
        with suppress(OSError):
            listing.write_text(tests + "\n", encoding="utf-8", errors="replace")
            listing.chmod(0o644)
            source = os.path.relpath(listing.name, folder)
            return f"{start}{' '.join([*words, 'xargs', program, *options])} < {source}  # An artifact of this job."
    return start + " ".join([*words, program, tests, *options])  # Paths first, where no option can take one.


def shortest_ids(mine: Sequence[Test], others: Sequence[Test], named: set[str]) -> list[tuple[str, str]]:
    """List each file, function or case that is this shard's alone. Of a `named` file, the step takes only some."""
    shared_files, shared_functions = {test.file for test in others}, {(test.file, test.function) for test in others}
    ids = []
    for test in mine:
        if re.search(MASKED, test.id):  # pytest does not know that id, so the command takes more.
            ids.append((test.file, "" if re.search(MASKED, test.function) else f"::{test.function}"))
        elif os.path.basename(test.file) in named or (test.file, test.function) in shared_functions:
            ids.append((test.file, f"::{test.function}{test.case}"))
        else:
            ids.append((test.file, f"::{test.function}" if test.file in shared_files else ""))
    return list(dict.fromkeys(ids))


def _without_paths(words: list[str], parser: Any) -> list[str]:
    """Drop the paths. Only pytest's parser can tell one from an option's value, as in `--cov tests tests`."""
    paths = list(parser.parse_known_args(words).file_or_dir)

    def is_path(index: int) -> bool:
        if words[index] not in paths or words.count(words[index]) == paths.count(words[index]):
            return words[index] in paths
        other = words[index] + "/."
        return other in parser.parse_known_args([*words[:index], other, *words[index + 1 :]]).file_or_dir

    return [word for index, word in enumerate(words) if not is_path(index) and word != "--"]
