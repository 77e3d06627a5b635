"""What the step rules that hold for a step do to it, all together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic.model.documents import as_list
from bk_dynamic.model.plugins import plugin_list, plugin_name
from bk_dynamic.model.scalars import as_text
from bk_dynamic.stages.resolve.each_command import EachCommand, with_each
from bk_dynamic.stages.resolve.overlay import overlay

_TIMEOUT = "timeout_in_minutes"
_CAUSES = ("exit_status", "signal", "signal_reason")


class Adjustment(NamedTuple):
    """One rule's effects, or those of several in turn. Its texts have their variables expanded."""

    layers: Sequence[dict[str, Any]] = ()  # Each `set`, less the two fields that follow.
    working_dir: str | None = None  # Empty removes the step's; None leaves it.
    depends_on: list[Any] = []
    retry_also: Sequence[dict[str, Any]] = ()
    max_timeout: int | None = None
    before: Sequence[str] = ()
    each: Sequence[EachCommand] = ()
    after: Sequence[str] = ()
    chain: bool | None = None

    def then(self, later: "Adjustment") -> "Adjustment":
        """Adds a later rule's changes.

        A rule that sets the timeout or the retries undoes what earlier ones said of them.
        """
        replaced = {name for layer in later.layers for name in layer}
        caps = [None if _TIMEOUT in replaced else self.max_timeout, later.max_timeout]
        return Adjustment(
            [*self.layers, *later.layers],
            self.working_dir if later.working_dir is None else later.working_dir,
            [*self.depends_on, *later.depends_on],
            [*(() if "retry" in replaced else self.retry_also), *later.retry_also],
            min(filter(None, caps), default=None),
            [*self.before, *later.before],
            [*self.each, *later.each],
            [*self.after, *later.after],
            self.chain if later.chain is None else later.chain,
        )

    def body(self, body: dict[str, Any]) -> dict[str, Any]:
        for layer in self.layers:
            body = _laid_over(body, layer)
        if self.retry_also:
            body = body | {"retry": _with_retries(body.get("retry"), self.retry_also)}
        if self.max_timeout and not _is_within(body.get(_TIMEOUT), self.max_timeout):
            body = body | {_TIMEOUT: self.max_timeout}
        return body

    def commands(self, commands: Sequence[str]) -> Sequence[str]:
        if not commands:  # The step's plugins do its work.
            return commands
        return [*self.before, *(with_each(commands, self.each) if self.each else commands), *self.after]


def _laid_over(body: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    removed = {name for name, value in layer.items() if value is None}
    merged = {name: value for name, value in (body | overlay(body, layer)).items() if name not in removed}
    if body.get("plugins") and layer.get("plugins"):
        merged["plugins"] = _with_options(plugin_list(body["plugins"]), plugin_list(layer["plugins"]))
    return merged


def _with_options(plugins: list[Any], more: list[Any]) -> list[Any]:
    """Adds a rule's plugins to a step's.

    A plugin that the step has keeps its place and its version, and gains the rule's options.
    """
    added = {plugin_name(plugin): _options(plugin) for plugin in more}
    had = set(map(plugin_name, plugins))

    def extended(plugin: Any) -> Any:
        options = added.get(plugin_name(plugin))
        return (
            {next(iter(plugin)) if isinstance(plugin, dict) else plugin: _options(plugin) | options}
            if options
            else plugin
        )

    return [*map(extended, plugins), *(plugin for plugin in more if plugin_name(plugin) not in had)]


def _options(plugin: Any) -> dict[str, Any]:
    options = next(iter(plugin.values()), None) if isinstance(plugin, dict) else None
    return options if isinstance(options, dict) else {}


def _with_retries(retry: Any, more: Sequence[dict[str, Any]]) -> Any:
    if not isinstance(retry, dict | None):
        return retry  # A mistake, which lint and Buildkite will name.
    own = (retry or {}).get("automatic")
    if own in (True, "true"):  # Every failure is retried already.
        return retry
    rules = [] if own in (False, "false") else as_list(own)
    for rule in more:
        if not any(_covers(other, rule) for other in rules):
            rules = [rule, *rules]
    return {**(retry or {}), "automatic": rules}


def _covers(own: Any, rule: dict[str, Any]) -> bool:
    def values(holder: dict[str, Any], cause: str) -> set[str]:
        return set(map(as_text, as_list(holder.get(cause))))

    return isinstance(own, dict) and all(values(rule, cause) <= values(own, cause) for cause in _CAUSES)


def _is_within(timeout: Any, most: int) -> bool:
    """Whether a timeout keeps to a bound.

    A timeout that only the agent can work out is left alone. To Buildkite, 0 means none.
    """
    text = as_text(timeout)
    return 0 < int(text) <= most if text.isdecimal() and len(text) < 20 else text != ""
