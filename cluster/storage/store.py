"""The store: result groups of packs, on a file system or at an fsspec URL.

    STORE/zarr.json              the format version
    STORE/<key>/                 a result group: what one computation gives for any inputs
    STORE/<key>/<random name>/   a pack

A pack is never changed and nothing is renamed, so any number of tasks and runs may write at once.
"""

import json
import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from fsspec import AbstractFileSystem, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from ..errors import DamagedError, InputError, SegvoxError, StorageError, is_full
from ..retrying import passing_fault, patiently
from .packs import SURE_NOTES, Dimensions, Entry, EntryRef, group_metadata, read_record, write_pack
from .reader import ABSENT, Reader

FORMAT_VERSION = 1
RECORDS_AT_ONCE = 64
READ_AHEAD = 1 << 20  # bytes, where reads cross a network
PACK_NAME = re.compile("[0-9a-f]{16}")

Listing = dict[str, EntryRef]


@dataclass(frozen=True)
class Store:
    url: str  # absolute, since workers have their own working folders
    dimensions: Dimensions = field(default_factory=dict, compare=False)  # by the array's name

    @cached_property
    def fs(self) -> AbstractFileSystem:
        # Other processes write here, so no listing stays true.
        return url_to_fs(self.url, use_listings_cache=False)[0]

    @cached_property
    def root(self) -> str:
        return url_to_fs(self.url, use_listings_cache=False)[1].rstrip("/")

    @cached_property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def __getstate__(self) -> dict[str, Any]:
        return {"url": self.url, "dimensions": self.dimensions}

    def check_format(self) -> bool:
        """Tells whether there is a store here. One that a later segvox wrote is refused."""
        with self.explaining("read"):
            path = f"{self.root}/zarr.json"
            try:
                metadata = json.loads(patiently(self.fs.cat_file, path))
            except (FileNotFoundError, ValueError):  # or another run is writing it just now
                return False
        version = metadata.get("attributes", {}).get("segvox_format")
        if version is None:
            raise InputError(f"{self.url} holds other Zarr data. Give --store a folder of its own.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"the store {self.url} has format {version}, and this segvox reads format "
                f"{FORMAT_VERSION}. Upgrade segvox, or name another store."
            )
        return True

    def create(self) -> None:
        if not self.check_format():
            with self.explaining("written"):
                patiently(self.fs.makedirs, self.root, exist_ok=True)
                metadata = group_metadata({"segvox_format": FORMAT_VERSION})
                patiently(self.fs.pipe_file, f"{self.root}/zarr.json", metadata)

    def write(self, result_group: str, entries: Mapping[str, Entry]) -> Listing:
        """Publishes the entries, which are given by key, as a new pack of the result group."""
        pack = f"{result_group}/{secrets.token_hex(8)}"
        path = f"{self.root}/{pack}"
        with self.explaining("written"):
            try:
                self._afresh(result_group, write_pack, self.fs, path, entries, self.dimensions)
                if not patiently(self.fs.exists, marker := f"{self.root}/{result_group}/zarr.json"):
                    patiently(self.fs.pipe_file, marker, group_metadata({}))
            except (FileNotFoundError, FileExistsError):  # another run has just removed the group
                raise DamagedError(pack) from None
            except OSError:
                self.remove(pack)  # which on a full disk leaves room to say why the run ended
                raise
        return {
            key: EntryRef(pack, at, entry.note) for at, (key, entry) in enumerate(entries.items())
        }

    def packs(self, result_group: str) -> list[str]:
        """Lists the packs of a result group, published or not."""
        with self.explaining("read"):
            try:
                paths = patiently(self.fs.ls, f"{self.root}/{result_group}", detail=False)
            except FileNotFoundError:
                return []
        names = sorted(path.rstrip("/").rpartition("/")[2] for path in paths)
        return [f"{result_group}/{name}" for name in names if PACK_NAME.fullmatch(name)]

    def listing(
        self, result_group: str, is_mistaken: Callable[[Any], bool] | None = None
    ) -> Listing:
        """Returns every published entry of a result group, by its key.

        An entry is left out if its note may be due to a passing fault, and `is_mistaken(note)`.
        """
        return {
            key: EntryRef(pack, at, note)
            for pack, record in self.records(self.packs(result_group))
            for at, (key, note) in enumerate(zip(record["keys"], record["notes"], strict=True))
            if not (note and is_mistaken and SURE_NOTES not in record and is_mistaken(note))
        }

    def records(self, packs: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields the packs that are published, with their records."""
        for first in range(0, len(packs), RECORDS_AT_ONCE):
            some = packs[first : first + RECORDS_AT_ONCE]
            paths, whole = [f"{self.root}/{pack}/zarr.json" for pack in some], [None] * len(some)
            with self.explaining("read"):
                contents = patiently(self.fs.cat_ranges, paths, whole, whole)
            for pack, content in zip(some, contents, strict=True):
                try:
                    is_read = isinstance(content, bytes)
                    record = read_record(content, pack) if is_read else self.record(pack)
                except DamagedError:
                    continue
                yield pack, record

    def record(self, pack: str) -> dict[str, Any]:
        path = f"{self.root}/{pack}/zarr.json"
        with self.explaining("read"):
            try:
                content = self._afresh(pack, patiently, self.fs.cat_file, path)
            except ABSENT:
                raise DamagedError(pack) from None
        return read_record(content, pack)

    def _afresh(self, folder: str, action: Callable[..., Any], *arguments: Any) -> Any:
        """Calls an action on a folder that this machine may wrongly remember as absent."""
        try:
            return action(*arguments)
        except (FileNotFoundError, FileExistsError):
            if not self.is_local:
                raise
        self.refresh(folder)
        return action(*arguments)

    def refresh(self, folder: str) -> None:
        """Makes this machine forget that a folder, or one above it, was not there.

        NFS remembers that for up to a minute, but has to ask its server when told to make one.
        """
        if not self.is_local:
            return
        path = Path(self.root, folder)
        for each in [*reversed(path.parents), path]:
            with suppress(OSError):
                if not each.is_dir():
                    each.mkdir()
                    each.rmdir()  # it really was not there
                    return

    def retract_if_damaged(self, pack: str) -> None:
        """Reads a published pack through, and removes it if any part fails its checksum."""
        try:
            n_entries = len(self.record(pack)["keys"])
        except DamagedError:
            return  # unpublished, and perhaps being written
        try:
            with self.reader() as reader:
                for position in range(n_entries):
                    reader.read(EntryRef(pack, position, None))
        except DamagedError:
            self.remove(pack)

    def remove(self, group_or_pack: str) -> None:
        # It may fail because another run removes it too, or still writes there.
        with suppress(SegvoxError), self.explaining("written"):
            patiently(self.fs.rm, f"{self.root}/{group_or_pack}", recursive=True)

    @contextmanager
    def explaining(self, action: Literal["read", "written"]) -> Iterator[None]:
        """Turns any storage library's error into one of ours, which says what to do."""
        try:
            yield
        except SegvoxError:
            raise
        except Exception as error:  # each kind of storage has errors of its own
            if is_full(error):
                raise StorageError(
                    f"there is no space left for the store {self.url}. Free some (`segvox clean` "
                    "removes what no run needs) and run again: the work so far is kept."
                ) from None
            if fault := passing_fault(error):
                raise StorageError(
                    f"the store {self.url} cannot be {action}: {str(fault).rstrip('.')}. Its disk, "
                    "network or server keeps failing. Run again when that works: the work so far "
                    "is kept."
                ) from None
            is_misnamed = isinstance(error, ImportError | ValueError | NotADirectoryError)
            raise (InputError if is_misnamed else StorageError)(
                f"the store {self.url} cannot be {action}: {str(error).rstrip('.')}. "
                "Check its address and your access to it."
            ) from None

    def open(self, pack: str, name: str) -> Any:
        path = f"{self.root}/{pack}/{name}"
        # fsspec takes several times as long as the system to open a local file.
        opener = open if self.is_local else partial(self.fs.open, block_size=READ_AHEAD)
        return self._afresh(pack, opener, path, "rb")

    def reader(self) -> closing[Reader]:
        return closing(Reader(self, self.is_local))

    def read(self, entry: EntryRef) -> dict[str, np.ndarray]:
        with self.reader() as reader:
            return reader.read(entry)
