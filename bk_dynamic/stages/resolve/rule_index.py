"""Which of the config's rules hold: for the build, by their `if`, and for a step, by their `match`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.stages.conditions import judge_rule
from bk_dynamic.stages.matching import Lookup, value_matches


def rule_holds(condition: str, build: Build, place: Place, findings: Findings) -> bool:
    holds = judge_rule(condition, build, place, findings)
    if holds is None:
        message = "the rule's `if` reads something that this build does not report, so the rule is passed over"
        findings.warn(place, "unjudged-condition", message)
    return bool(holds)


class _Field:
    def __init__(self, name: str, matches: Sequence[Mapping[str, Any]]) -> None:
        self.name = name
        self.verdicts: dict[Any, int] = {}  # A value -> the rules that it satisfies.
        self._indifferent = sum(1 << index for index, match in enumerate(matches) if name not in match)
        self._wanted: dict[str, tuple[Any, int]] = {}  # Each distinct demand, and the rules that make it.
        for index, match in enumerate(matches):
            if name in match:
                _, rules = self._wanted.get(repr(match[name]), (None, 0))
                self._wanted[repr(match[name])] = match[name], rules | 1 << index

    def judge(self, value: Any) -> int:
        return self._indifferent | sum(rules for wanted, rules in self._wanted.values() if value_matches(wanted, value))


class RuleIndex:
    """Matches a step against many rules at once. Most steps share their values, so each is judged only once.

    A set of rules is a number, with one bit for each position in `matches`.
    """

    def __init__(self, matches: Sequence[Mapping[str, Any]]) -> None:
        self._all = (1 << len(matches)) - 1
        self._fields = [_Field(name, matches) for name in dict.fromkeys(name for match in matches for name in match)]

    def matching(self, lookup: Lookup) -> int:
        rules = self._all
        for field in self._fields:
            value = lookup(field.name)
            known_as = value if value is None or type(value) is str else (repr(value),)
            satisfied = field.verdicts.get(known_as)
            if satisfied is None:
                satisfied = field.verdicts[known_as] = field.judge(value)
            rules &= satisfied
        return rules


def positions(rules: int) -> Iterator[int]:
    """The position of each rule in a set, lowest first."""
    while rules:
        lowest = rules & -rules
        yield lowest.bit_length() - 1
        rules ^= lowest
