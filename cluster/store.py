"""The store: shelves of packs, on a file system or at an fsspec URL.

    STORE/zarr.json              the format version
    STORE/<key>/                 a shelf: one computation's results, for any number of inputs
    STORE/<key>/<random name>/   a pack

A pack is never changed and nothing is renamed, so any number of tasks and runs may write at once.
"""

import json
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from fsspec import AbstractFileSystem, url_to_fs

from .errors import DamagedError, InputError, SegvoxError, StorageError, is_full
from .packs import Column, Dimensions, Entry, columns_of, group_metadata, read_record, write_pack

FORMAT_VERSION = 1
OPEN_FILES = 32  # of one reader
READ_AHEAD = 1 << 20  # bytes, where reads cross a network
RECORDS_AT_ONCE = 64
PACK_NAME = re.compile("[0-9a-f]{16}")

_ABSENT = (FileNotFoundError, NotADirectoryError)


class Address(NamedTuple):
    pack: str  # "<shelf>/<random name>"
    position: int
    note: Any


Listing = dict[str, Address]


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

    def __getstate__(self) -> dict[str, Any]:
        return {"url": self.url, "dimensions": self.dimensions}

    def check_format(self) -> bool:
        """Whether there is a store here. One that a later segvox wrote is refused."""
        with self.explaining("read"):
            path = f"{self.root}/zarr.json"
            try:
                metadata = json.loads(self.fs.cat_file(path))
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
                self.fs.makedirs(self.root, exist_ok=True)
                metadata = group_metadata({"segvox_format": FORMAT_VERSION})
                self.fs.pipe_file(f"{self.root}/zarr.json", metadata)

    def write(self, shelf: str, entries: Mapping[str, Entry]) -> Listing:
        pack = f"{shelf}/{secrets.token_hex(8)}"
        with self.explaining("written"):
            try:
                write_pack(self.fs, f"{self.root}/{pack}", entries, self.dimensions)
                if not self.fs.exists(marker := f"{self.root}/{shelf}/zarr.json"):
                    self.fs.pipe_file(marker, group_metadata({}))
            except (FileNotFoundError, FileExistsError):  # another run has just removed the shelf
                raise DamagedError(pack) from None
            except OSError:
                self.remove(pack)  # which on a full disk leaves room to say why the run ended
                raise
        return {
            key: Address(pack, at, entry.note) for at, (key, entry) in enumerate(entries.items())
        }

    def packs(self, shelf: str) -> list[str]:
        """The packs on a shelf, published or not."""
        with self.explaining("read"):
            try:
                paths = self.fs.ls(f"{self.root}/{shelf}", detail=False)
            except FileNotFoundError:
                return []
        names = sorted(path.rstrip("/").rpartition("/")[2] for path in paths)
        return [f"{shelf}/{name}" for name in names if PACK_NAME.fullmatch(name)]

    def listing(self, shelf: str) -> Listing:
        """Every published entry of a shelf, by its key."""
        return {
            key: Address(pack, at, note)
            for pack, record in self.records(self.packs(shelf))
            for at, (key, note) in enumerate(zip(record["keys"], record["notes"], strict=True))
        }

    def records(self, packs: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """The packs that are published, with their records."""
        for first in range(0, len(packs), RECORDS_AT_ONCE):
            some = packs[first : first + RECORDS_AT_ONCE]
            paths, whole = [f"{self.root}/{pack}/zarr.json" for pack in some], [None] * len(some)
            for pack, content in zip(some, self.fs.cat_ranges(paths, whole, whole), strict=True):
                with self.explaining("read"), suppress(DamagedError, *_ABSENT):
                    if isinstance(content, Exception):
                        raise content
                    yield pack, read_record(content, pack)

    def record(self, pack: str) -> dict[str, Any]:
        if not (found := dict(self.records([pack]))):
            raise DamagedError(pack)
        return found[pack]

    def retract_if_damaged(self, pack: str) -> None:
        """Reads a published pack through, and removes it if any part fails its checksum."""
        try:
            n_entries = len(self.record(pack)["keys"])
        except DamagedError:
            return  # unpublished, and perhaps being written
        try:
            with self.reader() as reader:
                for position in range(n_entries):
                    reader.read(Address(pack, position, None))
        except DamagedError:
            self.remove(pack)

    def remove(self, shelf_or_pack: str) -> None:
        # It may fail because another run removes it too, or still writes there.
        with suppress(SegvoxError), self.explaining("written"):
            self.fs.rm(f"{self.root}/{shelf_or_pack}", recursive=True)

    @contextmanager
    def explaining(self, action: Literal["read", "written"]) -> Iterator[None]:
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
            is_misnamed = isinstance(error, ImportError | ValueError | NotADirectoryError)
            raise (InputError if is_misnamed else StorageError)(
                f"the store {self.url} cannot be {action}: {str(error).rstrip('.')}. "
                "Check its address and your access to it."
            ) from None

    @contextmanager
    def reader(self) -> Iterator["Reader"]:
        reader = Reader(self)
        try:
            yield reader
        finally:
            reader.close()


class Reader:
    """Reads entries, keeping their files open, since a task's entries mostly lie side by side."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, Any] = {}

    def read(self, address: Address) -> dict[str, np.ndarray]:
        pack, position, _ = address
        arrays = {}
        for name, column in _columns(self._store, pack).items():
            if column.shapes[position] is not None:
                arrays[name] = self._read(pack, column, position)
        return arrays

    def read_many(
        self, addresses: Sequence[Address], name: str
    ) -> Iterator[tuple[int, np.ndarray]]:
        """One array of each entry, with its index among the addresses, pack by pack."""
        for index in sorted(range(len(addresses)), key=lambda index: addresses[index][:2]):
            pack, position, _ = addresses[index]
            yield index, self._read(pack, _columns(self._store, pack)[name], position)

    def _read(self, pack: str, column: Column, position: int) -> np.ndarray:
        try:
            values = column.read(self._file(f"{pack}/{column.chunk}"), position)
        except _ABSENT:
            values = None
        except Exception:
            with self._store.explaining("read"):
                raise
        if values is None:
            raise DamagedError(pack)
        return values

    def _file(self, path: str) -> Any:
        if path not in self._files:
            if len(self._files) == OPEN_FILES:
                self._files.pop(next(iter(self._files))).close()
            fs, root = self._store.fs, self._store.root
            self._files[path] = fs.open(f"{root}/{path}", "rb", block_size=READ_AHEAD)
        return self._files[path]

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()


@lru_cache(maxsize=512)
def _columns(store: Store, pack: str) -> dict[str, Column]:
    return columns_of(store.record(pack))
