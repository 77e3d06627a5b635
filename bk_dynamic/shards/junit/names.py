"""Which of a step's files a report means by a name. Each runner writes paths from a folder of its own choice."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from bk_dynamic.injob.masking import MASKED

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def files_by_name(names: Collection[str], files: Sequence[str], start: str) -> dict[str, list[str]]:
    """Return the files that each name may mean: usually one. `start` is the folder that the runner was started in."""
    by_ending: dict[str, list[str]] = {}
    for file in files:
        for ending in {*_endings(file), *_endings(posixpath.splitext(file)[0])}:
            by_ending.setdefault(ending, []).append(file)
    listed, base = set(files), _base_folder(names, by_ending, start)

    def meant_by(name: str) -> list[str]:
        if re.search(MASKED, name):  # A password such as "postgres" is masked in a file's name too.
            return [file for file in files if _may_mean(name, file)]
        if _ABSOLUTE.match(name):  # It starts with the folder of a checkout that is long gone, or of a container.
            paths = [*_endings(name), *(_joined(start, ending) for ending in _endings(name))]
        else:
            paths = [_joined(folder, name) for folder in (base, start, "")]
        if found := next((path for path in paths if path in listed), None):
            return [found]
        class_as_path = name.partition("$")[0].replace(".", "/")  # As for org.acme.CartTest$Nested.
        return by_ending.get(name) or by_ending.get(class_as_path, [])

    return {name: meant_by(name) for name in names}


def _base_folder(names: Collection[str], by_ending: dict[str, list[str]], start: str) -> str:
    """Return the folder from which the most names lead to a file, such as Playwright's testDir."""
    votes = Counter(
        file.removesuffix(name).rstrip("/") for name in names for file in by_ending.get(name, ()) if file.endswith(name)
    )
    return min(votes, key=lambda folder: (-votes[folder], folder != start, len(folder), folder), default=start)


def _may_mean(masked: str, file: str) -> bool:
    """Whether a masked name and a file's path agree in as many of their last parts as both have."""
    if masked.count("/") > file.count("/") and not _ABSOLUTE.match(masked):
        return False
    pairs = zip(reversed(masked.split("/")), reversed(file.split("/")), strict=False)
    return all(re.fullmatch(".+".join(map(re.escape, re.split(MASKED, part))), own) for part, own in pairs)


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _endings(path: str) -> Iterator[str]:
    """Yield the path less none, one, two and so on of its first folders."""
    parts = path.split("/")
    return ("/".join(parts[index:]) for index in range(len(parts)))
