"""The job's sitecustomize.py: it starts recording, and then runs the sitecustomize.py that it hides, if any."""

import os
import sys


def _record(home: str) -> None:
    sys.path.insert(0, home)
    try:
        __import__("bk_dynamic_job.recording.process", fromlist=["this_process"]).this_process()
    finally:
        sys.path.remove(home)


def _start() -> None:
    folder = os.path.dirname(__file__)
    try:
        if hasattr(sys, "monitoring"):
            _record(os.path.dirname(folder))
    except Exception:  # The parent then counts this process as a program that it cannot see into.
        pass
    sys.path[:] = [each for each in sys.path if each != folder]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _start()
