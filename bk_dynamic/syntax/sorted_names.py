"""Finds the names that a glob matches, and tries only those that have its literal parts."""

from bisect import bisect_left
from functools import cached_property

from bk_dynamic.syntax.globs import SimpleGlob

_LAST = chr(0x10FFFF)
_FEW = 64


class SortedNames:
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def matching(self, glob: SimpleGlob) -> list[str]:
        return [name for name in self._candidates(glob) if glob.longest in name and glob.matches(name)]

    def _candidates(self, glob: SimpleGlob) -> list[str]:
        forward = _starting(self._names, glob.prefix)
        if forward.stop - forward.start < _FEW:
            return self._names[forward]
        backward = _starting(self._reversed, glob.suffix[::-1]) if glob.suffix else forward
        if backward.stop - backward.start < (forward.stop - forward.start) // 2:
            return [name[::-1] for name in self._reversed[backward]]
        return self._names[forward] if glob.prefix or glob.longest in self._as_one_text else []

    @cached_property
    def _as_one_text(self) -> str:
        return "\0".join(self._names)

    @cached_property
    def _reversed(self) -> list[str]:
        return sorted(name[::-1] for name in self._names)


def _starting(names: list[str], prefix: str) -> slice:
    return slice(bisect_left(names, prefix), bisect_left(names, prefix + _LAST))
