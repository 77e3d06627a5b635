"""How long each of a step's files takes, from timings that are kept under its runner's own names."""

import posixpath
from collections.abc import Mapping

from bk_dynamic.model.inputs import Tree
from bk_dynamic.model.timings import Samples, typical
from bk_dynamic.shards.junit.names import files_by_name
from bk_dynamic.shards.runners.go import has_tests, import_paths
from bk_dynamic.shards.runners.listing import Listing

_BUILD_SECONDS = 1.0  # For a Go package without tests, which no report times.


def by_source(tests: Mapping[str, Samples]) -> dict[str, float]:
    """Sum the times for each file, package or class."""
    seconds: dict[str, float] = {}
    for test, samples in tests.items():
        source = test.partition("::")[0]
        seconds[source] = seconds.get(source, 0.0) + typical(samples)
    return seconds


def by_file(sources: Mapping[str, float], listing: Listing, tree: Tree, are_own: bool) -> dict[str, float]:
    """Return the time of each listed file that has one. The files of a Go package share the package's.

    If the times `are_own`, the step spent them all. So those under the name of a file that is not listed, such as
    one of shared examples, are spread over the others, unless that file is gone.
    """
    packages: dict[str, list[str]] = {}
    for file, package in (listing.packages or import_paths(listing.files, tree)).items():
        packages.setdefault(package, []).append(file)
    unlisted = set(tree.committed).difference(listing.files)
    others = {source for source in sources if {source, posixpath.join(listing.start, source)} <= unlisted}
    named = files_by_name(sources.keys() - others, listing.files, listing.start)
    seconds: dict[str, float] = {}
    unclaimed = []
    for source, each in sources.items():
        found = named.get(source, [])
        files = packages.get(source) or (found if len(found) == 1 else [])
        for file in files:
            seconds[file] = seconds.get(file, 0.0) + each / len(files)
        if not files:
            unclaimed.append(source)
    if are_own and seconds:
        existing = files_by_name(unclaimed, tree.committed, listing.start) if unclaimed else {}
        rest = sum(sources[source] for source in unclaimed if existing[source] or not _is_file_name(source, listing))
        seconds = {file: each + rest / len(seconds) for file, each in seconds.items()}
    untested = (file for file in listing.packages if seconds and not has_tests(file))
    return dict.fromkeys(untested, _BUILD_SECONDS) | seconds


def _is_file_name(source: str, listing: Listing) -> bool:
    """Whether a name is of the kind that the step's files go by: a path with their extension, or a Go package."""
    return listing.files[0].endswith((".go", posixpath.splitext(source)[1] or "/"))
