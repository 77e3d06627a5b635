"""The manual's tables of keys, fields and options, made from the models, click and plugin.yml.

In a page, `<!--table:NAME-->` stands above the table that TABLES has under that name. `python -m tests.tables` rewrites
them all. To change a row, edit its field's description or its option's help.
"""

import re

import click
import yaml

from bk_dynamic.cli.main import cli
from bk_dynamic.model.checks_config import Audit
from bk_dynamic.model.config import Config, Lane, Limits, MirrorDefaults, Preset, Rule, Sharding
from bk_dynamic.model.priority_config import PriorityRule
from bk_dynamic.model.reuse_config import Reuse
from bk_dynamic.model.step_fields import OUR_FIELDS, StepFields
from bk_dynamic.model.step_rule_config import StepRule
from bk_dynamic.model.sweep_config import Changelog, Pick, Sweep
from tests.support.manual import PAGES
from tests.support.repo import ROOT

MARKED_TABLE = re.compile(r"^<!--table:([\w-]+)-->\n(?:\|.*\n)*", re.MULTILINE)
COMMON_OPTIONS = {"-C", "--config", "--format", "--pipeline"}
SWEEP_MODES = ("points", "canary", "fail_fast")

# Where the manual says more about a row.
CONFIG_LINKS = {
    "lanes": "#lanes",
    "registry": "paths.md#entries",
    **dict.fromkeys(("run_all", "fallback", "skip_if_only", "unwatched"), "paths.md#paths-for-the-whole-lane"),
    **dict.fromkeys(("default_branch_base", "tag_and_schedule_base"), "plugin.md#what-a-build-compares-with"),
    "if_changed_as": "init.md#if_changed",
    **dict.fromkeys(("env", "variables"), "#variables"),
    "step_rules": "step-rules.md",
    "hardware": "hardware.md",
    "mirrors": "hardware.md#mirrors",
    "sharding": "sharding.md",
    "closing": "sharding.md#where-the-closing-step-runs",
    "limits": "limits.md",
    "store": "store.md",
    "reuse": "reuse.md",
    "defer": "defer.md",
    "bisect": "bisection.md",
    "priority": "sweeps.md#priority",
    "lint": "lint.md#accepting-warnings",
    "audit": "audit.md",
}
STEP_LINKS = {
    "if_changed": "init.md#if_changed",
    "source_file_dependencies": "paths.md",
    "optional": "#offered-steps",
    "after": "#prerequisites-waits-and-blocks",
    "deploys": "deploys.md",
    "device": "hardware.md",
    "mirror": "hardware.md#mirrors",
    "junit": "runners.md#junit-reports",
    "automatic_shard": "sharding.md",
    **{name: CONFIG_LINKS[name] for name in ("reuse", "defer", "bisect")},
}
SWEEP_LINKS = {
    "changelog": "#the-changelog",
    "compare": "#when-two-jobs-are-alike",
    "variants": "#variants",
    "canary": "#modes",
    "pins": "#gates",
}
REUSE_LINKS = {"shadow": "reuse-tests.md#start-in-shadow", "ignore_programs": "reuse-tests.md#what-runs"}
AUDIT_LINKS = {"helpers": "#helpers", "commands": "#unreadable-commands", "routes": "#routes"}
COMMAND_LINKS = {
    "simulate": "#simulate",
    "replay": "#replay",
    "lint": "lint.md",
    "audit": "audit.md",
    "init": "init.md",
    "report": "history.md#the-report",
    "reuse report": "reuse-tests.md#start-in-shadow",
    "trace": "tracing.md#a-finished-build",
    **dict.fromkeys(("shard", "timings import", "timings pull", "timings show"), "sharding.md#timings"),
}


def table(heading, rows):
    header = [f"| {' | '.join(heading)} |", "|---" * len(heading) + "|"]
    return "\n".join(header + ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows])


def linked(name, links):
    return f"[`{name}`]({links[name]})" if links and name in links else f"`{name}`"


def with_default(text, default):
    """A switch that is off, or a value that is empty, goes without saying."""
    if isinstance(default, list):
        default = ", ".join(default)
    if isinstance(default, bool) or not isinstance(default, str | int | float) or default == "":
        return text
    return f"{text} Default: `{default}`."


