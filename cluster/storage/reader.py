"""Reading entries from the packs of a store."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from ..errors import DamagedError
from ..retrying import patiently
from .packs import EntryRef, PackColumn, columns_of

OPEN_FILES = 32  # of one reader
SPARE_OPEN_FILES = 64  # of all readers together, beyond one each: macOS allows a process 256
ABSENT = (FileNotFoundError, NotADirectoryError)

_spare_files = threading.Semaphore(SPARE_OPEN_FILES)


class PackFiles(Protocol):
    """What a reader needs of a store."""

    def record(self, pack: str) -> dict[str, Any]: ...
    def open(self, pack: str, name: str) -> Any: ...
    def explaining(self, action: Any) -> AbstractContextManager[None]: ...


class Reader:
    """Reads entries, keeping their files open, since a task's entries mostly lie side by side."""

    def __init__(self, store: PackFiles, is_local: bool) -> None:
        self._store, self._is_local = store, is_local
        self._files: dict[str, Any] = {}
        self._n_spare = 0  # how many of the process's spare files it has taken

    def read(self, entry: EntryRef) -> dict[str, np.ndarray]:
        pack, position, _ = entry
        arrays = {}
        for name, column in _columns(self._store, pack).items():
            if (shape := column.shapes[position]) is not None:
                values = self._read(pack, column, range(position, position + 1))
                arrays[name] = values.reshape(shape)
        return arrays

    def shape(self, entry: EntryRef, name: str) -> list[int] | None:
        """Gives the shape of one of an entry's arrays without reading it, or None if absent."""
        column = _columns(self._store, entry.pack).get(name)
        return column.shapes[entry.position] if column else None

    def read_many(
        self, entries: Sequence[EntryRef], name: str
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Reads one array of many entries, with one read for all that lie side by side.

        Yields the indices of some of the entries, and their values end to end.
        """
        places = sorted((pack, at, index) for index, (pack, at, _) in enumerate(entries))
        for (pack, _), run in groupby(enumerate(places), lambda n: (n[1][0], n[1][1] - n[0])):
            _, positions, indices = zip(*(place for _, place in run), strict=True)
            column = _columns(self._store, pack)[name]
            yield [*indices], self._read(pack, column, range(positions[0], positions[-1] + 1))

    def _read(self, pack: str, column: PackColumn, positions: range) -> np.ndarray:
        try:
            values = patiently(self._read_once, pack, column, positions)
        except ABSENT:
            values = None
        except Exception:
            with self._store.explaining("read"):
                raise
        if values is None:
            raise DamagedError(pack)
        return values

    def _read_once(self, pack: str, column: PackColumn, positions: range) -> np.ndarray | None:
        if (path := f"{pack}/{column.chunk}") not in self._files:
            if self._files and not self._may_open_another():
                self._files.pop(next(iter(self._files))).close()
            self._files[path] = self._store.open(pack, column.chunk)
        try:
            return column.read(self._files[path], positions)
        except Exception:
            self._files.pop(path).close()  # a stale handle stays stale
            raise

    def _may_open_another(self) -> bool:
        if len(self._files) == OPEN_FILES:
            return False
        if not self._is_local or len(self._files) <= self._n_spare:
            return True
        if not _spare_files.acquire(blocking=False):
            return False
        self._n_spare += 1
        return True

    def close(self) -> None:
        if self._n_spare:
            _spare_files.release(self._n_spare)
            self._n_spare = 0
        while self._files:
            self._files.popitem()[1].close()


@lru_cache(maxsize=4096)  # a sparse list reads from all the packs of a large corpus in turn
def _columns(store: PackFiles, pack: str) -> dict[str, PackColumn]:
    return columns_of(store.record(pack))
