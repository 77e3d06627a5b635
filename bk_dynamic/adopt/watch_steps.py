"""The `config` of a monorepo-diff watch, as the steps that the plugin would upload."""

from typing import Any

from bk_dynamic.adopt.source import Note, label_of
from bk_dynamic.model.documents import Map, as_list, map_text, place_of
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.interpolation import as_written, pieces

Fields = dict[str, Any]
_ON_GROUP = ("group", "key", "depends_on", "if", "notify", "allow_dependency_failure")
_PASSED_ON = frozenset(_ON_GROUP) | frozenset(
    "agents artifact_paths artifacts async branches build command commands env label matrix plugins retry secrets "
    "soft_fail steps trigger".split()
)
_WOULD_SELECT = ("skip", "if_changed")
_OF_THIS_BUILD = {"message": "${BUILDKITE_MESSAGE}", "branch": "${BUILDKITE_BRANCH}", "commit": "${BUILDKITE_COMMIT}"}


class CannotConvertError(Exception):
    """The step stays as it is, for this reason."""


class WatchSteps:
    def __init__(self, options: Map) -> None:
        self._interpolates = options.get("interpolation") not in (False, "false")
        self._env = _variables(self.once(options.get("env")))
        self._meta_data = self.once(options.get("meta_data")) or {}
        if not isinstance(self._meta_data, dict):
            raise CannotConvertError("its `meta_data` is not a mapping")
        self.notes: list[Note] = []

    def once(self, value: Any) -> Any:
        """Undo one level of `$$`: the agent interpolated these values at two uploads, and will now do so at one."""
        return map_text(value, _unescaped if self._interpolates else str)

    def of(self, config: Any) -> list[Fields]:
        return [step for item in as_list(config) if (step := self._step(item, nested=False))]

    def _step(self, raw: Any, nested: bool) -> Fields | None:
        if not isinstance(raw, Map):
            raise CannotConvertError(f'"{as_text(raw)[:40]}" in a `config` is not a mapping')
        step: Fields = self.once({name: value for name, value in raw.items() if name not in _WOULD_SELECT})
        if raw.get("group") and raw.get("steps"):
            inner = [self._step(item, nested=True) for item in as_list(raw["steps"])]
            if not all(inner):
                raise CannotConvertError(f'the group "{label_of(raw)}" has a step without a command or a trigger')
            return {name: step[name] for name in _ON_GROUP if name in step} | {"steps": inner}
        if not raw.keys() & {"command", "commands", "trigger"}:
            text = "is left out, as monorepo-diff uploads no step without a command or a trigger"
            self.notes.append(Note(place_of(raw), f'"{label_of(raw)}" {text}'))
            return None
        for name in (name for name in raw if name not in _PASSED_ON):
            fate = "so it is left out" if name in _WOULD_SELECT else "and it now takes effect"
            self.notes.append(Note(place_of(raw, name), f"monorepo-diff ignores `{name}`, {fate}"))
        step = self._trigger(step, nested) if "trigger" in step else self._command(step)
        if not raw.get("group"):
            return step
        own = {name: value for name, value in step.items() if name not in _ON_GROUP}
        return {name: step[name] for name in _ON_GROUP if name in step} | {"steps": [own]}

    def _command(self, step: Fields) -> Fields:
        env = _variables(step.get("env")) | self._env
        return _without(step, "env", "build") | ({"env": env} if env else {})

    def _trigger(self, step: Fields, nested: bool) -> Fields:
        """Spell out a trigger's `build`. Unlike Buildkite, the plugin gives it this commit, except from a group."""
        own = step.get("build") or {}
        if not isinstance(own, dict) or not isinstance(own.get("meta_data") or {}, dict):
            raise CannotConvertError(f'the `build` of "{label_of(step)}" is not a mapping')
        build: Fields = ({} if nested else _OF_THIS_BUILD) | {name: value for name, value in own.items() if value}
        build["env"] = _variables(own.get("env")) | self._env
        build["meta_data"] = (own.get("meta_data") or {}) | ({} if nested else self._meta_data)
        build = {name: value for name, value in build.items() if value}
        return _without(step, "env", "agents", "build") | ({"build": build} if build else {})


def _without(step: Fields, *names: str) -> Fields:
    return {name: value for name, value in step.items() if name not in names}


def _unescaped(text: str) -> str:
    return "".join("$" if piece in ("$$", "\\$") else as_written(piece) for piece in pieces(text))


def _variables(env: Any) -> dict[str, str]:
    """Read a list of NAME=value, or a mapping. A name without a value takes the job's."""
    if isinstance(env, dict):
        return {name: f"${{{name}}}" if value is None else as_text(value) for name, value in env.items()}
    parts = (map(str.strip, as_text(item).partition("=")) for item in as_list(env))
    return {name: value if equals else f"${{{name}}}" for name, equals, value in parts if name}
