"""Opens users' files, local or at an fsspec URL, and puts their names into error messages."""

import math
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from ...cluster.errors import InputError, StorageError, UnusableError
from ...cluster.retrying import passing_fault, patiently
from .remote import RemoteFile, Version

MAX_ARRAY_BYTES = 1 << 31
# A place is written as in an scp: a file, perhaps :offset, perhaps [rows] or [rows,columns].
_PLACE = re.compile(
    r"(?P<file>.*?)(?::(?P<offset>[0-9]{1,18}))?(?:\[(?P<ranges>[0-9:,]*)\])?", re.S
)


class FormatError(Exception):
    """What is wrong with a file's content. `opened` adds the file's name."""


class ReadScope:
    """A `with` block in which a file at a URL is not looked up or fetched anew at each opening."""

    def __init__(self, version: Version | None = None) -> None:
        self._version = version  # of the one file that is read, if that is known
        self._latest: RemoteFile | None = None

    def __enter__(self) -> Self:
        self._token = _SCOPE.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _SCOPE.reset(self._token)

    def expect(self, path: str) -> Version | None:
        """Is told of each file before it is read, and returns its version if that is known."""
        return self._version

    def remote(self, url: str) -> RemoteFile:
        version = self.expect(url)
        if not self._latest or self._latest.url != url:
            self._latest = RemoteFile(url, version)
        return self._latest


_SCOPE: ContextVar[ReadScope | None] = ContextVar("read_scope", default=None)


def current_read_scope() -> ReadScope:
    return _SCOPE.get() or ReadScope()


def is_url(path: str) -> bool:
    return "://" in path


def is_place(path: str) -> bool:
    """Tells whether a path points into a Kaldi archive, as `feats.ark:1234` does."""
    return ":" in path and file_of(path) != path and not os.path.isfile(path)  # noqa: PTH113


def file_of(place: str) -> str:
    return parts_of_place(place)["file"]


def parts_of_place(place: str) -> re.Match[str]:
    parts = _PLACE.fullmatch(place)
    assert parts  # every part of the pattern is optional
    return parts


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """Opens a file to read. A fault in its content becomes UnusableError, any other InputError."""
    with Explaining(path), _open(path) as file:
        yield file


def blaming(path: str, pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Passes on a file's pieces with their errors explained, so that no writer takes the blame."""
    with Explaining(path):
        yield from pieces


class Explaining:
    """A `with` block whose errors name a file. It is a class because a generator is slower."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, (FormatError, OSError)):
            return
        if fault := passing_fault(error):
            raise unreadable(self._path, fault) from error
        if isinstance(error, FormatError):
            raise UnusableError(f"{self._path}: {error}") from None
        raise InputError(f"{self._path}: cannot be read: {_reason(error)}") from error


def _reason(error: OSError) -> object:
    if not isinstance(error, FileNotFoundError):
        return error.strerror or error
    # For fsspec, a file that a web server refuses to give is not found.
    is_refused = getattr(error.__cause__, "status", None) in (401, 403)
    return "the server refuses access to it" if is_refused else "No such file"


def unreadable(path: str, fault: BaseException) -> StorageError:
    reason = str(getattr(fault, "strerror", None) or fault).rstrip(".") or type(fault).__name__
    return StorageError(
        f"{path}: cannot be read: {reason}. The fault is in the disk, network or server, not in "
        "the file's content. Run again when that works."
    )


def read_values(file: BinaryIO, dtype: str, *shape: int) -> np.ndarray:
    """Reads an array whose shape came from the file, and so may be nonsense."""
    size, left = math.prod(shape) * np.dtype(dtype).itemsize, size_of(file) - file.tell()
    if min(shape) < 0:
        raise FormatError(f"is damaged: it gives a size of {min(shape)}")
    if size > left:
        raise FormatError(f"is cut short or damaged: {size} bytes are due and {left} are left")
    if size > MAX_ARRAY_BYTES:
        raise FormatError(f"holds an array of {size} bytes; the limit is {MAX_ARRAY_BYTES}")
    return np.frombuffer(file.read(size), dtype).reshape(shape)


def finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise FormatError("holds values that are infinite or not numbers")
    return values


def size_of(file: BinaryIO) -> int:
    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    file.seek(position)
    return size


def version_of(path: str) -> Version:
    with Explaining(path):
        if is_url(path):
            return current_read_scope().remote(path).version
        _announce(path)
        status = patiently(os.stat, path)
    # The change time shows a file that was replaced with its modification time kept.
    return Version(status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")


def _announce(path: str) -> None:
    if scope := _SCOPE.get():
        scope.expect(path)


def _open(path: str) -> BinaryIO:
    if "\0" in path:
        raise OSError("the name holds a zero byte")
    if is_url(path):
        return current_read_scope().remote(path).open()
    _announce(path)
    if not stat.S_ISREG(patiently(os.stat, path).st_mode):  # opening a pipe would hang
        raise OSError("it is a folder, pipe or device, not a file")
    return patiently(lambda: open(path, "rb"))  # noqa: PTH123


def absolute(location: str) -> str:
    return location if "://" in location else str(Path(location).expanduser().resolve())
