"""The variables of the config, a lane's rule and a step file, expanded as a top-level `env` would be."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import map_text
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.scalars import as_text
from bk_dynamic.stages.resolve.rule_index import rule_holds
from bk_dynamic.syntax.interpolation import InterpolationError, expand


class _Layer(NamedTuple):
    env: Mapping[str, Any]
    place: Place


class Variables:
    """The variables of a lane.

    Values are still text for the agent: names that we do not own, and `$$`, stay as written.
    """

    def __init__(
        self,
        build: Build,
        findings: Findings,
        values: Mapping[str, str],
        hidden: Collection[str] = (),
        unexpanded: Collection[str] = (),
    ) -> None:
        self._build, self._findings, self._hidden = build, findings, hidden
        self._unexpanded = unexpanded  # Names that no layer defines, whatever it says.
        self._values = dict(values)
        self._expanded: dict[str, str] = {}

    @classmethod
    def of_lane(
        cls,
        project: Project,
        overrides: Mapping[str, Any],
        build: Build,
        findings: Findings,
        unexpanded: Collection[str] = (),
    ) -> "Variables":
        """The config's variables see the rule's, so an image name built from $REPO follows it."""
        config = project.config
        layers = [*_holding(project, build, findings), _Layer(config.env, project.place("env"))]
        pinned: dict[str, str] = {}
        if overrides:
            overridden = cls(build, findings, {}, (), unexpanded)._with(
                [*layers, _Layer(overrides, project.place("lanes"))]
            )
            pinned = {name: overridden[name] for name in overrides if name in overridden}
        rest = [_Layer({name: value for name, value in env.items() if name not in overrides}, at) for env, at in layers]
        hidden = {name for layer in config.variables for name in layer} - config.env.keys()
        return cls(build, findings, cls(build, findings, pinned, (), unexpanded)._with(rest), hidden, unexpanded)

    @cached_property
    def env(self) -> dict[str, str]:
        """The variables that each command step gets."""
        return {name: value for name, value in self._values.items() if name not in self._hidden}

    def plus(self, env: Mapping[str, Any], place: Place) -> "Variables":
        if not env:
            return self  # So that files share what has been expanded.
        return Variables(
            self._build,
            self._findings,
            self._with([_Layer(env, place)]),
            set(self._hidden) - env.keys(),
            self._unexpanded,
        )

    def _with(self, layers: Iterable[_Layer]) -> dict[str, str]:
        """Each value sees those before it."""
        more = Variables(self._build, self._findings, self._values)
        for env, place in layers:
            for name, value in env.items():
                if name in self._unexpanded:
                    continue
                more._values[more.text(name, place)] = more.text(as_text(value), place)
                more._expanded.clear()
        return more._values

    def text(self, text: str, place: Place) -> str:
        try:
            if text not in self._expanded:
                self._expanded[text] = expand(text, self._values, self._build.env)
            return self._expanded[text]
        except InterpolationError as error:
            self._findings.error(place, "bad-interpolation", str(error))
            return ""

    def within(self, value: Any, place: Place) -> Any:
        if "$" not in repr(value):  # Much quicker than a walk, and true of most values.
            return value
        return map_text(value, lambda text: self.text(text, place) if "$" in text else text)


def _holding(project: Project, build: Build, findings: Findings) -> Iterator[_Layer]:
    """The mappings under the config's `variables` whose `if`, if they have one, holds."""
    for index, layer in enumerate(project.config.variables):
        place = project.place("variables", index, "if")
        if "if" not in layer or rule_holds(as_text(layer["if"]), build, place, findings):
            yield _Layer({name: value for name, value in layer.items() if name != "if"}, place)
