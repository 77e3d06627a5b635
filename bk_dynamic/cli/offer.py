"""Takes the job that hooks/pre-command offers, if this is the plugin's version. It needs no installed package.

The hook runs `--version upload` outside the checkout, reads standard output, and keeps the job's own two streams open
as descriptors 3 and 4. Any other version just prints its number, and the hook goes on to the next program.
"""

import os
import sys
from typing import TextIO

from bk_dynamic import __version__

VARIABLE = "BK_DYNAMIC_OFFER"  # The version, a space and the checkout's path.
_OUTPUT, _ERRORS = 3, 4


def take_offer() -> bool:
    """If it is taken, this process is from here on `bk-dynamic upload`, started in the checkout."""
    version, _, checkout = os.environ.pop(VARIABLE, "").partition(" ")
    if version != __version__:
        return False
    try:
        for descriptor in (_OUTPUT, _ERRORS):
            os.fstat(descriptor)  # A wrapper such as sudo closes them.
        os.chdir(checkout)
    except OSError:
        return False
    os.write(1, b"bk-dynamic takes the job")
    sys.stdout, sys.stderr = _moved(_OUTPUT, 1), _moved(_ERRORS, 2)
    os.environ["PWD"] = checkout  # A step's `$PWD` is filled in from it.
    sys.argv.remove("--version")
    return True


def _moved(kept: int, standard: int) -> TextIO:
    """A new stream, since Python's own remembers what kind of file it was opened on."""
    os.dup2(kept, standard)
    os.close(kept)
    return open(standard, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
