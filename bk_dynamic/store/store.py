"""The store: a folder, or a bucket through obstore, which is imported only for one."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

from bk_dynamic.external.deadlines import within
from bk_dynamic.external.files import write_file
from bk_dynamic.external.processes import deadline
from bk_dynamic.model.config import checked_store
from bk_dynamic.model.findings import UserError

_Result = TypeVar("_Result")
PLANNING_SECONDS, CLOSING_SECONDS, COMMAND_SECONDS = 15, 60, 300  # For all calls together.
_PAGE = 1000
_THREADS = 16


class StoreError(UserError):
    pass


class _Backend(Protocol):
    def first_names(self, folder: str, most: int) -> list[str]: ...

    def has_objects(self, folder: str) -> bool: ...

    def read(self, path: str, most_bytes: int) -> bytes | None:
        """Return the object, or None if it is larger."""

    def write(self, path: str, data: bytes) -> None: ...

    def create(self, path: str, data: bytes) -> bool: ...


class Store:
    """All calls share one deadline. Faults raise StoreError. Use it through an ObjectFolder."""

    def __init__(self, location: str, root: Path, env: Mapping[str, str], seconds: float = PLANNING_SECONDS) -> None:
        """A folder that is not absolute starts at `root`. Raises UserError if the location is no store's."""
        try:
            checked_store(location)
        except ValueError as error:
            raise UserError(f'"{location}" is no store: {error}') from None
        self.location, self._root, self.calls = location, root, 0
        self._is_bucket = "://" in location
        self._left = self._seconds = deadline("BK_DYNAMIC_STORE_TIMEOUT", seconds, env)
        self._backend: _Backend | None = None

    def first_names(self, folder: str, most: int) -> list[str]:
        """List a folder's first names, sorted."""
        return self._call("listed", lambda backend: backend.first_names(folder, most))

    def has_objects(self, folder: str) -> bool:
        """Whether anything is stored below a folder, at any depth."""
        return self._call("listed", lambda backend: backend.has_objects(folder))

    def read_each(self, paths: Sequence[str], most_bytes: int) -> list[bytes | StoreError]:
        """Read objects, a bucket's in parallel. One that cannot be read gives an error in its place."""

        def read(backend: _Backend, path: str) -> bytes | StoreError:
            try:
                data = backend.read(path, most_bytes)
            except Exception as error:
                return StoreError(f"{path} cannot be read: {_cause(error)}")
            return StoreError(f"{path} is larger than {most_bytes // 2**20} MiB") if data is None else data

        def read_all(backend: _Backend) -> list[bytes | StoreError]:
            if len(paths) == 1 or not self._is_bucket:
                return [read(backend, path) for path in paths]
            from multiprocessing.pool import ThreadPool  # Its threads, unlike an executor's, cannot hold up the exit.

            with ThreadPool(_THREADS) as pool:
                return pool.map(lambda path: read(backend, path), paths, chunksize=1)

        return self._call("read", read_all, len(paths))

    def write(self, path: str, data: bytes) -> None:
        """Write an object. A reader sees all of it or nothing."""
        self._call("written", lambda backend: backend.write(path, data))

    def create(self, path: str, data: bytes) -> bool:
        """Write an object unless one has that name, and return whether it was written."""
        return self._call("written", lambda backend: backend.create(path, data))

    def _call(self, done: str, work: Callable[[_Backend], _Result], calls: int = 1) -> _Result:
        began = time.monotonic()
        try:
            if self._backend is None:
                self._backend = self._connect()
                began = time.monotonic()  # The hook may have had to install obstore, which is not the store's doing.
            if self._left <= 0:
                raise TimeoutError
            self.calls += calls
            backend = self._backend
            return within(self._left, lambda: work(backend))
        except TimeoutError:
            raise StoreError(f"the store gave no answer in {self._seconds:g} s") from None
        except Exception as error:  # obstore raises its own errors, and built-in ones of several kinds.
            raise StoreError(f"the store cannot be {done}: {_cause(error)}") from None
        finally:
            self._left -= time.monotonic() - began

    def _connect(self) -> _Backend:
        if self._is_bucket:
            return _Bucket(self.location, self._seconds)
        return _Folder(self._root / os.path.expanduser(self.location))


def _cause(error: Exception) -> str:
    return " ".join(str(error).partition("\n\n")[0].split())[:300]


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def first_names(self, folder: str, most: int) -> list[str]:
        try:
            names = os.listdir(self._root / folder)
        except FileNotFoundError:
            return []
        return sorted([name for name in names if name[0] != "."])[:most]

    def has_objects(self, folder: str) -> bool:
        return any(files for _, _, files in os.walk(self._root / folder))

    def read(self, path: str, most_bytes: int) -> bytes | None:
        return (self._root / path).read_bytes() if (self._root / path).stat().st_size <= most_bytes else None

    def write(self, path: str, data: bytes) -> None:
        write_file(self._root / path, data)

    def create(self, path: str, data: bytes) -> bool:
        final = self._root / path
        write_file(whole := final.with_name(f".{os.urandom(6).hex()}"), data)
        try:
            os.link(whole, final)
        except FileExistsError:
            return False
        finally:
            whole.unlink()
        return True


class _Bucket:
    def __init__(self, url: str, seconds: float) -> None:
        try:
            from obstore.store import from_url
        except ImportError:
            raise StoreError("obstore is not installed; a bucket needs bk-dynamic[bucket]") from None
        # Credentials, the region and the endpoint come from the variables that each cloud's own tools read.
        self._bucket: Any = from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=seconds)})

    def first_names(self, folder: str, most: int) -> list[str]:
        """obstore promises no order, so list to the end, unless two whole pages beyond `most` prove to be in order."""
        names: list[str] = []
        in_order = True
        for page in self._bucket.list(folder, chunk_size=_PAGE):
            more = [item["path"].removeprefix(f"{folder}/") for item in page]
            joined = names[-1:] + more
            in_order = in_order and joined == sorted(joined)
            names += more
            if in_order and len(names) >= most + 2 * _PAGE:
                break
        return sorted(names)[:most]

    def has_objects(self, folder: str) -> bool:
        return bool(next(iter(self._bucket.list(folder, chunk_size=1)), None))

    def read(self, path: str, most_bytes: int) -> bytes | None:
        found = self._bucket.get(path)
        return bytes(found.bytes()) if found.meta["size"] <= most_bytes else None

    def write(self, path: str, data: bytes) -> None:
        self._bucket.put(path, data, use_multipart=False)

    def create(self, path: str, data: bytes) -> bool:
        from obstore.exceptions import AlreadyExistsError

        try:
            self._bucket.put(path, data, mode="create", use_multipart=False)
        except AlreadyExistsError:
            return False
        return True
