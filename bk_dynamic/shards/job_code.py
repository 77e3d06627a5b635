"""The files of injob/ as they travel into a job: without comments and docstrings, compressed, and encoded."""

import base64
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

UNPACK = "base64 -d | gzip -d || echo exit 1"  # Without its prelude, every shard would run every test.

# Strings are matched so that a # in one is left alone. A test holds the result against Python's own parser, which
# would take ten times as long here.
_PYTHON_PROSE = re.compile(
    r"""(?P<docstring>^(?P<indent>[ ]*)r?"{3}(?:[^"\\]|\\.|"(?!""))*"{3}$)"""
    r"""|(?P<string>"{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
    r"""|[ ]*\#[^\n]*""",
    re.MULTILINE | re.DOTALL,
)
_SHELL_COMMENT = re.compile(r"^ *#(?!!).*\n", re.MULTILINE)
_NO_REWRITE = "PYTEST_DONT_REWRITE"  # pytest looks for it in a plugin's docstring.
_GZIP_FORMAT = 31


@cache
def job_files() -> Mapping[str, str]:
    """Return the stripped text of each Python, shell and awk file, by its path below injob/."""
    return dict(_read(files("bk_dynamic.injob"), ""))


def _read(folder: Any, prefix: str) -> Iterator[tuple[str, str]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _read(entry, f"{prefix}{entry.name}/")
        elif entry.name.endswith(".py"):
            yield prefix + entry.name, _PYTHON_PROSE.sub(_without_prose, entry.read_text(encoding="utf-8"))
        elif entry.name.endswith((".sh", ".awk")):
            yield prefix + entry.name, _SHELL_COMMENT.sub("", entry.read_text(encoding="utf-8"))


def _without_prose(match: re.Match[str]) -> str:
    """Keep the line numbers, so that a traceback from a job can be read against the source."""
    if not match["docstring"]:
        return match["string"] or ""
    kept = _NO_REWRITE if _NO_REWRITE in match[0] else ""
    return f'{match["indent"]}"{kept}"' + "\n" * match[0].count("\n")


def compressed(lines: Sequence[str]) -> bytes:
    """Return one gzip member. `gzip.compress` writes a header that differs between versions of Python."""
    compressor = zlib.compressobj(9, wbits=_GZIP_FORMAT)
    return compressor.compress("".join(f"{line}\n" for line in lines).encode()) + compressor.flush()


def encoded(*members: bytes) -> str:
    """Return text in which no quote, `$` or test id means anything to the agent, a plugin or a wrapper."""
    return base64.b64encode(b"".join(members)).decode()  # gzip reads one member after another.


def inline(packed: str) -> str:
    """Return the first command of a step whose variables may not reach its commands. A log group folds it away."""
    return f'eval "$(printf %s {packed} | {UNPACK})" && echo "--- Running the shard"'
