"""An open file, or a part of one, for a C library that reads it by calling back into Python."""

import os
from typing import Any, BinaryIO

from .files import size_of


class CallbackFile:
    """Raises a failure of the storage on exit, since the library takes it for the file's end."""

    def __init__(self, file: BinaryIO, part: range | None = None) -> None:
        self._file, self._part, self._position = file, part or range(size_of(file)), 0
        self._failure: Exception | None = None

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._part))[whence]
        self._position = min(max(position, 0), len(self._part))
        return self._position

    def read(self, size: int) -> bytes:
        try:
            self._file.seek(self._part.start + self._position)
            data = self._file.read(min(size, len(self._part) - self._position))
        except Exception as error:  # each kind of storage has errors of its own
            self._failure, data = error, b""
        self._position += len(data)
        return data
