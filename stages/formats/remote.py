"""A file at an fsspec URL, read with few requests, each of which is tried again if it fails."""

import hashlib
import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from ...cluster.retrying import patiently

BLOCK_BYTES = 1 << 20
# What the various kinds of storage call the facts that change with a file's content.
VALIDATORS = (
    *("ETag", "etag", "Content-MD5", "Digest", "generation", "sha", "CRC"),
    *("Last-Modified", "LastModified", "last_modified", "mtime", "modify", "created"),
)


class Version(NamedTuple):
    size: int
    mark: str  # changes when the file does


class RemoteFile:
    """Keeps its first block and its latest, so that opening a short file again costs nothing."""

    def __init__(self, url: str, version: Version | None = None) -> None:
        self.url = url
        self._blocks: dict[int, bytes] = {}  # by offset
        self.version = version or self._look_up()

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Cursor(self))

    def read(self, position: int, size: int) -> bytes:
        """Reads up to `size` bytes, but not past the end of a block."""
        if position >= self.version.size:
            return b""
        start = self._block_for(position)
        return self._blocks[start][position - start : position - start + size]

    def _block_for(self, position: int) -> int:
        if position < len(self._blocks.get(0, b"")):
            return 0
        if self._blocks.get(start := position - position % BLOCK_BYTES):
            return start
        end = min(start + BLOCK_BYTES, self.version.size)
        block = self._ask(lambda fs, name: fs.cat_file(name, start=start, end=end))
        if len(block) == self.version.size:  # some web servers know no ranges, and send it all
            start = 0
        elif len(block) != end - start:
            raise OSError("it changed while it was being read")
        self._blocks = {0: self._blocks.get(0, b""), start: block}
        return start

    def _look_up(self) -> Version:
        about = self._ask(lambda fs, name: fs.info(name))
        if about["type"] == "directory":
            raise OSError("it is a folder, not a file")
        marks = [str(about[name]) for name in VALIDATORS if about.get(name)]
        if marks and about["size"] is not None:
            return Version(about["size"], " ".join(marks))
        # The server tells nothing by which a change would show, so only the content can.
        content = self._blocks[0] = self._ask(lambda fs, name: fs.cat_file(name))
        return Version(len(content), hashlib.sha256(content).hexdigest())

    def _ask(self, request: Callable[[Any, str], Any]) -> Any:
        import fsspec

        try:
            return patiently(request, *fsspec.url_to_fs(self.url, use_listings_cache=False))
        except OSError:
            raise
        except Exception as error:  # each kind of storage has errors of its own
            raise OSError(str(error)) from error


class _Cursor(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._file.version.size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
