"""Whether a command's failure fails the script that holds it. The agent runs a step with `-e` and without pipefail."""

from collections.abc import Collection, Sequence

from bk_dynamic.syntax.shell.statements import Statement

_SUCCEED = ("true", ":", "echo", "printf")
_JOINERS = ("&&", "||", "|", "|&")


def is_swallowed(statements: Sequence[Statement], index: int, options: Collection[str]) -> bool:
    """Whether a statement's failure surely does not fail the script.

    A script that looks at `$?` is trusted to act on it.
    """
    if statements[index].after == "&":
        return not any(statement.first_word == "wait" for statement in statements[index + 1 :])
    end = index
    while end + 1 < len(statements) and statements[end].after in ("|", "|&"):
        end += 1
    piped = end > index and "pipefail" not in options
    alone, failed = True, not piped
    while end + 1 < len(statements) and statements[end].after in _JOINERS:
        operator, end, alone = statements[end].after, end + 1, False
        if operator == ("||" if failed else "&&") and not piped:
            if not _succeeds(statements[end]) and (failed or statements[end].first_word in ("exit", "false", "return")):
                return False
            failed = False
    # -e stops the script only for the last command of a list. Otherwise the script's status is its last list's.
    if failed and (end + 1 == len(statements) or (alone and "e" in options)):
        return False
    return not any(map(_reads_status, statements[end + 1 :]))


def options_after(options: frozenset[str], words: Sequence[str]) -> frozenset[str]:
    """The effect of the arguments of `set`, or of a shell, on `e` and `pipefail`."""
    sign = ""
    for word in words:
        names = {"errexit": {"e"}, "pipefail": {"pipefail"}}.get(word, set())
        if word[:1] in ("-", "+") and word[1:].isalpha():
            sign, names = word[0], {"e"} & set(word)
        options = options | names if sign == "-" else options - names
    return options


def _succeeds(statement: Statement) -> bool:
    if statement.kind in ("group", "subshell"):
        return all(map(_succeeds, statement.body))
    words = ["".join(part.text for part in word) for word in statement.words]
    return statement.first_word in _SUCCEED or words == ["exit", "0"]


def _reads_status(statement: Statement) -> bool:
    parts = (part for word in statement.words for part in word if part.kind != "text")
    return any("?" in part.text or "PIPESTATUS" in part.text for part in parts) or any(
        map(_reads_status, statement.body)
    )
