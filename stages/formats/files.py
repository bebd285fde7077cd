"""Opens users' files, local or at an fsspec URL, and puts their names into error messages."""

import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from ...cluster.errors import InputError, UnusableError


class FormatError(Exception):
    """What is wrong with a file's content. `opened` adds the file's name."""


def is_url(path: str) -> bool:
    return "://" in path


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """Opens a file to read. A fault in its content becomes UnusableError, any other InputError."""
    try:
        with _open(path) as file:
            yield file
    except FormatError as error:
        raise UnusableError(f"{path}: {error}") from None
    except OSError as error:
        reason = "No such file" if isinstance(error, FileNotFoundError) else error.strerror or error
        raise InputError(f"{path}: cannot be read: {reason}") from error


def size_of(file: BinaryIO) -> int:
    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    file.seek(position)
    return size


def version_of(path: str) -> Hashable:
    """Changes when the file does."""
    if is_url(path):
        filesystem, name = _filesystem(path)
        return filesystem.ukey(name)
    status = os.stat(path)  # noqa: PTH116
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _open(path: str) -> BinaryIO:
    if "\0" in path:
        raise OSError("the name holds a zero byte")
    if is_url(path):
        filesystem, name = _filesystem(path)
        return filesystem.open(name, "rb")
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (opening a pipe would hang)
        raise OSError("it is a folder, pipe or device, not a file")
    return open(path, "rb")  # noqa: PTH123


def _filesystem(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return fsspec.url_to_fs(url)
    except (ValueError, ImportError) as error:  # an unknown protocol, or its package is missing
        raise OSError(str(error)) from error
