"""A run's store that is only read: what an export has to compute goes to a temporary one."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ...cluster.packs import Entry
from ...cluster.store import Address, Listing, Reader, Store


class StoreWithScratch(Store):
    """For tasks in this process alone."""

    @cached_property
    def scratch(self) -> Store:
        folder = tempfile.mkdtemp(prefix="segvox-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Store(folder, self.dimensions)

    @cached_property
    def scratch_packs(self) -> set[str]:
        return set()

    def write(self, shelf: str, entries: Mapping[str, Entry]) -> Listing:
        listing = self.scratch.write(shelf, entries)
        self.scratch_packs.update(address.pack for address in listing.values())
        return listing

    def remove(self, shelf_or_pack: str) -> None:
        self.scratch.remove(shelf_or_pack)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with super().reader() as stored, self.scratch.reader() as scratch:
            yield _ReaderOfBoth(self, stored, scratch)


class _ReaderOfBoth(Reader):
    def __init__(self, store: StoreWithScratch, stored: Reader, scratch: Reader) -> None:
        super().__init__(store)
        self._scratch_packs, self._stored, self._scratch = store.scratch_packs, stored, scratch

    def read(self, address: Address) -> dict[str, np.ndarray]:
        reader = self._scratch if address.pack in self._scratch_packs else self._stored
        return reader.read(address)

    def read_many(
        self, addresses: Sequence[Address], name: str
    ) -> Iterator[tuple[int, np.ndarray]]:
        is_new = np.array([each.pack in self._scratch_packs for each in addresses], bool)
        for reader, own in ((self._scratch, is_new), (self._stored, ~is_new)):
            indexes = np.flatnonzero(own).tolist()
            for at, values in reader.read_many([addresses[index] for index in indexes], name):
                yield indexes[at], values
