"""Which of the programs that tests start may depend on the repository's Python."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .places import Places

_PROBES = "uname ldconfig ldd file which lscpu lspci lsb_release nproc getconf sysctl free df hostname whoami id"
_ENDS_OF_PROBES = ("-smi", "info", "_enumerator", "hipconfig", "-arch")  # Each maker of chips has its own.
# They read no Python, and a change to any other input runs the whole step.
_COMPILERS = (
    "ptxas ptxas-blackwell nvcc nvlink fatbinary cuobjdump nvdisasm hipcc ld.lld "
    "cc c++ gcc g++ clang clang++ ld objdump"
)
_HARMLESS = frozenset(f"{_PROBES} {_COMPILERS}".split())
_ASKS_FOR_A_VERSION = (["--version"], ["-version"], ["version"], ["-V"], ["-dumpversion"])
_FILTERS = frozenset("cat grep egrep head tail wc cut sort uniq tr".split())
_SHELLS = ("sh", "bash", "dash")
_SPECIAL = frozenset(";&$`<>\n")
_QUIETLY = ("2>&1", "2>/dev/null")


def program_names(words: list[str], places: Places) -> list[str]:
    """Name a program, and after a shell also the one that it runs. Empty if it is harmless."""
    names = [words[0].rpartition("/")[2]]
    if names[0] in _SHELLS and words[1:2] == ["-c"] and len(words) == 3 and (within := _plain_command(words[2])):
        words = within
        names.append(words[0].rpartition("/")[2])
    is_ours = names[-1].replace("-", "_") in places.packages or ("/" in words[0] and places.names(words[0]))
    if is_ours or any(word.endswith(".py") for word in words):
        return names
    is_harmless = names[-1] in _HARMLESS or names[-1].endswith(_ENDS_OF_PROBES) or words[1:] in _ASKS_FOR_A_VERSION
    reads_the_system = names[-1] in _FILTERS and words[-1].startswith(("/proc/", "/sys/", "/etc/"))
    return [] if is_harmless or reads_the_system else names


def _plain_command(script: str) -> list[str]:
    """Split a script that is one command and its filters, with nothing for a shell to work out. Empty for any other."""
    first, *later = script.split("|")
    if any(_FILTERS.isdisjoint(each.split()[:1]) or ".py" in each or not _SPECIAL.isdisjoint(each) for each in later):
        return []
    words = [word for word in first.split(" ") if word and word not in _QUIETLY]
    is_plain = all(character.isalnum() or character in "-_./=,+:" for word in words for character in word)
    return words if words and is_plain and "=" not in words[0] else []
