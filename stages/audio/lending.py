"""Lends an open file to a C library that reads it by calling back into Python."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from ..formats.files import size_of


class _View:
    """Has a position of its own, no name to guess a format by, and never raises."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size, self._position = file, size_of(file), 0
        self.failure: Exception | None = None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        self._position = min(max(position, 0), self._size)
        return self._position

    def read(self, size: int) -> bytes:
        try:
            self._file.seek(self._position)
            data = self._file.read(min(size, self._size - self._position))
        except Exception as error:  # each kind of storage has errors of its own
            self.failure, data = error, b""
        self._position += len(data)
        return data


@contextmanager
def lent(file: BinaryIO) -> Iterator[BinaryIO]:
    """Raises a failure of the storage, which the library would take for the end of the file."""
    view = _View(file)
    try:
        yield cast(BinaryIO, view)
    finally:
        if view.failure:
            raise view.failure
