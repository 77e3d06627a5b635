"""Copies this very program into a repository, as a plugin that agents load from the checkout.

An installed package has no hooks/ beside it. So plugin_files/ holds a link to each of the plugin's other files, which a
wheel takes as a copy. Their names end in `.link`, so that no tool takes them for modules of the package.
"""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import bk_dynamic
from bk_dynamic.model.findings import UserError

FOLDER = ".buildkite/plugins/bk-dynamic"
_STAMP = "VENDORED"
# The repository's own rules, such as `store/` or `*.txt`, must not keep a part of the program out of git.
_GITIGNORE = b"!*\n__pycache__/\n"


def check_replaceable(root: Path) -> None:
    """Raise UserError if the folder holds anything but an unedited copy."""
    files = _files_in(root / FOLDER)
    stamp = files.pop(_STAMP, b"")
    if files and _digest(files).encode() not in stamp:
        raise UserError(f"{FOLDER} is not as init left it, so nothing was written; move it away to get a new copy")


def vendor(root: Path) -> None:
    """Write the copy beside its place, and only then put it there."""
    files, folder = _plugin_files(), root / FOLDER
    stamp = f"bk-dynamic {bk_dynamic.__version__}; `bk-dynamic init --vendor` replaces this folder.\n{_digest(files)}\n"
    partial = folder.with_name(f".{folder.name}.{os.getpid()}.partial")
    try:
        for name, content in (files | {_STAMP: stamp.encode()}).items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content)
            if name.startswith("hooks/") and content.startswith(b"#!"):  # A wheel does not keep a file's mode.
                (partial / name).chmod(0o755)
        if folder.exists():
            shutil.rmtree(folder)
        partial.rename(folder)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error.strerror or error}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _plugin_files() -> dict[str, bytes]:
    package = Path(bk_dynamic.__file__).parent
    files = {f"bk_dynamic/{name}": content for name, content in _files_in(package).items()}
    linked = _files_in(package / "adopt/plugin_files")
    return (
        files | {name.removesuffix(".link"): content for name, content in linked.items()} | {".gitignore": _GITIGNORE}
    )


def _files_in(folder: Path) -> dict[str, bytes]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = (name for name in names if "__pycache__" not in name.parts and name.name != ".DS_Store")
    return {name.as_posix(): (folder / name).read_bytes() for name in kept}


def _digest(files: Mapping[str, bytes]) -> str:
    lines = (f"{name} {hashlib.sha256(content).hexdigest()}\n" for name, content in sorted(files.items()))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
