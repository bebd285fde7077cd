"""What each audio file holds and a hash of its content, remembered by path, size and times."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...cluster.blocks import deal
from ...cluster.errors import ChangedError, InputError, UnusableError
from ...cluster.keys import digest, key_of
from ...cluster.packs import Entry
from ...cluster.pool import Pool
from ...cluster.retrying import patiently
from ...cluster.shelves import Shelves
from ...cluster.store import Listing, Store
from ..audio import AudioInfo, probe
from ..audio.containers import headerless_coding
from ..formats.files import Reading, is_url, opened, version_of
from ..formats.ready_made import file_behind, is_place, read_frames
from ..formats.remote import Version
from ..progress import Progress
from .second_opinion import EarlySurvey

SHELF = "recordings"
BLOCK_BYTES = 100e6
BYTES_A_FILE = 50e3  # what opening a file costs, as bytes hashed
BYTES_AN_ENTRY = 200_000  # a guess at one utterance in an archive
REQUESTS_AT_ONCE = 32
FOLDERS_TRIED = 16
EVERY_WORKER = "Every worker must be able to read the audio: at the same path, or from a URL."


class Recording(NamedTuple):
    digest: str
    info: AudioInfo | None  # None if unreadable, which the stage that wants its samples reports
    guessed_seconds: float = 0.0  # in a dry run, for a file that was not opened

    @property
    def seconds(self) -> float:
        return self.info.seconds if self.info else self.guessed_seconds


Survey = Callable[[Sequence[str], Shelves, Pool, Progress], dict[str, Recording]]


class File(NamedTuple):
    path: str
    size: float
    stamp: str
    behind: str  # the path itself, or the archive that it points into
    version: Version


class Original(NamedTuple):
    """What a path held when the run hashed it."""

    file: str
    version: Version
    digest: str


def survey(
    paths: Sequence[str], shelves: Shelves, pool: Pool, progress: Progress
) -> dict[str, Recording]:
    pool.require(partial(_check_readable, _one_from_each_folder(paths)))
    files = stamped(paths)
    early = EarlySurvey(shelves, SHELF)
    missing = [file for file in files if file.stamp not in shelves[SHELF]]
    _survey_all(missing, shelves, pool, progress)
    progress.computed = sum(file.stamp not in early.stamps for file in missing)
    progress.reused = len(files) - progress.computed
    found = {}
    for file in files:
        content, info = shelves[SHELF][file.stamp].note
        shelves.originals[file.path] = Original(file.behind, file.version, content)
        found[file.path] = recording_from(early.digest_for(content, info), info)
    return found


def _survey_all(files: Sequence[File], shelves: Shelves, pool: Pool, progress: Progress) -> None:
    blocks = blocks_of(files)
    for listing in (
        pool.map(progress.name, partial(_survey, shelves.store), blocks) if blocks else ()
    ):
        shelves.add({SHELF: listing})
        progress.tasks += 1
        progress.rounds_done += 1 / len(blocks)


def blocks_of(files: Sequence[File]) -> list[Sequence[File]]:
    return deal(files, [file.size + BYTES_A_FILE for file in files], BLOCK_BYTES)


def stamped(paths: Sequence[str]) -> list[File]:
    behind = [*map(file_behind, paths)]  # many paths may point into one archive
    local = {file: version_of(file) for file in dict.fromkeys(behind) if not is_url(file)}
    remote = sorted({*filter(is_url, behind)})
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        versions = local | dict(zip(remote, threads.map(version_of, remote), strict=True))
    return [_file(path, file, versions[file]) for path, file in zip(paths, behind, strict=True)]


def describe(path: str, version: Version | None = None) -> Recording:
    """The version of a file at a URL, if it is known, saves a request."""
    with _ReadingOf(version):
        return patiently(_describe, path)


class _ReadingOf(Reading):
    def __init__(self, version: Version | None) -> None:
        super().__init__()
        self._version = version

    def expect(self, path: str) -> Version | None:
        return self._version


def _describe(path: str) -> Recording:
    if is_place(path):
        return _describe_place(path)
    with opened(path) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
        if coding := headerless_coding(file, path):  # which the suffix alone tells
            content = key_of(content, coding)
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


def _file(path: str, behind: str, version: Version) -> File:
    stamp = digest(f"{version.size} {version.mark} {path}".encode(errors="surrogateescape"))
    return File(path, version.size if behind == path else BYTES_AN_ENTRY, stamp, behind, version)


def _one_from_each_folder(paths: Sequence[str]) -> list[str]:
    """Of some folders, spread over the corpus."""
    examples = [*{path.rpartition("/")[0]: path for path in paths}.values()]
    return [*map(file_behind, examples[:: len(examples) // FOLDERS_TRIED + 1])]


def _check_readable(files: Sequence[str]) -> None:
    try:
        for path in files:
            patiently(_read_a_byte, path)
    except InputError as error:
        raise InputError(f"{error}. {EVERY_WORKER}") from None


def _read_a_byte(path: str) -> None:
    with opened(path) as file:
        file.read(1)


def _survey(store: Store, files: Sequence[File]) -> Listing:
    entries = {}
    for file in files:
        try:
            content, info, _ = describe(file.path, file.version)
        except InputError as error:
            if isinstance(error.__cause__, OSError):
                raise InputError(f"{error}. {EVERY_WORKER}") from None
            raise
        if _mark_may_recur(file.behind) and version_of(file.behind) != file.version:
            raise ChangedError(file.behind)
        entries[file.stamp] = Entry({}, [content, info and vars(info)])
    return store.write(SHELF, entries)


def _mark_may_recur(file: str) -> bool:
    """Whether a file that is put back may have its old version again, as on a web server."""
    return is_url(file) and not file.startswith("s3://")


def recording_from(content: str, info: dict[str, Any] | None) -> Recording:
    return Recording(content, AudioInfo(**info) if info else None)
