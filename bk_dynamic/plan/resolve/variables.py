"""The variables of the config, a lane's rule and a step file, expanded as a top-level `env` would be."""

from collections.abc import Mapping
from typing import Any

from bk_dynamic.model.build import Build
from bk_dynamic.model.documents import map_text
from bk_dynamic.model.findings import Findings, Place
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.interpolation import InterpolationError, expand


class Variables:
    """Values are still text for the agent: names that we do not own, and `$$`, stay as written."""

    def __init__(self, build: Build, findings: Findings, values: Mapping[str, str]) -> None:
        self._build, self._findings = build, findings
        self.values = dict(values)
        self._expanded: dict[str, str] = {}  # A preset's strings come again with every step.

    @classmethod
    def of_lane(cls, project: Project, overrides: Mapping[str, Any], build: Build, findings: Findings) -> "Variables":
        """The config's variables see the rule's, so an image name built from $REPO follows it."""
        empty, place, shared = cls(build, findings, {}), project.place("env"), project.config.env
        if not overrides:
            return empty.plus(shared, place)
        overridden = empty.plus(shared, place).plus(overrides, project.place("lanes")).values
        pinned = cls(build, findings, {name: overridden[name] for name in overrides if name in overridden})
        return pinned.plus({name: value for name, value in shared.items() if name not in overrides}, place)

    def plus(self, env: Mapping[str, Any], place: Place) -> "Variables":
        """Each value sees those before it."""
        more = Variables(self._build, self._findings, self.values)
        for name, value in env.items():
            more.values[more.text(name, place)] = more.text(as_text(value), place)
            more._expanded.clear()
        return more

    def text(self, text: str, place: Place) -> str:
        try:
            if text not in self._expanded:
                self._expanded[text] = expand(text, self.values, self._build.env)
            return self._expanded[text]
        except InterpolationError as error:
            self._findings.error(place, "bad-interpolation", str(error))
            return ""

    def within(self, value: Any, place: Place) -> Any:
        return map_text(value, lambda text: self.text(text, place) if "$" in text else text)