def keys(heading, model, links=None, only=None, without=()):
    rows = []
    for attribute, field in model.model_fields.items():
        name = field.alias or attribute
        if (only is None or name in only) and name not in without:
            assert field.description, f"{model.__name__}.{attribute} has no description"
            rows.append((linked(name, links), with_default(field.description, field.default)))
    return table((heading, "Meaning"), rows)


def plugin_options():
    """Those that a user may write."""
    described = yaml.safe_load((ROOT / "plugin.yml").read_text())["configuration"]["properties"]
    rows = [(f"`{name}`", each["description"]) for name, each in described.items() if name not in ("closing", "shard")]
    return table(("Option", "Meaning"), rows)


def all_commands(group=cli, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(all_commands())


def commands():
    rows = []
    for name, command in COMMANDS.items():
        formats = [choice for option in command.params if "--format" in option.opts for choice in option.type.choices]
        rows.append((linked(name, COMMAND_LINKS), command.get_short_help_str(200), ", ".join(formats)))
    return table(("Command", "What it does", "`--format`"), rows)


def option_rows(command_name):
    command = COMMANDS[command_name]
    for option in command.params:
        if isinstance(option, click.Option) and not COMMON_OPTIONS & set(option.opts):
            assert option.help, f"{option.opts[-1]} of {command_name} has no help"
            text = re.sub(r"\s*\[default: (.*)\]", r" Default: \1.", option.help).strip()
            text = re.sub(r"(?<= )--[\w-]+", r"`\g<0>`", text)
            yield f"`{option.opts[-1]}{value_name(option)}`", with_default(text, option.default)


def value_name(option):
    if option.is_flag:
        return ""
    if isinstance(option.type, click.Choice):
        return " " + "|".join(option.type.choices)
    return " " + (option.metavar or "N")


def options(name, besides=None):
    shown_elsewhere = set(option_rows(besides)) if besides else set()
    return table(("Option", "Meaning"), [row for row in option_rows(name) if row not in shown_elsewhere])


def other_options():
    """Those of the commands that have no table of their own. Commands that share an option share its row."""
    users, of_simulate = {}, set(option_rows("simulate"))
    for name in COMMANDS:
        if name not in TABLES:
            for row in option_rows(name):
                if row not in of_simulate:
                    users.setdefault(row, []).append(f"`{name}`")
    return table(("Of", "Option", "Meaning"), [(", ".join(names), *row) for row, names in users.items()])


TABLES = {
    "config": lambda: keys("Key", Config, CONFIG_LINKS),
    "lane": lambda: keys("Key of a lane", Lane, {"sweep": "sweeps.md"}),
    "rule": lambda: keys("Key of a rule", Rule, {"if": "#conditions"}, without=SWEEP_MODES),
    "step": lambda: keys("Field", StepFields, STEP_LINKS, only=OUR_FIELDS | {"if_changed"}),
    "preset": lambda: keys("Field", Preset, without=["env"]),
    "step-rule": lambda: keys("Key", StepRule, {"match": "hardware.md#rules", "if": "config.md#conditions"}),
    "sharding": lambda: keys("Setting", Sharding, {"files": "runners.md#which-files"}),
    "reuse": lambda: keys("Key", Reuse, REUSE_LINKS),
    "limits": lambda: keys("Key of `limits`", Limits),
    "sweep": lambda: keys("Key of a sweep", Sweep, SWEEP_LINKS),
    "changelog": lambda: keys("Key of `changelog`", Changelog, {"skip_if": "#variants", "curves": "#new-points"}),
    "sweep-mode": lambda: keys("Key of a rule", Rule, only=SWEEP_MODES),
    "pick": lambda: keys("Key of `pick`", Pick),
    "priority-rule": lambda: keys("Key of a rule", PriorityRule),
    "mirror": lambda: keys("Key of a kind", MirrorDefaults),
    "audit-config": lambda: keys("Key of `audit`", Audit, AUDIT_LINKS),
    "plugin": plugin_options,
    "commands": commands,
    "simulate": lambda: options("simulate"),
    "replay": lambda: options("replay", besides="simulate"),
    "init": lambda: options("init"),
    "lint": lambda: options("lint"),
    "audit": lambda: options("audit"),
    "other-options": other_options,
}


def with_current_tables(page):
    return MARKED_TABLE.sub(lambda found: f"<!--table:{found[1]}-->\n{TABLES[found[1]]()}\n", page)


if __name__ == "__main__":
    for path, text in PAGES.items():
        path.write_text(with_current_tables(text))
