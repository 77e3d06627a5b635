"""Runs this copy of bk-dynamic with its pinned dependencies, installing each group of them when it is first imported.

Which groups a build needs depends on its config, and reading the config already needs the first of them.
"""

import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("bk-dynamic needs Python 3.10 or newer")

HOOKS = os.path.dirname(os.path.realpath(__file__))


def launch() -> None:
    if not (sys.flags.isolated and sys.flags.no_site):  # Neither the checkout nor this Python's packages may be seen.
        os.execv(sys.executable, [sys.executable, "-I", "-S", __file__, *sys.argv[1:]])
    sys.path += [HOOKS, os.path.dirname(HOOKS)]
    from bk_dynamic.cli import offer

    if offer.VARIABLE in os.environ and not offer.take_offer():
        sys.exit(1)

    from dependency_groups import InstallOnImport
    from dependency_installers import NotInstalledError

    sys.meta_path.append(InstallOnImport())
    try:
        from bk_dynamic.cli.main import main
    except NotInstalledError as error:
        sys.exit(f"bk-dynamic: {error}")
    main()


if __name__ == "__main__":
    launch()
