"""What each audio file holds and a hash of its content, remembered by path, size and times."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from ...cluster.blocks import deal
from ...cluster.errors import ChangedError, InputError
from ...cluster.keys import digest
from ...cluster.retrying import patiently
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.packs import Entry
from ...cluster.storage.store import Listing, Store
from ...cluster.workers.pool import Pool
from ..audio import AudioInfo
from ..data.recordings import Recording, describe
from ..formats.files import is_url, opened, version_of
from ..formats.ready_made import file_behind
from ..formats.remote import Version
from .early_stores import EarlyProbes
from .progress import Progress

RESULT_GROUP = "recordings"
BLOCK_BYTES = 100e6
BYTES_A_FILE = 50e3  # what opening a file costs, as bytes hashed
BYTES_AN_ENTRY = 200_000  # a guess at one utterance in an archive
REQUESTS_AT_ONCE = 32
FOLDERS_TRIED = 16
EVERY_WORKER = "Every worker must be able to read the audio: at the same path, or from a URL."


class StampedFile(NamedTuple):
    path: str
    behind: str  # the path itself, or the archive that it points into
    version: Version

    @property
    def size(self) -> float:
        return self.version.size if self.behind == self.path else BYTES_AN_ENTRY

    def stamp(self) -> str:
        """Makes the key under which the store remembers what this version of the file holds."""
        size, mark = self.version
        return digest(f"{size} {mark} {self.path}".encode(errors="surrogateescape"))


class Original(NamedTuple):
    """What a path held when the run hashed it."""

    file: str
    version: Version
    digest: str


def probe_audio(
    paths: Sequence[str], index: StoreIndex, pool: Pool, progress: Progress
) -> dict[str, Recording]:
    pool.require(partial(_check_readable, _one_from_each_folder(paths)))
    files = stamped(paths)
    early = EarlyProbes(index, RESULT_GROUP)
    stamps, known = [file.stamp() for file in files], index[RESULT_GROUP]
    missing = [file for file, stamp in zip(files, stamps, strict=True) if stamp not in known]
    progress.computed = len(missing) - len(early.stamps.intersection(stamps).difference(known))
    progress.reused = len(files) - progress.computed
    if blocks := blocks_of(missing):
        for listing in pool.map(progress.name, partial(_probe_files, index.store), blocks):
            index.add({RESULT_GROUP: listing})
            progress.tasks += 1
            progress.rounds_done += 1 / len(blocks)
    found = {}
    for (path, behind, version), stamp in zip(files, stamps, strict=True):
        content, info = known[stamp].note
        index.originals[path] = Original(behind, version, content)
        found[path] = recording_from(early.digest_for(content, info), info)
    index.recordings.update(found)
    return found


def blocks_of(files: Sequence[StampedFile]) -> list[Sequence[StampedFile]]:
    return deal(files, [file.size + BYTES_A_FILE for file in files], BLOCK_BYTES)


def stamped(paths: Sequence[str]) -> list[StampedFile]:
    behind = {path: file_behind(path) for path in paths if ":" in path}  # URLs, and places
    files = sorted({*behind.values()})  # many places may lie in one archive
    versions = {file: version_of(file) for file in files if not is_url(file)}
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        remote = [*filter(is_url, files)]
        versions.update(zip(remote, threads.map(version_of, remote), strict=True))
    return [
        StampedFile(path, behind[path], versions[behind[path]])
        if path in behind
        else StampedFile(path, path, version_of(path))
        for path in paths
    ]


def _one_from_each_folder(paths: Sequence[str]) -> list[str]:
    """Picks one file from each of a few folders, spread over the corpus."""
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


def _probe_files(store: Store, files: Sequence[StampedFile]) -> Listing:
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
        entries[file.stamp()] = Entry({}, [content, info and vars(info)])
    return store.write(RESULT_GROUP, entries)


def _mark_may_recur(file: str) -> bool:
    """Whether a file that is put back may have its old version again, as on a web server."""
    return is_url(file) and not file.startswith("s3://")


def recording_from(content: str, info: dict[str, Any] | None) -> Recording:
    return Recording(content, AudioInfo(**info) if info else None)
