"""What each audio file holds and a hash of its content, remembered by path, size and times."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import fsspec

from ..cluster.blocks import deal
from ..cluster.errors import InputError, UnusableError
from ..cluster.keys import key_of
from ..cluster.packs import Entry
from ..cluster.pool import Pool
from ..cluster.shelves import Shelves
from ..cluster.store import Listing, Store
from .audio import AudioInfo, probe
from .progress import Progress

SHELF = "recordings"
BLOCK_BYTES = 100e6
BYTES_A_FILE = 50e3  # what opening a file costs, as bytes hashed


class Recording(NamedTuple):
    digest: str
    info: AudioInfo | None  # None if unreadable, which the stage that wants its samples reports


@dataclass(frozen=True)
class _File:
    path: str
    size: int
    stamp: str


def survey(
    paths: Sequence[str], shelves: Shelves, pool: Pool, progress: Progress
) -> dict[str, Recording]:
    files = [*map(_stat, paths)]
    missing = [file for file in files if file.stamp not in shelves[SHELF]]
    blocks = deal(missing, [file.size + BYTES_A_FILE for file in missing], BLOCK_BYTES)
    for listing in (
        pool.map(progress.name, partial(_survey, shelves.store), blocks) if blocks else ()
    ):
        shelves.add({SHELF: listing})
        progress.tasks += 1
        progress.rounds_done += 1 / len(blocks)
    progress.computed, progress.reused = len(missing), len(files) - len(missing)
    return {file.path: _recording(*shelves[SHELF][file.stamp].note) for file in files}


def describe(path: str) -> Recording:
    with fsspec.open(path, "rb", expand=False) if "://" in path else open(path, "rb") as file:  # noqa: PTH123
        digest = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
    try:
        return Recording(digest, probe(path))
    except UnusableError:
        return Recording(digest, None)


def _stat(path: str) -> _File:
    try:
        if "://" in path:
            fs, inner = fsspec.url_to_fs(path)
            return _File(path, fs.size(inner), key_of(path, fs.ukey(inner)))
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'not found'}. Mend the path.") from None
    # The change time shows a file that was replaced with its modification time kept.
    stamp = key_of(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _File(path, status.st_size, stamp)


def _survey(store: Store, files: Sequence[_File]) -> Listing:
    entries = {}
    for file in files:
        try:
            digest, info = describe(file.path)
        except OSError as error:
            raise InputError(
                f"{file.path}: {error.strerror}. Every worker must be able to read the audio."
            ) from None
        entries[file.stamp] = Entry({}, [digest, info and vars(info)])
    return store.write(SHELF, entries)


def _recording(digest: str, info: dict[str, Any] | None) -> Recording:
    return Recording(digest, AudioInfo(**info) if info else None)
