"""A small sweep, and a commit that changes it."""

import yaml

from tests.support.repo import CONFIG

CATALOG = {
    "a-1": {
        "gpu": "l4",
        "multi": False,
        "kinds": {"short": [{"n": 1, "rows": [{"from": 4, "to": 48}, {"tp": 1, "list": [64, 2]}]}]},
    },
    "a-2": {
        "gpu": "l4",
        "multi": True,
        "kinds": {"short": [{"rows": [{"list": [8, 3]}]}], "long": [{"rows": [{"list": [1]}]}]},
    },
}
OLD = "- keys: [retired]\n  description: old\n"
SWEEP = {
    "catalog": "catalog.yml",
    "rows": "kinds.{kind}[].rows[]",
    "changelog": {"file": "log.yml", "keys": "keys", "filters": "kind", "skip_if": "evals"},
    "defaults": {"tp": 1},
    "axes": {
        "conc": {
            "list": "list",
            "range": {"from": "from", "to": "to"},
            "one_job_when": {"multi": True, "kind": "short"},
        }
    },
    "canary": {"multi": False},
    "pins": [{"fields": ["REPO", "REF"], "commit": "REF"}],
    "step": {"command": "bench {{conc}} {{n|0}}", "device": "{{gpu}}"},
}
WHEN = [
    {"if": 'build.pull_request.labels includes "low"', "points": "lowest"},
    {"if": 'build.pull_request.labels includes "careful"', "canary": True, "fail_fast": True},
    {"if": "build.pull_request.id == null || !(build.pull_request.labels includes /./)"},
]


def commit_change(repo, entries, catalog=None, log=None, sweep=None, when=WHEN, base=CATALOG, old=OLD, **config):
    """The config and `base`, then a commit with `catalog` and the new entries. `log` is the whole new changelog."""
    lanes = {"sweep": {"sweep": SWEEP | (sweep or {}), "when": when, "exclusive": True}, **config.pop("lanes", {})}
    hardware = {"presets": {"l4": {"agents": {"queue": "{{gpu}}-{{tp}}"}}}}
    repo.commit({CONFIG: {"lanes": lanes, "hardware": hardware} | config, "catalog.yml": base, "log.yml": old})
    log = log or old + yaml.safe_dump(entries) * bool(entries)
    repo.commit({"catalog.yml": base if catalog is None else catalog, "log.yml": log})
    return repo


def points(plan, variant=None):
    jobs = (each["fields"] for each in plan.steps if each["verdict"] == "run" and each["fields"])
    return [(job["key"], job["conc"]) for job in jobs if job.get("variant") == variant]


def key(*rows, kind="short", **fields):
    """A catalog entry. A list of numbers stands for a row with those values."""
    rows = [{"list": row} if isinstance(row, list) else row for row in rows]
    return {"gpu": "l4", **fields, "kinds": {kind: [{"rows": rows}]}}
