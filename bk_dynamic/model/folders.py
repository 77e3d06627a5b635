"""Folders in a sorted list of paths."""

from bisect import bisect_left
from collections.abc import Iterator


def files_below(files: list[str], folder: str) -> list[str]:
    """`files` are sorted. The root is empty text."""
    if not folder:
        return files
    return files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]  # 0 sorts right after /.


def folders_up(folder: str) -> Iterator[str]:
    """The folder and each above it. The root is empty text."""
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
    yield ""
