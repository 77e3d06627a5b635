"""The Go packages and the JavaScript workspaces on which a command works."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bk_dynamic.checks.lint_report import PackageEntry
from bk_dynamic.checks.survey import Survey
from bk_dynamic.model.folders import folders_up
from bk_dynamic.model.paths import PackageKind
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.expansion import UNKNOWN

_GO_VALUE_OPTIONS = frozenset(
    "-C -o -p -asmflags -bench -benchtime -blockprofile -buildmode -compiler -count -covermode -coverpkg -coverprofile "
    "-cpu -cpuprofile -exec -fuzz -fuzztime -gcflags -ldflags -list -memprofile -mod -modfile -outputdir -overlay "
    "-parallel -pgo -run -shuffle -skip -tags -timeout -toolexec -trace -vet -vettool -checks "
    "-c -E -D --config --enable --disable --timeout --build-tags".split()
)
_GO_READS_MORE = frozenset("-exec -toolexec -vettool -overlay -modfile".split())
_JS_FILTERS = {"npm": ("-w", "--workspace"), "pnpm": ("-F", "--filter", "--filter-prod"), "turbo": ("-F", "--filter")}
_JS_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_JS_INSTALLS = ("", "ci", "clean-install", "install", "i", "fetch", "config", "cache", "store")
_JS_RELEASES = ("publish", "deploy", "release", "version")


@dataclass(frozen=True)
class PackageUse:
    entries: Sequence[PackageEntry] = ()  # Empty for a command that only installs or sets up.
    is_whole: bool = True  # The entries are all that the command reads.


_PARTLY_KNOWN = PackageUse(is_whole=False)


def package_use(command: Command, survey: Survey) -> PackageUse | None:
    """What a command of Go, npm, yarn or pnpm works on. None for any other program."""
    words = [command.program, *command.words[1:]]
    if words[:2] in (["go", "tool"], ["pnpm", "exec"]) or words[1:2] == ["turbo"]:
        inner = words[1:] if words[1] == "turbo" else words[2:]
        tool = posixpath.basename(inner[0]) if inner else ""
        words = [tool, *inner[1:]] if tool in ("gotestsum", "golangci-lint", "staticcheck", "turbo") else words
    if words[0] in ("go", "gotestsum", "golangci-lint", "staticcheck"):
        return _of_go(words, command.folder, survey)
    if words[0] in ("npm", "npx", "pnpm", "yarn", "turbo"):
        return _of_javascript(words, command.folder, survey)
    return None


def _of_go(words: list[str], folder: str, survey: Survey) -> PackageUse:
    program, arguments = words[0], words[1:]
    if program == "gotestsum":
        listed = [
            each for value in _split(arguments, ["--packages"])[1].get("--packages", ()) for each in value.split()
        ]
        arguments = [*arguments[arguments.index("--") + 1 :], *listed] if "--" in arguments else listed or ["./..."]
    if "-args" in arguments:
        arguments = arguments[: arguments.index("-args")]
    # To `go test`, -c is a switch.
    plain, options = _split(arguments, _GO_VALUE_OPTIONS - {"-c"} if program == "go" else _GO_VALUE_OPTIONS)
    folder = posixpath.join(folder, *options.get("-C", ()))
    verb = plain.pop(0) if plain and program in ("go", "golangci-lint") else "test"
    if verb in ("version", "env") or (verb == "mod" and plain[:1] in (["download"], ["verify"])):
        return PackageUse()
    if verb == "install" and plain and all("@" in each for each in plain):
        return PackageUse()
    if verb not in ("test", "build", "vet", "install", "run", "generate"):
        return _PARTLY_KNOWN
    # A program of the repository may read anything, and a linter reads its settings.
    is_whole = (
        verb not in ("run", "generate") and program in ("go", "gotestsum") and not _GO_READS_MORE & options.keys()
    )
    if program == "go" and verb == "run":
        plain = plain[:1]
    patterns = []
    for word in plain or ["./..." if program == "golangci-lint" else "."]:
        word = (posixpath.dirname(word) or ".") if word.endswith(".go") else word
        if word.startswith((".", "/")) or "." not in word.partition("/")[0]:
            path = survey.suite.locate(folder, word)
            word = UNKNOWN if path is None else f"./{path}" if path else "."
        patterns.append(word)
    return _use("go", patterns, is_whole, survey)


def _of_javascript(words: list[str], folder: str, survey: Survey) -> PackageUse:
    program = words[0]
    arguments = words[1 : words.index("--")] if "--" in words else words[1:]
    filter_options = _JS_FILTERS.get("npm" if program == "npx" else program, ())
    plain, options = _split(arguments, (*filter_options, *_JS_FOLDER_OPTIONS))
    folder = posixpath.join(folder, *(value for option in _JS_FOLDER_OPTIONS for value in options.get(option, ())))
    selectors = [value for option in filter_options for value in options.get(option, ())]
    if program == "yarn" and plain[:1] == ["workspace"]:
        selectors, plain = plain[1:2], plain[2:]
    # A path may lead out of the workspace, and turbo's api#build is another one's task.
    reaches_out = any(word.startswith("..") or "#" in word for word in (*plain, *words[len(arguments) + 1 :]))
    if program != "npx" and (plain or [""])[0] in _JS_INSTALLS:
        return PackageUse(is_whole=not any(word.startswith((".", "file:")) for word in plain))
    is_release = any(word.startswith(_JS_RELEASES) for word in plain[:2])
    is_whole = not (is_release or reaches_out or "--include-workspace-root" in options)
    if selectors:
        included = [selector for selector in selectors if not selector.startswith("!")] or [UNKNOWN]
        patterns = [each for selector in included for each in _selected(selector, folder, survey)]
        return _use("workspace", patterns, is_whole, survey)
    here = survey.suite.locate(folder)
    is_for_all = options.keys() & {"-r", "--recursive", "-ws", "--workspaces", "-w", "--workspace-root"}
    if not here or is_for_all or program == "turbo" or plain[:1] == ["workspaces"]:
        return _PARTLY_KNOWN
    homes = (each for each in folders_up(here) if each and survey.project.tree.has(f"{each}/package.json"))
    return _use("workspace", [next(homes, UNKNOWN)], is_whole, survey)


def _selected(selector: str, folder: str, survey: Survey) -> list[str]:
    """The folders of the workspaces that a selector may name, or patterns for them."""
    if selector.startswith("...") or "[" in selector:  # Its dependents, or what has changed.
        return [UNKNOWN]
    name = selector.removesuffix("...").removesuffix("^").strip("{}")
    workspaces = survey.packages("workspace").language
    path = survey.suite.locate(folder, name)
    is_name = name.startswith("@") or not (name.startswith(".") or "/" in name)
    meanings = [name, f"@*/{name}", path] if is_name else [path]  # pnpm lets the scope of a name be left out.
    found = {pattern: folders for pattern in meanings if pattern and (folders := workspaces.packages(pattern))}
    if not found:
        return [f"{path}/*" if path else UNKNOWN]  # npm takes a folder for all workspaces in it.
    return list(found if "*" in name else dict.fromkeys(folder for folders in found.values() for folder in folders))


def _use(kind: PackageKind, patterns: Sequence[str], is_whole: bool, survey: Survey) -> PackageUse:
    language = survey.packages(kind).language
    known = [pattern for pattern in patterns if pattern and UNKNOWN not in pattern and language.packages(pattern)]
    return PackageUse([PackageEntry(kind, pattern) for pattern in known], is_whole and len(known) == len(patterns))


def _split(arguments: Sequence[str], with_value: Collection[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The plain arguments, and each option with its values."""
    plain: list[str] = []
    options: dict[str, list[str]] = {}
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            plain.append(word)
        elif equals or name in with_value:
            options.setdefault(name, []).append(value if equals else next(words, UNKNOWN))
        else:
            options.setdefault(name, [])
    return plain, options
