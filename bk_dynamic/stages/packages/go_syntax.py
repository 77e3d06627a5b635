"""Reads what matters of a Go source file, a go.mod and a go.work, without Go."""

import re
from dataclasses import dataclass
from functools import lru_cache

_COMMENT = r"//[^\n]*\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/"
_GAP = rf"(?:[\s;]|{_COMMENT})*"
_STRING = r'"[^"\\\n]*"|`[^`]*`'
_IMPORT = rf"(?:(?:\w+|\.){_GAP})?(?:{_STRING}){_GAP}"
_HEADER = re.compile(
    rf"{_GAP}package\b{_GAP}\w+\b{_GAP}((?:import\b{_GAP}(?:{_IMPORT}|\({_GAP}(?:{_IMPORT})*\){_GAP}))*)"
    r"(?:(?:func|var|const|type)\b|\Z)"
)
_IMPORT_PATH = re.compile(rf"{_COMMENT}|({_STRING})")
_EMBED = re.compile(r"^[ \t]*//go:embed[ \t]+(.*)", re.MULTILINE)
_EMBED_PATTERN = re.compile(r'"((?:[^"\\]|\\.)*)"|`([^`]*)`|(\S+)')
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|`([^`]*)`|(//.*)|(=>|[()]|(?:(?!=>|//)[^\s()])+)')
_DIRECTIVES = frozenset("module go toolchain godebug require exclude replace retract tool ignore use".split())


@dataclass(frozen=True)
class GoFile:
    imports: tuple[str, ...]
    embeds: tuple[str, ...]  # The patterns of its //go:embed lines.


@dataclass(frozen=True)
class ModuleFile:
    """A go.mod or a go.work. Folders are as written."""

    name: str
    uses: tuple[str, ...]
    replaced: tuple[tuple[str, str], ...]  # Each module with the folder that stands in for it.
    released: tuple[str, ...]  # The modules that it requires at a real version, and not at a stand-in.


@lru_cache(maxsize=2048)  # A replay reads the same files at every commit.
def read_go_file(data: bytes) -> GoFile | None:
    """Reads a source file. None if its package clause or its imports do not parse."""
    text = data.decode("utf-8-sig", "replace") + "\n"
    header = _HEADER.match(text)
    if header is None:
        return None
    imports = tuple(path[1:-1] for path in _IMPORT_PATH.findall(header[1]) if path)
    lines = _EMBED.findall(text) if "//go:embed" in text else []
    patterns = ("".join(groups) for line in lines for groups in _EMBED_PATTERN.findall(line))
    return GoFile(imports, tuple(pattern.removeprefix("all:") for pattern in patterns))


@lru_cache(maxsize=1024)
def read_module_file(data: bytes) -> ModuleFile | None:
    """Reads a go.mod or a go.work. None if it does not parse."""
    name, uses, replaced, released, block = "", [], [], [], ""
    for words in filter(None, map(_words, data.decode("utf-8-sig", "replace").split("\n"))):
        if block and words == [")"]:
            block = ""
            continue
        directive, *arguments = [block, *words] if block else words
        if directive not in _DIRECTIVES or not arguments or arguments[0].startswith(("<<<<", "====", ">>>>")):
            return None
        if arguments[0] == "(":
            if block or arguments[1:] not in ([], [")"]):
                return None
            block = "" if arguments[1:] else directive
        elif directive in ("module", "go", "use") and len(arguments) > 1:
            return None
        elif directive == "module":
            name = arguments[0]
        elif directive == "use":
            uses.append(arguments[0])
        elif directive == "require" and not re.fullmatch(r"v\d+\.0\.0-0001.*|v0\.0\.0", arguments[-1]):
            released.append(arguments[0])
        elif directive == "replace":
            if "=>" not in arguments[1:-1]:
                return None
            if arguments[-2] == "=>":  # With no version, it is a folder.
                replaced.append((arguments[0], arguments[-1]))
    return None if block else ModuleFile(name, tuple(uses), tuple(replaced), tuple(released))


def _words(line: str) -> list[str]:
    return [quoted or raw or plain for quoted, raw, comment, plain in _WORD.findall(line) if not comment]
