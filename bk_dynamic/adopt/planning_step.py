"""The new pipeline.yml: one step that plans, on agents that the old pipeline used."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bk_dynamic import __version__
from bk_dynamic.adopt.source import Note
from bk_dynamic.adopt.yaml_text import yaml_text
from bk_dynamic.model.documents import Map, place_of
from bk_dynamic.model.scalars import as_text
from bk_dynamic.syntax.interpolation import names_in

UNKNOWN_PLUGIN = "OWNER/bk-dynamic"
_WHERE = ("agents", "image", "priority")
# The planning job needs a checkout, and these did not steer the upload of the pipeline that set them.
_NOT_FOR_PLANNING = re.compile(r"BUILDKITE_(SKIP_CHECKOUT|REPO|GIT_DIFF_BASE|CHANGED_FILES_PATH|GIT_SPARSE_\w+)")


class Planning(NamedTuple):
    text: str
    notes: Sequence[Note]


def planning_pipeline(
    top: Map, like: Map, notify: Sequence[Any], plugin: str, config: str | None, as_json: bool
) -> Planning:
    """Write the pipeline. `top` is the old one's top level, and `like` its step that chose steps, if it had one."""
    env, notes = _shared_env(top)
    where = {name: holder[name] for holder in (top, like) for name in _WHERE if holder.get(name)}
    if "image" in where:
        text = "the planning step uses this image too; if it lacks git, bash or Python 3.10, give that step another"
        notes.append(Note(place_of(like if like.get("image") else top, "image"), text))
    source = plugin if "#" in plugin or plugin.startswith(".") else f"{plugin}#v{__version__}"
    step = {"label": ":pipeline: Plan", "command": "true", **where}
    pipeline = {
        **({"env": env} if env else {}),
        **({"notify": list(notify)} if notify else {}),
        "steps": [step | {"plugins": [{source: {"config": config} if config else {}}]}],
    }
    if as_json:
        return Planning(json.dumps(pipeline, indent=2, ensure_ascii=False) + "\n", notes)
    why = "# The step file has this env too. Here it reaches the steps that other steps upload.\n"
    return Planning((why if env else "") + yaml_text(pipeline), notes)


def _shared_env(top: Map) -> tuple[dict[str, Any], list[Note]]:
    """Pick the variables for both files: those that come out the same when the step file expands them again."""
    env = top["env"] if isinstance(top.get("env"), dict) else {}
    shared, notes = dict[str, Any](), list[Note]()
    read: set[str] = set()
    for name, value in env.items():
        has_default = re.fullmatch(rf"\$\{{{re.escape(name)}(?::?[-?][^$}}]*)?\}}|\${re.escape(name)}", as_text(value))
        names = set() if has_default else names_in(as_text(value))
        read |= names
        if _NOT_FOR_PLANNING.fullmatch(name):
            why = "it would also change the planning job"
        elif name in read or not names & env.keys() <= shared.keys():
            why = "it would be expanded twice, with another result"
        else:
            shared[name] = value
            continue
        text = f"`env.{name}` reaches this file's steps, but no longer the steps that they upload, since {why}"
        notes.append(Note(place_of(top, "env", name), text))
    return shared, notes
