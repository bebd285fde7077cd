"""Opens users' files, local or at an fsspec URL, and puts their names into error messages."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...cluster.errors import InputError, StorageError, UnusableError, is_full

MAX_ARRAY_BYTES = 1 << 31


class FormatError(Exception):
    """What is wrong with a file's content. `opened` adds the file's name."""


def is_url(path: str) -> bool:
    return "://" in path


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """Opens a file to read. A fault in its content becomes UnusableError, any other InputError."""
    with _explained(path), _open(path) as file:
        yield file


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise UnusableError(f"{path}: {error}") from None
    except OSError as error:
        reason = "No such file" if isinstance(error, FileNotFoundError) else error.strerror or error
        raise InputError(f"{path}: cannot be read: {reason}") from error


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    """Opens a file to write, which takes its name only when it is complete."""
    partial = path.parent / f".segvox-{os.urandom(8).hex()}.partial"
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder, pipe or device, not a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        kind = StorageError if is_full(error) else InputError
        raise kind(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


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


def version_of(path: str) -> tuple[int, str]:
    """The file's size, and a text that changes when the file does."""
    with _explained(path):
        if is_url(path):
            filesystem, name = _filesystem(path)
            return filesystem.size(name), str(filesystem.ukey(name))
        status = os.stat(path)  # noqa: PTH116
    # The change time shows a file that was replaced with its modification time kept.
    return status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"


def _open(path: str) -> BinaryIO:
    if "\0" in path:
        raise OSError("the name holds a zero byte")
    if is_url(path):
        filesystem, name = _filesystem(path)
        return filesystem.open(name, "rb", block_size=1 << 20)  # S3 would read 50 MB ahead
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (opening a pipe would hang)
        raise OSError("it is a folder, pipe or device, not a file")
    return open(path, "rb")  # noqa: PTH123


def _filesystem(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return fsspec.url_to_fs(url)
    except (ValueError, ImportError) as error:  # an unknown protocol, or its package is missing
        raise OSError(str(error)) from error
