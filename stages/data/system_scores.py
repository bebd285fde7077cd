"""Systems' scores by name, of which the long lists wait in a temporary file."""

import mmap
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Self

import numpy as np

from ...kernels.long_arrays import parts

LONG_LIST = 2_000_000  # trials


class SystemScores(Mapping[str, np.ndarray]):
    """A long list takes memory only while the array that was looked up is in use.

    The file lies in `folder`, if one is given. It has no name, and goes with this object.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._file = _ArrayFile(folder) if folder else None
        self._readers: dict[str, Callable[[], np.ndarray]] = {}

    def __setitem__(self, name: str, scores: np.ndarray) -> None:
        if self._file and np.size(scores) >= LONG_LIST:
            self._readers[name] = self._file.add(np.asarray(scores))
        else:
            self._readers[name] = partial(np.asarray, scores)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._readers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def clear(self) -> None:
        self._readers.clear()

    def among(self, names: Iterable[str]) -> Self:
        """Returns the scores of those systems that have any, in the order given."""
        chosen = copy(self)
        chosen._readers = {name: self._readers[name] for name in names if name in self}
        return chosen


def scores_where(scores: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """Returns `scores[is_wanted]`. A list that waits in a file leaves memory as the copy grows."""
    found, n_found = np.empty(np.count_nonzero(is_wanted), scores.dtype), 0
    mapped = scores.base.base if isinstance(scores.base, np.ndarray) else scores.base
    for part in parts(len(scores)):
        if isinstance(mapped, _MappedFile) and sys.platform != "win32":
            mapped.madvise(mmap.MADV_DONTNEED)
        some = scores[part][is_wanted[part]]
        found[n_found : n_found + len(some)] = some
        n_found += len(some)
    return found


class _MappedFile(mmap.mmap):
    """The mapping is shared with the file, so nothing is lost when its pages leave memory."""


class _ArrayFile:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()

    def add(self, values: np.ndarray) -> Callable[[], np.ndarray]:
        """Appends the array, and returns a function that maps it into memory."""
        with self._lock:
            self._file.write(bytes(-self._file.tell() % values.itemsize))  # to align them
            start = self._file.tell()
            self._file.write(np.ascontiguousarray(values).data)
            self._file.flush()
        return partial(self._mapped, start, values.dtype, values.shape)

    def _mapped(self, start: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        return np.ndarray(shape, dtype, _MappedFile(self._file.fileno(), 0), start)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix=".segvox-", dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
