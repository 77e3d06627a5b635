"""The annotation of a build's failures: each with its message, and whether it is new, flaky or the default branch's."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from bk_dynamic.history.flakes import Flake, FlakeKey
from bk_dynamic.history.results import Breakage, BuildResult, Results
from bk_dynamic.history.summary import BuildFacts, FailedTest, Failure
from bk_dynamic.model.build import Build
from bk_dynamic.model.text import count
from bk_dynamic.render.annotation_parts import annotation, bullets, code, folded, preformatted, text
from bk_dynamic.render.markup import joined, link, tag

Kind = Literal["new", "failed", "inherited", "flaky", "recovered"]  # "failed" if nothing is known of other builds.
_ORDER: tuple[Kind, ...] = ("new", "failed", "inherited", "flaky", "recovered")
_ROOM = 600_000  # Bytes, before the tags of the list; under Buildkite's 1 MiB.
_UNFOLDED, _SUSPECTS_SHOWN, _MESSAGE_LINES = 10, 3, 6


class Background(NamedTuple):
    """What other builds tell about this one's failures."""

    build: BuildFacts
    default_branch: Results
    own: BuildResult | None  # If this build is one of those.
    flakes: Mapping[FlakeKey, Flake]
    would_defer: Collection[str] = ()


class _Item(NamedTuple):
    failure: Failure
    test: FailedTest | None
    kind: Kind
    verdict: Markup = Markup()
    breakage: Breakage | None = None  # If its suspects are to be named.


def failures_annotation(
    failures: Sequence[Failure], soft_fail: Collection[str], build: Build, background: Background | None
) -> tuple[str, str]:
    """Return the style and the body."""
    items = [item for failure in failures for item in _items(failure, build, background)]
    items.sort(key=lambda item: (_ORDER.index(item.kind), item.failure.step in soft_fail))
    rows, room, named = [], _ROOM, set()
    for item in items:
        suspects = None
        if background and item.breakage:
            suspects = _suspects(item.breakage, background.default_branch, item.breakage.span in named)
            named.add(item.breakage.span)
        row = _row(item, build, _notes(item, soft_fail, background), suspects)
        if (room := room - len(row.encode(errors="replace"))) < 0:
            break
        rows.append(row)
    parts = [bullets(rows[:_UNFOLDED])]
    if rest := rows[_UNFOLDED:]:
        parts.append(folded(f"{len(rest):,} more", bullets(rest)))
    if len(rows) < len(items):
        parts.append(tag("p", f"There is no room for {len(items) - len(rows):,} more; the jobs' logs have them all."))
    is_red = any(not each.passed and each.step not in soft_fail for each in failures)
    return "error" if is_red else "warning", annotation(_headline(items, build), parts)


def _items(failure: Failure, build: Build, background: Background | None) -> Iterator[_Item]:
    for name, test in failure.failing.items():
        yield _judged(failure, name, test, build, background) if background else _Item(failure, test, "failed")
    for name, test in failure.recovered.items():
        flake = background.flakes.get(FlakeKey(background.build.variables, failure.step, name)) if background else None
        verdict = _flaky(flake, background.build) if flake and background else tag("strong", "flaky")
        yield _Item(failure, test, "recovered", verdict + "; here it passed on a retry")


def _judged(failure: Failure, name: str | None, test: FailedTest | None, build: Build, known: Background) -> _Item:
    results, variables, branch = known.default_branch, known.build.variables, build.default_branch
    breakage = results.breakage(failure.step, variables, name, as_of=known.own)
    if breakage and not known.own and name not in breakage.latest.failures[failure.step].failing:
        breakage = None  # There the step gets as far as its tests, and here it does not.
    traced = breakage if known.own else None
    if breakage and breakage.first.build.id != known.build.id:
        verdict = tag("strong", text(f"also fails on {branch} since "), _commit(breakage.first.build))
        return _Item(failure, test, "inherited", verdict, traced)
    if flake := known.flakes.get(FlakeKey(variables, failure.step, name)):
        return _Item(failure, test, "flaky", _flaky(flake, known.build), traced)
    whole = None if known.own else results.breakage(failure.step, variables)
    if whole and whole.latest.has_passed(failure.step, name) is None:
        doubt = text(f": its step is red on {branch} too, in tests that are not known, since ")
        return _Item(failure, test, "new", tag("strong", "perhaps new") + doubt + _commit(whole.first.build))
    return _Item(failure, test, "new", tag("strong", "new"), traced)


