"""What each audio file holds and a hash of its content, remembered by path, size and times."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..cluster.blocks import deal
from ..cluster.errors import InputError, UnusableError
from ..cluster.keys import key_of
from ..cluster.packs import Entry
from ..cluster.pool import Pool
from ..cluster.shelves import Shelves
from ..cluster.store import Listing, Store
from .audio import AudioInfo, probe
from .formats.files import opened, version_of
from .formats.ready_made import file_behind, is_place, read_frames
from .progress import Progress

SHELF = "recordings"
BLOCK_BYTES = 100e6
BYTES_A_FILE = 50e3  # what opening a file costs, as bytes hashed
BYTES_AN_ENTRY = 200e3  # a guess at one utterance in an archive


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
    versions = cache(version_of)  # many paths may point into one archive
    files = [_stat(path, versions) for path in paths]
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
    if is_place(path):
        return _describe_place(path)
    with opened(path) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
    with suppress(UnusableError):
        return Recording(content, probe(path))
    with suppress(UnusableError):
        return Recording(content, _info_of_frames(*read_frames(path)))
    return Recording(content, None)


def _describe_place(place: str) -> Recording:
    """An entry of an archive counts by its own content, so mending one redoes no others."""
    try:
        frames, step = read_frames(place)
    except UnusableError as error:
        return Recording(key_of(place, str(error)), None)
    return Recording(key_of(frames), _info_of_frames(frames, step) if len(frames) > 1 else None)


def _info_of_frames(frames: np.ndarray, step: float) -> AudioInfo:
    """Ready-made features stand for one channel of their duration, counted in milliseconds."""
    return AudioInfo(1000, 1, round(1000 * step * len(frames)))


def _stat(path: str, versions: Callable[[str], tuple[int, str]]) -> _File:
    size, version = versions(file := file_behind(path))
    return _File(path, size if file == path else BYTES_AN_ENTRY, key_of(path, size, version))


def _survey(store: Store, files: Sequence[_File]) -> Listing:
    entries = {}
    for file in files:
        try:
            digest, info = describe(file.path)
        except InputError as error:
            if isinstance(error.__cause__, OSError):
                raise InputError(f"{error}. Every worker must be able to read the audio.") from None
            raise
        entries[file.stamp] = Entry({}, [digest, info and vars(info)])
    return store.write(SHELF, entries)


def _recording(digest: str, info: dict[str, Any] | None) -> Recording:
    return Recording(digest, AudioInfo(**info) if info else None)
