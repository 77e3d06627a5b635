"""Folders in a sorted list of paths."""

from bisect import bisect_left


def files_below(files: list[str], folder: str) -> list[str]:
    """`files` are sorted. The root is empty text."""
    if not folder:
        return files
    return files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]  # 0 sorts right after /.