def _flaky(flake: Flake, build: BuildFacts) -> Markup:
    failures = len({each.id for each in flake.failed_in} | {build.id})
    return tag("strong", f"flaky: failed {failures:,} of {count(max(flake.runs, failures), 'run')}")


def _headline(items: Sequence[_Item], build: Build) -> str:
    failing = [item for item in items if item.kind != "recovered"]
    recovered = [item for item in items if item.kind == "recovered"]
    words: dict[Kind, str] = {
        "new": "new",
        "inherited": f"also on {build.default_branch}",
        "flaky": "known to be flaky",
    }
    numbers = Counter(item.kind for item in failing)
    kinds = ", ".join(f"{numbers[kind]:,} {word}" for kind, word in words.items() if numbers[kind])
    said = [f"{_counted(failing)} failed" + (f" ({kinds})" if kinds else "")] if failing else []
    said += [f"{_counted(recovered)} failed and then passed"] if recovered else []
    return "; ".join(said)


def _counted(items: Sequence[_Item]) -> str:
    nouns = Counter("test" if item.test else "step" for item in items)
    return " and ".join(count(nouns[noun], noun) for noun in ("test", "step") if nouns[noun])


def _notes(item: _Item, soft_fail: Collection[str], background: Background | None) -> list[str]:
    failure = item.failure
    notes = ["timed out, or lost its agent"] if failure.errored and item.test is None else []
    if item.kind != "recovered" and (failure.passed or failure.step in soft_fail):
        notes.append("this does not fail the build")
    if item.kind != "recovered" and background and failure.step in background.would_defer:
        notes.append("would have been deferred, and found later")
    return notes


def _row(item: _Item, build: Build, notes: Sequence[str], suspects: Markup | None) -> Markup:
    where = f"{build.get('ORGANIZATION_SLUG')}/{build.get('PIPELINE_SLUG')}/builds/{build.get('BUILD_NUMBER')}"
    page = build.get("BUILD_URL") or f"https://buildkite.com/{where}"
    job = (item.test and item.test.job) or item.failure.job
    step = link("".join((f"{page}#{job}" if job else page).split()), text(item.failure.step))
    name = code(item.test.name) + " in " + step if item.test else text("The step ") + step
    lines = [name + text(f" ({'; '.join(notes)})" if notes else ""), item.verdict]
    message = [line for line in (item.test.message if item.test else "").splitlines() if line.strip()]
    shown = preformatted(message[:_MESSAGE_LINES], 300) if message else ""
    return joined([joined(filter(None, lines), tag("br")), shown, tag("div", suspects) if suspects else ""])


def _suspects(breakage: Breakage, results: Results, are_named_above: bool) -> Markup:
    if breakage.last_pass is None:
        return text("No pass of it is on record.")
    last_pass, suspects = text("Last pass: ") + _commit(breakage.last_pass.build), results.suspects_of(breakage)
    if breakage.last_pass.build.commit == breakage.first.build.commit:
        return last_pass + ", the same commit."
    if suspects is None or not suspects.commits:
        return last_pass + ". The commits since then could not be listed."
    how_many = f"{'at least ' * suspects.is_partial}{count(len(suspects.commits), 'suspect')}"
    if are_named_above:
        return last_pass + f", with {how_many} as above."
    lines = [
        code(each.commit[:10]) + " " + text(each.subject + " (touches its paths)" * each.touches_paths)
        for each in suspects.commits[:_SUSPECTS_SHOWN]
    ]
    if rest := suspects.commits[_SUSPECTS_SHOWN:]:
        lines.append(folded(f"{len(rest):,} more", joined((code(each.commit[:10]) for each in rest), " ")))
    return joined([last_pass + f", with {how_many} since:", *lines], tag("br"))


def _commit(build: BuildFacts) -> Markup:
    return text(f"{build.commit[:10]} (") + link(build.url, f"build {build.number}") + ")"
