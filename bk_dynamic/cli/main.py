"""The entry point. A command's module is imported only when it runs."""

import gc
import signal
import sys
from importlib import import_module

import click

from bk_dynamic import __version__
from bk_dynamic.cli.offer import take_offer
from bk_dynamic.model.findings import UserError

_COMMANDS = (
    "simulate",
    "lint",
    "audit",
    "replay",
    "init",
    "shard",
    "timings",
    "report",
    "reuse",
    "schema",
    "upload",
    "close",
    "trace",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"bk_dynamic.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="bk-dynamic %(version)s")
@click.option("-C", "folder", type=click.Path(exists=True, file_okay=False), hidden=True)
@click.option("--config", hidden=True)
def cli(folder: str | None, config: str | None) -> None:
    """Run only the Buildkite steps that a change needs, and say why.

    Exit status: 0 fine, 1 a mistake in your files or a finding, 2 wrong usage, 70 a bug in bk-dynamic.
    """


def main() -> None:
    take_offer()
    gc.disable()  # Runs are short and make little garbage; looking for it would cost a fifth of the time.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinding also ends git or the agent.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        cli(prog_name="bk-dynamic")
    except UserError as error:
        from bk_dynamic.render.terminal import log_line

        prefix = "" if hasattr(error, "findings") else "bk-dynamic: "
        print(*(log_line(prefix + line) for line in str(error).split("\n")), sep="\n", file=sys.stderr)
        sys.exit(1)
    except Exception:
        import traceback

        traceback.print_exc()
        print("bk-dynamic: this is a bug in bk-dynamic; please report it with the lines above", file=sys.stderr)
        sys.exit(70)
    finally:
        gc.freeze()  # Spares the collection at exit.
