"""Tells the files that `init` wrote, and may write again, from those that someone has edited since.

The config's last line holds a digest of each. It covers the pipeline's path too, so that adopting a second pipeline
never replaces the files of the first.
"""

import hashlib
import re
from collections.abc import Mapping

from bk_dynamic.model.inputs import Tree

_LINE = "# `bk-dynamic init` replaces its files only while they match: "
_STAMP = re.compile(rb"\n" + re.escape(_LINE.encode()) + rb"([0-9a-f ]*)\n")


class OwnFiles:
    def __init__(self, tree: Tree, config: str, pipeline: str) -> None:
        self._tree, self._config, self._pipeline = tree, config, pipeline
        stamp = _STAMP.search(_with_plain_line_ends(tree.read(config) or b""))
        self._digests = stamp[1].decode().split() if stamp else []

    def is_own(self, path: str) -> bool:
        content = self._tree.read(path)
        return content is not None and self._digest(path, content) in self._digests

    def may_write(self, path: str, content: bytes) -> bool:
        """Whether nothing of the user's would be lost."""
        present = self._tree.read(path)
        is_the_same = present is not None and self._digest(path, present) == self._digest(path, content)
        return not self._tree.has(path) or is_the_same or self.is_own(path)

    def stamped(self, files: Mapping[str, bytes], others: list[str]) -> dict[str, bytes]:
        """Add the digests to the config among `files`. Those of `others` stay, if they are still our own."""
        kept = {path: self._tree.read(path) or b"" for path in others if self.is_own(path)}
        digests = sorted(self._digest(path, content) for path, content in {**kept, **files}.items())
        return {**files, self._config: files[self._config] + f"\n{_LINE}{' '.join(digests)}\n".encode()}

    def _digest(self, path: str, content: bytes) -> str:
        text = _STAMP.sub(b"", _with_plain_line_ends(content))
        return hashlib.sha256(f"{self._pipeline}\0{path}\0".encode(errors="replace") + text).hexdigest()[:10]


def _with_plain_line_ends(content: bytes) -> bytes:
    """Undo what git may have done to them at checkout."""
    return content.replace(b"\r\n", b"\n")
